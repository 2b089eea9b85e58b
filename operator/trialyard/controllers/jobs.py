"""What is decided for a TuningJob as a whole, and its status."""

import logging
import time

from trialyard.api.reasons import TrialReason
from trialyard.api.status import JobPhase, TrialCounts, TrialPhase
from trialyard.api.times import epoch, stamp
from trialyard.api.units import seconds
from trialyard.controllers import hearing, transitions, warm
from trialyard.controllers.rules import conditions, endings, waits
from trialyard.controllers.rules.clock import Clock
from trialyard.controllers.state.job import Job
from trialyard.controllers.state.owner import Owner
from trialyard.controllers.state.trial import Outcome, Stage
from trialyard.controllers.world import World
from trialyard.kube.kinds import TUNING_JOB
from trialyard.kube.statuses import write_status

logger = logging.getLogger(__name__)

_RELEASED = Outcome(TrialPhase.PENDING, TrialReason.RELEASED, "every member has reached the barrier")


def reopen_if_extended(job: Job, now: float) -> None:
    status = job.status
    if not job.finished or job.total <= (status.total or 0):
        return
    kept = (conditions.AMBIGUOUS_METRIC, conditions.SUSPENDED)
    status.conditions = [each for each in status.conditions if each.type in kept]
    status.phase, status.start_time, status.completion_time, status.swept = (
        JobPhase.PENDING,
        stamp(now),
        None,
        False,
    )
    job.ending, job.ending_stored, job.has_begun, job.housekeeping.failures = None, False, False, 0
    job.opening_failures = job.opening_failures and 0
    job.news.append(("Reopened", f"it goes on to {job.total} trials", False))


def steer(world: World, job: Job, clock: Clock) -> None:
    if not job.finished and not job.ending:
        job.status.start_time, job.status.total = job.status.start_time or stamp(clock.now), job.total
        _follow_suspension(world, job, clock.now)
        if job.idle and not job.suspended:
            _settle(world, job)
        if outcome := endings.job_outcome(job, clock):
            decide_end(world, job, outcome)
    warm.withdraw_unneeded(world, job)
    warm.expire(world, job, clock)
    warm.store_ahead(world, job)


def decide_end(world: World, job: Job, outcome: Outcome) -> None:
    if job.ending or job.finished:
        return
    kind = conditions.WILL_SUCCEED if outcome.phase is TrialPhase.SUCCEEDED else conditions.WILL_FAIL
    conditions.set_condition(job.status.conditions, kind, outcome.reason, outcome.message, time.time())
    job.ending, job.status.total = endings.for_trials(job.status.conditions[-1]), job.total
    world.replan()


def _follow_suspension(world: World, job: Job, now: float) -> None:
    if job.suspended == job.was_suspended:
        return
    job.was_suspended = job.suspended
    for trial in job.live_trials():
        world.trial_queue.wake(trial)
    if not job.suspended:
        job.status.start_time, job.has_begun = stamp(now), False
        conditions.set_condition(job.status.conditions, conditions.SUSPENDED, "Resumed", "", now, holds=False)
        job.news.append(("Resumed", "its trials go on from their checkpoints", False))


def _settle(world: World, job: Job) -> None:
    if job.count(Stage.PAUSED) and all(trial.paused_by_rule for trial in job.stages[Stage.PAUSED]):
        for entrant, verdict in job.scheduler.settle():
            trial = job.trials[entrant.index]
            if verdict.donor and trial.status.history:
                trial.status.history[-1].decision = verdict.decision.value
            transitions.take_outcome(world, trial, hearing.carry_out(trial, verdict) or _RELEASED)


