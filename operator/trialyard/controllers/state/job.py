"""A TuningJob: which trials it has, which come next, and which is best."""

import asyncio
import random
from bisect import bisect_left, insort
from typing import Literal

from trialyard.api.base import Json, Params
from trialyard.api.fields import MAX_TRIALS
from trialyard.api.names import trial_name
from trialyard.api.status import Best, TrialGroupStatus, TrialPhase, TuningJobStatus
from trialyard.api.tuningjob import Objective, TuningJobSpec
from trialyard.controllers.state.owner import Owner
from trialyard.controllers.state.trial import Stage, Trial
from trialyard.kube.statuses import Handle
from trialyard.manifests.workload import Workload
from trialyard.tuning.schedulers import make_scheduler
from trialyard.tuning.schedulers.base import rank_key
from trialyard.tuning.search import make_search
from trialyard.tuning.search.explore import explore

# With no maxFailedTrials, a job fails when this many trials have failed before any other ended.
OPENING_TRIALS = 5


class Job(Owner):
    objective: Objective

    def __init__(
        self,
        workload: Workload,
        handle: Handle,
        created: float,
        seed: int,
        spec: TuningJobSpec,
        template: Json,
    ) -> None:
        super().__init__(workload, handle, created, seed)
        self.spec = spec
        self.generation = 0
        # As the user wrote it: every TrialGroup gets a copy.
        self.template = template
        self.objective, self.max_steps = spec.objective, spec.max_steps
        self.search = make_search(spec, seed)
        self.scheduler = make_scheduler(spec, seed, self._explore)
        self.status = TuningJobStatus()
        self.stored_status: Json = {}
        # Posted as Events once the status is stored, as (reason, message, is a warning).
        self.news: list[tuple[str, str, bool]] = []

        self.drawing = asyncio.Lock()
        self.has_drawn = False
        # For an adaptive search: the trials that changed since its last draw.
        self.unobserved: set[Trial] = set()
        self.ranking: list[tuple[float, int]] = []
        self.opening_failures: int | None = 0
        self.last_failure: str | None = None
        self.has_begun = False
        self.was_suspended = False
        self.uses_sdk = False
        # Whether the program prints the objective once a step; None until one has shown it.
        self.reports_per_step: Literal["one", "many"] | None = None
        self._lowest_free = 0
        self._total = 0
        self._within_total = 0

    def _explore(self, params: Params, rng: random.Random) -> Params:
        assert self.spec.scheduler.pbt
        return explore(self.spec.parameters, params, self.spec.scheduler.pbt.resample_probability, rng)

    def set_spec(self, spec: TuningJobSpec, generation: int) -> None:
        self.spec, self.generation = spec, generation
        self._total = min(spec.max_trials or MAX_TRIALS, self.search.size or MAX_TRIALS)
        self._within_total = sum(index < self._total for index in self.trials)

    @property
    def total(self) -> int:
        return self._total

    @property
    def undrawn(self) -> int:
        return self._total - self._within_total

    @property
    def suspended(self) -> bool:
        return self.spec.suspend

    @property
    def finished(self) -> bool:
        return self.status.phase.ended

    @property
    def candidates(self) -> int:
        """Trials that could start, but for room and parallelism."""
        return self.count(Stage.QUEUED) + self.scheduler.promotable() + self.undrawn

    @property
    def idle(self) -> bool:
        return not (self.holding or self.count(Stage.BACKING_OFF, Stage.WITHDRAWN) or self.candidates)

    @property
    def is_crowded(self) -> bool:
        """Whether members of a population wait for room that others hold."""
        return self.scheduler.is_population and self.candidates > 0

    def waiting(self) -> int:
        if self.ending or self.finished or self.suspended:
            return 0
        allowed = (self.spec.parallelism or MAX_TRIALS) - self.holding - self.count(Stage.BACKING_OFF)
        return max(0, min(self.candidates, allowed))

    def together(self) -> int:
        return self.waiting() if self.spec.placement.together and not self.has_begun else 0

    def take_next(self, now: float) -> Trial | None:
        """A population starts every member before any has a second turn; else old work comes first."""
        if self.undrawn and self.scheduler.is_population:
            return self.draw(now)
        if queued := super().take_next(now):
            return queued
        if promoted := self.scheduler.promote():
            self.decisions["promote"] += 1
            return self.trials[promoted.index]
        return self.draw(now) if self.undrawn else None

    def draw(self, now: float) -> Trial:
        """Gives the next trial its number. Its parameters come when its TrialGroup is created."""
        while self._lowest_free in self.trials:
            self._lowest_free += 1
        trial = self.blank_trial(self._lowest_free)
        trial.drawn_at, trial.queued_at = now, self.waiting_since or now
        self.add(trial)
        return trial

    def blank_trial(self, index: int) -> Trial:
        return Trial(
            trial_name(self.workload.name, self.workload.uid, index), index, TrialGroupStatus(), self
        )

    def index_of(self, name: str) -> int | None:
        stem, _, number = name.rpartition("-")
        return int(number) if stem == self.workload.stem and number.isdecimal() else None

    def trial_named(self, name: str) -> Trial | None:
        index = self.index_of(name)
        return None if index is None else self.trials.get(index)

    def add(self, trial: Trial) -> None:
        self._within_total += trial.index < self._total
        super().add(trial)

    def remove(self, trial: Trial) -> None:
        """Only for a trial that never started."""
        assert trial.stage
        del self.trials[trial.index], self.stages[trial.stage][trial]
        self._within_total -= trial.index < self._total
        self._lowest_free = min(self._lowest_free, trial.index)

    def refile(self, trial: Trial) -> None:
        before = trial.stage
        super().refile(trial)
        if trial.stage is not before and trial.status.phase.ended and self.opening_failures is not None:
            if trial.stage is Stage.FAILED:
                self.opening_failures += 1
            elif self.opening_failures < OPENING_TRIALS:
                self.opening_failures = None
        if trial.stage is Stage.FAILED and before is not Stage.FAILED:
            self.last_failure = f"{trial.status.reason}: {trial.status.message}"
        if self.search.adaptive:
            self.unobserved.add(trial)
        self._rerank(trial)

    def _rerank(self, trial: Trial) -> None:
        status = trial.status
        counts = status.value is not None and status.phase is not TrialPhase.FAILED and not trial.deleted
        rank = (rank_key(status.value, self.objective.mode), trial.index) if counts else None
        if rank != trial.rank:
            if trial.rank:
                del self.ranking[bisect_left(self.ranking, trial.rank)]
            if rank:
                insort(self.ranking, rank)
            trial.rank = rank

    def best(self) -> Best | None:
        if not self.ranking:
            return None
        trial = self.trials[self.ranking[0][1]]
        status, peak = trial.status, trial.status.peak
        assert status.value is not None
        return Best(
            trial=trial.name,
            value=status.value,
            step=peak.step if peak else status.step,
            params=(peak and peak.params) or status.params or {},
            checkpoint=trial.best_checkpoint,
        )

    def best_candidates(self) -> list[Trial]:
        candidates = []
        for _, index in self.ranking:
            trial = self.trials[index]
            if trial.status.phase.ended:
                candidates.append(trial)
                if trial.settled:
                    break
        return candidates
