"""From word lists to running text to subwords, and from characters to tokens.

A `tokenizer` is one of spanloom or a fast one of transformers. `legacy=True` gives the values of the code that this
replaces, faults included.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spanloom import _native, _pickles
from spanloom._foreign import as_tokenizer
from spanloom._native import Subtokenized, calculate_spans, detokenize, wordize_and_map

__all__ = [
    "QueryWindow",
    "Sentence",
    "Subtokenized",
    "calculate_spans",
    "detokenize",
    "label_conll",
    "pool",
    "query_window",
    "query_windows",
    "read_conll",
    "read_conllu",
    "subtokenize",
    "subtokenize_batch",
    "tokenize_and_map",
    "wordize_and_map",
]

_Span = tuple[int, int]
_Path = str | os.PathLike[str]


@dataclass(frozen=True)
class Sentence(_pickles.Record):
    """A sentence of a CoNLL file, with its words and their tags."""

    text: str
    words: list[str]
    """The syntactic words. Those of one multiword token share its span, unless together they spell it."""
    word_spans: list[_Span]
    tags: list[str]
    """In CoNLL-U, the universal parts of speech."""
    entities: list[tuple[int, int, str]]
    """What the tags mark, as `Batch.label` takes it."""
    columns: list[list[str]]
    """All columns of each word's line."""
    line: int
    metadata: dict[str, str]


@dataclass(frozen=True)
class QueryWindow(_pickles.Record):
    """A model's input for a question about one character, with maps between its text and its tokens."""

    input_ids: list[int]
    position_id: int
    """The index in `input_ids` of the queried character's token."""
    text: str
    tokens: list[str]
    text2token: list[int | None]
    token2text: list[_Span]


def subtokenize(
    tokens: Iterable[str],
    tokenizer: Any,
    compact_dashes: bool = False,
    *,
    lang: str | None = None,
    legacy: bool = False,
) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """The ids of the detokenized sentence, and a mask with a row for each id and a column for each word.

    `compact_dashes` and `lang` are as for `detokenize`.
    """
    return _native.subtokenize(tokens, as_tokenizer(tokenizer), compact_dashes, lang, legacy)


def subtokenize_batch(
    sentences: Iterable[Iterable[str] | Sentence],
    tokenizer: Any,
    compact_dashes: bool = False,
    *,
    lang: str | None = None,
    max_length: int | None = None,
    threads: int | None = None,
) -> Subtokenized:
    """Like `subtokenize` for many sentences, with a range of tokens for each word in place of a mask."""
    return _native.subtokenize_batch(sentences, as_tokenizer(tokenizer), compact_dashes, lang, max_length, threads)


def pool(
    vectors: ArrayLike, ranges: Iterable[Sequence[int]] | NDArray[Any], mode: Literal["mean", "first", "last"] = "mean"
) -> NDArray[np.float32]:
    """A vector for each word, from one for each token. `ranges` has each word's (first, last + 1), or is a mask."""
    if isinstance(ranges, np.ndarray) and ranges.dtype == bool:
        # A mask has a column for each word, in which its tokens are one run.
        firsts = ranges.argmax(axis=0) if len(ranges) else np.zeros(ranges.shape[1], int)
        ranges = np.stack([firsts, firsts + ranges.sum(axis=0)], axis=1)
    return _native.pool(vectors, ranges, mode)


def tokenize_and_map(
    tokenizer: Any, text: str, *, legacy: bool = False
) -> tuple[list[str], list[int | None], list[_Span]]:
    """Tokenizes each word of `wordize_and_map` alone. Returns the tokens, each character's token and each token's span."""
    return _native.tokenize_and_map(as_tokenizer(tokenizer), text, legacy)


def query_window(
    tokenizer: Any,
    text: str,
    query_id: int,
    window_size: int | None = None,
    max_len: int = 512,
    *,
    legacy: bool = False,
) -> QueryWindow:
    """A model's input for a question about the character `text[query_id]`.

    It has at most `window_size` characters around that one, and at most `max_len` ids, framing tokens included.
    """
    return query_windows(tokenizer, text, [query_id], window_size, max_len, legacy=legacy)[0]


def query_windows(
    tokenizer: Any,
    text: str,
    query_ids: Iterable[int],
    window_size: int | None = None,
    max_len: int = 512,
    *,
    legacy: bool = False,
) -> list[QueryWindow]:
    """`query_window` for many characters of one text."""
    found = _native.query_windows(as_tokenizer(tokenizer), text, query_ids, window_size, max_len, legacy)
    return [QueryWindow(ids, position, kept, *maps) for ids, position, kept, maps in found]


def _sentences(reader: _native.Sentences) -> Iterator[Sentence]:
    return (Sentence(*fields) for fields in reader)


def read_conllu(path: _Path, *, encoding: str | None = None) -> Iterator[Sentence]:
    """Streams the sentences of a CoNLL-U file, which may be compressed."""
    reader = _native.Sentences(path, is_conllu=True, lang=None, encoding=encoding, word_column=None, tag_column=None)
    return _sentences(reader)


def read_conll(
    path: _Path,
    *,
    lang: str | None = None,
    encoding: str | None = None,
    word_column: int | None = None,
    tag_column: int | None = None,
) -> Iterator[Sentence]:
    """Streams the sentences of a file with a word and its tag on each line. The text is detokenized unless it is given.

    The columns are judged from the first sentences. `word_column` and `tag_column` choose them: from 0, or from the end
    if negative.
    """
    return _sentences(_native.Sentences(path, False, lang, encoding, word_column, tag_column))


def label_conll(
    path: _Path,
    tokenizer: Any,
    max_tokens: int = 384,
    overlap: int = 0,
    *,
    lang: str | None = None,
    scheme: Literal["BIO", "BIOES", "IO"] = "BIO",
    subwords: Literal["all", "first"] = "all",
    names: Iterable[str] | Mapping[int, str] | None = None,
    encoding: str | None = None,
    word_column: int | None = None,
    tag_column: int | None = None,
) -> tuple[_native.Batch, _native.Labels]:
    """Windows and labels for a whole tagging file. `windows.padded(labels=labels)` is ready for a model.

    The arguments are those of `Tokenizer.windows`, `Batch.label` and `read_conll`.
    """
    reader = _native.Sentences(path, False, lang, encoding, word_column, tag_column)
    return reader.label(as_tokenizer(tokenizer), max_tokens, overlap, scheme, subwords, names)
