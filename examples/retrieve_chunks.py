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


def embed(texts):
    """A vector for each text: the sum of its tokens' vectors. Cosine similarity does not care about their scale."""
    inputs = {name: torch.from_numpy(array) for name, array in tok.encode_batch(texts).padded().items()}
    with torch.no_grad():
        token_vectors = model(**inputs).last_hidden_state
    is_token = inputs["attention_mask"].unsqueeze(-1)
    return (token_vectors * is_token).sum(dim=1)


chunks = tok.chunks(text, max_tokens=24)
chunk_vectors = embed([chunk.text for chunk in chunks])
query_vector = embed(["How do I look after my bike?"])

similarities = torch.cosine_similarity(query_vector, chunk_vectors)
best = chunks[similarities.argmax()]
print(best.span, best.text)