async def publish(world: World, job: Job, clock: Clock) -> None:
    status = job.status
    if not job.finished:
        _update_phase(job, clock.now)
        status.fits_at_once = world.placer.fits_at_once(job.shape) if job.shape else None
    _update_counts(job)
    body, news = status.to_json(), job.news[:]
    if body != job.stored_status:
        if not await write_status(world.api, job.handle, body):
            return
        job.stored_status = body
    del job.news[: len(news)]
    for reason, message, warning in news:
        world.events.post(job.handle, reason, message, warning)
        logger.info("%s: %s: %s", job, reason, message.partition("\n")[0])
    if job.ending and not job.ending_stored:
        # Trials are stopped only now: after a crash the job must not carry on without them.
        job.ending_stored = True
        for trial in job.live_trials():
            world.trial_queue.wake(trial)
    if job.finished and job.workload.uid in world.active:
        world.owner_queue.wake(job)
    elif job.finished and _expired(job, clock):
        await world.api.delete(TUNING_JOB, job.handle.namespace, job.handle.name, uid=job.handle.uid)


def _expired(job: Job, clock: Clock) -> bool:
    ttl, ended = job.spec.ttl_after_finished, job.status.completion_time
    tidy = job.status.swept or job.housekeeping.gave_up
    return bool(ttl is not None and ended and clock.passed(epoch(ended) + seconds(ttl)) and tidy)


def _update_phase(job: Job, now: float) -> None:
    status = job.status
    decided = conditions.holding(status.conditions, conditions.WILL_SUCCEED, conditions.WILL_FAIL)
    if decided and job.all_ended and not job.unsettled and not job.count(Stage.WITHDRAWN):
        succeeded = decided.type == conditions.WILL_SUCCEED
        status.phase = JobPhase.SUCCEEDED if succeeded else JobPhase.FAILED
        status.completion_time, status.swept = stamp(now), job.layout is None
        kind = conditions.COMPLETE if succeeded else conditions.FAILED
        conditions.set_condition(status.conditions, kind, decided.reason, decided.message, now)
        job.news.append((decided.reason, decided.message, not succeeded))
    elif job.suspended and not (decided or job.holding or job.warm or job.unsettled):
        status.phase = JobPhase.SUSPENDED
        if not conditions.holding(status.conditions, conditions.SUSPENDED):
            conditions.set_condition(
                status.conditions, conditions.SUSPENDED, "Suspended", "it holds no pods", now
            )
            job.news.append(("Suspended", "it holds no pods", False))
    elif status.phase is not JobPhase.RUNNING:
        runs = job.count(Stage.RUNNING, Stage.SUCCEEDED, Stage.PAUSED, Stage.FAILED) > 0
        status.phase = JobPhase.RUNNING if runs else JobPhase.PENDING
        if runs and not job.suspended:
            job.news.append(("Started", "its trials have begun to run", False))


def trial_counts(owner: Owner) -> TrialCounts:
    # A paused trial that free room would resume counts as pending.
    promotable = min(owner.scheduler.promotable(), max(0, owner.waiting() - owner.count(Stage.QUEUED)))
    return TrialCounts(
        pending=waits.pending(owner),
        running=owner.count(Stage.RUNNING),
        paused=owner.count(Stage.PAUSED) - promotable,
        succeeded=owner.count(Stage.SUCCEEDED),
        stopped=owner.count(Stage.STOPPED),
        failed=owner.count(Stage.FAILED),
    )


def _update_counts(job: Job) -> None:
    status = job.status
    status.trials = trial_counts(job)
    status.done = job.count(Stage.SUCCEEDED, Stage.STOPPED, Stage.FAILED)
    status.waiting = job.wait_shown if status.trials.pending else None
    status.best, status.observed_generation = job.best(), job.generation
    status.note = _note(job) if not job.finished else status.note
    while (trial := job.trials.get(status.drawn)) and (trial.deleted or (trial.handle and trial.has_begun)):
        status.drawn += 1


def _note(job: Job) -> str | None:
    notes = [job.shape.note] if job.shape and job.shape.note else []
    if job.scheduler.is_population:
        room = min(
            job.spec.parallelism or job.total,
            job.total if job.status.fits_at_once is None else job.status.fits_at_once,
        )
        if 0 < room < job.total or (job.holding and job.explain_wait and job.is_crowded):
            notes.append(
                f"The population of {job.total} is larger than the room, so it takes turns at each interval."
            )
    return " ".join(notes) or None
