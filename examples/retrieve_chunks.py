"""Chunks a document for an embedding model, and finds the passage for a query. Needs torch and transformers."""

import spanloom
import torch
from transformers import AutoModel

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
tok = spanloom.Tokenizer.from_pretrained(MODEL)
model = AutoModel.from_pretrained(MODEL)

text = """Sourdough needs a lively starter. Feed it flour and water every day.

A bicycle chain wears quickly when it is dry. Oil it after each wet ride.

Tomatoes want sun and steady watering. Pinch out their side shoots."""

chunks = tok.chunks(text, max_tokens=24)
batch = tok.encode_batch(["How do I look after my bike?", *(chunk.text for chunk in chunks)])
inputs = {name: torch.from_numpy(array) for name, array in batch.padded().items()}
with torch.no_grad():
    summed = (model(**inputs).last_hidden_state * inputs["attention_mask"][..., None]).sum(1)

best = chunks[torch.cosine_similarity(summed[:1], summed[1:]).argmax()]
print(best.span, best.text)
