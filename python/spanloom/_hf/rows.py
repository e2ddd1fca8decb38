"""The rows behind a `BatchEncoding`: what transformers expects of a `tokenizers.Encoding`, computed when asked for."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from spanloom import _pickles
from spanloom._hf.padding import Padding
from spanloom._native import Batch

Span = tuple[int, int]
_COLUMNS = (
    "ids",
    "type_ids",
    "attention_mask",
    "special_tokens_mask",
    "offsets",
    "tokens",
    "word_ids",
    "sequence_ids",
    "overflowing",
)


class PaddedBatch:
    """A batch and its padding, which all its rows share."""

    def __init__(self, batch: Batch, n_sequences: int, padding: Padding) -> None:
        self.batch = batch
        self.n_sequences = n_sequences
        self.padding = padding
        self.encode_windows: Callable[[int], Batch] | None = None
        """Encodes a row's text again with its overflow. It is set if the call did not ask for the overflow."""

    def column(self, row: int, name: str) -> list[Any]:
        """The attribute `name` of a `Row`."""
        encoding = self.batch[row]
        pad = self.padding.pad_row
        match name:
            case "overflowing":
                return self._overflowing(row) if encoding.truncated else []
            case "ids":
                return pad("input_ids", encoding.ids.tolist())
            case "type_ids":
                return pad("token_type_ids", encoding.type_ids.tolist())
            case "tokens":
                return pad(name, encoding.tokens)
            case "offsets":
                return pad("offset_mapping", list(map(tuple, encoding.spans.tolist())))
            case "attention_mask":
                return pad(name, [1] * len(encoding))
            case "word_ids" | "sequence_ids":
                return pad(name, [None if value < 0 else value for value in getattr(encoding, name).tolist()])
            case _:
                return pad(name, getattr(encoding, name).tolist())

    def _overflowing(self, row: int) -> list[Row]:
        if self.encode_windows is None:
            return []
        windows = PaddedBatch(self.encode_windows(row), self.n_sequences, self.padding)
        # The first window is the row itself.
        return [Row(windows, window) for window in range(1, len(windows.batch))]


@_pickles.stored_in("spanloom._transformers_rows")
class Row:
    """Stands in for a `tokenizers.Encoding`, and has its attributes and methods. A column is computed on first use."""

    ids: list[int]
    type_ids: list[int]
    attention_mask: list[int]
    special_tokens_mask: list[int]
    offsets: list[Span]
    tokens: list[str]
    word_ids: list[int | None]
    sequence_ids: list[int | None]
    overflowing: list[Row]

    def __init__(self, batch: PaddedBatch, row: int) -> None:
        self._batch = batch
        self._row = row
        self.n_sequences = batch.n_sequences

    def __getattr__(self, name: str) -> list[Any]:
        if name not in _COLUMNS:
            raise AttributeError(name)
        values = self._batch.column(self._row, name)
        setattr(self, name, values)
        return values

    def __len__(self) -> int:
        return len(self.ids)

    def __reduce__(self) -> tuple[Any, ...]:
        fields = {name: getattr(self, name) for name in (*_COLUMNS, "n_sequences")}
        return restore_row, (_pickles.VERSION, fields)

    @functools.cached_property
    def _token_by_char(self) -> dict[int | None, dict[int, int]]:
        """For each sequence, the first token that covers each character. Offsets may overlap, and need not be in order."""
        # Many tokens can share one long span, as the bytes of an unknown run do, so each span is walked only once.
        first_by_span: dict[tuple[int | None, Span], int] = {}
        for token, key in enumerate(zip(self.sequence_ids, self.offsets)):
            first_by_span.setdefault(key, token)
        tables: dict[int | None, dict[int, int]] = {}
        for (sequence, span), token in reversed(first_by_span.items()):
            tables.setdefault(sequence, {}).update(dict.fromkeys(range(*span), token))
        return tables

    @functools.cached_property
    def _tokens_by_word(self) -> dict[tuple[int | None, int | None], Span]:
        """The range of tokens for each sequence and word."""
        ranges: dict[tuple[int | None, int | None], Span] = {}
        for token, word in enumerate(zip(self.sequence_ids, self.word_ids)):
            start = ranges[word][0] if word in ranges else token
            ranges[word] = (start, token + 1)
        return ranges

    def token_to_sequence(self, token_index: int) -> int | None:
        return self.sequence_ids[token_index] if 0 <= token_index < len(self) else None

    def token_to_word(self, token_index: int) -> int | None:
        return None if self.token_to_sequence(token_index) is None else self.word_ids[token_index]

    def token_to_chars(self, token_index: int) -> Span | None:
        return None if self.token_to_sequence(token_index) is None else self.offsets[token_index]

    def char_to_token(self, char_pos: int, sequence_index: int = 0) -> int | None:
        return self._token_by_char.get(int(sequence_index), {}).get(int(char_pos))

    def char_to_word(self, char_pos: int, sequence_index: int = 0) -> int | None:
        token = self.char_to_token(char_pos, sequence_index)
        return None if token is None else self.word_ids[token]

    def word_to_tokens(self, word_index: int, sequence_index: int = 0) -> Span | None:
        return self._tokens_by_word.get((int(sequence_index), int(word_index)))

    def word_to_chars(self, word_index: int, sequence_index: int = 0) -> Span | None:
        tokens = self.word_to_tokens(word_index, sequence_index)
        if tokens is None:
            return None
        first, end = tokens
        start_char, _ = self.offsets[first]
        _, end_char = self.offsets[end - 1]
        return start_char, end_char


@_pickles.stored_in("spanloom._transformers_rows")
def restore_row(version: int, fields: dict[str, Any]) -> Row:
    """Stored pickles call this by its name and module."""
    _pickles.check(version)
    row = Row.__new__(Row)
    row.__dict__.update(fields)
    return row
