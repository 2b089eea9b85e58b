"""Promotion ASHA: every trial pauses at each rung, and free room resumes the best."""

import math
from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterator

from trialyard.api.reasons import TrialReason
from trialyard.api.status import Step, TrialPhase
from trialyard.api.tuning import AshaSpec
from trialyard.tuning.schedulers.base import GO_ON, Decision, Mode, TrialView, Verdict
from trialyard.tuning.schedulers.rungs import Entry, RungScheduler, asha_steps


class PromotionAsha(RungScheduler):
    needs_checkpoints = True

    def __init__(self, spec: AshaSpec, mode: Mode, max_steps: int) -> None:
        super().__init__(asha_steps(spec.grace_steps, spec.reduction_factor, max_steps), mode, max_steps)
        self._factor = spec.reduction_factor
        self._trials: dict[int, TrialView] = {}
        self._paused: list[list[Entry]] = [[] for _ in self.steps]
        self._paused_at: dict[int, tuple[int, Entry]] = {}

    def moved(self, trial: TrialView) -> None:
        self._trials[trial.index] = trial
        self._unpause(trial)
        if trial.paused_by_rule and trial.rungs:
            level = len(trial.rungs) - 1
            entry = self.entry(trial, level)
            self._paused_at[trial.index] = level, entry
            insort(self._paused[level], entry)

    def judge(self, trial: TrialView, step: Step, value: float | None, late: bool = False) -> Verdict:
        levels = list(self.enter_rungs(trial, step, value))
        if not levels or self.is_last(step):
            return GO_ON
        message = f"paused at step {self.steps[levels[-1]]}; it resumes if it is among the best there"
        return Verdict(Decision.PAUSE, TrialReason.AT_RUNG, message)

    def promotable(self) -> int:
        return sum(self._promotable_at(level) for level in range(len(self.steps)))

    def promote(self) -> TrialView | None:
        for level in reversed(range(len(self.steps))):
            if self._promotable_at(level):
                return self._promoted(self._trials[self._paused[level][0][1]])
        return None

    def settle(self) -> list[tuple[TrialView, Verdict]]:
        best = self._best_survivor()
        if best is None or best.index not in self._paused_at:
            best = next(self._beaten_only_by_later_steps(), None)
        if best is not None:
            return [(self._promoted(best), Verdict(Decision.RESUME, TrialReason.PROMOTED))]
        verdict = Verdict(
            Decision.STOP, TrialReason.NOT_PROMOTED, "it was not among the best at its last rung"
        )
        return [(self._trials[index], verdict) for index in self._paused_at]

    def _promotable_at(self, level: int) -> int:
        entries = self.entries[level]
        places = min(len(entries) // self._factor, bisect_left(entries, (math.inf, -1)))
        return bisect_right(self._paused[level], entries[places - 1]) if places else 0

    def _best_survivor(self) -> TrialView | None:
        for level in reversed(range(len(self.steps))):
            for key, index in self.entries[level]:
                trial = self._trials[index]
                paused_here = index in self._paused_at and self._paused_at[index][0] == level
                if key < math.inf and (paused_here or trial.status.phase is TrialPhase.SUCCEEDED):
                    return trial
        return None

    def _beaten_only_by_later_steps(self) -> Iterator[TrialView]:
        for level, paused in enumerate(self._paused):
            for trial in (self._trials[index] for key, index in paused if key < math.inf):
                better, count = self.place(trial, level)
                if count < len(self.entries[level]) and better < max(1, count // self._factor):
                    yield trial

    def _promoted(self, trial: TrialView) -> TrialView:
        self._unpause(trial)
        return trial

    def _unpause(self, trial: TrialView) -> None:
        if place := self._paused_at.pop(trial.index, None):
            paused = self._paused[place[0]]
            del paused[bisect_left(paused, place[1])]
