"""Finds answers in a document that is longer than the model's window. Needs torch and transformers."""

import spanloom
import torch
from transformers import AutoModelForQuestionAnswering

MODEL = "distilbert/distilbert-base-cased-distilled-squad"
tok = spanloom.Tokenizer.from_pretrained(MODEL)
model = AutoModelForQuestionAnswering.from_pretrained(MODEL)

filler = "Ships came and went, and the weather was often poor. " * 50
text = f"The lighthouse was built in 1874. {filler}Its last keeper was Åse Nygård."
questions = ["When was the lighthouse built?", "Who was the last keeper?"]

windows = tok.windows([text] * len(questions), prefix=questions)
with torch.no_grad():
    scores = model(**{name: torch.from_numpy(array) for name, array in windows.padded().items()})

for question, (start, end, _) in zip(questions, windows.answers(scores.start_logits, scores.end_logits, max_tokens=30)):
    print(question, text[start:end])
