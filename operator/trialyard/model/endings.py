"""When a workload ends, and how its trials then do."""

import math

from trialyard.api.fields import MAX_TRIALS
from trialyard.api.reasons import TrialReason
from trialyard.api.status import Condition, JobPhase, Limits, Run, TrialPhase
from trialyard.api.times import epoch, stamp
from trialyard.api.units import seconds
from trialyard.model import conditions, confirming, standings, warnings
from trialyard.model.clock import Clock
from trialyard.model.events import JobEvent, Then, WorkloadEvent
from trialyard.model.job import Job
from trialyard.model.ranking import result_of
from trialyard.model.trial import LIVE, Notice, Outcome, Stage, Trial
from trialyard.model.workload import Workload

_MOST_RUNS = 100
# A trial that skips at once spends no step, so a budget of steps would never end its job.
_MOST_WITHOUT_A_STEP = 100
_SAVE_CHECK_PATIENCE = 60.0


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
            spec, workload.record_of = workload.spec, None
            workload.status.total = workload.planned
            if spec.max_total_steps or spec.confirm or workload.status.forgone or total(workload) is None:
                workload.status.total = len(workload.trials) - workload.count(Stage.WITHDRAWN)
                workload.status.ended_under = limits(workload)


def limits(job: Job) -> Limits:
    return Limits(trials=job.total, total_steps=job.spec.max_total_steps, timeout=job.spec.timeout)


def total(job: Job) -> int | None:
    """None while only a budget says how many trials there will be."""
    is_known = job.confirms or job.total < MAX_TRIALS or job.spec.max_trials
    return job.planned if is_known else None


def begin_run(job: Job, last: Run, now: float, timeout_spent: float | None = None) -> None:
    status, runs = job.status, [*job.status.earlier_runs, last]
    status.earlier_runs = runs[:1] + runs[1:][-_MOST_RUNS:]
    status.start_time, status.timeout_spent, job.has_begun = stamp(now), timeout_spent, False


def due(job: Job, clock: Clock) -> Then:
    """How the job is to end, if that is clear by now. With `confirm`, its search ends first."""
    if job.spec.stop:
        yield EndDecided(TrialPhase.SUCCEEDED, TrialReason.STOP_REQUESTED, "the job's spec.stop was set")
        return
    # An end is not decided on what a crash could still undo.
    if any(trial.stage is Stage.FAILED or job.idle for trial in job.unsettled):
        return
    end = None if job.confirms else _search_end(job, clock)
    if end and end.phase is TrialPhase.SUCCEEDED and job.spec.confirm and job.ranking:
        yield confirming.SearchEnded(end.reason, end.message)
    elif end:
        yield end
        return
    yield from confirming.due(job)
    if (confirmation := job.status.confirmation) and confirmation.reason and confirming.is_over(job):
        yield EndDecided(TrialPhase.SUCCEEDED, confirmation.reason, confirmation.message or "")
    elif clock.passed(_deadline(job)):
        # The timeout is a budget: the job has done its work if it has a result to show.
        reported = job.objective.constraints and any(result_of(each.status) for each in job.trials.values())
        phase = TrialPhase.SUCCEEDED if job.ranking or reported else TrialPhase.FAILED
        yield EndDecided(phase, TrialReason.TIMEOUT, f"the job's timeout of {job.spec.timeout} ran out")


