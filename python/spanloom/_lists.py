"""A list that knows whether it was changed, so that one that was not can be handed out again."""

from collections.abc import Callable
from typing import Any

# The methods by which a list can be changed.
_CHANGING = (
    *("append", "clear", "extend", "insert", "pop", "remove", "reverse", "sort"),
    *("__delitem__", "__iadd__", "__imul__", "__setitem__"),
)


class WatchedList(list[Any]):
    """What an attribute such as `Encoding.tokens` gives when it is read in a loop. Its copies are plain lists."""

    was_changed = False

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return list, (list(self),)


def _watched(name: str) -> Callable[..., Any]:
    """The method `name` of a list, made to note the change."""
    change = getattr(list, name)

    def method(self: WatchedList, *arguments: Any, **keywords: Any) -> Any:
        self.was_changed = True
        return change(self, *arguments, **keywords)

    return method


for _name in _CHANGING:
    setattr(WatchedList, _name, _watched(_name))
