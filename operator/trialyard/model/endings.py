"""When a workload ends, and how its trials then do."""

from trialyard.api.status import Condition, JobPhase, TrialPhase
from trialyard.api.times import epoch, stamp
from trialyard.api.units import seconds
from trialyard.model import conditions
from trialyard.model.clock import Clock
from trialyard.model.events import JobEvent, WorkloadEvent
from trialyard.model.job import OPENING_TRIALS, Job
from trialyard.model.ranking import meets_goal
from trialyard.model.trial import LIVE, Notice, Outcome, Stage, Trial
from trialyard.model.workload import Workload


class EndDecided(WorkloadEvent):
    phase: TrialPhase
    reason: str
    message: str

    def change(self, workload: Workload, now: float) -> None:
        workload.changes.check_workload = True
        if not isinstance(workload, Job):
            workload.trials_end = Outcome(self.phase, self.reason, self.message)
            workload.changes.moved += workload.among(*LIVE)
        elif not workload.end_decided:
            kind = conditions.WILL_SUCCEED if self.phase is TrialPhase.SUCCEEDED else conditions.WILL_FAIL
            conditions.set_condition(workload.status.conditions, kind, self.reason, self.message, now)
            workload.status.total = workload.total


class Reopened(JobEvent):
    """Applies to a finished job whose spec now allows more."""

    def change(self, job: Job, now: float) -> None:
        status = job.status
        if not job.finished or job.total <= (status.total or 0):
            return
        kept = (conditions.AMBIGUOUS_METRIC, conditions.SUSPENDED)
        status.conditions = [each for each in status.conditions if each.type in kept]
        status.phase, status.swept = JobPhase.PENDING, False
        status.start_time, status.completion_time = stamp(now), None
        job.trials_end, job.has_begun = None, False
        job.opening_failures = job.opening_failures and 0
        job.notices.append(Notice("Reopened", f"it goes on to {job.total} trials"))
        job.changes.check_workload = True


def due(job: Job, clock: Clock) -> EndDecided | None:
    """How the job is to end, if that is clear by now."""
    spec, best, failed = job.spec, job.best(), job.count(Stage.FAILED)
    # An end is not decided on what a crash could still undo.
    if any(trial.stage is Stage.FAILED or job.idle for trial in job.unsettled):
        return None
    if best and meets_goal(job.objective, best.value) and _stands(job.trial_named(best.trial)):
        message = f"{best.trial} reached the goal with {best.value:g}"
        return EndDecided(TrialPhase.SUCCEEDED, "GoalReached", message)
    if spec.max_failed_trials is None:
        if (job.opening_failures or 0) >= OPENING_TRIALS:
            return _failed(job, f"the first {OPENING_TRIALS} trials to end all failed")
    elif failed > spec.max_failed_trials:
        return _failed(job, f"{failed} trials failed, and maxFailedTrials is {spec.max_failed_trials}")
    if job.idle and not job.count(Stage.PAUSED):
        if failed == len(job.trials):
            return _failed(job, "every trial failed")
        used_up = ", which are all that the space holds" if job.total < (spec.max_trials or 0) else ""
        return EndDecided(TrialPhase.SUCCEEDED, "Completed", f"{len(job.trials)} trials have ended{used_up}")
    started = None if job.suspended else job.status.start_time
    if spec.timeout and started and clock.passed(epoch(started) + seconds(spec.timeout)):
        # The timeout is a budget: the job has done its work if it has a result to show.
        phase = TrialPhase.SUCCEEDED if best else TrialPhase.FAILED
        return EndDecided(phase, "Timeout", f"the job's timeout of {spec.timeout} ran out")
    return None


def for_trials(decided: Condition) -> Outcome:
    succeeded = decided.type == conditions.WILL_SUCCEED
    reason = "GoalReached" if decided.reason == "GoalReached" else "JobEnded" if succeeded else "JobFailed"
    return Outcome(TrialPhase.STOPPED, reason, decided.message.partition("\n")[0])


def _stands(trial: Trial | None) -> bool:
    """Its value is stored, and no later line for the same step can replace it."""
    return trial is not None and trial.settled and not (trial.attempt and trial.attempt.step_open)


def _failed(job: Job, cause: str) -> EndDecided:
    latest = next(reversed(job.stages[Stage.FAILED]))
    detail = job.last_failure or latest.status.reason
    return EndDecided(TrialPhase.FAILED, "TrialsFailed", f"{cause}. The latest was {latest.name}: {detail}")
