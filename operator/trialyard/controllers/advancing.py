"""Moves a trial on, from what its pods and its owner say now."""

from dataclasses import replace

from trialyard.api.reasons import TrialReason
from trialyard.api.status import TrialPhase
from trialyard.controllers import following, hearing, transitions
from trialyard.controllers.rules import attempts
from trialyard.controllers.rules.clock import Clock
from trialyard.controllers.rules.waits import ORDINARY_START
from trialyard.controllers.state.trial import Attempt, Outcome, Stage, Trial
from trialyard.controllers.world import World

DELETED = Outcome(TrialPhase.STOPPED, TrialReason.DELETED, "its TrialGroup was deleted")
_STOPPED = Outcome(TrialPhase.STOPPED, TrialReason.STOP_REQUESTED, "spec.stop was set")
_SUSPENDED = Outcome(TrialPhase.PAUSED, TrialReason.SUSPENDED, "its job is suspended")
_RESUMED = Outcome(TrialPhase.PENDING, TrialReason.RESUMED, "its job was resumed")
_MESSAGE_TAIL_LINES = 8
# A trial stored ahead gets a status only if it waits this long, since short trials would pay for the write.
_SHOWN_AFTER = 5.0


async def advance(world: World, trial: Trial, clock: Clock) -> None:
    status = trial.status
    if status.phase.ended:
        return
    if trial.attempt and not status.leaving:
        await _watch_pods(world, trial, trial.attempt, clock)
    # A program that has exited 0 has succeeded, whatever is ordered while its log is still being read.
    if not status.phase.ended and (trial.deleted or not attempts.has_exited(trial)):
        _obey(world, trial)
    if trial.attempt and status.leaving:
        _see_off(world, trial, trial.attempt, clock)
    if trial.stage is Stage.BACKING_OFF and trial.backoff_until and clock.passed(trial.backoff_until):
        trial.backoff_until = None
        transitions.touch(world, trial, urgent=False)
    if (
        trial.is_stored_ahead
        and trial.drawn_at
        and not trial.version
        and clock.passed(trial.drawn_at + _SHOWN_AFTER)
    ):
        status.message = "stored ahead of time, for the next pod of its job that comes free"
        transitions.touch(world, trial)


def _obey(world: World, trial: Trial) -> None:
    """An order to end overrides any other plan; a suspension only a plan to go on."""
    status, owner = trial.status, trial.owner
    leaving = status.leaving
    ending = owner.ending if owner.ending_stored else None
    if order := DELETED if trial.deleted else _STOPPED if trial.stop_requested else ending:
        if not (leaving and leaving.phase.ended):
            transitions.leave(world, trial, order)
    elif owner.suspended:
        if not leaving and status.phase is not TrialPhase.PAUSED and (trial.attempt or status.attempt):
            trial.backoff_until = None
            transitions.leave(world, trial, _SUSPENDED)
    elif status.phase is TrialPhase.PAUSED and status.reason == TrialReason.SUSPENDED:
        transitions.take_outcome(world, trial, _RESUMED)


async def _watch_pods(world: World, trial: Trial, attempt: Attempt, clock: Clock) -> None:
    status = trial.status
    if attempt.settle_at and clock.passed(attempt.settle_at):
        following.settle(world, trial)
        if status.leaving:
            return
    match attempts.assess(trial, attempt, clock, world.pool_of(trial.owner).start_timeout):
        case attempts.Starting(trouble) if status.message != (trouble or ORDINARY_START):
            status.message = trouble or ORDINARY_START
            if trouble and not attempt.trouble_announced:
                attempt.trouble_announced = True
                transitions.announce(trial, status.reason or "", trouble, warning=True)
            transitions.touch(world, trial, urgent=False)
        case attempts.Running() if status.phase is TrialPhase.PENDING:
            transitions.mark_running(world, trial)
        case attempts.Exited() if _heard_out(trial, attempt):
            _note_it_ran(world, trial)
            transitions.end_attempt(world, trial, hearing.outcome_of_exit(world, trial))
        case attempts.Interrupted(message):
            transitions.leave(world, trial, Outcome(TrialPhase.PENDING, TrialReason.INTERRUPTED, message))
        case attempts.FailedStart() as failed:
            transitions.leave_for_failed_start(world, trial, failed)
        case attempts.Failure() as failure:
            await _fail(world, trial, attempt, failure)
        case attempts.Shrink(member, cause):
            if isinstance(cause, attempts.FailedStart):
                transitions.note_refusal(world, trial, cause)
            transitions.announce(trial, "Shrunk", f"it goes on without pod {member.name}: {cause.message}")
            transitions.drop_pod(world, trial, member.name)


async def _fail(world: World, trial: Trial, attempt: Attempt, failure: attempts.Failure) -> None:
    if pod := failure.pod:
        tail = await following.fetch_tail(world.api, pod)
        if trial.attempt is not attempt or trial.status.leaving:
            return
        attempt.failure_tail = tail
        last_lines = (tail or "").split("\n")[-_MESSAGE_TAIL_LINES:]
        if tail and not attempt.sdk_error:
            failure = replace(failure, message="\n".join([f"{failure.message}. Its log ends:", *last_lines]))
        if pod.view and pod.view.started:
            _note_it_ran(world, trial)
    transitions.leave_for_failure(world, trial, failure)


def _see_off(world: World, trial: Trial, attempt: Attempt, clock: Clock) -> None:
    leaving = trial.status.leaving
    assert leaving
    if not attempts.has_left(trial, attempt, clock):
        return
    ranks = [attempt.pods[member.name] for member in trial.ranked_members()]
    if ranks and ranks[0].over and not _heard_out(trial, attempt):
        return
    outcome = Outcome(leaving.phase, leaving.reason, leaving.message)
    stopped_by_rule = leaving.reason == TrialReason.EARLY_STOPPED
    if (stopped_by_rule or leaving.told) and all(pod.exit_code == 0 for pod in ranks):
        exited_first = not leaving.told and all(pod.exited_first for pod in ranks)
        outcome = hearing.COMPLETED if hearing.finished_anyway(trial, exited_first) else outcome
    trial.status.log_tail = attempt.failure_tail or trial.status.log_tail
    transitions.end_attempt(world, trial, outcome)


def _heard_out(trial: Trial, attempt: Attempt) -> bool:
    """A log is gone with its pod, so it is read to the end first."""
    return attempt.log_read or trial.first_rank_to_follow() is None


def _note_it_ran(world: World, trial: Trial) -> None:
    """A quick program may have ended before it was ever seen running."""
    if trial.status.phase is TrialPhase.PENDING:
        transitions.mark_running(world, trial)
