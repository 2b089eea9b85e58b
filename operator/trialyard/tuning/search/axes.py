"""The values that one parameter can take."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from random import Random
from statistics import NormalDist

from trialyard.api.base import Value, value_key
from trialyard.api.fields import is_number
from trialyard.api.parameters import Normal, Parameter
from trialyard.tuning.search.base import ParameterError

# A range is cut into at least a million values: fine enough to tune, short enough to read.
_DIGITS = 6


def _as_typed(number: float) -> Fraction:
    """0.1 as one tenth, not as the nearest binary fraction."""
    return Fraction(str(number))


@dataclass(frozen=True, slots=True)
class Scale:
    """Maps a range to [0, 1] so that, with no prior, equal distances are equally likely."""

    low: float
    high: float
    log: bool
    # Over shares of the range.
    prior: NormalDist | None = None

    def at(self, share: float) -> float:
        low, high = self._warp(self.low), self._warp(self.high)
        warped = min(max(low * (1 - share) + high * share, low), high)
        return math.exp(warped) if self.log else warped

    def share_of(self, value: float) -> float:
        return min(max(self.extended_share_of(value), 0.0), 1.0)

    def extended_share_of(self, value: float) -> float:
        """Below 0 or above 1 outside the range."""
        if self.log and value <= 0:
            return -math.inf
        low, high, warped = (self._warp(x) / 2 for x in (self.low, self.high, value))  # halves never overflow
        return (warped - low) / (high - low) if high > low else 0.5

    def quantile(self, chance: float) -> float:
        """The value that a draw lies below with this chance."""
        if not (prior := self.prior):
            return self.at(chance)
        low, high = prior.cdf(0), prior.cdf(1)
        return self.at(prior.inv_cdf(min(max(low + chance * (high - low), 1e-15), 1 - 1e-15)))

    def chance_below(self, value: float) -> float:
        share, prior = self.share_of(value), self.prior
        return (prior.cdf(share) - prior.cdf(0)) / (prior.cdf(1) - prior.cdf(0)) if prior else share

    def with_prior(self, normal: Normal | None) -> "Scale":
        width = self._warp(self.high) - self._warp(self.low)
        if normal is None or width <= 0:
            return self
        stddev = normal.stddev * (math.log(10) if self.log else 1) / width
        # Beyond these it is a point, or flat.
        return replace(self, prior=NormalDist(self.share_of(normal.mean), min(max(stddev, 1e-9), 1e3)))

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

    def quantile(self, chance: float) -> Value:
        return self._sorted.values[min(int(chance * self.size), self.size - 1)]

    def chance_below(self, value: Value) -> float | None:
        position = self._sorted.position(value)
        return None if position is None else (position + 0.5) / self.size

    @cached_property
    def _sorted(self) -> "Choice":
        return Choice(self.ordered() or self.values)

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

    def __init__(
        self, low: float, high: float, step: float, *, log: bool, whole: bool, normal: Normal | None = None
    ) -> None:
        first, stride = _as_typed(low), _as_typed(step)
        self._low, self._high, self._whole = low, high, whole
        self.size = (_as_typed(high) - first) // stride + 1
        # Integers over one denominator are as exact as fractions, and several times faster.
        self._denominator = first.denominator * stride.denominator
        self._first, self._stride = int(first * self._denominator), int(stride * self._denominator)
        # Each value owns the half step on either side of it, so that the ends are not slighted.
        bottom = max(low - step / 2, low / 2) if log else low - step / 2
        self.scale = Scale(bottom, self.value(self.size - 1) + step / 2, log).with_prior(normal)
        self.highest_chance = 1.0 if normal else self.scale.share_of(low + step / 2) if log else 1 / self.size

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
        return self.quantile(rng.random())

    def quantile(self, chance: float) -> float:
        if self.scale.log or self.scale.prior:
            return self.nearest(self.scale.quantile(chance))
        return self.value(min(int(chance * self.size), self.size - 1))

    def chance_below(self, value: Value) -> float | None:
        return self.scale.chance_below(value) if is_number(value) else None

    def admit(self, value: Value) -> list[Value]:
        if not (is_number(value) and self._low <= value <= self._high) or (self._whole and value % 1):
            return []
        return [int(value) if self._whole else float(value)]


class Interval:
    size = None
    highest_chance = 0.0

    def __init__(self, low: float, high: float, *, log: bool, normal: Normal | None = None) -> None:
        self.scale = Scale(low, high, log).with_prior(normal)

    def nearest(self, number: float) -> float:
        low, high = self.scale.low, self.scale.high
        number = min(max(number, low), high)
        extent = min(high - low, number if self.scale.log else max(abs(low), abs(high)))
        rounded = round(number, _DIGITS - math.floor(math.log10(extent)))
        return min(max(rounded, low), high) + 0.0  # adding zero turns -0.0 into 0.0

    def sample(self, rng: Random) -> float:
        return self.quantile(rng.random())

    def quantile(self, chance: float) -> float:
        return self.nearest(self.scale.quantile(chance))

    def chance_below(self, value: Value) -> float | None:
        return self.scale.chance_below(value) if is_number(value) else None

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
        return Lattice(low, high, step or 1, log=parameter.log, whole=whole, normal=parameter.normal)
    return Interval(float(low), float(high), log=parameter.log, normal=parameter.normal)
