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

# Each question gets its own windows over the text, and stands at the start of each of them.
windows = tok.windows([text] * len(questions), prefix=questions)
inputs = {name: torch.from_numpy(array) for name, array in windows.padded().items()}
with torch.no_grad():
    output = model(**inputs)

answers = windows.answers(output.start_logits, output.end_logits, max_tokens=30)
for question, (start, end, _score) in zip(questions, answers):
    print(question, text[start:end])
