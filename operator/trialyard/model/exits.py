"""How a trial stands once its program has ended."""

from trialyard.api.reasons import TrialReason
from trialyard.api.status import Checkpoint, TrialPhase
from trialyard.model import attempts, conditions, history, reports, verdicts
from trialyard.model.events import Then, TrialEvent
from trialyard.model.failures import without_sdk
from trialyard.model.ranking import meets_goal, result_of
from trialyard.model.starting import Started
from trialyard.model.trial import Outcome, Report, Trial
from trialyard.model.warnings import Warned

_COMPLETED = Outcome(TrialPhase.SUCCEEDED, TrialReason.COMPLETED)
_MOST_LOST_LOGS = 2
_END_MISSING = "the end of its log could not be read, so its value may not be its last"


class Exited(TrialEvent):
    """The program ended without an error."""

    def change(self, trial: Trial, now: float) -> Then:
        # A quick program may have ended before it was ever seen running.
        yield Started(trial)
        yield from _log_doubts(trial)
        yield from _ended_short(trial)
        outcome = _outcome_of_exit(trial, now)
        if trial.status.cursor.end_missing and outcome.phase.ended:
            yield Warned(conditions.REPORTS_MISSING, "LogUnreadable", f"{trial.name}: {_END_MISSING}")
        attempts.end(trial, outcome, now)


class Left(TrialEvent):
    """Its pods have let go."""

    # The program ended without an error, so it may have run to its end after all.
    cleanly: bool = False
    # It did so before anyone asked it to.
    unasked: bool = False

    def change(self, trial: Trial, now: float) -> Then:
        status, leaving = trial.status, trial.status.leaving
        assert leaving and trial.attempt
        if leaving.reason != TrialReason.SKIPPED:
            yield from _log_doubts(trial)
        status.log_tail = trial.attempt.failure_tail or status.log_tail
        outcome = Outcome(leaving.phase, leaving.reason, leaving.message)
        attempts.end(trial, _COMPLETED if self.cleanly and _finished(trial, self.unasked) else outcome, now)


def _log_doubts(trial: Trial) -> Then:
    assert trial.attempt
    for reason, message in trial.attempt.log_doubts.items():
        yield Warned(conditions.AMBIGUOUS_METRIC, reason, message)


def _finished(trial: Trial, unasked: bool) -> bool:
    """A program that had run to its end before it could be stopped has succeeded, with all its reports."""
    status, attempt, most = trial.status, trial.attempt, trial.workload.max_steps
    assert attempt and status.leaving
    if status.leaving.phase is TrialPhase.FAILED or reports.ignores_reports(status.leaving):
        return False
    overrun = [each for each in attempt.overrun or () if most is None or each.step <= most]
    last_step = overrun[-1].step if overrun else status.step
    reached_end = most is not None and last_step is not None and last_step >= most
    if not (reached_end or (unasked and not status.cursor.end_missing)):
        return False
    if status.cursor.end_missing:
        status.cursor.end_missing = None
        status.conditions = conditions.without(status.conditions, conditions.REPORTS_MISSING)
    for report in overrun:
        history.record(status, report, trial.workload.objective)
        if report.has_objective:
            verdicts.enter_unjudged(trial, report.step, report.value)
    return True


def _outcome_of_exit(trial: Trial, now: float) -> Outcome:
    status, workload = trial.status, trial.workload
    if status.cursor.end_missing:
        return _without_end_of_log(trial)
    if failure := without_sdk(trial):
        return failure
    resumed_at_end = status.sdk and status.restored_from and status.history
    if workload.objective and not status.cursor.reported and not resumed_at_end:
        return Outcome(TrialPhase.FAILED, "NoMetric", _no_metric(trial))
    if trial.scheduler.needs_checkpoints and not status.sdk:
        return _after_interval(trial, now)
    if verdicts.decision_due(trial):
        verdicts.carry_out(trial, verdicts.judge(trial, late=True), now)
    return _COMPLETED


def _ended_short(trial: Trial) -> Then:
    """A program that trains by intervals cannot end early, and may not know that."""
    status, workload, history = trial.status, trial.workload, trial.status.history
    if status.sdk or not (trial.scheduler.needs_checkpoints and status.cursor.numbered and history):
        return
    until, stride = trial.scheduler.next_decision(trial) or workload.max_steps, history[0].step
    if until and stride and history[-1].step + stride <= until and not status.cursor.end_missing:
        message = (
            f"{trial.name} was to train to step {until}, and exited 0 after step {history[-1].step}. "
            "It counts as having got there; train to $TRIALYARD_UNTIL_STEP, and report that step"
        )
        yield Warned(conditions.AMBIGUOUS_METRIC, "EndedShort", message)


def _without_end_of_log(trial: Trial) -> Outcome:
    """It runs again where reports are known to be missing, unless its logs are never to be had."""
    status, workload = trial.status, trial.workload
    known_missing = not status.cursor.reported or workload.max_steps is not None
    lost_logs = sum(each.reason == TrialReason.REPORTS_MISSING for each in status.attempts)
    if known_missing and lost_logs < _MOST_LOST_LOGS:
        return Outcome(TrialPhase.PENDING, TrialReason.REPORTS_MISSING, "its log was lost before it was read")
    usable = status.cursor.reported and not trial.scheduler.needs_checkpoints
    return Outcome(
        TrialPhase.SUCCEEDED if usable else TrialPhase.FAILED, TrialReason.REPORTS_MISSING, _END_MISSING
    )


def _after_interval(trial: Trial, now: float) -> Outcome:
    """Without the SDK, each attempt trains up to the next decision, saves and exits."""
    status, workload, layout = trial.status, trial.workload, trial.workload.layout
    assert layout and workload.max_steps
    due = trial.scheduler.next_decision(trial)
    step = workload.max_steps if due is None else due
    last = status.history[-1]
    if last.step != step:
        # It may count from 0, or report less often than every step. Its exit says that it got there.
        result = result_of(status)
        history.record(
            status, Report(step, last.value, dict(status.metrics)), workload.objective, resumes=True
        )
        status.reports -= 1
        if (
            result
            and result is status.peak
            and (result.step, result.exploits) == (last.step, status.exploits)
        ):
            result.step = step
    path = layout.absolute(layout.attempt_checkpoint(trial.name, status.attempt))
    history.add_checkpoint(status, Checkpoint(path=path, step=step))
    if due is None:
        return _COMPLETED
    if meets_goal(status, workload.objective):
        return reports.at_goal(trial)
    verdict = verdicts.judge(trial)
    outcome = verdicts.carry_out(trial, verdict, now)
    next_interval = Outcome(TrialPhase.PENDING, TrialReason.NEXT_INTERVAL, f"it goes on from step {step}")
    return outcome if outcome and not verdict.yields else next_interval


def _no_metric(trial: Trial) -> str:
    assert trial.attempt and trial.workload.objective
    metric = trial.workload.objective.metric
    if trial.status.sdk and (reported := trial.status.metrics):
        return f"the program never reported {metric!r}; it reported {', '.join(reported)}"
    if trial.status.sdk:
        return f"the program imports trialyard_sdk, so its log is not read, and it never reported {metric!r}"
    verb = "writing" if trial.workload.definition.has_source else "printing"
    return f"the program exited without {verb} {metric!r}; {trial.attempt.why_no_report}"
