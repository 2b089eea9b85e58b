"""Exact packing of a few kinds of pods into a few nodes, for when the quick way finds nothing."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

Vector = tuple[int, ...]

# About a tenth of a second.
MOST_STEPS = 60_000


class Bin(NamedTuple):
    free: Vector
    # What a pod of each kind takes here; None where it may not come.
    asks: tuple[Vector | None, ...]


class Packing(NamedTuple):
    # For each of the first bins, how many pods of each kind it gets. None if no way was found.
    loads: tuple[Vector, ...] | None
    steps: int

    @property
    def cut_short(self) -> bool:
        return self.loads is None and self.steps > MOST_STEPS


@lru_cache(maxsize=64)
def pack(bins: tuple[Bin, ...], counts: Vector) -> Packing:
    """Kinds that are alike on every node are searched as one, or their orders would all be tried."""
    alike: dict[tuple[Vector | None, ...], list[int]] = {}
    for kind in range(len(counts)):
        alike.setdefault(tuple(each.asks[kind] for each in bins), []).append(kind)
    groups = list(alike.values())
    search = _Search([Bin(each.free, tuple(each.asks[group[0]] for group in groups)) for each in bins])
    merged = search.run(tuple(sum(counts[kind] for kind in group) for group in groups))
    if merged is None:
        return Packing(None, search.steps)
    left, loads = list(counts), []
    for merged_load in merged:
        load = [0] * len(counts)
        for group, pods in zip(groups, merged_load, strict=True):
            for kind in group:
                load[kind] = min(pods, left[kind])
                left[kind] -= load[kind]
                pods -= load[kind]
        loads.append(tuple(load))
    return Packing(tuple(loads), search.steps)


def full_loads(bins: tuple[Bin, ...], most: Vector) -> list[list[Vector]] | None:
    """For each bin, every load to which nothing more can be added. None if there are too many to try."""
    search = _Search(list(bins))
    loads = [list(search.full_loads(position, most)) for position in range(len(bins))]
    return loads if search.steps <= MOST_STEPS else None


def _times(ask: Vector | None, free: Vector, most: int) -> int:
    if ask is None:
        return 0
    return min([most, *(have // need for have, need in zip(free, ask, strict=True) if need)])


class _Search:
    """Fills bin after bin, each so that nothing more fits: any packing can be made into one like that."""

    def __init__(self, bins: list[Bin]) -> None:
        self.steps = 0
        self._bins = bins

    def run(self, counts: Vector) -> list[Vector] | None:
        if not self._bins:
            return None
        self._measure(counts)
        failed: set[tuple[int, Vector]] = set()
        loads: list[Vector] = []
        stack = [(counts, self.full_loads(0, counts))] if self._promising(0, counts) else []
        while stack and self.steps <= MOST_STEPS:
            left, options = stack[-1]
            position = len(stack) - 1
            del loads[position:]
            load = next(options, None)
            if load is None:
                failed.add((position, left))
                stack.pop()
                continue
            loads.append(load)
            rest = tuple(pods - placed for pods, placed in zip(left, load, strict=True))
            if not any(rest):
                return loads
            if (position + 1, rest) not in failed and self._promising(position + 1, rest):
                stack.append((rest, self.full_loads(position + 1, rest)))
        return None

    def _measure(self, counts: Vector) -> None:
        """What the bins from each position on could hold at most: of each kind, and of each resource."""
        width = len(self._bins[0].free)
        self._least = [
            [
                min((ask[at] for each in self._bins if (ask := each.asks[kind])), default=0)
                for at in range(width)
            ]
            for kind in range(len(counts))
        ]
        self._pods_from = [[0] * len(counts)]
        self._free_from = [[0] * width]
        for each in reversed(self._bins):
            pods = [_times(ask, each.free, most) for ask, most in zip(each.asks, counts, strict=True)]
            self._pods_from.append([a + b for a, b in zip(self._pods_from[-1], pods, strict=True)])
            self._free_from.append([a + b for a, b in zip(self._free_from[-1], each.free, strict=True)])
        self._pods_from.reverse()
        self._free_from.reverse()

    def _promising(self, position: int, left: Vector) -> bool:
        return all(pods <= most for pods, most in zip(left, self._pods_from[position], strict=True)) and all(
            sum(pods * least[at] for pods, least in zip(left, self._least, strict=True)) <= free
            for at, free in enumerate(self._free_from[position])
        )

    def full_loads(self, position: int, left: Vector) -> Iterator[Vector]:
        asks = self._bins[position].asks

        def extend(load: Vector, free: Vector) -> Iterator[Vector]:
            if len(load) == len(left):
                self.steps += len(left)
                if not any(_times(ask, free, 1) for ask, a, b in zip(asks, load, left, strict=True) if a < b):
                    yield load
                return
            ask = asks[len(load)]
            most = _times(ask, free, left[len(load)])
            # With fewer of the last kind than fit, the bin would not be full.
            for pods in range(most, most - 1 if len(load) == len(left) - 1 else -1, -1):
                if self.steps > MOST_STEPS:
                    return
                rest = tuple(a - b * pods for a, b in zip(free, ask, strict=True)) if ask and pods else free
                yield from extend((*load, pods), rest)

        return extend((), self._bins[position].free)
