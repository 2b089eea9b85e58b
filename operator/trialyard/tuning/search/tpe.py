"""Tree-structured Parzen estimation: which trials count as evidence, and in what order."""

import math
from collections import Counter
from collections.abc import Sequence
from random import Random

from trialyard.api.base import Params
from trialyard.api.status import TrialPhase
from trialyard.tuning.search.base import Observation
from trialyard.tuning.search.explore import perturb
from trialyard.tuning.search.random_search import RandomSearch, UnusedPoints
from trialyard.tuning.search.space import PointKey, Space, point_key

RANDOM_START = 10
# A draw costs the same in a job of any size: the model sees the best trials and the latest.
_BEST_KEPT, _LATEST_KEPT = 25, 275
_NEIGHBOURS_TRIED = 16


class TpeSearch:
    adaptive = True

    def __init__(self, space: Space, starts: Sequence[Params], seed: int, *, maximize: bool) -> None:
        self._random = RandomSearch(space, starts, seed)
        self.size = self._random.size
        self._space = space
        self._starts = starts
        self._seed = seed
        self._sign = -1 if maximize else 1
        self._unused = UnusedPoints(space, seed)
        self._trials: dict[int, Observation] = {}
        self._taken = Counter(point_key(point) for point in starts)

    def learn(self, earlier: Sequence[Observation]) -> None:
        pass

    def draw(self, index: int, news: Sequence[Observation] = ()) -> Params:
        for trial in news:
            self._note(trial)
        if index < len(self._starts):
            point = dict(self._starts[index])
        else:
            self._forget(index)  # the index comes again if its trial could not be created
            point = self._propose(index)
        self._note(Observation(index, point, TrialPhase.PENDING))
        return dict(point)

    def _propose(self, index: int) -> Params:
        rng = Random(f"tpe/{self._seed}/{index}")
        ranked = sorted(filter(_has_value, self._trials.values()), key=self._merit)
        if len(ranked) < RANDOM_START:
            point = self._random.draw(index)
        else:
            # Optuna and NumPy take a second and tens of MiB to import, which other jobs need not pay.
            from trialyard.tuning.search.parzen import propose

            latest = set(sorted(self._trials)[-_LATEST_KEPT:])
            ranked = [t for place, t in enumerate(ranked) if place < _BEST_KEPT or t.index in latest]
            unranked = [self._trials[i] for i in sorted(latest) if not _has_value(self._trials[i])]
            point = propose(self._space, ranked, unranked, rng)
        return self._unused_near(point, rng)

    def _merit(self, trial: Observation) -> tuple[float, int]:
        assert trial.value is not None
        return self._sign * trial.value, trial.index

    def _unused_near(self, point: Params, rng: Random) -> Params:
        """In a small space the model keeps proposing its best point, so try those beside it."""
        nearby = point
        for _ in range(_NEIGHBOURS_TRIED):
            if point_key(nearby) not in self._taken:
                return nearby
            name = rng.choice(list(point))
            moved = perturb(self._space.dimensions[name].axis, point[name], rng)
            nearby = self._space.sample(rng, point | {name: moved})
        return self._unused.draw(rng, self._taken)

    def _note(self, trial: Observation) -> None:
        self._forget(trial.index)
        self._trials[trial.index] = trial
        self._taken[point_key(trial.params)] += 1

    def _forget(self, index: int) -> None:
        if (trial := self._trials.pop(index, None)) is not None:
            key: PointKey = point_key(trial.params)
            self._taken[key] -= 1
            if not self._taken[key]:
                del self._taken[key]


def _has_value(trial: Observation) -> bool:
    return trial.phase != TrialPhase.FAILED and trial.value is not None and math.isfinite(trial.value)
