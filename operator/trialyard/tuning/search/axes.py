"""The values that one parameter can take."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from fractions import Fraction
from random import Random

from trialyard.api.base import Value, value_key
from trialyard.api.fields import is_number
from trialyard.api.parameters import Parameter
from trialyard.tuning.search.base import ParameterError

# A range is cut into at least a million values: fine enough to tune, short enough to read.
_DIGITS = 6


def _as_typed(number: float) -> Fraction:
    """0.1 as one tenth, not as the nearest binary fraction."""
    return Fraction(str(number))


@dataclass(frozen=True, slots=True)
class Scale:
    """Maps a range to [0, 1] so that equal distances are equally likely."""

    low: float
    high: float
    log: bool

    def at(self, share: float) -> float:
        low, high = self._warp(self.low), self._warp(self.high)
        warped = min(max(low * (1 - share) + high * share, low), high)
        return math.exp(warped) if self.log else warped

    def share_of(self, value: float) -> float:
        low, high, warped = (self._warp(x) / 2 for x in (self.low, self.high, value))  # halves never overflow
        return min(max((warped - low) / (high - low), 0.0), 1.0) if high > low else 0.5

    def _warp(self, value: float) -> float:
        return math.log(value) if self.log else value


class Choice:
    def __init__(self, values: list[Value]) -> None:
        distinct: dict[Hashable, Value] = {}
        for value in values:
            distinct.setdefault(value_key(value), value)
        self.values = list(distinct.values())
        self._positions = {key: position for position, key in enumerate(distinct)}
        self.size = len(self.values)
        self.highest_chance = 1 / self.size

    def value(self, position: int) -> Value:
        return self.values[position]

    def position(self, value: Value) -> int | None:
        return self._positions.get(value_key(value))

    def sample(self, rng: Random) -> Value:
        return self.values[int(rng.random() * self.size)]

    def admit(self, value: Value) -> list[Value]:
        """The value with the type that it has in this axis, or nothing if it lies outside."""
        position = self.position(value)
        return [] if position is None else [self.values[position]]

    def ordered(self) -> list[Value] | None:
        """The values from low to high, if they are all numbers."""
        numbers = sorted(filter(is_number, self.values))
        return [*numbers] if len(numbers) == self.size else None


class Lattice:
    """`low`, `low + step`, ... up to `high`, in exact arithmetic."""

    def __init__(self, low: float, high: float, step: float, *, log: bool, whole: bool) -> None:
        first, stride = _as_typed(low), _as_typed(step)
        self._low, self._high, self._whole = low, high, whole
        self.size = (_as_typed(high) - first) // stride + 1
        # Integers over one denominator are as exact as fractions, and several times faster.
        self._denominator = first.denominator * stride.denominator
        self._first, self._stride = int(first * self._denominator), int(stride * self._denominator)
        # Each value owns the half step on either side of it, so that the ends are not slighted.
        bottom = max(low - step / 2, low / 2) if log else low - step / 2
        self.scale = Scale(bottom, self.value(self.size - 1) + step / 2, log)
        self.highest_chance = self.scale.share_of(low + step / 2) if log else 1 / self.size

    def value(self, position: int) -> float:
        numerator = self._first + position * self._stride
        return numerator if self._whole else numerator / self._denominator

    def position(self, value: Value) -> int | None:
        if not is_number(value):
            return None
        position = self.nearest_position(value)
        return position if self.value(position) == value else None

    def nearest_position(self, number: float) -> int:
        numerator, denominator = min(max(number, self._low), self._high).as_integer_ratio()
        offset, stride = numerator * self._denominator - self._first * denominator, self._stride * denominator
        return min(max((2 * offset + stride) // (2 * stride), 0), self.size - 1)

    def nearest(self, number: float) -> float:
        return self.value(self.nearest_position(number))

    def sample(self, rng: Random) -> float:
        if self.scale.log:
            return self.nearest(self.scale.at(rng.random()))
        return self.value(min(int(rng.random() * self.size), self.size - 1))

    def admit(self, value: Value) -> list[Value]:
        if not (is_number(value) and self._low <= value <= self._high) or (self._whole and value % 1):
            return []
        return [int(value) if self._whole else float(value)]


class Interval:
    size = None
    highest_chance = 0.0

    def __init__(self, low: float, high: float, *, log: bool) -> None:
        self.scale = Scale(low, high, log)

    def nearest(self, number: float) -> float:
        low, high = self.scale.low, self.scale.high
        number = min(max(number, low), high)
        extent = min(high - low, number if self.scale.log else max(abs(low), abs(high)))
        rounded = round(number, _DIGITS - math.floor(math.log10(extent)))
        return min(max(rounded, low), high) + 0.0  # adding zero turns -0.0 into 0.0

    def sample(self, rng: Random) -> float:
        return self.nearest(self.scale.at(rng.random()))

    def admit(self, value: Value) -> list[Value]:
        return [float(value)] if is_number(value) and self.scale.low <= value <= self.scale.high else []


Axis = Choice | Lattice | Interval


def axis_of(parameter: Parameter) -> Axis:
    """Refuses what the schema allows but a float cannot hold."""
    if parameter.values:
        return Choice(parameter.values)
    low, high, step, whole = parameter.min, parameter.max, parameter.step, parameter.type == "int"
    assert low is not None and high is not None
    if (step or 1) >= 1e300:
        raise ParameterError(parameter.name, "min, max and step must be below 1e300 in size")
    if parameter.log and low < 1e-300:
        raise ParameterError(parameter.name, "with log, min must be above 0")
    if not whole and step is not None and step < max(abs(low), abs(high)) * 1e-15:
        raise ParameterError(parameter.name, "step is finer than a float can hold; leave it out")
    if whole or step is not None or low == high:
        return Lattice(low, high, step or 1, log=parameter.log, whole=whole)
    return Interval(float(low), float(high), log=parameter.log)
