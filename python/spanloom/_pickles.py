"""What all pickles of the package share: a version, and a refusal of those from a later release."""

import dataclasses
from typing import Any

VERSION = 1


def check(version: int) -> None:
    if version != VERSION:
        raise ValueError(f"this pickle has version {version}, which is unknown; upgrade spanloom")


class Record:
    """A dataclass that is pickled as its fields by name."""

    def __reduce__(self: Any) -> tuple[Any, ...]:
        fields = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        return restore_record, (VERSION, type(self), fields)


def restore_record(version: int, cls: Any, fields: dict[str, Any]) -> Any:
    """Stored pickles call this by its name and module."""
    check(version)
    return cls(**fields)
