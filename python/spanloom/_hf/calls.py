"""A call in the style of transformers, turned into one of spanloom's. It does not import transformers."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from spanloom import _native
from spanloom._hf.rows import Page, Row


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
    pad: tuple[int, str, int]
    """The padding token's id, text and type id."""
    outputs: frozenset[str]
    """The optional columns wanted, and `overflowing_tokens`."""
    as_arrays: bool


def inputs(text: Any, pair: Any, presplit: bool) -> tuple[list[Any], Any, bool]:
    """The texts, their pairs, and whether the call was for a batch."""
    lists = (list, tuple)
    if not isinstance(text, (str, *lists)):
        raise ValueError(f"text must be a str, a list of them, or a list of lists of words, not {type(text).__name__}")
    if not isinstance(text, lists) or (presplit and not (text and isinstance(text[0], lists))):
        return [text], [pair] if pair else None, False
    if pair is not None:
        return list(text), pair if isinstance(pair, str) else list(pair), True

    def is_pair(row: Any) -> bool:
        return isinstance(row, lists) and len(row) == 2 and isinstance(row[0], lists) == presplit

    if text and all(map(is_pair, text)):
        return [row[0] for row in text], [row[1] for row in text], True
    return list(text), None, True


def padded_width(rows: int, longest: int, padding: str, max_length: int | None, multiple_of: int | None) -> int:
    if padding == "do_not_pad":
        return 0
    width = max_length if padding == "max_length" and max_length is not None else longest
    width += -width % (multiple_of or 1)
    if rows * width > 1 << 31:
        raise ValueError(f"{rows} rows of width {width} are over the limit of 2**31 cells; pass a smaller max_length")
    return width


def encode(engine: _native.Tokenizer, texts: list[Any], pairs: Any, call: Call) -> tuple[dict[str, Any], list[Row]]:
    """The columns with a value for each row, and the rows."""
    truncates, overflows = call.truncation != "do_not_truncate", "overflowing_tokens" in call.outputs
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
    width = padded_width(
        len(lengths), int(lengths.max(initial=0)), call.padding, call.max_length, call.pad_to_multiple_of
    )
    page = Page(batch, 1 if pairs is None else 2, width, call.padding_side == "left", call.pad)
    data, rows = _columns(page, lengths, call), [Row(page, row) for row in range(len(batch))]
    if overflows:
        data["overflow_to_sample_mapping"] = sources = batch.source_rows.tolist()
        for _, group in itertools.groupby(zip(sources, rows), lambda pair: pair[0]):
            first, *rest = (row for _, row in group)
            first.overflowing = rest
    else:
        page.windows = lambda row: run(texts[row : row + 1], pairs and pairs[row : row + 1], call.stride)
    return data, rows


def first_row(data: dict[str, Any]) -> dict[str, Any]:
    """The result for a single text. Its length stays a list, as it does in transformers."""
    return {name: values if name == "length" else values[0] for name, values in data.items()}


def _columns(page: Page, lengths: Any, call: Call) -> dict[str, Any]:
    batch, width = page.batch, page.width or int(lengths.max(initial=0))
    as_arrays = call.as_arrays and len(batch) and (lengths.max() <= page.width or (lengths == width).all())
    if as_arrays:
        mask = np.arange(width) < lengths[:, None]
        mask = mask[:, ::-1] if page.left else mask
    splits = list(itertools.pairwise(batch.row_splits.tolist()))

    def rows(flat: Any, filler: Any) -> Any:
        if as_arrays:
            cells = np.full((len(batch), width, *flat.shape[1:]), filler, np.int64)
            cells[mask] = flat
            return cells
        values = flat.tolist() if flat.ndim == 1 else list(zip(*flat.T.tolist()))
        return [page.fill(values[start:end], filler) for start, end in splits]

    columns: dict[str, Callable[[], Any]] = {
        "token_type_ids": lambda: rows(batch.type_ids, page.pad_type_id),
        "attention_mask": lambda: rows(np.ones_like(batch.ids), 0),
        "special_tokens_mask": lambda: rows(batch.special_tokens_mask, 1),
        "offset_mapping": lambda: rows(batch.spans, (0, 0)),
        "length": lambda: np.maximum(lengths, page.width).tolist(),
    }
    return {"input_ids": rows(batch.ids, page.pad_id)} | {
        name: compute() for name, compute in columns.items() if name in call.outputs
    }
