"""Grid search: every point once, in order."""

from collections.abc import Sequence

from trialyard.api.base import Params
from trialyard.tuning.search.base import Observation
from trialyard.tuning.search.earlier import points_done
from trialyard.tuning.search.space import Space
from trialyard.tuning.search.starts import size_with


class GridSearch:
    adaptive = False

    def __init__(self, space: Space, starts: Sequence[Params]) -> None:
        self.size = size_with(space, starts)
        self._space = space
        self._starts = starts
        self._ranks_started = sorted(rank for point in starts if (rank := space.rank(point)) is not None)

    def learn(self, earlier: Sequence[Observation]) -> None:
        done = map(self._space.rank, points_done(self._space, self._starts, earlier))
        ranks = [rank for rank in done if rank is not None]
        self._ranks_started = sorted(self._ranks_started + ranks)
        self.size = self.size and self.size - len(ranks)

    def draw(self, index: int, news: Sequence[Observation] = ()) -> Params:
        if index < len(self._starts):
            return dict(self._starts[index])
        rank = index - len(self._starts)
        for started in self._ranks_started:
            rank += started <= rank
        return self._space.point(rank)
