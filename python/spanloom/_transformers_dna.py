"""Stored pickles name this module, so it stays. The code is in `spanloom._hf.dna`."""

from spanloom._hf.dna import SpanloomDnaTokenizer

__all__ = ["SpanloomDnaTokenizer"]
