"""Tags a document that is longer than the model's window. Needs torch and transformers."""

import spanloom
import torch
from transformers import AutoModelForTokenClassification

MODEL = "dslim/bert-base-NER"
tok = spanloom.Tokenizer.from_pretrained(MODEL)
model = AutoModelForTokenClassification.from_pretrained(MODEL)

filler = "The meeting went on for a long time, and nothing was decided. " * 50
text = f"Wolfgang Schäuble flew to Reykjavík. {filler}In the end Ada Lovelace called the United Nations."

windows = tok.windows([text], max_tokens=256, overlap=64)
inputs = {name: torch.from_numpy(array) for name, array in windows.padded().items()}
with torch.no_grad():
    scores = model(**inputs).logits

# This model was trained on the first token of each word.
[entities] = windows.entities(scores, model.config.id2label, subwords="first")
for start, end, name in entities:
    print(name, text[start:end])
