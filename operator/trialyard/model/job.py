"""A TuningJob: which trials it has, which come next, and which is best."""

from collections.abc import Iterator, Sequence
from typing import Literal, cast

from trialyard.api.base import Json, Params
from trialyard.api.fields import MAX_TRIALS
from trialyard.api.names import rerun_place, trial_name
from trialyard.api.objective import Objective
from trialyard.api.status import Checkpoint, ConfirmedPoint, TrialGroupStatus, TuningJobStatus
from trialyard.api.tuningjob import TuningJobSpec
from trialyard.manifests.definition import Definition
from trialyard.model import conditions, reruns, standings
from trialyard.model.failure_limit import FailureLimit
from trialyard.model.front import Front
from trialyard.model.pods import Pods
from trialyard.model.ranking import other_values, result_of, violation
from trialyard.model.step_budget import StepBudget
from trialyard.model.trial import LIVE, Stage, Trial
from trialyard.model.usage_meter import Meter
from trialyard.model.workload import Workload, Write
from trialyard.placement.shape import Shape
from trialyard.tuning.schedulers import make_scheduler
from trialyard.tuning.schedulers.base import TrialView
from trialyard.tuning.search import Observation, Search, make_search
from trialyard.tuning.search.added import AroundAdded
from trialyard.tuning.search.space import restore_types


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
        self.search = self._own_search = make_search(spec, seed)
        self.scheduler = make_scheduler(spec, seed, self)
        # A program that saves and exits at each decision does so at its end too.
        self.rerun_scheduler.needs_checkpoints = self.scheduler.needs_checkpoints
        self.status = status
        self.budget, self.front = StepBudget(spec), Front(spec.objective)
        # Of `confirm`: how many points are stored, and the numbers of their reruns that are yet to be drawn.
        self.stored_points = 0
        self.undrawn_reruns: dict[int, None] = {}
        self.learned_is_stored = status.learned is not None
        self.meter: Meter | None = None
        self.generation = 0
        # How many trials had ended, and how many were unsettled, when the record was last made.
        self.record_of: tuple[int, int] | None = None
        # What was appended to search.startWith, how much of that has been read, and its trials by number.
        self.appended: list[Params] = []
        self.appended_read = self.added_since_end = 0
        self.added: dict[int, Params] = {}
        # Counts what users have asked for. No trial starts until the status that answers it is stored.
        self.requests = self.requests_stored = 0
        if rerun := spec.rerun:
            self.given_seed = rerun.seed
            self.scheduler.needs_checkpoints |= rerun.saves_at_exit and self.layout is not None
            self.first_checkpoint = Checkpoint(**dict(rerun.checkpoint)) if rerun.checkpoint else None
        self.set_spec(spec)

        # For an adaptive search: the trials that changed since its last draw.
        self.unobserved: set[Trial] = set()
        # Each trial's sort key, followed by its index.
        self.ranking: list[tuple[float, ...]] = []
        self.failure_limit = FailureLimit(self.stages[Stage.FAILED])
        self.was_suspended = False
        # Its status is stored without its best trials.
        self.too_large = False
        self.uses_sdk = False
        # Of ended trials whose checkpoint was looked at: whether it holds anything.
        self.saves_checked: dict[Trial, bool] = {}
        # How many of its trials the pool could hold.
        self.room_for = status.fits_at_once
        # The most that have held room at once.
        self.most_held = 0
        # Whether the program prints the objective once a step; None until one has shown it.
        self.reports_per_step: Literal["one", "many"] | None = None
        self._lowest_free = 0

    def set_spec(self, spec: TuningJobSpec) -> None:
        self.spec = spec
        most = spec.max_trials or MAX_TRIALS
        if self.scheduler.takes_turns and not spec.max_trials and spec.max_total_steps and spec.max_steps:
            # They advance together, so all must be known at the start.
            most = min(most, spec.max_total_steps // spec.max_steps)
        self.total = most if self.search.size is None else min(most, self.search.size)
        self.budget.set_spec(spec, self.among(*LIVE))
        if self.added or self.status.forgone:
            self._make_room_for_added()
        self.undrawn = self.total - sum(index < self.total for index in self.trials)

    def _make_room_for_added(self) -> None:
        # A search that learns never draws an added point again, so its space may run out.
        most = (self.search.adaptive and self.search.size) or MAX_TRIALS
        total = min(self.total + len(self.added), most, MAX_TRIALS) - (self.status.forgone or 0)
        self.total = max(total, max(self.added, default=0) + 1)
        if not self.search.adaptive:
            self.search = cast(Search, AroundAdded(self._own_search, list(self.added)))

    @property
    def takes_requests(self) -> bool:
        """An end that has been decided is seen through first."""
        return not (self.spec.stop or self.orphaned) and (self.finished or not self.end_decided)

    def startable(self) -> int:
        return super().startable() if self.requests == self.requests_stored else 0

    @property
    def status_lost(self) -> bool:
        decided = conditions.decided_end(self.status.conditions)
        return decided is not None and decided.reason == conditions.STATUS_LOST

    @property
    def is_tidy(self) -> bool:
        return self.orphaned or self.status.swept or self.status_lost

    @property
    def planned(self) -> int:
        """Trials in all. More than `total` where maxTrials was lowered after they had started."""
        unneeded = sum(each.index >= self.total and not each.is_rerun for each in self.among(Stage.WITHDRAWN))
        reruns_to_come = len(self.undrawn_reruns)
        if (confirm := self.spec.confirm) and not self.points:
            reruns_to_come = min(confirm.top, self.total) * confirm.seeds
        return len(self.trials) + (0 if self.confirms else self.undrawn) - unneeded + reruns_to_come

    @property
    def points(self) -> list[ConfirmedPoint]:
        return self.status.confirmation.points if self.status.confirmation else []

    @property
    def confirms(self) -> bool:
        """Whether its search has ended, and `confirm` has begun."""
        return bool(self.status.confirmation and self.status.confirmation.reason)

    @property
    def must_learn(self) -> bool:
        return bool(self.spec.search.learn_from) and not (self.status.learned or self.trials)

    @property
    def saves_last_steps(self) -> bool:
        """Whether what is left of `maxTotalSteps` is for one leader, so that the rule resumes no other."""
        all_go_on = self.scheduler.takes_turns and self.budget.carries_all
        return not (self.budget.starts or all_go_on)

    @property
    def steps_left(self) -> float:
        return self.budget.left

    def observe(self, trial: TrialView) -> Observation:
        status, result = trial.status, result_of(trial.status)
        further = violation(result, self.objective), other_values(result, self.objective)
        return Observation(
            trial.index, status.params or {}, status.phase, status.step, status.value, *further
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
        at_goal = not self.confirms and standings.at_goal(self)
        ending = self.end_decided or at_goal or self.failure_limit.passed(self.spec.max_failed_trials)
        learns = self.must_learn or (self.status.learned and not self.learned_is_stored)
        return not (ending or learns or self.spec.stop or self.suspended or self.orphaned)

    @property
    def candidates(self) -> int:
        """Trials that could start, but for room and parallelism."""
        if self.confirms:
            return self.count(Stage.QUEUED) + len(self.undrawn_reruns)
        return self.count(Stage.QUEUED) + min(self.scheduler.promotable() + self.undrawn, self.budget.starts)

    @property
    def drawable(self) -> int:
        """How many new trials the search could start now."""
        return 0 if self.confirms else min(self.undrawn, self.budget.starts)

    @property
    def promotable(self) -> int:
        return 0 if self.confirms else min(self.scheduler.promotable(), self.budget.starts)

    def searching(self) -> list[Trial]:
        return [trial for trial in self.among(*LIVE) if not trial.is_rerun]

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
        for number in () if Write.GROUP in self.refusals else self.added:
            added = self.trials.get(number)
            if added is None and self.drawable:
                return self.draw(now)
            if added and added.stage is Stage.QUEUED and not (added.has_begun or added in self.kueue.waits):
                return added
        if self.drawable and self.scheduler.takes_turns and Write.GROUP not in self.refusals:
            return self.draw(now)
        if queued := super().take_next(now):
            return queued
        if self.confirms:
            return self._draw_rerun(now) if self.undrawn_reruns else None
        if promoted := self.scheduler.promote() if self.budget.starts else None:
            self.decisions["promote"] += 1
            return self.trials[promoted.index]
        return self.draw(now) if self.drawable else None

    def draw(self, now: float) -> Trial:
        """Gives the next trial its number. Its parameters come when its TrialGroup is created."""
        while self._lowest_free in self.trials:
            self._lowest_free += 1
        number = next((each for each in self.added if each not in self.trials), self._lowest_free)
        trial = self.blank_trial(number)
        trial.status.params = self.added.get(number)
        return self._enqueue(trial, now)

    def _draw_rerun(self, now: float) -> Trial:
        trial = self.blank_trial(next(iter(self.undrawn_reruns)))
        trial.status.params = restore_types(self.spec.parameters, self.point_of(trial).params)
        return self._enqueue(trial, now)

    def point_of(self, rerun: Trial) -> ConfirmedPoint:
        return self.points[rerun_place(rerun.index)[0]]

    def plan_reruns(self, stored_points: int) -> None:
        self.stored_points, seeds = stored_points, self.spec.confirm.seeds if self.spec.confirm else 0
        indexes = reruns.indexes(stored_points, seeds)
        self.undrawn_reruns = {index: None for index in indexes if index not in self.trials}

    def learn(self, earlier: Sequence[Observation]) -> None:
        self._own_search.learn(earlier)
        self.set_spec(self.spec)

    def _enqueue(self, trial: Trial, now: float) -> Trial:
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
        return [self.observe(each) for each in changed if each.status.params is not None]

    def index_of(self, name: str) -> int | None:
        stem, _, number = name.rpartition("-")
        return int(number) if stem == self.definition.stem and number.isdecimal() else None

    def trial_named(self, name: str) -> Trial | None:
        index = self.index_of(name)
        return None if index is None else self.trials.get(index)

    def add(self, trial: Trial) -> None:
        self.undrawn -= trial.index < self.total
        self.undrawn_reruns.pop(trial.index, None)
        if trial.is_rerun and not trial.has_begun and rerun_place(trial.index)[0] < len(self.points):
            trial.status.memory = self.point_of(trial).memory
        super().add(trial)

    def remove(self, trial: Trial) -> None:
        """Only for a trial that never started."""
        assert trial.stage
        del self.trials[trial.index], self.stages[trial.stage][trial]
        self.undrawn += trial.index < self.total
        self._lowest_free = min(self._lowest_free, trial.index)
        self.unsettled.discard(trial)
        if trial.is_rerun:
            self.plan_reruns(self.stored_points)

    def reindex(self, trial: Trial) -> None:
        before = trial.stage
        super().reindex(trial)
        self._count_steps(trial)
        if trial.stage is not before:
            self.most_held = max(self.most_held, self.holding)
            if trial.status.phase.ended:
                self.failure_limit.note_end(trial)
        if trial.is_rerun:
            if trial.stage is not before:
                reruns.note(trial, self.points, self.objective)
            return
        if self.search.adaptive:
            self.unobserved.add(trial)
        standings.rerank(self, trial)
        if trial.stage is not before and self.objective.others:
            self.front.note(trial, self.trials.values())

    def _count_steps(self, trial: Trial) -> None:
        starts = self.budget.starts
        self.budget.note(trial)
        self.changes.plan |= self.budget.starts > starts
        self.changes.check_workload |= self.budget.overdrawn

    def ranked(self) -> Iterator[Trial]:
        """The search's trials that count, the best first."""
        return (self.trials[int(rank[-1])] for rank in self.ranking)

    def best_candidates(self) -> list[Trial]:
        return standings.best_candidates(self)
