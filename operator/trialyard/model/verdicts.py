"""Asking the tuning rule, and carrying out what it says."""

from dataclasses import replace

from trialyard.api.status import Step, TrialPhase
from trialyard.api.times import stamp
from trialyard.model import attempts, history
from trialyard.model.events import JobEvent, Then, TrialEvent
from trialyard.model.job import Job
from trialyard.model.trial import Outcome, Stage, Trial
from trialyard.tuning.schedulers.base import Decision, Verdict

_PHASES = {
    Decision.STOP: TrialPhase.STOPPED,
    Decision.PAUSE: TrialPhase.PAUSED,
    Decision.RESUME: TrialPhase.PENDING,
    Decision.RESTART: TrialPhase.PENDING,
}


def decision_due(trial: Trial) -> bool:
    status = trial.status
    if status.leaving or not status.cursor.reported or not status.history:
        return False
    due = trial.workload.scheduler.next_decision(trial)
    return due is not None and status.history[-1].step >= due


def judge(trial: Trial, late: bool = False) -> Verdict:
    """Asks the rule about the latest report."""
    point, workload = trial.status.history[-1], trial.workload
    verdict = workload.scheduler.judge(trial, point.step, point.value, late)
    others_wait = isinstance(workload, Job) and workload.is_crowded
    return replace(verdict, yields=False) if verdict.yields and not others_wait else verdict


def enter_unjudged(trial: Trial, step: Step, value: float | None) -> None:
    """The program has trained on past this report, so the rule learns of it but has no say."""
    scheduler = trial.workload.scheduler
    while (due := scheduler.next_decision(trial)) is not None and step >= due:
        scheduler.judge(trial, step, value, late=True)
    trial.status.rungs = list(trial.rungs)


def carry_out(trial: Trial, verdict: Verdict, now: float) -> Outcome | None:
    """None means that the trial goes on as it is."""
    status, workload = trial.status, trial.workload
    status.rungs = list(trial.rungs)
    workload.decisions[verdict.decision] += 1
    if status.history and (trial.attempt or verdict.restart):
        status.history[-1].decision = verdict.decision.value
    if verdict.restart:
        history.restart_from(status, verdict.restart, stamp(now))
        workload.note_borrowed(trial)
    if verdict.decision is Decision.CONTINUE:
        return Outcome(TrialPhase.PENDING, verdict.reason, verdict.message) if verdict.yields else None
    return Outcome(_PHASES[verdict.decision], verdict.reason, verdict.message, verdict.restart is not None)


class Decided(TrialEvent):
    """The tuning rule stops, pauses, resumes or restarts it, has it yield its room, or judged its log."""

    verdict: Verdict

    def change(self, trial: Trial, now: float) -> None:
        outcome = carry_out(trial, self.verdict, now)
        if outcome is None and not trial.attempt:
            outcome = Outcome(TrialPhase.PENDING, self.verdict.reason, self.verdict.message)
        if outcome:
            attempts.leave(trial, outcome, now, told=trial.status.sdk)


class WentOn(Decided):
    """The rule lets an SDK trial go on. After a restart the SDK repeats that verdict, and it stands."""


class OnlyPausedLeft(JobEvent):
    """Nothing runs or waits, so the rule decides on the trials that it has paused."""

    def change(self, job: Job, now: float) -> Then:
        if all(trial.paused_by_rule for trial in job.stages[Stage.PAUSED]):
            for trial, verdict in job.scheduler.settle():
                yield Decided(job.trials[trial.index], verdict)
