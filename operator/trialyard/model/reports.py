"""What a report does to its trial, whether it came from the log or from the SDK."""

from collections import deque
from collections.abc import Generator

from trialyard.api.reasons import TrialReason
from trialyard.api.status import Leaving, Step, TrialPhase
from trialyard.model import attempts, history
from trialyard.model.events import Event, TrialEvent
from trialyard.model.ranking import meets_goal
from trialyard.model.trial import Outcome, Report, Trial

_MOST_OVERRUN = 1000


def take(trial: Trial, report: Report, now: float) -> Generator[Event, None, bool]:
    """Records the report if it still counts, and returns whether it did."""
    status, workload, attempt = trial.status, trial.workload, trial.attempt
    assert attempt
    attempt.heard_at = now
    leaving, objective = status.leaving, workload.objective
    if leaving and leaving.reason == TrialReason.EARLY_STOPPED:
        attempt.overrun = attempt.overrun or deque(maxlen=_MOST_OVERRUN)
        attempt.overrun.append(report)
        return False
    if leaving and ignores_reports(leaving):
        return False
    if workload.max_steps is not None and report.step > workload.max_steps:
        yield PassedMaxSteps(trial, report.step)
        return False
    reached_goal = meets_goal(objective, status.value)
    if reached_goal and report.step != status.step and not meets_goal(objective, report.value):
        return False
    history.record(status, report, objective)
    if report.checkpoint:
        trial.saved_at = now
    if report.checkpoint or (not reached_goal and meets_goal(objective, status.value)):
        yield MustStore(trial)
    return True


def ignores_reports(leaving: Leaving) -> bool:
    return bool(leaving.restart) or leaving.reason == TrialReason.MAX_STEPS


class MustStore(TrialEvent):
    """It saved a checkpoint or met the goal, or its program is about to forget what it reported."""

    def applies(self) -> bool:
        return self.trial.unstored


class PassedMaxSteps(TrialEvent):
    """It reported a step past `maxSteps`."""

    step: Step

    def change(self, trial: Trial, now: float) -> None:
        message = f"it was stopped for reporting step {self.step}, past maxSteps"
        outcome = Outcome(TrialPhase.SUCCEEDED, TrialReason.MAX_STEPS, message)
        attempts.leave(trial, outcome, now, told=trial.status.sdk)


class ReportsSkipped(TrialEvent):
    """Reports or log lines were over the size limit."""

    count: int

    def change(self, trial: Trial, now: float) -> None:
        trial.status.skipped_reports += self.count
        trial.workload.skipped_reports += self.count
