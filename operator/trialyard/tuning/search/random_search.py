"""Random search, without replacement."""

import math
from collections.abc import Container, Iterator, Sequence
from random import Random

from trialyard.api.base import Params
from trialyard.tuning.search.base import Observation
from trialyard.tuning.search.earlier import points_done
from trialyard.tuning.search.space import PointKey, Space, point_key
from trialyard.tuning.search.starts import size_with

# Where no point is likelier than this, a job of the largest size repeats one less than once in 10^9 jobs.
_NEGLIGIBLE_CHANCE = 1e-18
_TRIES_IF_FINITE, _TRIES_IF_ENDLESS = 8, 64


class RandomSearch:
    adaptive = False

    def __init__(self, space: Space, starts: Sequence[Params], seed: int) -> None:
        self.size = size_with(space, starts)
        self._space = space
        self._seed = seed
        self._may_repeat = math.prod(root.axis.highest_chance for root in space.roots) > _NEGLIGIBLE_CHANCE
        self._drawn = list(starts)
        self._taken = {point_key(point) for point in starts}
        self._unused = UnusedPoints(space, seed)

    def learn(self, earlier: Sequence[Observation]) -> None:
        done = points_done(self._space, self._drawn, earlier)
        self._taken.update(map(point_key, done))
        # An earlier job with the same seed drew the same points.
        self._may_repeat |= bool(done)
        self.size = self.size and self.size - len(done)

    def draw(self, index: int, news: Sequence[Observation] = ()) -> Params:
        if index >= len(self._drawn) and not self._may_repeat:
            return self.first_choice(index) or self._space.sample(self._rng(index))
        # A draw depends on those before it, so after a restart they are made again.
        while len(self._drawn) <= index:
            point = self.first_choice(len(self._drawn))
            if point is None or point_key(point) in self._taken:
                point = self._unused.draw(self._rng(len(self._drawn)), self._taken)
            self._drawn.append(point)
            self._taken.add(point_key(point))
        return dict(self._drawn[index])

    def first_choice(self, index: int) -> Params | None:
        """What a search that is not quite random would draw."""
        return None

    def _rng(self, index: int) -> Random:
        return Random(f"{self._seed}/{index}")


class UnusedPoints:
    """Draws as the parameters' scales say; once that keeps finding used points, sweeps up the rest."""

    def __init__(self, space: Space, seed: int) -> None:
        self._space = space
        self._sweep = _scattered(space.size or 1, Random(f"sweep/{seed}"))

    def draw(self, rng: Random, taken: Container[PointKey]) -> Params:
        size = self._space.size
        for _ in range(_TRIES_IF_ENDLESS if size is None else _TRIES_IF_FINITE):
            point = self._space.sample(rng)
            if point_key(point) not in taken:
                return point
        if size is None:
            return point
        for _ in range(size):
            point = self._space.point(next(self._sweep))
            if point_key(point) not in taken:
                return point
        raise IndexError(f"all {size} points of the space have been drawn")


def _scattered(size: int, rng: Random) -> Iterator[int]:
    """Every number below `size`, round and round, in strides of the golden section."""
    stride = size * 618_033_988 // 10**9
    while math.gcd(stride, size) != 1:
        stride += 1
    rank = size * int(rng.random() * 2**53) >> 53
    while True:
        yield rank
        rank = (rank + stride) % size