def _search_end(job: Job, clock: Clock) -> EndDecided | None:
    spec, failed = job.spec, job.count(Stage.FAILED)
    if (winner := standings.at_goal(job)) and winner.status.phase.ended and winner.settled:
        message = f"{winner.name} reached the goal with {winner.status.value:g}"
        return EndDecided(TrialPhase.SUCCEEDED, TrialReason.GOAL_REACHED, message)
    if cause := job.failure_limit.passed(spec.max_failed_trials):
        return _failed(job, cause)
    stopped = job.count(Stage.STOPPED)
    if not (spec.max_trials or job.budget.spent or job.ranking) and stopped >= _MOST_WITHOUT_A_STEP:
        return EndDecided(
            TrialPhase.FAILED, TrialReason.SKIPPED, f"{stopped} trials stopped, and none trained"
        )
    if job.idle and not job.count(Stage.PAUSED):
        if job.trials and failed == len(job.trials):
            return _failed(job, "every trial failed")
        count = sum(not trial.is_rerun for trial in job.trials.values())
        ended = "1 trial has ended" if count == 1 else f"{count} trials have ended"
        if job.undrawn or any(each.status.reason == TrialReason.STEPS_SPENT for each in job.trials.values()):
            spent = f"{job.budget.spent:g} of its {spec.max_total_steps} steps"
            return EndDecided(TrialPhase.SUCCEEDED, TrialReason.STEPS_SPENT, f"{ended}, in {spent}")
        used_up = ", which are all that the space holds" if job.total < (spec.max_trials or 0) else ""
        return EndDecided(TrialPhase.SUCCEEDED, "Completed", f"{ended}{used_up}")
    needed = spec.timeout and min(confirming.seconds_needed(job), seconds(spec.timeout) / 2)
    if needed and clock.passed(_deadline(job) - needed):
        message = f"the search used the job's timeout of {spec.timeout}, less the time to confirm"
        return EndDecided(TrialPhase.SUCCEEDED, TrialReason.TIMEOUT, message)
    return None


def _deadline(job: Job) -> float:
    timeout, started = job.spec.timeout, None if job.suspended else job.status.start_time
    return (
        epoch(started) + seconds(timeout) - (job.status.timeout_spent or 0)
        if timeout and started
        else math.inf
    )


def awaits_save_check(job: Job, clock: Clock) -> bool:
    """Without the SDK, only a look at the volume tells whether the winner's last attempt saved anything."""
    decided, best = (
        conditions.holding(job.status.conditions, conditions.WILL_SUCCEED),
        next(standings.of(job), None),
    )
    if not (decided and best and job.scheduler.needs_checkpoints) or job.finished or job.count(*LIVE):
        return False
    unchecked = not (best.status.sdk or best in job.saves_checked) and best in job.untidy
    return unchecked and not clock.passed(epoch(decided.last_transition_time) + _SAVE_CHECK_PATIENCE)


class SaveChecked(JobEvent):
    trial: Trial
    empty: bool

    def change(self, job: Job, now: float) -> None:
        if self.trial.status.phase.ended:
            job.saves_checked[self.trial] = not self.empty
            if self.empty and (result := result_of(self.trial.status)):
                result.checkpoint, job.record_of = None, None


class Finished(JobEvent):
    """Applies once the end is decided, and every trial has ended and is stored."""

    def change(self, job: Job, now: float) -> Then:
        status, decided = job.status, conditions.decided_end(job.status.conditions)
        if decided is None or job.finished or job.count(*LIVE, Stage.WITHDRAWN) or job.unsettled:
            return
        if awaits_save_check(job, Clock(now)):
            return
        succeeded, reason, message = decided.type == conditions.WILL_SUCCEED, decided.reason, decided.message
        if succeeded:
            yield from warnings.at_end(job)
        if succeeded and (failure := warnings.no_winner(job)):
            succeeded, (reason, message) = False, failure
            # Unsetting spec.stop goes by the reason.
            reason = decided.reason if decided.reason == TrialReason.STOP_REQUESTED else reason
            status.conditions = conditions.without(status.conditions, conditions.WILL_SUCCEED)
            conditions.set_condition(status.conditions, conditions.WILL_FAIL, reason, message, now)
        doubts = [each.message for each in conditions.warnings(status.conditions)]
        message = ("\n" if "\n" in message else "; ").join([message, *doubts])
        status.phase = JobPhase.SUCCEEDED if succeeded else JobPhase.FAILED
        status.completion_time, status.swept = stamp(now), job.layout is None or job.status_lost
        kind = conditions.COMPLETE if succeeded else conditions.FAILED
        conditions.set_condition(status.conditions, kind, reason, message, now)
        job.notices.append(Notice(reason, message, warning=bool(doubts) or not succeeded))
        job.changes.check_workload = True


def for_trials(decided: Condition) -> Outcome:
    succeeded = decided.type == conditions.WILL_SUCCEED
    reason = "GoalReached" if decided.reason == "GoalReached" else "JobEnded" if succeeded else "JobFailed"
    return Outcome(TrialPhase.STOPPED, reason, decided.message.partition("\n")[0])


def _failed(job: Job, cause: str) -> EndDecided:
    return EndDecided(TrialPhase.FAILED, "TrialsFailed", f"{cause}. {job.failure_limit.latest()}")
