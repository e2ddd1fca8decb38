"""Encodings as something to look at."""

import os
from collections.abc import Mapping
from typing import Any

from spanloom import _native, _pickles


class View:
    """A text coloured by token: one encoding, or several of one text side by side, by name.

    A notebook shows the start of it. `html` and `save` give all of it as a page that needs no other file.
    """

    def __init__(self, encodings: _native.Encoding | Mapping[str, _native.Encoding]) -> None:
        self._columns = list(encodings.items()) if isinstance(encodings, Mapping) else [("", encodings)]
        self._fragment = _native.to_html(self._columns, whole=False)

    @property
    def html(self) -> str:
        """The whole view as an HTML page."""
        return _native.to_html(self._columns, whole=True)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes `html` to the file at `path`."""
        _native.write_file(path, self.html)

    def _repr_html_(self) -> str:
        return self._fragment

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (_pickles.VERSION, dict(self._columns))


def _restore(version: int, encodings: dict[str, _native.Encoding]) -> View:
    """Stored pickles call this by its name and module."""
    _pickles.check(version)
    return View(encodings)
