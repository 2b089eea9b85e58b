"""Reports from a log, where a later line may still replace a step's value."""

from trialyard.api.status import Step
from trialyard.model import conditions, reports, verdicts
from trialyard.model.events import Then, TrialEvent
from trialyard.model.failures import SdkMissing, without_sdk
from trialyard.model.job import Job
from trialyard.model.ranking import goal_is_ambiguous
from trialyard.model.trial import Report, Trial
from trialyard.model.warnings import Warned

# Until a job's program has shown whether it repeats a step, a quiet moment says that the step is over.
QUIET_SECONDS = 3.0


class LogReported(TrialEvent):
    """Its log holds a report."""

    report: Report
    # Whether this line carried its step, and whether any so far has.
    numbered: bool
    log_numbered: bool
    # The line's timestamp, and how many lines with that timestamp were read.
    position: tuple[str | None, int]
    log_state: str | None = None
    # A better value for this step may follow.
    provisional: bool = False
    percent: bool = False

    def change(self, trial: Trial, now: float) -> Then:
        status, cursor, job, attempt = trial.status, trial.status.cursor, trial.workload, trial.attempt
        assert isinstance(job, Job) and attempt
        if failure := without_sdk(trial):
            yield SdkMissing(trial, failure)
            return
        if cursor.reported and self.report.step != status.step:
            job.reports_per_step = job.reports_per_step or "one"
            yield StepClosed(trial)
        elif cursor.reported and self.numbered:
            job.reports_per_step = "many"
        if not (yield from reports.take(trial, self.report, now)):
            return
        (cursor.log_time, cursor.log_lines), cursor.numbered = self.position, self.log_numbered
        cursor.log_state, status.percent, attempt.close_step_at = self.log_state, self.percent or None, None
        if goal_is_ambiguous(status, job.objective):
            message = (
                f"{job.objective.metric} is printed as a percentage ({self.report.value}%), so the goal of "
                f"{job.objective.goal:g} is not applied. Give the goal in percent, or print a fraction"
            )
            yield Warned(conditions.AMBIGUOUS_METRIC, conditions.PERCENT_AND_GOAL, message, replaces=True)
        if self.provisional:
            return
        attempt.close_step_at = now + QUIET_SECONDS if job.reports_per_step is None else None
        if not cursor.numbered or job.reports_per_step == "one":
            yield StepClosed(trial)


class LogMeasured(TrialEvent):
    """A line of its own gives a metric of `constraints` or `others`, for the step last reported."""

    step: Step
    metrics: dict[str, float]

    def change(self, trial: Trial, now: float) -> Then:
        yield from reports.take(trial, Report(self.step, None, self.metrics, has_objective=False), now)


class StepClosed(TrialEvent):
    """No later line will replace the latest step's value, so it can be judged."""

    def change(self, trial: Trial, now: float) -> Then:
        assert trial.attempt
        trial.attempt.close_step_at = None
        if trial.scheduler.needs_checkpoints:
            # It is judged when it has saved and exited.
            return
        yield reports.GoalMet(trial)
        if verdicts.decision_due(trial):
            yield verdicts.Decided(trial, verdicts.judge(trial))


class LogRead(TrialEvent):
    """More of its log was read."""

    tail: str | None
    # The log says that reports go through the SDK.
    sdk: bool = False

    def change(self, trial: Trial, now: float) -> None:
        assert trial.attempt
        trial.status.log_tail = self.tail or trial.status.log_tail
        trial.status.sdk |= self.sdk
        if trial.workload.objective is None:
            trial.attempt.heard_at = now


class LogDoubted(TrialEvent):
    """Its log may be misread. That is of no account if the program goes on to exit with skipExitCode."""

    reason: str
    message: str

    def change(self, trial: Trial, now: float) -> Then:
        assert trial.attempt
        if trial.workload.template.skip_exit_code is None:
            yield Warned(conditions.AMBIGUOUS_METRIC, self.reason, self.message)
        else:
            trial.attempt.log_doubts[self.reason] = self.message


class LogEnded(TrialEvent):
    """Its log was read as far as it can be."""

    # What to say if it held no report.
    why_none: str
    # Why its end could not be read.
    cause: str | None = None

    def change(self, trial: Trial, now: float) -> Then:
        status, workload = trial.status, trial.workload
        assert trial.attempt
        trial.attempt.log_read, trial.attempt.why_no_report = True, self.why_none
        at_end = status.cursor.reported and workload.max_steps and (status.step or 0) >= workload.max_steps
        if self.cause and workload.objective and not at_end:
            yield ReportsMissing(trial, self.cause, at_end=True)


class ReportsMissing(TrialEvent):
    """Part of its log was gone before it was read."""

    cause: str
    at_end: bool = False

    def change(self, trial: Trial, now: float) -> Then:
        status = trial.status
        message = (
            f"reports of attempt {status.attempt} after step {status.step or 0} may be missing: {self.cause}"
        )
        reason = "LogUnreadable" if self.at_end else "LogRotated"
        conditions.set_condition(status.conditions, conditions.REPORTS_MISSING, reason, message, now)
        if self.at_end:
            # If it runs again, nothing is missing in the end.
            status.cursor.end_missing = True
        else:
            yield Warned(conditions.REPORTS_MISSING, reason, f"{trial.name}: {message}")
