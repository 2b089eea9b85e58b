"""The steps that events share: an attempt begins, gets pods, is told to leave, and ends."""

import math
from collections.abc import Iterable
from dataclasses import replace

from trialyard.api.reasons import TrialReason, WaitReason
from trialyard.api.status import AttemptRecord, Checkpoint, Cursor, Leaving, Member, TrialPhase
from trialyard.api.times import epoch, stamp
from trialyard.manifests.launch import is_group
from trialyard.model import conditions, further_metrics, history, usage
from trialyard.model.pods import Pod
from trialyard.model.ranking import breaches, result_of
from trialyard.model.trial import Attempt, Outcome, Trial
from trialyard.placement.shape import Slot

ORDINARY_START = "placed, and its pods are starting; if that takes long, see their Events"
CHECKPOINT_MISSING = "CheckpointMissing"
_MOST_ATTEMPT_RECORDS, _MOST_RECORDED_NODES = 32, 8
_FIRST_BACKOFF, _LONGEST_BACKOFF = 1.0, 30.0
_LONGEST_MESSAGE = 4096
_BACKS_OFF = (*WaitReason, TrialReason.STORAGE_ERROR)


def begin(trial: Trial, now: float) -> Attempt:
    status, workload = trial.status, trial.workload
    trial.attempt = Attempt(known_since=now, heard_at=now, shape=workload.shape_for(trial))
    if trial.index == 0 and not status.history:
        status.checkpoint = status.checkpoint or _first_checkpoint(trial)
    status.attempt += 1
    status.phase, status.reason, status.message = TrialPhase.PENDING, WaitReason.STARTING, ORDINARY_START
    status.waiting, status.restored_from, status.log_pod = None, status.checkpoint, None
    status.cursor, status.pods_created, status.step = Cursor(), 0, trial.start_step or None
    record = AttemptRecord(
        attempt=status.attempt, queued_at=stamp(trial.queued_at or now), placed_at=stamp(now)
    )
    status.attempts = [*status.attempts, record][-_MOST_ATTEMPT_RECORDS:]
    workload.without_room_since, workload.has_begun = None, True
    return trial.attempt


def _first_checkpoint(trial: Trial) -> Checkpoint | None:
    lost = any(each.reason == CHECKPOINT_MISSING for each in trial.status.attempts)
    return None if lost else trial.workload.first_checkpoint


def claim(trial: Trial, name: str) -> Pod:
    assert trial.attempt
    pod = trial.attempt.pods[name] = trial.workload.pods.expect(trial.workload.namespace, name)
    pod.trials.append(trial)
    return pod


def pod_prefix(trial: Trial) -> str:
    """The name of its latest attempt's one pod, or what the names of several start with."""
    definition = trial.workload.definition
    return f"{trial.name if definition.job_name else definition.stem}-{trial.status.attempt}"


def add_pods(trial: Trial, slots: Iterable[Slot]) -> None:
    status, attempt, definition = trial.status, trial.attempt, trial.workload.definition
    assert attempt
    prefix, members, admitted = pod_prefix(trial), list(status.pods), trial.workload.kueue.admitted.get(trial)
    for slot in slots:
        name = f"{prefix}-{status.pods_created}" if is_group(definition) else prefix
        status.pods_created += 1
        bundle, first = admitted.members[slot.bundle] if admitted else (slot.bundle, 0)
        members.append(Member(name=name, bundle=bundle, index=first + slot.index, node=slot.node))
        claim(trial, name)
        attempt.slots[name] = slot
        attempt.uncreated.add(name)
        trial.workload.changes.named.append((slot, name))
    set_members(trial, members)


def set_members(trial: Trial, members: list[Member]) -> None:
    status = trial.status
    assert trial.attempt
    trial.attempt.restarts = 0
    status.pods, status.nodes = members, list(dict.fromkeys(member.node for member in members))
    status.attempts[-1].nodes = status.nodes[:_MOST_RECORDED_NODES]


def mark_running(trial: Trial, now: float) -> None:
    status, workload = trial.status, trial.workload
    assert trial.attempt
    status.phase, status.reason, status.message, status.failed_starts = TrialPhase.RUNNING, None, None, 0
    status.attempts[-1].started_at = stamp(now)
    status.start_time = status.start_time or stamp(now)
    trial.attempt.heard_at = now
    workload.saves_verified |= status.restored_from is not None
    free_for = now - workload.room_freed_at.popleft() if workload.room_freed_at else None
    workload.changes.starts.append((now - (trial.queued_at or now), free_for))
    if not workload.definition.job_name:
        trial.notify("Started", f"attempt {status.attempt} runs on {', '.join(status.attempts[-1].nodes)}")


