"""Reports from a log, where a later line may still replace a step's value."""

from trialyard.model import reports, verdicts
from trialyard.model.events import Then, TrialEvent
from trialyard.model.job import Job
from trialyard.model.ranking import meets_goal
from trialyard.model.trial import Report, Trial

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

    def change(self, trial: Trial, now: float) -> Then:
        status, cursor, job, attempt = trial.status, trial.status.cursor, trial.workload, trial.attempt
        assert isinstance(job, Job) and attempt
        if cursor.reported and self.report.step != status.step:
            job.reports_per_step = job.reports_per_step or "one"
            yield StepClosed(trial)
        elif cursor.reported and self.numbered:
            job.reports_per_step = "many"
        if not (yield from reports.take(trial, self.report, now)):
            return
        (cursor.log_time, cursor.log_lines), cursor.numbered = self.position, self.log_numbered
        cursor.log_state = self.log_state
        attempt.step_open, attempt.close_step_at = True, None
        if self.provisional:
            return
        attempt.close_step_at = now + QUIET_SECONDS if job.reports_per_step is None else None
        if not cursor.numbered or job.reports_per_step == "one":
            yield StepClosed(trial)


class StepClosed(TrialEvent):
    """No later line will replace the latest step's value, so it can be judged."""

    def change(self, trial: Trial, now: float) -> Then:
        workload = trial.workload
        assert trial.attempt
        trial.attempt.close_step_at, trial.attempt.step_open = None, False
        workload.changes.check_workload |= meets_goal(workload.objective, trial.status.value)
        judged_at_exit = workload.scheduler.needs_checkpoints
        if not judged_at_exit and verdicts.decision_due(trial):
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


class LogEnded(TrialEvent):
    """Its log was read to the end."""

    metrics_seen: list[str]

    def change(self, trial: Trial, now: float) -> None:
        assert trial.attempt
        trial.attempt.log_read, trial.attempt.metrics_seen = True, self.metrics_seen
