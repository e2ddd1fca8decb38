"""Encodings as something to look at."""

import os
from collections.abc import Mapping

from spanloom import _native


class View:
    """A text coloured by token: one encoding, or several of one text side by side, by name.

    A notebook shows the start of it. `html` and `save` give all of it as a page that needs no other file.
    """

    def __init__(self, encodings: _native.Encoding | Mapping[str, _native.Encoding]) -> None:
        self._columns = list(encodings.items()) if isinstance(encodings, Mapping) else [("", encodings)]
        self._fragment = _native.to_html(self._columns, False)

    @property
    def html(self) -> str:
        return _native.to_html(self._columns, True)

    def save(self, path: str | os.PathLike[str]) -> None:
        _native.write_file(path, self.html)

    def _repr_html_(self) -> str:
        return self._fragment
