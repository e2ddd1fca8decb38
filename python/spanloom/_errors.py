"""Exceptions that must be of two kinds: a ValueError like all of ours, and what the replaced code raised."""


class LegacyError(ValueError, IndexError, AssertionError):
    """The code that `legacy=True` copies fails on this input."""


class UnknownSpeciesError(KeyError, ValueError):
    """A name is not in the table of species."""

    __str__ = ValueError.__str__


class SpeciesIdError(IndexError, ValueError):
    """An id is past the end of the table of species."""
