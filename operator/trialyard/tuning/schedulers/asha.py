"""Stopping ASHA: a trial goes on past a rung only while it is among the best there."""

from trialyard.api.reasons import TrialReason
from trialyard.api.status import Step
from trialyard.api.tuning import AshaSpec
from trialyard.tuning.schedulers.base import GO_ON, Decision, Mode, TrialView, Verdict, show
from trialyard.tuning.schedulers.rungs import RungScheduler, asha_steps


class StoppingAsha(RungScheduler):
    def __init__(self, spec: AshaSpec, mode: Mode, max_steps: int) -> None:
        super().__init__(asha_steps(spec.grace_steps, spec.reduction_factor, max_steps), mode, max_steps)
        self._factor = spec.reduction_factor

    def judge(self, trial: TrialView, step: Step, value: float | None, late: bool = False) -> Verdict:
        for level in self.enter_rungs(trial, step, value):
            better, count = self.place(trial, level)
            places = max(1, count // self._factor)
            if (value is None or better >= places) and not self.is_last(step):
                message = (
                    f"at step {self.steps[level]} its value was {show(value)}, "
                    f"place {better + 1} of {count}; ASHA lets the best {places} go on"
                )
                return Verdict(Decision.STOP, TrialReason.EARLY_STOPPED, message)
        return GO_ON
