"""`search.exclude`: the points that are left, counted and numbered without being listed."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from trialyard.api.base import Params, value_key
from trialyard.tuning.search.axes import Interval
from trialyard.tuning.search.base import SpaceError

if TYPE_CHECKING:
    from trialyard.tuning.search.space import Dimension

# Counting is exponential in the worst case, so its work is bounded: about a second.
_MOST_WORK = 2_000_000

# What must yet hold for a point to be excluded: parameters, each with a position on its axis.
_Rule = frozenset[tuple[str, int]]


class _State(NamedTuple):
    """The parameters still to choose, in the grid's order, and the rules that can still match."""

    pending: tuple["Dimension", ...]
    rules: frozenset[_Rule]


class Exclusions:
    """No rule names a float without a step, so such a parameter counts as one point."""

    def __init__(
        self, roots: Sequence["Dimension"], by_name: Mapping[str, "Dimension"], exclude: Sequence[Params]
    ) -> None:
        self._keys = [frozenset((name, value_key(value)) for name, value in each.items()) for each in exclude]
        rules = (_rule(by_name, partial, index) for index, partial in enumerate(exclude))
        self._start = _State(tuple(roots), frozenset(rules))
        self._counts: dict[_State, int] = {}
        self._runs: dict[_State, list[tuple[int, int, _State]]] = {}
        self._work = 0
        self.left = self._count(self._start)
        if not self.left:
            raise SpaceError("search.exclude rules out every point of the space")

    def match(self, params: Params) -> bool:
        held = {(name, value_key(value)) for name, value in params.items()}
        return any(map(held.issuperset, self._keys))

    def point(self, rank: int) -> Params:
        """Less its floats without a step."""
        chosen: Params = {}
        state = self._start
        while state.pending:
            dimension = state.pending[0]
            for first, length, state in self._runs[state]:  # noqa: B020
                if rank < length * (each := self._counts[state]):
                    offset, rank = divmod(rank, each)
                    if not isinstance(dimension.axis, Interval):
                        chosen[dimension.name] = dimension.axis.value(first + offset)
                    break
                rank -= length * each
        return chosen

    def rank(self, params: Params) -> int:
        rank, state = 0, self._start
        while state.pending:
            axis = state.pending[0].axis
            position = 0 if isinstance(axis, Interval) else axis.position(params[state.pending[0].name]) or 0
            for first, length, state in self._runs[state]:  # noqa: B020
                rank += min(position - first, length) * self._counts[state]
                if position < first + length:
                    break
        return rank

    def _count(self, state: _State) -> int:
        if state not in self._counts:
            if frozenset() in state.rules or not state.pending:
                total = int(frozenset() not in state.rules)
            else:
                total, self._runs[state] = 0, []
                for run in _runs(state):
                    self._work += 10 + len(state.rules) + len(run[2].pending)
                    if self._work > _MOST_WORK:
                        raise SpaceError(
                            "search.exclude is too intricate to count what is left; use fewer entries"
                        )
                    self._runs[state].append(run)
                    total += run[1] * self._count(run[2])
            self._counts[state] = total
        return self._counts[state]


def _rule(by_name: Mapping[str, "Dimension"], partial: Params, index: int) -> _Rule:
    rule = set()
    for name, value in partial.items():
        axis = by_name[name].axis
        if isinstance(axis, Interval) or (position := axis.position(value)) is None:
            cause = "is a float without a step" if isinstance(axis, Interval) else f"is never {value}"
            raise SpaceError(f"search.exclude[{index}]: {name} {cause}, so nothing would be excluded")
        rule.add((name, position))
    return frozenset(rule)


def _runs(state: _State) -> Iterator[tuple[int, int, _State]]:
    """The first pending axis, cut into runs that lead to one state: (first position, length, that state)."""
    dimension, rest = state.pending[0], state.pending[1:]
    named: dict[int, set[_Rule]] = {position: set() for position in dimension.children}
    others = set(state.rules)
    for rule in state.rules:
        for name, position in rule:
            if name == dimension.name:
                named.setdefault(position, set()).add(rule - {(name, position)})
                others.discard(rule)
    plain, first = _State(rest, frozenset(others)), 0
    for position in sorted(named):
        if position > first:
            yield first, position - first, plain
        yield (
            position,
            1,
            _State((*dimension.children.get(position, ()), *rest), plain.rules | named[position]),
        )
        first = position + 1
    if first < (size := dimension.axis.size or 1):
        yield first, size - first, plain
