"""A TuningJob: which trials it has, which come next, and which is best."""

from bisect import bisect_left, insort
from collections.abc import Iterator
from typing import Literal

from trialyard.api.base import Json
from trialyard.api.fields import MAX_TRIALS
from trialyard.api.names import trial_name
from trialyard.api.status import TrialGroupStatus, TuningJobStatus
from trialyard.api.tuningjob import Objective, TuningJobSpec
from trialyard.manifests.definition import Definition
from trialyard.model import conditions
from trialyard.model.pods import Pods
from trialyard.model.ranking import meets_goal, ran_to_end, sort_key
from trialyard.model.trial import Stage, Trial
from trialyard.model.usage_meter import Meter
from trialyard.model.workload import Workload, Write
from trialyard.placement.shape import Shape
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
        self.meter: Meter | None = None
        self.generation = 0
        # How many trials had ended, and how many were unsettled, when the record was last made.
        self.record_of: tuple[int, int] | None = None
        self.set_spec(spec)

        # For an adaptive search: the trials that changed since its last draw.
        self.unobserved: set[Trial] = set()
        # Each trial's sort key, followed by its index.
        self.ranking: list[tuple[float, ...]] = []
        self.opening_failures: int | None = 0
        self.last_failure: str | None = None
        self.was_suspended = False
        # Its status is stored without its best trials.
        self.too_large = False
        self.uses_sdk = False
        # Of ended trials whose checkpoint was looked at: whether it holds anything.
        self.saves_checked: dict[Trial, bool] = {}
        # How many of its trials the pool could hold.
        self.room_for = status.fits_at_once
        # Whether the program prints the objective once a step; None until one has shown it.
        self.reports_per_step: Literal["one", "many"] | None = None
        self._lowest_free = 0

    def set_spec(self, spec: TuningJobSpec) -> None:
        self.spec = spec
        self.total = min(spec.max_trials or MAX_TRIALS, self.search.size or MAX_TRIALS)
        self.undrawn = self.total - sum(index < self.total for index in self.trials)

    @property
    def status_lost(self) -> bool:
        decided = conditions.decided_end(self.status.conditions)
        return decided is not None and decided.reason == conditions.STATUS_LOST

    @property
    def is_tidy(self) -> bool:
        return self.orphaned or self.status.swept or self.status_lost

    @property
    def was_restored(self) -> bool:
        return self.definition.id != self.uid

    @property
    def planned(self) -> int:
        """Trials in all. More than `total` where maxTrials was lowered after they had started."""
        return (
            len(self.trials)
            + self.undrawn
            - sum(each.index >= self.total for each in self.among(Stage.WITHDRAWN))
        )

    @property
    def suspended(self) -> bool:
        return self.spec.suspend

    @property
    def finished(self) -> bool:
        return super().finished if self.orphaned else self.status.phase.ended

    @property
    def end_decided(self) -> bool:
        return self.finished or conditions.decided_end(self.status.conditions) is not None

    @property
    def starts_trials(self) -> bool:
        ending = self.end_decided or self.at_goal() or self.too_many_failures()
        return not (ending or self.suspended or self.orphaned)

    def too_many_failures(self) -> str | None:
        most, failed = self.spec.max_failed_trials, len(self.stages[Stage.FAILED])
        if most is not None and failed > most:
            return f"{failed} trials failed, and maxFailedTrials is {most}"
        if most is None and (self.opening_failures or 0) >= OPENING_TRIALS:
            return f"the first {OPENING_TRIALS} trials to end all failed"
        return None

    def at_goal(self) -> Trial | None:
        """The best of the trials that have met the goal and train no further."""
        for trial in self.ranked() if self.objective.goal is not None else ():
            if not meets_goal(trial.status, self.objective):
                break
            stands = self.objective.summary == "best" and trial.status.phase.ended
            if (stands or ran_to_end(trial.status, self.objective)) and trial.stage is not Stage.FAILED:
                return trial
        return None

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

    def take_next(self, now: float, shape: Shape | None = None) -> Trial | None:
        """Where trials take turns, each starts before any has a second turn; else old work comes first."""
        if shape and self.shape and shape.key != self.shape.key:
            return super().take_next(now, shape)
        if self.undrawn and self.scheduler.takes_turns and Write.GROUP not in self.refusals:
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
            trial_name(self.definition.name, self.definition.id, index), index, TrialGroupStatus(), self
        )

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
        if trial.stage is Stage.FAILED and before is not Stage.FAILED and trial.status.message:
            self.last_failure = f"{trial.status.reason}: {trial.status.message}"
        if self.search.adaptive:
            self.unobserved.add(trial)
        self._rerank(trial)

    def _rerank(self, trial: Trial) -> None:
        key = sort_key(trial.status, self.objective)
        rank = key and (*key, trial.index)
        if rank != trial.rank:
            if trial.rank:
                del self.ranking[bisect_left(self.ranking, trial.rank)]
            if rank:
                insort(self.ranking, rank)
            trial.rank = rank

    def ranked(self) -> Iterator[Trial]:
        """The trials that count, the best first."""
        return (self.trials[int(rank[-1])] for rank in self.ranking)

    def best_candidates(self) -> list[Trial]:
        candidates = []
        for trial in (each for each in self.ranked() if each.status.phase.ended):
            candidates.append(trial)
            if (trial.settled or self.gone) and trial.stage is not Stage.FAILED:
                break
        # A finished job's best is never worked out again, so it may be another.
        shown = self.status.best and self.trial_named(self.status.best.trial)
        return [*candidates, shown] if shown else candidates

    def latest_failure(self) -> str:
        latest = next(reversed(self.stages[Stage.FAILED]))
        detail = self.last_failure or latest.status.reason
        return f"The latest was {latest.name}" + (f": {detail}" if detail else "")
