"""Every change in a trial's life. They happen in memory, at once; `trials` stores them and then acts."""

import time
from collections.abc import Sequence

from trialyard.api.reasons import TrialReason, WaitReason
from trialyard.api.status import AttemptRecord, Cursor, Leaving, Member, TrialPhase
from trialyard.api.times import epoch, stamp
from trialyard.controllers.rules import conditions
from trialyard.controllers.rules.attempts import FailedStart, Failure, after_failure
from trialyard.controllers.rules.waits import ORDINARY_START
from trialyard.controllers.state.job import Job
from trialyard.controllers.state.pod import Pod
from trialyard.controllers.state.trial import Attempt, Outcome, Stage, Trial
from trialyard.controllers.world import World
from trialyard.manifests.launch import is_group
from trialyard.placement.shape import Slot

MOST_FAILED_STARTS = 3
# A burst of changes to a job's trials becomes one write of its status.
JOB_STATUS_DELAY = 0.5
_MOST_ATTEMPT_RECORDS, _MOST_RECORDED_NODES = 32, 8
_FIRST_BACKOFF, _LONGEST_BACKOFF = 1.0, 30.0
_LONGEST_MESSAGE = 4096
# Routine status writes are spaced so that all running trials together make about this many a second.
_ROUTINE_WRITES_PER_SECOND = 40
_EXPECTED_WAITS = (
    "",
    TrialReason.EXPLOIT,
    TrialReason.TAKING_TURNS,
    TrialReason.NEXT_INTERVAL,
    TrialReason.RELEASED,
    TrialReason.PROMOTED,
    TrialReason.RESUMED,
    TrialReason.SUSPENDED,
)


def routine_delay(world: World) -> float:
    return max(1.0, world.running_trials / _ROUTINE_WRITES_PER_SECOND)


def touch(world: World, trial: Trial, urgent: bool = True) -> None:
    """Notes that the status has changed. What is not urgent is stored within a few seconds."""
    owner, before = trial.owner, trial.stage
    trial.version += 1
    if urgent:
        trial.urgent_version = trial.version
        owner.unsettled.add(trial)
    owner.refile(trial)
    store_within(world, trial, 0 if urgent else routine_delay(world))
    world.owner_queue.wake(owner, JOB_STATUS_DELAY if urgent else 2 * JOB_STATUS_DELAY)
    if trial.stage is not before:
        world.running_trials += (trial.stage is Stage.RUNNING) - (before is Stage.RUNNING)
        world.replan()
        if not owner.holding:
            world.owner_queue.wake(owner)


def store_within(world: World, trial: Trial, delay: float) -> None:
    due = time.time() + delay
    if due < trial.store_by or not delay:
        trial.store_by = due
        world.trial_queue.wake(trial, delay)


def begin(world: World, trial: Trial, slots: Sequence[Slot], warm: Pod | None, urgent: bool = True) -> None:
    """Not `urgent` where another trial's status already records this start."""
    now, status, owner = time.time(), trial.status, trial.owner
    trial.attempt = Attempt(known_since=now, heard_at=now, shape=owner.shape)
    status.attempt += 1
    status.phase, status.reason, status.message = TrialPhase.PENDING, WaitReason.STARTING, ORDINARY_START
    status.waiting, status.restored_from, status.cursor, status.pods_created = (
        None,
        status.checkpoint,
        Cursor(),
        0,
    )
    record = AttemptRecord(
        attempt=status.attempt, queued_at=stamp(trial.queued_at or now), placed_at=stamp(now)
    )
    status.attempts = [*status.attempts, record][-_MOST_ATTEMPT_RECORDS:]
    owner.without_room_since = None
    if isinstance(owner, Job):
        owner.has_begun = True
    if warm is None:
        # A new trial's one pod has a known name, so the TrialGroup and that pod are record enough.
        add_pods(world, trial, slots, urgent=trial.handle is not None or is_group(owner.workload))
        world.trial_queue.wake(trial)
        return
    assert warm.view and warm.view.node
    warm.kept = False
    trial.attempt.pods[warm.name] = world.pods.claim(trial, warm.name)
    trial.attempt.created_at[warm.name] = now
    trial.attempt.needs_labels = True
    status.pods, status.sdk, status.cursor.turn = [Member(name=warm.name, node=warm.view.node)], True, 1
    _note_nodes(trial)
    mark_running(world, trial, urgent)
    warm.changed.fire()


