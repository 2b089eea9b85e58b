"""The median rule: stop a trial whose best value is worse than the median of the others' running means."""

import math
from bisect import bisect_left

from trialyard.api.reasons import TrialReason
from trialyard.api.status import Step
from trialyard.api.tuning import MedianSpec
from trialyard.tuning.schedulers.base import GO_ON, Decision, Mode, TrialView, Verdict, rank_key, show
from trialyard.tuning.schedulers.rungs import Entry, RungScheduler, as_step, exact

_NO_END = 2**40
# Checks come at every step at first and then about 6% apart, so that a trial stores few rungs.
_SPACING = 16


class MedianRule(RungScheduler):
    def __init__(self, spec: MedianSpec, mode: Mode, max_steps: int | None) -> None:
        steps, step = [], exact(spec.grace_steps)
        # A grace of less than a step says how often the program reports.
        unit = min(step, exact(1))
        while step < (max_steps or _NO_END):
            steps.append(as_step(step))
            step += unit * max(1, step / unit // _SPACING)
        super().__init__(steps, mode, max_steps)
        self._min_trials = spec.min_trials

    def entry(self, trial: TrialView, level: int) -> Entry:
        keys = self._keys(trial, level)
        return sum(key / len(keys) for key in keys), trial.index

    def judge(self, trial: TrialView, step: Step, value: float | None, late: bool = False) -> Verdict:
        for level in self.enter_rungs(trial, step, value):
            others = len(self.rivals(trial, level)) - 1
            if self.is_last(step) or others < max(1, self._min_trials):
                continue
            median = self._median_of_others(trial, level)
            best = min(self._keys(trial, level))
            # A mean of equal values may round to just beside them, and a tie goes on.
            if value is None or (best > median and not math.isclose(best, median, rel_tol=1e-12)):
                shown = -median if self.mode == "max" else median
                message = (
                    f"at step {self.steps[level]} its value was {show(value)}, and it has not reached "
                    f"{show(shown)}, the median of {others} other trials' running means"
                )
                return Verdict(Decision.STOP, TrialReason.EARLY_STOPPED, message)
        return GO_ON

    def _keys(self, trial: TrialView, level: int) -> list[float]:
        return [rank_key(rung.value, self.mode) for rung in trial.rungs[: level + 1]]

    def _median_of_others(self, trial: TrialView, level: int) -> float:
        entries = self.rivals(trial, level)
        own = bisect_left(entries, self.entry(trial, level))
        others = len(entries) - 1
        low, high = (entries[at + (at >= own)][0] for at in ((others - 1) // 2, others // 2))
        return low / 2 + high / 2
