"""Tree-structured Parzen estimation: which trials count as evidence, and in what order."""

import math
from collections.abc import Sequence
from dataclasses import replace
from random import Random

from trialyard.api.base import Params
from trialyard.api.status import TrialPhase
from trialyard.tuning.search.adaptive import AdaptiveSearch
from trialyard.tuning.search.base import Observation
from trialyard.tuning.search.earlier import fitted
from trialyard.tuning.search.random_search import RandomSearch
from trialyard.tuning.search.space import Space

_RANDOM_START = 10
# A draw costs the same in a job of any size: the model sees the best trials and the latest.
_BEST_KEPT, _LATEST_KEPT = 25, 275
# The model's proposals range widely, so this many draws first go beside an earlier job's best.
_FIRST_NEAR_EARLIER = 2
# With further objectives. The other draws aim at the best on the job's own metric.
_SHARE_FOR_FRONT = 0.75


class TpeSearch(AdaptiveSearch):
    _stream = "tpe"

    def __init__(
        self,
        space: Space,
        starts: Sequence[Params],
        seed: int,
        *,
        maximize: bool,
        others: Sequence[bool] = (),
    ) -> None:
        """`others` says of each further objective whether it is maximised."""
        super().__init__(space, starts, seed)
        self._random = RandomSearch(space, starts, seed)
        self._signs = [-1 if each else 1 for each in (maximize, *others)]
        self._earlier: list[Observation] = []
        self._trials: dict[int, Observation] = {}

    def learn(self, earlier: Sequence[Observation]) -> None:
        nearest = ((each, fitted(self.space, each.params)) for each in earlier)
        self._earlier = [replace(each, params=params) for each, params in nearest if params]
        super().learn(earlier)
        self._random.learn(earlier)

    def note(self, trial: Observation) -> None:
        self._trials[trial.index] = trial

    def propose(self, index: int, rng: Random) -> Params:
        self._trials.pop(index, None)
        # What an earlier job lacked is drawn anew each time, so that no one value gets the credit.
        earlier = [replace(each, params=self.space.sample(rng, each.params)) for each in self._earlier]
        ranked = self._ranked([each for each in (*earlier, *self._trials.values()) if _has_value(each)], rng)
        if ranked and ranked[0].index < 0 and index - len(self.starts) < _FIRST_NEAR_EARLIER:
            point = ranked[0].params
        elif len(ranked) < _RANDOM_START:
            point = self._random.draw(index)
        else:
            # Optuna and NumPy take a second and tens of MiB to import, which other jobs need not pay.
            from trialyard.tuning.search.parzen import propose

            known = {each.index: each for each in earlier} | self._trials
            latest = set(sorted(known)[-_LATEST_KEPT:])
            ranked = [t for place, t in enumerate(ranked) if place < _BEST_KEPT or t.index in latest]
            unranked = [known[i] for i in sorted(latest) if not _has_value(known[i])]
            point = propose(self.space, ranked, unranked, rng)
        return point

    def _ranked(self, trials: list[Observation], rng: Random) -> list[Observation]:
        """Those that break a constraint come last, the worst last of all."""
        costs = {trial.index: self._signs[0] * (trial.value or 0) for trial in trials}
        if self._signs[1:] and rng.random() < _SHARE_FOR_FRONT:
            costs = self._weighted_places(trials, rng)
        return sorted(trials, key=lambda trial: (trial.violation or 0, costs[trial.index], trial.index))

    def _weighted_places(self, trials: list[Observation], rng: Random) -> dict[int, float]:
        """Each trial's worst place among the objectives, weighted so that each draw aims at another trade."""
        worst = dict.fromkeys((trial.index for trial in trials), 0.0)
        for column, sign in enumerate(self._signs):
            weight = rng.expovariate(1)
            values = ((trial.index, (trial.value, *trial.others)[column]) for trial in trials)
            costs = sorted((math.inf if value is None else sign * value, index) for index, value in values)
            for place, (_, index) in enumerate(costs):
                worst[index] = max(worst[index], weight * place)
        return worst


def _has_value(trial: Observation) -> bool:
    return trial.phase != TrialPhase.FAILED and trial.value is not None and math.isfinite(trial.value)
