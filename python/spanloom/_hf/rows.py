"""The rows behind a `BatchEncoding`: what transformers expects of a `tokenizers.Encoding`, computed when asked for."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from spanloom import _pickles
from spanloom._native import Batch

T = TypeVar("T")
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


class Page:
    """A batch and its padding, which all its rows share."""

    def __init__(self, batch: Batch, n_sequences: int, width: int, left: bool, pad: tuple[int, str, int]) -> None:
        self.batch, self.n_sequences, self.width, self.left = batch, n_sequences, width, left
        self.pad_id, self.pad_token, self.pad_type_id = pad
        self.windows: Callable[[int], Batch] | None = None
        """Encodes a row's text again with its overflow, if the call did not ask for that."""

    def fill(self, values: list[T], filler: T) -> list[T]:
        padding = [filler] * (self.width - len(values))
        return padding + values if self.left else values + padding

    def column(self, row: int, name: str) -> list[Any]:
        encoding = self.batch[row]
        if name == "overflowing":
            if not self.windows or not encoding.truncated:
                return []
            page = Page(
                self.windows(row),
                self.n_sequences,
                self.width,
                self.left,
                (self.pad_id, self.pad_token, self.pad_type_id),
            )
            return [Row(page, window) for window in range(1, len(page.batch))]
        if name == "tokens":
            return self.fill(encoding.tokens, self.pad_token)
        if name == "offsets":
            return self.fill(list(map(tuple, encoding.spans.tolist())), (0, 0))
        if name == "attention_mask":
            return self.fill([1] * len(encoding), 0)
        values = getattr(encoding, name).tolist()
        if name in ("word_ids", "sequence_ids"):
            return self.fill([None if value < 0 else value for value in values], None)
        return self.fill(values, {"ids": self.pad_id, "type_ids": self.pad_type_id, "special_tokens_mask": 1}[name])


class Row:
    ids: list[int]
    type_ids: list[int]
    attention_mask: list[int]
    special_tokens_mask: list[int]
    offsets: list[Span]
    tokens: list[str]
    word_ids: list[int | None]
    sequence_ids: list[int | None]
    overflowing: list[Row]

    def __init__(self, page: Page, row: int) -> None:
        self._page, self._row, self.n_sequences = page, row, page.n_sequences

    def __getattr__(self, name: str) -> list[Any]:
        if name not in _COLUMNS:
            raise AttributeError(name)
        self.__dict__[name] = values = self._page.column(self._row, name)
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
        for token, place in enumerate(zip(self.sequence_ids, self.offsets)):
            first_by_span.setdefault(place, token)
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
        return tokens and (self.offsets[tokens[0]][0], self.offsets[tokens[1] - 1][1])


def restore_row(version: int, fields: dict[str, Any]) -> Row:
    """Stored pickles call this by its name and module."""
    _pickles.check(version)
    row = Row.__new__(Row)
    row.__dict__.update(fields)
    return row
