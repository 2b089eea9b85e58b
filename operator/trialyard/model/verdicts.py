"""Asking the tuning rule, and carrying out what it says."""

from dataclasses import replace

from trialyard.api.reasons import TrialReason
from trialyard.api.status import Result, Step, TrialPhase
from trialyard.api.times import stamp
from trialyard.model import attempts, history
from trialyard.model.events import JobEvent, Then, TrialEvent
from trialyard.model.job import Job
from trialyard.model.ranking import merit, result_of, violation
from trialyard.model.trial import Outcome, Stage, Trial
from trialyard.tuning.schedulers.base import GO_ON, Decision, Verdict

_PHASES = {
    Decision.STOP: TrialPhase.STOPPED,
    Decision.PAUSE: TrialPhase.PAUSED,
    Decision.RESUME: TrialPhase.PENDING,
    Decision.RESTART: TrialPhase.PENDING,
}
_AWAIT_LEADER = Verdict(
    Decision.PAUSE, TrialReason.STEPS_SPENT, "the rest of maxTotalSteps is kept for the leader"
)
_LEADS = Verdict(Decision.RESUME, TrialReason.PROMOTED, "it leads, and gets the rest of maxTotalSteps")
_NO_STEPS = Verdict(Decision.STOP, TrialReason.STEPS_SPENT, "the rest of maxTotalSteps went to the leader")


def decision_due(trial: Trial) -> bool:
    status = trial.status
    if status.leaving or not status.cursor.reported or not status.history:
        return False
    due = trial.scheduler.next_decision(trial)
    return due is not None and status.history[-1].step >= due


def judge(trial: Trial, late: bool = False) -> Verdict:
    """Asks the rule about the latest report."""
    point, workload = trial.status.history[-1], trial.workload
    _note_constraints(trial)
    # Under any other rule, the steps to its end were set aside when it started.
    can_wait = trial.scheduler.needs_checkpoints and not (late or trial.is_rerun)
    if isinstance(workload, Job) and workload.saves_last_steps and can_wait:
        # The rule learns of the report, and only the leader goes on.
        verdict = trial.scheduler.judge(trial, point.step, point.value, late=True)
        if verdict.decision is Decision.STOP:
            return verdict
        at_end = point.step >= (workload.max_steps or 0)
        return GO_ON if trial is workload.budget.leader or at_end else _AWAIT_LEADER
    verdict = trial.scheduler.judge(trial, point.step, point.value, late)
    others_wait = isinstance(workload, Job) and workload.is_crowded
    return replace(verdict, yields=False) if verdict.yields and not others_wait else verdict


def enter_unjudged(trial: Trial, step: Step, value: float | None) -> None:
    """The program has trained on past this report, so the rule learns of it but has no say."""
    scheduler = trial.scheduler
    _note_constraints(trial)
    while (due := scheduler.next_decision(trial)) is not None and step >= due:
        scheduler.judge(trial, step, value, late=True)
    trial.status.rungs = list(trial.rungs)


def _note_constraints(trial: Trial) -> None:
    status, objective = trial.status, trial.workload.objective
    if objective and objective.constraints:
        value = status.history[-1].value or 0 if status.history else 0
        latest = Result(step=0, value=value, metrics=status.metrics, not_finite=status.not_finite)
        trial.broken = bool(violation(latest, objective))


def carry_out(trial: Trial, verdict: Verdict, now: float) -> Outcome | None:
    """None means that the trial goes on as it is."""
    status, workload = trial.status, trial.workload
    status.rungs = list(trial.rungs)
    workload.decisions[verdict.decision] += 1
    if status.history and (trial.attempt or verdict.restart):
        status.history[-1].decision = verdict.decision.value
    if verdict.restart:
        history.restart_from(status, verdict.restart, stamp(now), workload.objective)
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
        paused = list(job.stages[Stage.PAUSED])
        if not all(trial.paused_by_rule for trial in paused):
            return
        if not job.saves_last_steps:
            for trial, verdict in job.scheduler.settle():
                if verdict.decision is Decision.STOP or not job.saves_last_steps:
                    yield Decided(job.trials[trial.index], verdict)
            return
        valued = [each for each in paused if each.status.value is not None]
        able = [each for each in valued if job.budget.can_finish(each, job.count(Stage.SUCCEEDED) > 0)]
        able.sort(key=lambda each: merit(result_of(each.status), job.objective))
        if leader := job.scheduler.leader(able) if able else None:
            job.budget.leader = job.trials[leader.index]
            yield Decided(job.budget.leader, _LEADS)
        else:
            yield from (Decided(trial, _NO_STEPS) for trial in paused)
