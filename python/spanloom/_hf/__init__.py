"""The transformers back end, and calls in the style of transformers.

Only `tokenizer` and `dna` import transformers, and they are imported only when a user asks for the back end.
"""