def add_pods(world: World, trial: Trial, slots: Sequence[Slot], urgent: bool = True) -> None:
    status, attempt, workload = trial.status, trial.attempt, trial.owner.workload
    assert attempt
    prefix = f"{trial.name if workload.job_name else workload.stem}-{status.attempt}"
    for slot in slots:
        name = f"{prefix}-{status.pods_created}" if is_group(workload) else prefix
        status.pods_created += 1
        status.pods.append(Member(name=name, bundle=slot.bundle, index=slot.index, node=slot.node))
        world.placer.name_slot(slot, workload.namespace, name)
        attempt.slots[name], attempt.pods[name] = slot, world.pods.claim(trial, name)
        attempt.uncreated.add(name)
    attempt.restarts = 0
    _note_nodes(trial)
    touch(world, trial, urgent)


def adopt_first_pod(world: World, trial: Trial, pod: Pod) -> None:
    """For a trial whose pod was created before it had a status."""
    assert pod.view
    begin(world, trial, (), None)
    trial.status.pods, trial.status.pods_created = [Member(name=pod.name, node=pod.view.planned_node)], 1
    _note_nodes(trial)
    touch(world, trial)


def drop_pod(world: World, trial: Trial, name: str, grace: int | None = None) -> None:
    """An elastic trial goes on without it. It stays claimed, so that it can report a last checkpoint."""
    attempt = trial.attempt
    assert attempt
    trial.status.pods = [member for member in trial.status.pods if member.name != name]
    attempt.uncreated.discard(name)
    attempt.restarts = 0
    if slot := attempt.slots.pop(name, None):
        world.placer.release(slot)
    _note_nodes(trial)
    touch(world, trial)
    world.pods.doom(attempt.pods[name], grace)
    world.replan()


def mark_running(world: World, trial: Trial, urgent: bool = True) -> None:
    now, status, owner = time.time(), trial.status, trial.owner
    assert trial.attempt
    status.phase, status.reason, status.message, status.failed_starts = TrialPhase.RUNNING, None, None, 0
    status.attempts[-1].started_at = stamp(now)
    status.start_time = status.start_time or stamp(now)
    trial.attempt.heard_at = now
    owner.saves_verified |= status.restored_from is not None
    world.metrics.trial_wait.observe(now - (trial.queued_at or now))
    if owner.room_freed_at:
        world.metrics.refill.observe(now - owner.room_freed_at.popleft())
    if not owner.workload.job_name:
        announce(trial, "Started", f"attempt {status.attempt} runs on {', '.join(status.attempts[-1].nodes)}")
    touch(world, trial, urgent)


def leave(
    world: World, trial: Trial, outcome: Outcome, *, told: bool = False, grace: int | None = None
) -> None:
    """Ends the attempt once its pods have let go. A trial that holds none takes the outcome at once."""
    if not trial.attempt:
        take_outcome(world, trial, outcome)
        return
    trial.status.leaving = Leaving(
        phase=outcome.phase,
        reason=outcome.reason,
        message=outcome.message[:_LONGEST_MESSAGE],
        since=stamp(time.time()),
        told=told,
        grace_seconds=grace,
    )
    if trial.status.phase is TrialPhase.RUNNING and not told:
        trial.status.reason = outcome.reason
    touch(world, trial)


def leave_for_failure(world: World, trial: Trial, failure: Failure) -> None:
    trial.status.failures += 1
    if failure.pod:
        trial.status.exit_code = failure.pod.exit_code
    leave(world, trial, after_failure(trial, failure))


