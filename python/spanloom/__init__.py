"""A fast tokenizer whose every token knows where it came from."""

from spanloom import dna, words
from spanloom._config import load_config
from spanloom._native import VERSION as __version__
from spanloom._native import Batch, Chunk, DecodeStream, Encoding, Labels, Tokenizer, align

__all__ = [
    "Batch",
    "Chunk",
    "DecodeStream",
    "Encoding",
    "Labels",
    "Tokenizer",
    "__version__",
    "align",
    "dna",
    "load_config",
    "words",
]
