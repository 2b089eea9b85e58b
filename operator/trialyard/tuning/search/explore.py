"""PBT's explore step: parameters near a donor's."""

import math
from random import Random

from trialyard.api.base import Params, Value
from trialyard.api.fields import is_number
from trialyard.tuning.search.axes import Axis, Choice, Lattice
from trialyard.tuning.search.space import Dimension, Space

_TRIES = 32
_FACTORS = (0.8, 1.2)
# No factor moves zero, so it moves by this share of the range.
_SHARE_FROM_ZERO = 0.05


def explore(space: Space, params: Params, resample_probability: float, rng: Random) -> Params:
    """Each mutable parameter is drawn again or perturbed; one that becomes active is drawn."""

    def choose(dimension: Dimension) -> Value:
        admitted = dimension.axis.admit(params[dimension.name]) if dimension.name in params else []
        if not admitted:
            return dimension.axis.sample(rng)
        value = admitted[0]
        if not dimension.mutable:
            return value
        resample = rng.random() < resample_probability
        changed = dimension.axis.sample(rng) if resample else perturb(dimension.axis, value, rng)
        # The donor's checkpoint was made with its immutable parameters: none may appear or vanish.
        return changed if _immutables(dimension, changed) == _immutables(dimension, value) else value

    tried = (space.build(choose) for _ in range(_TRIES))
    return next((point for point in tried if not space.excludes(point)), params)


def perturb(axis: Axis, value: Value, rng: Random) -> Value:
    """A neighbour of `value`: inside the bounds, on a step, and different wherever it can be."""
    if isinstance(axis, Choice):
        values = axis.ordered() or axis.values
        at = Choice(values).position(value) or 0
        return rng.choice([values[to] for to in (at - 1, at + 1) if 0 <= to < len(values)] or [value])

    assert is_number(value)
    from_zero = _SHARE_FROM_ZERO * (axis.scale.high - axis.scale.low)
    for factor in rng.sample(_FACTORS, 2):
        target = value * factor if value else math.copysign(from_zero, factor - 1)
        moved = axis.nearest(target)
        if moved == value and isinstance(axis, Lattice):
            beside = axis.nearest_position(value) + (1 if target > value else -1)
            moved = axis.value(min(max(beside, 0), axis.size - 1))
        if moved != value:
            return moved
    return value


def _immutables(dimension: Dimension, value: Value) -> set[str]:
    """The parameters that `value` activates and that are, or may activate, immutable ones."""
    return {child.name for child in dimension.activates(value) if _holds_immutable(child)}


def _holds_immutable(dimension: Dimension) -> bool:
    below = {child for children in dimension.children.values() for child in children}
    return not dimension.mutable or any(map(_holds_immutable, below))
