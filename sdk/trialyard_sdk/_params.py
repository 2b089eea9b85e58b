"""`trial.params`: a dict that notes which of its keys the program reads."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable
from typing import Any


class _FoundAsDict(type):
    """YAML writers and `copy` look a value's exact type up in a table, where this finds dict's entry."""

    def __hash__(cls) -> int:
        return hash(dict)

    def __eq__(cls, other: object) -> bool:
        return other is cls or other is dict


def _reads_one(method: Callable[..., Any]) -> Any:
    def noting(self: Params, key: str, /, *default: Any) -> Any:
        self.names_read.add(key)
        return method(self, key, *default)

    return noting


def _reads_all(method: Callable[..., Any]) -> Any:
    def noting(self: Params) -> Any:
        self.names_read.update(dict.keys(self))
        return method(self)

    return noting


class Params(dict[str, Any], metaclass=_FoundAsDict):
    """Printing it and `in` read nothing."""

    def __init__(self, /, *args: Any, **values: Any) -> None:
        super().__init__(*args, **values)
        self.names_read: set[str] = set()

    __getitem__ = _reads_one(dict.__getitem__)
    get = _reads_one(dict.get)
    pop = _reads_one(dict.pop)
    setdefault = _reads_one(dict.setdefault)
    # With `__iter__` replaced, `**`, `dict()`, `|` and `copy` go through `__getitem__`.
    __iter__ = _reads_all(dict.__iter__)
    items = _reads_all(dict.items)
    values = _reads_all(dict.values)
    popitem = _reads_all(dict.popitem)

    def __reduce__(self) -> tuple[Any, ...]:
        # A checkpoint must load without the SDK, and torch.load builds no other kind of dict by name.
        return OrderedDict, (), None, None, iter(self.items())