def leave_for_failed_start(world: World, trial: Trial, failed: FailedStart) -> None:
    """A node's first refusal is not held against the trial: the planner learns from it and tries another."""
    status, message = trial.status, failed.message
    if not note_refusal(world, trial, failed):
        status.failed_starts += 1
    if status.failed_starts >= MOST_FAILED_STARTS:
        message = f"{status.failed_starts} starts in a row failed. The last was {failed.reason}: {message}"
        leave(world, trial, Outcome(TrialPhase.FAILED, "StartFailed", message))
    else:
        leave(world, trial, Outcome(TrialPhase.PENDING, failed.reason, message))


def note_refusal(world: World, trial: Trial, failed: FailedStart) -> bool:
    """Tells the planner of a node that refused a pod. Returns whether that is news."""
    shape = (trial.attempt and trial.attempt.shape) or trial.owner.shape
    if failed.node is None or shape is None:
        return False
    world.placer.refused(shape, failed.node, failed.message, time.time())
    is_news = failed.node not in trial.refused_on
    trial.refused_on |= {failed.node}
    return is_news


def end_attempt(world: World, trial: Trial, outcome: Outcome) -> None:
    now, status, owner = time.time(), trial.status, trial.owner
    let_go(world, trial)
    record = status.attempts[-1]
    record.ended_at, record.reason = stamp(now), outcome.reason
    if record.started_at:
        status.running_seconds = round(status.running_seconds + now - epoch(record.started_at), 3)
    owner.housekeeping.attempts_since += 1
    status.pods, status.leaving, status.restored_from = [], None, None
    if outcome.phase is TrialPhase.PENDING and outcome.reason in tuple(WaitReason):
        trial.backoff_until = now + min(_FIRST_BACKOFF * 2**status.failed_starts, _LONGEST_BACKOFF)
    take_outcome(world, trial, outcome)
    if owner.waiting() and record.started_at:
        owner.room_freed_at.append(now)
    if not owner.holding:
        owner.without_room_since = now


def let_go(world: World, trial: Trial) -> None:
    """Drops the attempt's bookings now, and its pods once the status that says so is stored."""
    attempt, trial.attempt = trial.attempt, None
    if attempt:
        if attempt.follower:
            attempt.follower.cancel()
        for slot in attempt.slots.values():
            world.placer.release(slot)
        trial.released += tuple(attempt.pods.values())


def take_outcome(world: World, trial: Trial, outcome: Outcome) -> None:
    now, status = time.time(), trial.status
    trial.owner.note_untidy_around(trial)
    status.phase, status.reason, status.waiting = outcome.phase, outcome.reason or None, None
    status.message = outcome.message[:_LONGEST_MESSAGE] or None
    trial.queued_at = now
    failed = outcome.phase is TrialPhase.FAILED
    if outcome.phase.ended:
        trial.backoff_until, status.completion_time = None, stamp(now)
        kind = conditions.FAILED if failed else conditions.COMPLETE
        conditions.set_condition(
            status.conditions, kind, outcome.reason, outcome.message.partition("\n")[0], now
        )
    # Of a job's trials, only the unexpected is announced: there may be thousands.
    troubled = failed or (outcome.phase is TrialPhase.PENDING and outcome.reason not in _EXPECTED_WAITS)
    if troubled or (outcome.phase.ended and not trial.owner.workload.job_name):
        announce(trial, outcome.reason, outcome.message, warning=troubled)
    touch(world, trial)


def announce(trial: Trial, reason: str, message: str, warning: bool = False) -> None:
    trial.news += ((reason, message, warning),)


def _note_nodes(trial: Trial) -> None:
    status = trial.status
    status.nodes = list(dict.fromkeys(member.node for member in status.pods))
    status.attempts[-1].nodes = status.nodes[:_MOST_RECORDED_NODES]
