"""A fast tokenizer whose every token knows where it came from."""

from spanloom._native import VERSION as __version__
from spanloom._native import Batch, DecodeStream, Encoding, Tokenizer

__all__ = ["Batch", "DecodeStream", "Encoding", "Tokenizer", "__version__"]
