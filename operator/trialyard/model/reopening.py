"""A finished job goes on: its spec allows more, `stop` was unset, or a retry or a new point asks for it."""

import math

from trialyard.api.reasons import TrialReason
from trialyard.api.status import Condition, JobPhase, Run
from trialyard.api.times import epoch
from trialyard.api.units import seconds
from trialyard.model import conditions, confirming, endings, standings, swept
from trialyard.model.events import JobEvent, Then
from trialyard.model.job import Job
from trialyard.model.trial import LIVE, Notice

# The conditions that a reopened job works out again.
_OF_ONE_END = (
    *(conditions.COMPLETE, conditions.FAILED, conditions.WILL_SUCCEED, conditions.WILL_FAIL),
    *(conditions.TRIALS_FAILED, conditions.BEST_UNFINISHED, conditions.NOT_CONFIRMED, conditions.NO_FRONT),
    conditions.POINT_NOT_RUN,
)


class TrialRequested(JobEvent):
    """A point was added, or a trial retried. A search that has ended before its job resumes for it."""

    def change(self, job: Job, now: float) -> Then:
        if standings.at_goal(job) and not job.end_decided:
            _forgo_the_rest(job)
        yield confirming.SearchResumed()


class Reopened(JobEvent):
    def change(self, job: Job, now: float) -> Then:
        status = job.status
        end = conditions.holding(status.conditions, conditions.COMPLETE, conditions.FAILED)
        if not (job.finished and end and status.completion_time) or job.status_lost:
            return
        run = Run(
            start_time=status.start_time or status.completion_time, completion_time=status.completion_time
        )
        spent = (status.timeout_spent or 0) + epoch(run.completion_time) - epoch(run.start_time)
        more_time = _has_more_time(job, end, spent)
        if not _goes_on(job, end, more_time or _has_more_trials(job)):
            return
        swept.remember(job, run.completion_time)
        status.conditions = [
            each
            for each in conditions.without(status.conditions, *_OF_ONE_END)
            if each.reason not in conditions.WINNER_UNSAVED
        ]
        status.phase, status.swept, status.completion_time = JobPhase.PENDING, False, None
        endings.begin_run(job, run, now, spent if more_time else None)
        job.trials_end, status.ended_under = None, None
        for trial in (*job.best_candidates(), *(job.trials[n] for n in job.trials if n >= status.drawn)):
            # Another may now take its place.
            job.note_untidy(trial)
        yield confirming.SearchResumed()
        job.failure_limit.note_reopening()
        steps = job.spec.max_total_steps
        extent = f"{steps} steps" if steps else f"its timeout of {job.spec.timeout}"
        extent = extent if endings.total(job) is None else f"{job.planned} trials"
        job.notices.append(Notice("Reopened", f"it goes on to {extent}"))
        job.changes.check_workload = True


def _has_more_time(job: Job, end: Condition, spent: float) -> bool:
    before, timeout = job.status.ended_under, _seconds(job.spec.timeout)
    # Under `confirm` its end may have come before the timeout did.
    raised = timeout > max(spent, _seconds(before.timeout) if before else 0)
    # The last operator may have begun the further trials, and died before it stored the reopening.
    has_work = job.undrawn or job.undrawn_reruns or job.count(*LIVE)
    return bool(raised and (job.status.forgone or (end.reason == TrialReason.TIMEOUT and has_work)))


def _has_more_trials(job: Job) -> bool:
    status, before = job.status, job.status.ended_under
    if before is None:
        return job.planned - job.added_since_end > max(status.total or 0, status.done)
    more_steps = (job.spec.max_total_steps or math.inf) > (before.total_steps or math.inf)
    # Trials may be left that no steps are left for.
    can_go_on = ((job.undrawn or status.forgone) and job.budget.starts) or len(job.trials) > status.done
    return bool((more_steps or job.total - job.added_since_end > before.trials) and can_go_on)


def _goes_on(job: Job, end: Condition, allows_more: bool) -> bool:
    """Also settles whether that is with its whole search, or only with the trials that were asked for."""
    added, job.added_since_end = job.added_since_end, 0
    if added or any(trial.status.retry for trial in job.among(*LIVE)):
        job.requests += 1
        cut_short = end.reason in (TrialReason.STOP_REQUESTED, TrialReason.TIMEOUT) and not allows_more
        if cut_short or end.reason == TrialReason.GOAL_REACHED:
            _forgo_the_rest(job)
        return True
    if job.spec.stop:
        return False
    if allows_more:
        job.status.forgone = None
        job.set_spec(job.spec)
        return True
    return end.reason == TrialReason.STOP_REQUESTED and bool(job.undrawn or confirming.has_reruns_left(job))


def _forgo_the_rest(job: Job) -> None:
    """Only what was asked for runs, and not the thousand trials that an early end had spared."""
    left = max(0, job.undrawn - sum(number not in job.trials for number in job.added))
    job.status.forgone = (job.status.forgone or 0) + left
    job.set_spec(job.spec)


def _seconds(timeout: str | None) -> float:
    return seconds(timeout) if timeout else math.inf
