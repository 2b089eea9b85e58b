"""A search space, written in Python."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass
from typing import Any

from trialyard.client.errors import TrialyardError


@dataclass(frozen=True)
class Float:
    """From `min` to `max`, both included. With `log`, drawn evenly over the orders of magnitude."""

    min: float
    max: float
    _: KW_ONLY
    log: bool = False
    step: float | None = None


@dataclass(frozen=True)
class Int:
    """From `min` to `max`, both included."""

    min: int
    max: int
    _: KW_ONLY
    log: bool = False
    step: int | None = None


# A list is a choice, and a single value is fixed.
Space = Mapping[str, Float | Int | Sequence[Any] | float | None]


def parameters_of(space: Space) -> list[dict[str, Any]]:
    return [{"name": name, **_parameter(name, given)} for name, given in space.items()]


def _parameter(name: str, given: object) -> dict[str, Any]:
    if isinstance(given, Float | Int):
        bounds = {key: plain(value) for key, value in asdict(given).items() if value is not None}
        return {"type": "float" if isinstance(given, Float) else "int", **bounds}
    if isinstance(given, tuple) and len(given) == 2 and all(type(each) in (int, float) for each in given):
        raise TrialyardError(
            f"space[{name!r}]: {given} may be a range or choices; write Float{given}, Int{given} or a list"
        )
    if isinstance(given, Mapping | set | frozenset):
        raise TrialyardError(f"space[{name!r}]: must be a Float, an Int, a list of choices or one value")
    values = plain(given)
    return {"type": "choice", "values": values if isinstance(values, list) else [values]}


def plain(value: Any) -> Any:
    """As JSON holds it: tuples, and NumPy's numbers and arrays, are common in a notebook."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(each) for each in value]
    if value is None or isinstance(value, bool | int | float | str):
        return value
    raise TrialyardError(
        f"{value!r} cannot be sent to a trial; give its name, and look it up in the function"
    )