def leave(trial: Trial, outcome: Outcome, now: float, told: bool = False, grace: int | None = None) -> None:
    """Ends the attempt once its pods have let go. A trial that holds none takes the outcome at once."""
    if not trial.attempt:
        take_outcome(trial, outcome, now)
        return
    trial.status.leaving = Leaving(
        phase=outcome.phase,
        reason=outcome.reason,
        message=outcome.message[:_LONGEST_MESSAGE],
        since=stamp(now),
        told=told,
        restart=outcome.restart or None,
        grace_seconds=grace,
    )
    if trial.status.phase is TrialPhase.RUNNING and not told:
        trial.status.reason = outcome.reason


def end(trial: Trial, outcome: Outcome, now: float) -> None:
    status, workload = trial.status, trial.workload
    outcome = _by_constraints(trial, outcome)
    if trial.attempt and trial.attempt.overrun:
        history.count_steps(status, min(trial.attempt.overrun[-1].step, workload.max_steps or math.inf))
    if status.total_steps == 0 and outcome.phase.ended:
        # It has reported step 0 alone. A budget of steps must run out all the same.
        status.total_steps = 1
    usage.end_attempt(trial, outcome, now)
    started = (pod.name for pod in trial.ranked_pods() if pod.view)
    # An attempt may crash before the SDK has begun to keep its output.
    status.log_pod = None if status.log_path and status.cursor.turn else status.log_pod or next(started, None)
    let_go(trial)
    record = status.attempts[-1]
    record.ended_at, record.reason = stamp(now), outcome.reason
    if record.started_at:
        status.running_seconds = round(status.running_seconds + now - epoch(record.started_at), 3)
    workload.attempts_ended += 1
    if not status.cursor.reported and status.last:
        # It got no further than its checkpoint, so what it reported before stands.
        status.step = max(status.last.step, status.step or 0)
    if outcome.phase is TrialPhase.PENDING and outcome.reason in _BACKS_OFF:
        full = outcome.reason == TrialReason.STORAGE_ERROR
        trial.backoff_until = now + min(
            _FIRST_BACKOFF * 2 ** (status.failed_starts + 2 * full), _LONGEST_BACKOFF
        )
    take_outcome(trial, outcome, now)
    if record.started_at and workload.waiting_since:
        workload.room_freed_at.append(now)


def _by_constraints(trial: Trial, outcome: Outcome) -> Outcome:
    status, objective = trial.status, trial.workload.objective
    if not (objective and objective.constraints and outcome.phase is TrialPhase.SUCCEEDED):
        return outcome
    if missing := further_metrics.unreported(status, objective):
        how = "Report it beside the objective" if status.sdk else f"Print a line such as {missing[0]}=1.5"
        names = ", ".join(map(repr, missing))
        message = f"the program never reported {names}, which objective.constraints names. {how}"
        return Outcome(TrialPhase.FAILED, "NoMetric", message)
    broken = breaches(result_of(status), objective)
    return replace(outcome, message=f"it cannot be the best: {broken}") if broken else outcome


def let_go(trial: Trial) -> None:
    """Drops the attempt's bookings now, and its pods once the status that says so is stored."""
    attempt, trial.attempt = trial.attempt, None
    if attempt:
        trial.workload.changes.released += attempt.slots.values()
        trial.released += tuple(attempt.pods.values())


def take_outcome(trial: Trial, outcome: Outcome, now: float) -> None:
    status = trial.status
    trial.workload.note_untidy(trial)
    status.phase, status.reason, status.waiting = outcome.phase, outcome.reason or None, None
    status.message = outcome.message[:_LONGEST_MESSAGE] or None
    status.pods, status.leaving, status.restored_from = [], None, None
    trial.queued_at = now
    if outcome.phase.ended:
        status.earlier_peak = None
        failed = outcome.phase is TrialPhase.FAILED
        trial.backoff_until, status.completion_time = None, stamp(now)
        kind = conditions.FAILED if failed else conditions.COMPLETE
        conditions.set_condition(
            status.conditions, kind, outcome.reason, outcome.message.partition("\n")[0], now
        )
        # Of a job's trials, only the unexpected is announced: there may be thousands.
        if failed or not trial.workload.definition.job_name:
            trial.notify(outcome.reason, outcome.message, warning=failed)


def try_again(trial: Trial, reason: str, message: str, now: float, grace: int | None = None) -> None:
    leave(trial, Outcome(TrialPhase.PENDING, reason, message), now, grace=grace)
    trial.notify(reason, message, warning=True)


def note_refusal(trial: Trial, node: str | None, message: str) -> bool:
    """Tells the planner of a node that refused a pod. Returns whether that is news."""
    shape = (trial.attempt and trial.attempt.shape) or trial.workload.shape_for(trial)
    if node is None or shape is None:
        return False
    trial.workload.changes.refusals.append((shape, node, message))
    is_news = node not in trial.refused_on
    trial.refused_on |= {node}
    return is_news
