"""A call in the style of transformers, turned into one of spanloom's. It does not import transformers."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from spanloom import _native
from spanloom._hf.padding import Padding, PadToken, padded_width
from spanloom._hf.rows import PaddedBatch, Row


@dataclass(frozen=True)
class Call:
    """The arguments of a call, with all defaults filled in."""

    add_special_tokens: bool
    padding: str
    """`do_not_pad`, `longest` or `max_length`."""
    truncation: str
    """`do_not_truncate`, or a strategy."""
    max_length: int | None
    stride: int
    is_split_into_words: bool
    split_special_tokens: bool
    pad_to_multiple_of: int | None
    padding_side: str
    truncation_side: str
    pad_token: PadToken
    outputs: frozenset[str]
    """The optional columns wanted, and `overflowing_tokens`."""
    as_arrays: bool
    """Whether the result will become tensors, which are faster to make from arrays than from lists."""


def inputs(text: Any, pair: Any, presplit: bool) -> tuple[list[Any], Any, bool]:
    """The texts, their pairs, and whether the call was for a batch."""
    lists = (list, tuple)
    if not isinstance(text, (str, *lists)):
        raise ValueError(f"text must be a str, a list of them, or a list of lists of words, not {type(text).__name__}")
    is_batch = isinstance(text, lists)
    if is_batch and presplit:
        # A list of words is one text, so only a list of lists is a batch.
        is_batch = len(text) > 0 and isinstance(text[0], lists)
    if not is_batch:
        return [text], [pair] if pair else None, False
    if pair is not None:
        return list(text), pair if isinstance(pair, str) else list(pair), True

    def is_pair(row: Any) -> bool:
        return isinstance(row, lists) and len(row) == 2 and isinstance(row[0], lists) == presplit

    if text and all(map(is_pair, text)):
        return [row[0] for row in text], [row[1] for row in text], True
    return list(text), None, True


def encode(engine: _native.Tokenizer, texts: list[Any], pairs: Any, call: Call) -> tuple[dict[str, Any], list[Row]]:
    """The columns with a value for each row, and the rows."""
    truncates = call.truncation != "do_not_truncate"
    overflows = "overflowing_tokens" in call.outputs
    limits: dict[str, Any] = {
        "add_special_tokens": call.add_special_tokens,
        "special": "split" if call.split_special_tokens else "token",
        "max_length": call.max_length if truncates else None,
        "truncation": call.truncation if truncates else "longest_first",
        "truncation_side": call.truncation_side,
    }

    def run(texts: Any, pairs: Any, overlap: int | None) -> _native.Batch:
        if call.is_split_into_words:
            return _native.encode_presplit(engine, texts, pairs, overlap=overlap, **limits)
        return engine.encode_batch(texts, pairs=pairs, overlap=overlap, offsets="hf", **limits)

    batch = run(texts, pairs, call.stride if overflows else None)
    lengths = np.diff(batch.row_splits)
    longest = int(lengths.max(initial=0))
    width = padded_width(len(batch), longest, call.padding, call.max_length, call.pad_to_multiple_of)
    padding = Padding(width, call.padding_side, call.pad_token)
    padded = PaddedBatch(batch, n_sequences=1 if pairs is None else 2, padding=padding)
    data = _columns(batch, padding, lengths, call)
    rows = [Row(padded, row) for row in range(len(batch))]
    if overflows:
        sources = batch.source_rows.tolist()
        data["overflow_to_sample_mapping"] = sources
        _link_windows(rows, sources)
    else:
        padded.encode_windows = lambda row: run(texts[row : row + 1], pairs and pairs[row : row + 1], call.stride)
    return data, rows


def _link_windows(rows: list[Row], sources: list[int]) -> None:
    """Gives the first window of each text the others as its `overflowing`."""
    for _, indexes in itertools.groupby(range(len(rows)), key=sources.__getitem__):
        first, *rest = (rows[index] for index in indexes)
        first.overflowing = rest


def first_row(data: dict[str, Any]) -> dict[str, Any]:
    """The result for a single text. Its length stays a list, as it does in transformers."""
    return {name: values if name == "length" else values[0] for name, values in data.items()}


def _columns(batch: _native.Batch, padding: Padding, lengths: Any, call: Call) -> dict[str, Any]:
    """The columns that the call asks for: arrays if it wants them and the padded rows are equally long, or else lists."""
    padded_lengths = np.maximum(lengths, padding.width)
    as_arrays = call.as_arrays and len(batch) > 0 and padded_lengths.min() == padded_lengths.max()
    token_mask = padding.token_mask(lengths) if as_arrays else None
    row_ranges = list(itertools.pairwise(batch.row_splits.tolist()))

    def split_into_rows(name: str, flat: Any) -> Any:
        if as_arrays:
            return padding.pad_array(name, flat, token_mask)
        # Offsets are tuples in transformers.
        values = flat.tolist() if flat.ndim == 1 else list(zip(*flat.T.tolist()))
        return [padding.pad_row(name, values[start:end]) for start, end in row_ranges]

    optional_columns: dict[str, Callable[[], Any]] = {
        "token_type_ids": lambda: batch.type_ids,
        "attention_mask": lambda: np.ones_like(batch.ids),
        "special_tokens_mask": lambda: batch.special_tokens_mask,
        "offset_mapping": lambda: batch.spans,
    }
    data = {"input_ids": split_into_rows("input_ids", batch.ids)}
    for name, compute in optional_columns.items():
        if name in call.outputs:
            data[name] = split_into_rows(name, compute())
    if "length" in call.outputs:
        data["length"] = padded_lengths.tolist()
    return data
