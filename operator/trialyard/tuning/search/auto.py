"""`auto` as a search: the point whose trial is expected to gain most. The rule is its other half."""

from collections.abc import Sequence
from random import Random
from threading import Lock
from typing import TYPE_CHECKING

from trialyard.api.base import Params
from trialyard.api.status import TrialPhase
from trialyard.api.tuningjob import TuningJobSpec
from trialyard.tuning.forecast.evidence import Evidence
from trialyard.tuning.search.adaptive import AdaptiveSearch
from trialyard.tuning.search.base import Observation
from trialyard.tuning.search.space import Space

if TYPE_CHECKING:
    from trialyard.tuning.forecast.forecaster import Forecaster

# The trials drawn at random. Those that are stopped early cost little, so there are more of them.
_RANDOM_START, _RANDOM_START_IN_FULL = 8, 6


class AutoSearch(AdaptiveSearch):
    def __init__(self, space: Space, starts: Sequence[Params], seed: int, spec: TuningJobSpec) -> None:
        super().__init__(space, starts, seed)
        self.evidence = Evidence(spec.objective, spec.max_steps)
        # Set by the rule, which then keeps the evidence itself, since it hears of each report first.
        self.has_rule = False
        # None until it has been fitted.
        self.forecaster: Forecaster | None = None
        self._lock = Lock()

    @property
    def knows_enough(self) -> bool:
        evidence = self.evidence
        return evidence.valued + len(evidence.learned) >= (
            _RANDOM_START if evidence.last else _RANDOM_START_IN_FULL
        )

    def learn(self, earlier: Sequence[Observation]) -> None:
        super().learn(earlier)
        self.evidence.learn(earlier)

    def note(self, trial: Observation) -> None:
        known = self.evidence.runs.get(trial.index)
        is_new = trial.phase is TrialPhase.PENDING and (known is None or known.params != trial.params)
        if is_new or not self.has_rule:
            self.evidence.note(self.evidence.run_of(trial))

    def propose(self, index: int, rng: Random) -> Params:
        found = self._ask(rng, index - len(self.starts)) if self.knows_enough else None
        return found or self.space.sample(rng)

    def refit(self) -> None:
        """For when no draw comes that would do so: after a restart, and once all trials are drawn."""
        self._ask(Random(self.seed), len(self.evidence.runs))

    def _ask(self, rng: Random, number: int) -> Params | None:
        # NumPy and SciPy take a second and tens of MiB to import, which other jobs need not pay.
        from trialyard.tuning.forecast.forecaster import Forecaster

        with self._lock:
            forecaster = self.forecaster or Forecaster(self.space, self.evidence)
            point = forecaster.propose(rng, self.is_free, number)
            self.forecaster = forecaster
        return point
