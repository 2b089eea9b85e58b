"""A TuningJob: which trials it has, which come next, and which is best."""

from bisect import bisect_left, insort
from typing import Literal

from trialyard.api.base import Json
from trialyard.api.fields import MAX_TRIALS
from trialyard.api.names import trial_name
from trialyard.api.status import Best, TrialGroupStatus, TuningJobStatus
from trialyard.api.tuningjob import Objective, TuningJobSpec
from trialyard.manifests.workload import Workload as Definition
from trialyard.model import conditions
from trialyard.model.pods import Pods
from trialyard.model.ranking import sort_key
from trialyard.model.trial import Stage, Trial
from trialyard.model.workload import Workload
from trialyard.tuning.schedulers import make_scheduler
from trialyard.tuning.search import Observation, make_search

# With no maxFailedTrials, a job fails when this many trials have failed before any other ended.
OPENING_TRIALS = 5


class Job(Workload):
    objective: Objective

    def __init__(
        self,
        definition: Definition,
        pods: Pods,
        created: float,
        seed: int,
        spec: TuningJobSpec,
        written_template: Json,
        status: TuningJobStatus,
    ) -> None:
        super().__init__(definition, pods, created, seed)
        # As the user wrote it: every TrialGroup gets a copy.
        self.written_template = written_template
        self.objective, self.max_steps = spec.objective, spec.max_steps
        self.search = make_search(spec, seed)
        self.scheduler = make_scheduler(spec, seed)
        self.status = status
        self.generation = 0
        self.set_spec(spec)

        # For an adaptive search: the trials that changed since its last draw.
        self.unobserved: set[Trial] = set()
        # Each trial's sort key, followed by its index.
        self.ranking: list[tuple[float, ...]] = []
        self.opening_failures: int | None = 0
        self.last_failure: str | None = None
        self.was_suspended = False
        self.uses_sdk = False
        # Whether the program prints the objective once a step; None until one has shown it.
        self.reports_per_step: Literal["one", "many"] | None = None
        self._lowest_free = 0

    def set_spec(self, spec: TuningJobSpec) -> None:
        self.spec = spec
        self.total = min(spec.max_trials or MAX_TRIALS, self.search.size or MAX_TRIALS)
        self.undrawn = self.total - sum(index < self.total for index in self.trials)

    @property
    def suspended(self) -> bool:
        return self.spec.suspend

    @property
    def finished(self) -> bool:
        return self.status.phase.ended

    @property
    def end_decided(self) -> bool:
        return self.finished or conditions.decided_end(self.status.conditions) is not None

    @property
    def starts_trials(self) -> bool:
        return not (self.end_decided or self.suspended)

    @property
    def candidates(self) -> int:
        """Trials that could start, but for room and parallelism."""
        return self.count(Stage.QUEUED) + self.scheduler.promotable() + self.undrawn

    @property
    def idle(self) -> bool:
        return not (self.holding or self.count(Stage.BACKING_OFF, Stage.WITHDRAWN) or self.candidates)

    @property
    def is_crowded(self) -> bool:
        """Whether trials that take turns wait for room that others hold."""
        return self.scheduler.takes_turns and self.candidates > 0

    def waiting(self) -> int:
        if not self.starts_trials:
            return 0
        allowed = (self.spec.parallelism or MAX_TRIALS) - self.holding - self.count(Stage.BACKING_OFF)
        return max(0, min(self.candidates, allowed))

    def together(self) -> int:
        return self.waiting() if self.spec.placement.together and not self.has_begun else 0

    def take_next(self, now: float) -> Trial | None:
        """Where trials take turns, each starts before any has a second turn; else old work comes first."""
        if self.undrawn and self.scheduler.takes_turns:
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
        return Trial(trial_name(self.definition.name, self.uid, index), index, TrialGroupStatus(), self)

    def take_observations(self) -> list[Observation]:
        """What an adaptive search has not been told yet."""
        changed, self.unobserved = sorted(self.unobserved, key=lambda trial: trial.index), set()
        return [
            Observation(each.index, status.params, status.phase, status.step, status.value)
            for each in changed
            if (status := each.status).params is not None
        ]

    def index_of(self, name: str) -> int | None:
        stem, _, number = name.rpartition("-")
        return int(number) if stem == self.definition.stem and number.isdecimal() else None

    def trial_named(self, name: str) -> Trial | None:
        index = self.index_of(name)
        return None if index is None else self.trials.get(index)

    def add(self, trial: Trial) -> None:
        self.undrawn -= trial.index < self.total
        super().add(trial)

    def remove(self, trial: Trial) -> None:
        """Only for a trial that never started."""
        assert trial.stage
        del self.trials[trial.index], self.stages[trial.stage][trial]
        self.undrawn += trial.index < self.total
        self._lowest_free = min(self._lowest_free, trial.index)
        self.unsettled.discard(trial)

    def reindex(self, trial: Trial) -> None:
        before = trial.stage
        super().reindex(trial)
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
        key = None if trial.deleted else sort_key(trial.status, self.objective)
        rank = key and (*key, trial.index)
        if rank != trial.rank:
            if trial.rank:
                del self.ranking[bisect_left(self.ranking, trial.rank)]
            if rank:
                insort(self.ranking, rank)
            trial.rank = rank

    def best(self) -> Best | None:
        if not self.ranking:
            return None
        trial = self.trials[int(self.ranking[0][-1])]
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
        for rank in self.ranking:
            trial = self.trials[int(rank[-1])]
            if trial.status.phase.ended:
                candidates.append(trial)
                if trial.settled:
                    break
        return candidates
