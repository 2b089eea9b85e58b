"""What the searches that learn from trials have in common: `startWith` first, and no point twice."""

from collections import Counter
from collections.abc import Sequence
from random import Random

from trialyard.api.base import Params
from trialyard.api.status import TrialPhase
from trialyard.tuning.search.base import Observation
from trialyard.tuning.search.earlier import points_done
from trialyard.tuning.search.explore import perturb
from trialyard.tuning.search.random_search import UnusedPoints
from trialyard.tuning.search.space import PointKey, Space, point_key
from trialyard.tuning.search.starts import size_with

_NEIGHBOURS_TRIED = 16


class AdaptiveSearch:
    adaptive = True
    # Seeds its random numbers, with the job's seed and the trial's index.
    _stream = "adaptive"

    def __init__(self, space: Space, starts: Sequence[Params], seed: int) -> None:
        self.size = size_with(space, starts)
        self.space, self.starts, self.seed = space, starts, seed
        self._unused = UnusedPoints(space, seed)
        self._keys: dict[int, PointKey] = {}
        self._taken = Counter(point_key(point) for point in starts)

    def note(self, trial: Observation) -> None:
        """Takes in a trial that has changed."""

    def propose(self, index: int, rng: Random) -> Params:
        raise NotImplementedError

    def learn(self, earlier: Sequence[Observation]) -> None:
        done = points_done(self.space, self.starts, earlier)
        self._taken.update(map(point_key, done))
        self.size = self.size and self.size - len(done)

    def draw(self, index: int, news: Sequence[Observation] = ()) -> Params:
        for trial in news:
            self._take(trial.index, trial.params)
            self.note(trial)
        if index < len(self.starts):
            point = dict(self.starts[index])
        else:
            self._give_up(index)  # the index comes again if its trial could not be created
            rng = Random(f"{self._stream}/{self.seed}/{index}")
            point = self._free_near(self.propose(index, rng), rng)
        self._take(index, point)
        self.note(Observation(index, point, TrialPhase.PENDING))
        return dict(point)

    def is_free(self, point: Params) -> bool:
        return point_key(point) not in self._taken and not self.space.excludes(point)

    def _free_near(self, point: Params, rng: Random) -> Params:
        """In a small space a model keeps proposing its best point, so try those beside it."""
        nearby = point
        for _ in range(_NEIGHBOURS_TRIED):
            if self.is_free(nearby):
                return nearby
            name = rng.choice(list(point))
            moved = perturb(self.space.dimensions[name].axis, point[name], rng)
            nearby = self.space.sample(rng, point | {name: moved})
        return self._unused.draw(rng, self._taken)

    def _take(self, index: int, point: Params) -> None:
        self._give_up(index)
        self._keys[index] = key = point_key(point)
        self._taken[key] += 1

    def _give_up(self, index: int) -> None:
        if (key := self._keys.pop(index, None)) is not None:
            self._taken[key] -= 1
            if not self._taken[key]:
                del self._taken[key]
