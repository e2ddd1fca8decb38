"""Stored pickles name this module, so it stays. The code is in `spanloom._hf.tokenizer`."""

from spanloom._hf.tokenizer import SpanloomTokenizer, restore

__all__ = ["SpanloomTokenizer", "restore"]
