"""A job's parameters taken together: which are active, and how many points they make."""

import math
import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from random import Random

from trialyard.api.base import Params, Value, value_key
from trialyard.api.fields import is_number
from trialyard.api.parameters import Parameter
from trialyard.tuning.search.axes import Axis, Choice, Interval, axis_of
from trialyard.tuning.search.base import ParameterError
from trialyard.tuning.search.exclusions import Exclusions

_TRIES = 64

PointKey = frozenset[tuple[str, Hashable]]


def point_key(params: Params) -> PointKey:
    return frozenset((name, value_key(value)) for name, value in params.items())


@dataclass(eq=False)
class Dimension:
    name: str
    axis: Axis
    mutable: bool
    parent: "Dimension | None" = None
    # The parent's values under which this one is active.
    needs: list[Value] = field(default_factory=list)
    # For each position on this axis that activates others: those others.
    children: dict[int, list["Dimension"]] = field(default_factory=dict)
    # The points that it makes with all that depends on it; None if endless.
    size: int | None = None

    def activates(self, value: Value) -> list["Dimension"]:
        if not self.children or isinstance(self.axis, Interval):
            return []
        position = self.axis.position(value)
        return [] if position is None else self.children.get(position, [])


class Space:
    """Conditions make the parameters a forest, whose points are counted but never listed."""

    def __init__(self, parameters: Sequence[Parameter], exclude: Sequence[Params] = ()) -> None:
        self.dimensions = {p.name: Dimension(p.name, axis_of(p), p.mutable) for p in parameters}
        for parameter in parameters:
            self._attach(parameter)
        self.roots = [dimension for dimension in self.dimensions.values() if dimension.parent is None]
        for dimension in sorted(self.dimensions.values(), key=_depth, reverse=True):
            dimension.size = _size_with_children(dimension)
        self.size = _joint_size(self.roots)
        self._exclusions = Exclusions(self.roots, self.dimensions, exclude) if exclude else None
        if self._exclusions and self.size:
            self.size = self._exclusions.left

    def excludes(self, params: Params) -> bool:
        return self._exclusions is not None and self._exclusions.match(params)

    def build(self, choose: Callable[[Dimension], Value]) -> Params:
        """A point, asking `choose` for each active parameter, a parent before its children."""
        chosen: Params = {}
        active = list(self.roots)
        for dimension in active:
            chosen[dimension.name] = value = choose(dimension)
            active += dimension.activates(value)
        return self._in_order(chosen)

    def sample(self, rng: Random, fixed: Params | None = None) -> Params:
        """Never an excluded point, unless `fixed` leaves hardly another."""
        given = fixed or {}
        for _ in range(_TRIES):
            point = self.build(lambda d: given[d.name] if d.name in given else d.axis.sample(rng))
            if not self.excludes(point):
                return point
        assert self._exclusions
        return (
            point if given else self.sample(rng, self._exclusions.point(rng.randrange(self._exclusions.left)))
        )

    def point(self, rank: int) -> Params:
        """The point at `rank` of a finite space, in which the last parameter varies fastest."""
        if self.size is None or not 0 <= rank < self.size:
            raise IndexError(f"the space has no point {rank}")
        if self._exclusions:
            return self._in_order(self._exclusions.point(rank))
        chosen: Params = {}
        pending = list(_split_rank(self.roots, rank))
        for dimension, own_rank in pending:
            assert not isinstance(dimension.axis, Interval)
            position, rest = _locate(dimension, own_rank)
            chosen[dimension.name] = dimension.axis.value(position)
            pending += _split_rank(dimension.children.get(position, []), rest)
        return self._in_order(chosen)

    def rank(self, params: Params) -> int | None:
        """The inverse of `point`; None if a value lies between two steps."""
        rank = _joint_rank(self.roots, params)
        return self._exclusions.rank(params) if self._exclusions and rank is not None else rank

    def _in_order(self, chosen: Params) -> Params:
        return {name: chosen[name] for name in self.dimensions if name in chosen}

    def _attach(self, parameter: Parameter) -> None:
        if parameter.when is None:
            return
        name, parent_name = parameter.name, parameter.when.parameter
        child, parent = self.dimensions[name], self.dimensions[parent_name]
        # The schema allows no cycle, and no parent that is a float without a step.
        assert not isinstance(parent.axis, Interval)
        child.parent = parent
        for value in Choice(parameter.when.values).values:
            position = parent.axis.position(value)
            if position is None:
                raise ParameterError(name, f"when waits for {parent_name} to be {value!r}, which it never is")
            child.needs.append(parent.axis.value(position))
            parent.children.setdefault(position, []).append(child)


def sample_params(parameters: Sequence[Parameter]) -> Params:
    """A plausible value for every parameter, inactive ones too."""
    rng = Random(0)
    return {parameter.name: axis_of(parameter).sample(rng) for parameter in parameters}


def restore_types(parameters: Sequence[Parameter], params: Params) -> Params:
    """Undo what storing did: the API server sorts the names, and gives 1.0 back as 1."""
    restored: Params = {}
    for parameter in parameters:
        if parameter.name not in params:
            continue
        if isinstance(value := params[parameter.name], str):
            # A job's trials then share one copy of a long value.
            restored[parameter.name] = sys.intern(value)
        elif parameter.type == "choice" or not is_number(value):
            key = value_key(value)
            same = (
                choice for choice in parameter.values or [] if choice == value and value_key(choice) == key
            )
            restored[parameter.name] = next(same, value)
        else:
            restored[parameter.name] = int(value) if parameter.type == "int" else float(value)
    return restored | {name: value for name, value in params.items() if name not in restored}


def _depth(dimension: Dimension) -> int:
    return 0 if dimension.parent is None else 1 + _depth(dimension.parent)


def _joint_size(dimensions: Sequence[Dimension]) -> int | None:
    sizes = [dimension.size for dimension in dimensions if dimension.size is not None]
    return math.prod(sizes) if len(sizes) == len(dimensions) else None


def _size_with_children(dimension: Dimension) -> int | None:
    branches = [_joint_size(children) for children in dimension.children.values()]
    if dimension.axis.size is None or None in branches:
        return None
    return dimension.axis.size + sum(size - 1 for size in branches if size)


def _branches(dimension: Dimension) -> list[tuple[int, int]]:
    """The positions that have children, in order, each with its number of points."""
    return [(at, _joint_size(children) or 1) for at, children in sorted(dimension.children.items())]


def _split_rank(dimensions: Sequence[Dimension], rank: int) -> Iterator[tuple[Dimension, int]]:
    for dimension in reversed(dimensions):
        rank, own_rank = divmod(rank, dimension.size or 1)
        yield dimension, own_rank


def _locate(dimension: Dimension, rank: int) -> tuple[int, int]:
    """The position on the axis, and the rank among the points of the children there."""
    for position, size in _branches(dimension):
        if rank < position:
            break
        if rank < position + size:
            return position, rank - position
        rank -= size - 1
    return rank, 0


def _joint_rank(dimensions: Sequence[Dimension], params: Params) -> int | None:
    rank = 0
    for dimension in dimensions:
        if isinstance(dimension.axis, Interval) or dimension.size is None:
            return None
        position = dimension.axis.position(params[dimension.name])
        if position is None or (below := _joint_rank(dimension.children.get(position, []), params)) is None:
            return None
        before = sum(size - 1 for at, size in _branches(dimension) if at < position)
        rank = rank * dimension.size + position + before + below
    return rank
