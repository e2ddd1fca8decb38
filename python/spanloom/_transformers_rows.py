"""The rows behind a `BatchEncoding`: what transformers expects of a `tokenizers.Encoding`, computed when asked for."""

from __future__ import annotations

from collections.abc import Callable, Iterator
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

    def _of(self, sequence_index: int) -> Iterator[int]:
        return (token for token, sequence in enumerate(self.sequence_ids) if sequence == sequence_index)

    def token_to_sequence(self, token_index: int) -> int | None:
        return self.sequence_ids[token_index] if 0 <= token_index < len(self) else None

    def token_to_word(self, token_index: int) -> int | None:
        return None if self.token_to_sequence(token_index) is None else self.word_ids[token_index]

    def token_to_chars(self, token_index: int) -> Span | None:
        return None if self.token_to_sequence(token_index) is None else self.offsets[token_index]

    def char_to_token(self, char_pos: int, sequence_index: int = 0) -> int | None:
        offsets = self.offsets
        return next((at for at in self._of(sequence_index) if offsets[at][0] <= char_pos < offsets[at][1]), None)

    def char_to_word(self, char_pos: int, sequence_index: int = 0) -> int | None:
        token = self.char_to_token(char_pos, sequence_index)
        return None if token is None else self.word_ids[token]

    def word_to_tokens(self, word_index: int, sequence_index: int = 0) -> Span | None:
        tokens = [token for token in self._of(sequence_index) if self.word_ids[token] == word_index]
        return (tokens[0], tokens[-1] + 1) if tokens else None

    def word_to_chars(self, word_index: int, sequence_index: int = 0) -> Span | None:
        tokens = self.word_to_tokens(word_index, sequence_index)
        return tokens and (self.offsets[tokens[0]][0], self.offsets[tokens[1] - 1][1])


def restore_row(version: int, fields: dict[str, Any]) -> Row:
    """Stored pickles call this by its name and module."""
    _pickles.check(version)
    row = Row.__new__(Row)
    row.__dict__.update(fields)
    return row
