"""`maxTotalSteps`. A trial starts, or goes on, only while the steps that are left would carry it to its end.

So the budget cuts no trial off in mid-run, unless steps have to be trained twice or the budget is lowered.
"""

import math
from collections.abc import Iterable

from trialyard.api.fields import MAX_TRIALS
from trialyard.api.status import Step
from trialyard.api.tuningjob import TuningJobSpec
from trialyard.model.trial import ACTIVE, HOLDING, LIVE, WAITING, Stage, Trial

# Where nothing says how long a trial is, or how many to run at once.
_FIRST_TRIALS = 4
# Of such a trial: the step that it is at, and the one that it ends before a stop reaches it.
_UNKNOWN_CLAIM = 2
_MOST_STEPS = 2**53


def rounded(steps: float) -> Step:
    """Sums of fractions drift, and a sum of absurd steps must still fit in a status."""
    steps = round(max(-_MOST_STEPS, min(steps, _MOST_STEPS)), 6)
    return int(steps) if steps == int(steps) else steps


class StepBudget:
    def __init__(self, spec: TuningJobSpec) -> None:
        self.spent: Step = 0
        # The part of it whose trials were gone when the job was loaded.
        self.lost: Step = 0
        # The trial that gets the last steps.
        self.leader: Trial | None = None
        self._most: int | None = None
        self._max_steps = spec.max_steps
        # With no maxSteps, the longest trial that has run to its end stands in.
        self._length: Step | None = spec.max_steps
        # For each live trial: the steps until it can next be paused, and until its end.
        self._claims: dict[Trial, tuple[Step, Step]] = {}
        self._promised: Step = 0
        self._needed: Step = 0
        self._at_once = _FIRST_TRIALS

    def set_spec(self, spec: TuningJobSpec, live: Iterable[Trial]) -> None:
        self._most, self._at_once = spec.max_total_steps, spec.parallelism or _FIRST_TRIALS
        self.leader = None
        for trial in live:
            self.note(trial)

    @property
    def left(self) -> float:
        return math.inf if self._most is None else rounded(self._most - self.spent)

    @property
    def starts(self) -> int:
        """How many more trials may be started or resumed now."""
        if self._most is None:
            return MAX_TRIALS
        free = max(0, rounded(self.left - self._promised))
        if self._length is None:
            return max(0, min(math.ceil(int(free) / _UNKNOWN_CLAIM), self._at_once - len(self._claims)))
        return int(free // self._length)

    @property
    def carries_all(self) -> bool:
        """Whether every live trial, paused ones too, could run to its end."""
        return self._needed <= self.left

    @property
    def overdrawn(self) -> bool:
        return self._promised + (2 * self.spent if self._length is None else 0) > self.left

    def can_finish(self, trial: Trial, has_finished: bool) -> bool:
        """A job with no finished trial has no winner, so for that one it may go over."""
        return self._claims[trial][1] <= self.left + (0 if has_finished else self._max_steps or 0)

    def note(self, trial: Trial) -> None:
        if trial.is_rerun:
            return
        status = trial.status
        if (total := status.total_steps or 0) != trial.counted_steps:
            self.spent, trial.counted_steps = rounded(self.spent + total - trial.counted_steps), total
        longer = status.step is not None and max(1, status.step) > (self._length or 0)
        if self._max_steps is None and trial.stage is Stage.SUCCEEDED and longer:
            self._length = max(1, status.step or 0)
            for each in list(self._claims):
                self._claim(each)
        if self._most is not None or self._claims:
            self._claim(trial)

    def unaffordable(self, ranked: Iterable[Trial], has_finished: bool) -> list[Trial]:
        """The trials to stop so that the rest can go on: the best stays, then those nearest their end."""
        going = [trial for trial in self._claims if trial.stage in (*WAITING, *ACTIVE)]
        among = set(going)
        best = next((trial for trial in ranked if trial in among), None)
        going.sort(key=lambda trial: (trial is not best, self._claims[trial][1]))
        left, stopped = self.left, []
        for trial in going:
            steps = self._claims[trial][0]
            if self._length is None and trial is going[0]:
                # Nobody knows where it ends, so twice what it has trained is kept for it.
                steps = max(steps, 2 * (trial.status.step or 0))
            # A job with no finished trial has no winner, so for that one it may go over.
            needed = trial is going[0] and not has_finished and left >= -(self._max_steps or 0)
            if steps <= max(0, left) or needed:
                left = rounded(left - steps)
            else:
                stopped.append(trial)
        return stopped

    def _claim(self, trial: Trial) -> None:
        promised, needed = self._claims.pop(trial, (0, 0))
        claim = self._claim_of(trial) if trial.stage in LIVE else (0, 0)
        if trial.stage in LIVE:
            self._claims[trial] = claim
        self._promised = rounded(self._promised + claim[0] - promised)
        self._needed = rounded(self._needed + claim[1] - needed)

    def _claim_of(self, trial: Trial) -> tuple[Step, Step]:
        status, scheduler = trial.status, trial.scheduler
        at = (status.step if trial.stage in HOLDING else status.checkpoint and status.checkpoint.step) or 0
        if self._length is None or (self._max_steps is None and at > self._length):
            need: Step = _UNKNOWN_CLAIM
        else:
            need = rounded(max(0, self._length - max(0, at)))
        if trial.paused_by_rule:
            return 0, need
        pauses_at = scheduler.next_decision(trial) if scheduler.needs_checkpoints else None
        straight_on = pauses_at is None or trial is self.leader
        return need if straight_on else rounded(min(need, max(0, (pauses_at or 0) - at))), need
