"""Padding as transformers does it, for calls, for their rows and for `DnaTokenizer.pad`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

_MAX_CELLS = 1 << 31
# What pads each column whose filler does not depend on the model.
_FILLERS = {
    "attention_mask": 0,
    "labels": -100,
    "offset_mapping": (0, 0),
    "sequence_ids": None,
    "special_tokens_mask": 1,
    "word_ids": None,
}


@dataclass(frozen=True)
class PadToken:
    id: int = 0
    text: str = ""
    type_id: int = 0


def padded_width(rows: int, longest: int, strategy: str, max_length: int | None, multiple_of: int | None) -> int:
    """The width to which shorter rows are padded. It is 0 for the strategy `do_not_pad`."""
    if strategy == "do_not_pad":
        return 0
    width = max_length if strategy == "max_length" and max_length is not None else longest
    width += -width % (multiple_of or 1)
    if rows * width > _MAX_CELLS:
        raise ValueError(f"{rows} rows of width {width} are over the limit of 2**31 cells; pass a smaller max_length")
    return width


class Padding:
    """Fills rows up to `width`, and leaves longer ones as they are. Columns are named as in a call's result."""

    def __init__(self, width: int, side: str, token: PadToken) -> None:
        self.width = width
        self._is_left = side == "left"
        self._fillers = _FILLERS | {"input_ids": token.id, "tokens": token.text, "token_type_ids": token.type_id}

    def pad_row(self, column: str, values: list[Any]) -> list[Any]:
        filling = [self._fillers[column]] * (self.width - len(values))
        return filling + values if self._is_left else values + filling

    def token_mask(self, lengths: Any) -> Any:
        """Which cells hold tokens, in an array for rows of these lengths."""
        mask = np.arange(max(self.width, lengths.max())) < lengths[:, None]
        return mask[:, ::-1] if self._is_left else mask

    def pad_array(self, column: str, flat: Any, token_mask: Any) -> Any:
        """An int64 array with the values of a flat column where `token_mask` is true."""
        cells = np.full((*token_mask.shape, *flat.shape[1:]), self._fillers[column], np.int64)
        cells[token_mask] = flat
        return cells
