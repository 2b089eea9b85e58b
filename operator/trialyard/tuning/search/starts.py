"""`search.startWith`: the points that a search tries first."""

from collections.abc import Sequence
from random import Random

from trialyard.api.base import Params, value_key
from trialyard.tuning.search.axes import Choice
from trialyard.tuning.search.base import StartError
from trialyard.tuning.search.space import Dimension, Space, point_key

_TRIES = 64
# How many values may be drawn in vain, in all. In a small space every try may find a point that is taken.
_MOST_WASTED = 200_000


def starting_points(space: Space, given: Sequence[Params], seed: int) -> list[Params]:
    """The given points, with what they leave out drawn at random, and none repeated."""
    points: dict[object, Params] = {}
    wasted = 0
    for index, partial in enumerate(given):
        fixed = {
            name: each for name, value in partial.items() for each in space.dimensions[name].axis.admit(value)
        }
        rng = Random(f"start/{seed}/{index}")
        allowed, can_run = _with_parents(space, fixed, index), False
        for _ in range(_TRIES):
            point = space.sample(rng, {name: choice.sample(rng) for name, choice in allowed.items()})
            can_run |= not (excluded := space.excludes(point))
            if not excluded and point_key(point) not in points:
                points[point_key(point)] = point
                break
            wasted += len(point)
            if point.keys() == fixed.keys() or wasted > _MOST_WASTED:
                break
        if not can_run:
            raise StartError(index, "search.exclude rules this point out")
    return list(points.values())


def size_with(space: Space, starts: Sequence[Params]) -> int | None:
    """A starting point between two steps is one more point."""
    return None if space.size is None else space.size + sum(space.rank(point) is None for point in starts)


def _with_parents(space: Space, fixed: Params, index: int) -> dict[str, Choice]:
    """Adds the values without which the given parameters would be inactive."""
    allowed = {name: [value] for name, value in fixed.items()}
    seen: set[Dimension] = set()
    for name in fixed:
        child: Dimension = space.dimensions[name]
        while (parent := child.parent) is not None and child not in seen:
            seen.add(child)
            needed = {value_key(value) for value in child.needs}
            allowed[parent.name] = [
                v for v in allowed.get(parent.name, child.needs) if value_key(v) in needed
            ]
            if not allowed[parent.name]:
                raise StartError(index, f"{name} is set, but needs {parent.name} to be one of {child.needs}")
            child = parent
    return {name: Choice(allowed[name]) for name in space.dimensions if name in allowed}
