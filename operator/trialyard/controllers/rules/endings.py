"""When a job ends, and how its trials then do."""

from trialyard.api.status import Condition, TrialPhase
from trialyard.api.times import epoch
from trialyard.api.tuningjob import Objective
from trialyard.api.units import seconds
from trialyard.controllers.rules import conditions
from trialyard.controllers.rules.clock import Clock
from trialyard.controllers.state.job import OPENING_TRIALS, Job
from trialyard.controllers.state.trial import Outcome, Stage, Trial
from trialyard.tuning.schedulers.base import rank_key


def meets_goal(objective: Objective | None, value: float | None) -> bool:
    if objective is None or objective.goal is None:
        return False
    return rank_key(value, objective.mode) <= rank_key(objective.goal, objective.mode)


def job_outcome(job: Job, clock: Clock) -> Outcome | None:
    """How the job is to end, if that is clear by now."""
    spec, best, failed = job.spec, job.best(), job.count(Stage.FAILED)
    # An end is not decided on what a crash could still undo.
    if any(trial.stage is Stage.FAILED or job.idle for trial in job.unsettled):
        return None
    if best and meets_goal(job.objective, best.value) and _stands(job.trial_named(best.trial)):
        return Outcome(
            TrialPhase.SUCCEEDED, "GoalReached", f"{best.trial} reached the goal with {best.value:g}"
        )
    if spec.max_failed_trials is None:
        if (job.opening_failures or 0) >= OPENING_TRIALS:
            return _failed(job, f"the first {OPENING_TRIALS} trials to end all failed")
    elif failed > spec.max_failed_trials:
        return _failed(job, f"{failed} trials failed, and maxFailedTrials is {spec.max_failed_trials}")
    if job.idle and not job.count(Stage.PAUSED):
        if failed == len(job.trials):
            return _failed(job, "every trial failed")
        used_up = ", which are all that the space holds" if job.total < (spec.max_trials or 0) else ""
        return Outcome(TrialPhase.SUCCEEDED, "Completed", f"{len(job.trials)} trials have ended{used_up}")
    started = job.status.start_time
    if (
        spec.timeout
        and started
        and not job.suspended
        and clock.passed(epoch(started) + seconds(spec.timeout))
    ):
        # The timeout is a budget: the job has done its work if it has a result to show.
        phase = TrialPhase.SUCCEEDED if best else TrialPhase.FAILED
        return Outcome(phase, "Timeout", f"the job's timeout of {spec.timeout} ran out")
    return None


def for_trials(decided: Condition) -> Outcome:
    succeeded = decided.type == conditions.WILL_SUCCEED
    reason = "GoalReached" if decided.reason == "GoalReached" else "JobEnded" if succeeded else "JobFailed"
    return Outcome(TrialPhase.STOPPED, reason, decided.message.partition("\n")[0])


def _stands(trial: Trial | None) -> bool:
    """Its value is stored, and no later line for the same step can replace it."""
    return trial is not None and trial.settled and not (trial.attempt and trial.attempt.step_open)


def _failed(job: Job, cause: str) -> Outcome:
    latest = next(reversed(job.stages[Stage.FAILED]))
    detail = job.last_failure or latest.status.reason
    return Outcome(TrialPhase.FAILED, "TrialsFailed", f"{cause}. The latest was {latest.name}: {detail}")
