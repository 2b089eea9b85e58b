"""CMA-ES, from the `cmaes` package, over each parameter's quantiles."""

import math
from collections.abc import Sequence
from random import Random
from typing import Any

from trialyard.api.base import Params
from trialyard.api.status import TrialPhase
from trialyard.api.tuningjob import TuningJobSpec
from trialyard.tuning.schedulers.base import rank_key
from trialyard.tuning.search.adaptive import AdaptiveSearch
from trialyard.tuning.search.base import Observation
from trialyard.tuning.search.space import Space

_SPREAD, _LEARNED_SPREAD = 0.25, 0.04


class CmaSearch(AdaptiveSearch):
    """Trials overlap, so a generation is the next so many to end or pause, whenever they were drawn."""

    def __init__(self, space: Space, starts: Sequence[Params], seed: int, spec: TuningJobSpec) -> None:
        super().__init__(space, starts, seed)
        self._objective = spec.objective
        # The package needs two dimensions at least.
        self._width = max(2, len(space.dimensions))
        self._population = max(4 + int(3 * math.log(self._width)), spec.parallelism or 0)
        self._first = starts[0] if starts else {}, _SPREAD
        self._strategy: Any = None
        self._untold: dict[int, Observation] = {}
        self._told: set[int] = set()

    def learn(self, earlier: Sequence[Observation]) -> None:
        super().learn(earlier)
        if valued := [trial for trial in earlier if trial.value is not None]:
            self._first = min(valued, key=self._merit).params, _LEARNED_SPREAD

    def note(self, trial: Observation) -> None:
        if trial.index not in self._told and (trial.phase.ended or trial.phase is TrialPhase.PAUSED):
            self._untold[trial.index] = trial

    def propose(self, index: int, rng: Random) -> Params:
        if self._strategy is None:
            self._begin(self._shares(self._first[0], [0.5] * self._width), self._first[1])
        waiting, size = list(self._untold.values()), self._population
        for first in range(0, len(waiting) - size + 1, size):
            self._tell(waiting[first : first + size])
        self._strategy.reseed_rng(rng.getrandbits(32))
        shares = dict(zip(self.space.dimensions, self._strategy.ask().tolist(), strict=False))
        return self.space.build(lambda dimension: dimension.axis.quantile(shares[dimension.name]))

    def _begin(self, mean: list[float], spread: float) -> None:
        # NumPy takes tens of MiB, which other jobs need not pay.
        import numpy as np
        from cmaes import CMA

        bounds = np.array([[0.0, 1.0]] * self._width)
        self._strategy = CMA(
            np.array(mean), spread, bounds, n_max_resampling=10, population_size=self._population
        )

    def _tell(self, generation: list[Observation]) -> None:
        import numpy as np

        mean = np.clip(self._strategy.mean, 0, 1).tolist()
        # It looks only at their order.
        ranked = sorted(generation, key=lambda trial: self._merit(trial, generation))
        self._strategy.tell(
            [(np.array(self._shares(t.params, mean)), place) for place, t in enumerate(ranked)]
        )
        for trial in generation:
            self._told.add(self._untold.pop(trial.index).index)
        if self._strategy.should_stop():
            rng = Random(f"cmaes/{self.seed}/{len(self._told)}")
            self._begin([rng.random() for _ in range(self._width)], _SPREAD)

    def _merit(self, trial: Observation, rivals: Sequence[Observation] = ()) -> tuple[float, ...]:
        """Lower is better. With other objectives, what fewer rivals beat on all of them comes first."""
        own = self._losses(trial)
        beaten = sum(
            theirs != own and all(a <= b for a, b in zip(theirs, own, strict=False))
            for theirs in (map(self._losses, rivals) if trial.others else ())
        )
        failed = trial.phase is TrialPhase.FAILED or own[0] == math.inf
        return failed, trial.violation or 0, beaten, own[0], trial.index

    def _losses(self, trial: Observation) -> tuple[float, ...]:
        modes = [self._objective.mode, *(each.mode for each in self._objective.others)]
        return tuple(map(rank_key, (trial.value, *trial.others), modes))

    def _shares(self, params: Params, otherwise: list[float]) -> list[float]:
        shares = list(otherwise)
        for place, (name, dimension) in enumerate(self.space.dimensions.items()):
            if name in params and (share := dimension.axis.chance_below(params[name])) is not None:
                shares[place] = share
        return shares
