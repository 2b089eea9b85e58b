"""What a report does to its trial, whether it came from the log or from the SDK."""

from collections import deque
from collections.abc import Generator
from dataclasses import replace

from trialyard.api.reasons import TrialReason
from trialyard.api.status import Leaving, Step, TrialPhase
from trialyard.manifests.launch import is_elastic
from trialyard.model import attempts, conditions, history, silence
from trialyard.model.events import Event, Then, TrialEvent
from trialyard.model.ranking import meets_goal
from trialyard.model.trial import Outcome, Report, Trial
from trialyard.model.warnings import Warned

# A program that was stopped for one of these may have run to its end first.
CUT_SHORT = (TrialReason.EARLY_STOPPED, TrialReason.GOAL_REACHED)
_MOST_OVERRUN = 1000
_MOST_EARLY_METRICS = 1000


def take(trial: Trial, report: Report, now: float) -> Generator[Event, None, bool]:
    """Records the report if it still counts, and returns whether it did."""
    status, workload, attempt = trial.status, trial.workload, trial.attempt
    assert attempt
    attempt.heard_at, leaving = now, status.leaving
    silence.heard(trial, now)
    if leaving and leaving.reason in CUT_SHORT and not _adds_to_last_step(trial, report):
        attempt.overrun = attempt.overrun or deque(maxlen=_MOST_OVERRUN)
        attempt.overrun.append(report)
        return False
    if leaving and ignores_reports(leaving):
        return False
    if workload.max_steps is not None and report.step > workload.max_steps:
        yield PassedMaxSteps(trial, report.step)
        return False
    yield from record(trial, report)
    if report.checkpoint:
        trial.saved_at = now
        yield MustStore(trial)
    return True


def record(trial: Trial, report: Report) -> Then:
    status, attempt, objective = trial.status, trial.attempt, trial.workload.objective
    assert attempt
    if (early := attempt.early) and early.step == report.step:
        checkpoint = report.checkpoint or early.checkpoint
        report = replace(report, metrics=early.metrics | report.metrics, checkpoint=checkpoint)
    attempt.early = report if len(report.metrics) <= _MOST_EARLY_METRICS else None
    # In a log, torch elastic's restart of the workers shows only as steps that go back.
    resumes = not status.cursor.reported or (not status.sdk and is_elastic(trial.workload.definition))
    before = status.history[-1].step if status.history and report.has_objective else None
    history.record(status, report, objective, resumes)
    if before is not None and report.step < before and not resumes:
        message = (
            f"the steps of {trial.name} went back from {before} to {report.step}, as with several folds. "
            "Both series are kept, but a scheduler sees only the first; report one series, such as their mean"
        )
        yield Warned(conditions.AMBIGUOUS_METRIC, "StepsWentBack", message)


def ignores_reports(leaving: Leaving) -> bool:
    return bool(leaving.restart) or leaving.reason in (TrialReason.MAX_STEPS, TrialReason.SKIPPED)


def _adds_to_last_step(trial: Trial, report: Report) -> bool:
    return report.step == trial.status.step and not report.has_objective


class GoalMet(TrialEvent):
    """Its value meets the job's goal before its last step."""

    def applies(self) -> bool:
        status, workload = self.trial.status, self.trial.workload
        at_end = workload.max_steps is not None and (status.step or 0) >= workload.max_steps
        may_stop = status.cursor.reported and not (at_end or self.trial.is_rerun)
        return may_stop and meets_goal(status, workload.objective)

    def change(self, trial: Trial, now: float) -> None:
        attempts.leave(trial, at_goal(trial), now, told=trial.status.sdk)


def at_goal(trial: Trial) -> Outcome:
    message = f"it reached the goal with {trial.status.value:g}"
    return Outcome(TrialPhase.STOPPED, TrialReason.GOAL_REACHED, message)


class MustStore(TrialEvent):
    """It saved a checkpoint, or its program is about to forget what it reported."""

    def applies(self) -> bool:
        return self.trial.unstored


class PassedMaxSteps(TrialEvent):
    """It reported a step past `maxSteps`."""

    step: Step

    def change(self, trial: Trial, now: float) -> None:
        message = f"it was stopped for reporting step {self.step}, past maxSteps"
        outcome = Outcome(TrialPhase.SUCCEEDED, TrialReason.MAX_STEPS, message)
        if not trial.status.history:
            message = (
                f"its first report is of step {self.step}, past maxSteps ({trial.workload.max_steps}). "
                "If that counts batches, set objective.stepMetric to the name of its epochs, or raise "
                "maxSteps"
            )
            outcome = Outcome(TrialPhase.FAILED, "NoMetric", message)
        attempts.leave(trial, outcome, now, told=trial.status.sdk)


class ReportsSkipped(TrialEvent):
    """Reports or log lines were over the size limit."""

    count: int

    def change(self, trial: Trial, now: float) -> None:
        trial.status.skipped_reports += self.count
        trial.workload.skipped_reports += self.count
