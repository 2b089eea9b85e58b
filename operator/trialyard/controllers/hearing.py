"""What a report does to its trial, whether it came from the log or from the SDK."""

import time
from collections import deque

from trialyard.api.reasons import TrialReason
from trialyard.api.status import Checkpoint, TrialPhase
from trialyard.api.times import stamp
from trialyard.controllers import transitions
from trialyard.controllers.rules import endings, history
from trialyard.controllers.state.trial import Outcome, Report, Trial
from trialyard.controllers.world import World
from trialyard.manifests.layout import Layout
from trialyard.tuning.schedulers.base import Decision, Verdict

COMPLETED = Outcome(TrialPhase.SUCCEEDED, TrialReason.COMPLETED)
_MOST_OVERRUN = 1000
_PHASES = {
    Decision.STOP: TrialPhase.STOPPED,
    Decision.PAUSE: TrialPhase.PAUSED,
    Decision.PROMOTE: TrialPhase.PENDING,
    Decision.EXPLOIT: TrialPhase.PENDING,
}


def hear(world: World, trial: Trial, report: Report) -> bool:
    """Records the report if it still counts, and returns whether it did."""
    status, owner, attempt = trial.status, trial.owner, trial.attempt
    assert attempt
    attempt.heard_at = time.time()
    leaving = status.leaving
    if leaving and leaving.reason == TrialReason.EARLY_STOPPED:
        attempt.overrun = attempt.overrun or deque(maxlen=_MOST_OVERRUN)
        attempt.overrun.append(report)
        return False
    if leaving and leaving.reason in (TrialReason.EXPLOIT, TrialReason.MAX_STEPS):
        return False
    if owner.max_steps is not None and report.step > owner.max_steps:
        if not leaving:
            message = f"it was stopped for reporting step {report.step}, past maxSteps"
            transitions.leave(
                world, trial, Outcome(TrialPhase.SUCCEEDED, TrialReason.MAX_STEPS, message), told=status.sdk
            )
        return False
    reached_goal = endings.meets_goal(owner.objective, status.value)
    if reached_goal and report.step != status.step and not endings.meets_goal(owner.objective, report.value):
        return False
    history.record(status, report, owner.objective)
    if report.checkpoint:
        trial.saved_at = attempt.heard_at
    reached_goal = not reached_goal and endings.meets_goal(owner.objective, status.value)
    transitions.touch(world, trial, urgent=reached_goal or report.checkpoint is not None)
    return True


def decision_due(trial: Trial) -> bool:
    status = trial.status
    if status.leaving or not status.cursor.reported or status.step is None:
        return False
    due = trial.owner.scheduler.next_decision(trial)
    return due is not None and status.step >= due


def judge(world: World, trial: Trial, late: bool = False) -> Outcome | None:
    """Asks the rule about the latest report. None means that the trial goes on."""
    point = trial.status.history[-1]
    verdict = trial.owner.scheduler.judge(trial, point.step, point.value, late)
    point.decision = verdict.decision.value
    outcome = carry_out(trial, verdict)
    transitions.touch(world, trial)
    return outcome


def carry_out(trial: Trial, verdict: Verdict) -> Outcome | None:
    owner = trial.owner
    owner.decisions[verdict.decision] += 1
    if verdict.donor and verdict.params is not None:
        history.take_over(trial.status, verdict.donor, verdict.params, stamp(time.time()))
        assert trial.status.checkpoint
        owner.housekeeping.borrowers.setdefault(Layout.saver_of(trial.status.checkpoint.path), set()).add(
            trial
        )
    if verdict.decision is Decision.CONTINUE:
        return None
    return Outcome(_PHASES[verdict.decision], verdict.reason or TrialReason.PROMOTED, verdict.message)


def finished_anyway(trial: Trial, exited_first: bool) -> bool:
    """A program that had run to its end before it could be stopped has succeeded, with all its reports."""
    status, attempt, owner = trial.status, trial.attempt, trial.owner
    assert attempt and status.leaving
    if status.leaving.phase is TrialPhase.FAILED or status.leaving.reason in (
        TrialReason.EXPLOIT,
        TrialReason.MAX_STEPS,
    ):
        return False
    overrun = [
        each for each in attempt.overrun or () if owner.max_steps is None or each.step <= owner.max_steps
    ]
    last_step = overrun[-1].step if overrun else status.step
    reached_end = owner.max_steps is not None and last_step is not None and last_step >= owner.max_steps
    if not (exited_first or reached_end):
        return False
    status.leaving = None
    for report in overrun:
        history.record(status, report, owner.objective)
        if decision_due(trial):
            owner.scheduler.judge(trial, report.step, report.value, late=True)
    return True


def outcome_of_exit(world: World, trial: Trial) -> Outcome:
    """For a program that has ended without an error."""
    status, owner = trial.status, trial.owner
    if owner.objective and not status.cursor.reported and not (status.sdk and status.restored_from):
        return Outcome(TrialPhase.FAILED, "NoMetric", _no_metric(trial))
    if owner.scheduler.needs_checkpoints and not status.sdk:
        return _after_interval(world, trial)
    if decision_due(trial):
        judge(world, trial, late=True)
    return COMPLETED


def _after_interval(world: World, trial: Trial) -> Outcome:
    """Without the SDK, each attempt trains up to the next decision, saves and exits."""
    status, owner = trial.status, trial.owner
    assert owner.layout and owner.max_steps
    due = owner.scheduler.next_decision(trial)
    step = owner.max_steps if due is None else due
    path = owner.layout.absolute(owner.layout.attempt_checkpoint(trial.name, status.attempt))
    last = status.history[-1]
    if last.step != step:
        # It may count from 0, or report less often than every step. Its exit says that it got there.
        history.record(status, Report(step, last.value, {}), owner.objective)
        status.reports -= 1
    status.checkpoint = Checkpoint(path=path, step=step)
    if status.peak and status.peak.exploits == status.exploits and status.peak.step >= last.step:
        status.peak.checkpoint = status.checkpoint
    if due is None:
        return COMPLETED
    return judge(world, trial) or Outcome(
        TrialPhase.PENDING, TrialReason.NEXT_INTERVAL, f"it goes on from step {step}"
    )


def _no_metric(trial: Trial) -> str:
    assert trial.attempt and trial.owner.objective
    metric, seen = trial.owner.objective.metric, trial.attempt.metrics_seen
    if trial.status.sdk:
        return f"the program imports trialyard_sdk, so its log is not read, and it never reported {metric!r}"
    printed = f"it printed {', '.join(seen)}" if seen else "it printed no metrics"
    return f"the program exited without printing {metric!r}; {printed}. Print a line such as {metric}=0.9"
