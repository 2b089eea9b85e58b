"""What is due for a trial, from what its pods and its workload say now."""

from trialyard.api.reasons import TrialReason
from trialyard.api.status import Leaving, TrialPhase
from trialyard.api.times import epoch
from trialyard.model import pod_checks, refusals, silence, usage
from trialyard.model.clock import Clock
from trialyard.model.events import Then
from trialyard.model.exits import Exited, Left
from trialyard.model.leaving import Resumed, Stopped, Suspended
from trialyard.model.log_reports import StepClosed
from trialyard.model.pods import Pod
from trialyard.model.reports import CUT_SHORT
from trialyard.model.starting import BackedOff
from trialyard.model.trial import ACTIVE, Attempt, Outcome, Trial
from trialyard.model.waits import ShownAhead

# How long a program that the SDK told to stop may take before it gets a signal.
_TOLD_PATIENCE = 120.0
# Beyond the grace period: a pod on a partitioned node never reports its exit.
_EXIT_PATIENCE = 10.0
_GRACE_WITHOUT_SAVE = 30
# A trial stored ahead gets a status only if it waits this long, since short trials would pay for the write.
_SHOWN_AFTER = 5.0
_STOP_REQUESTED = Outcome(TrialPhase.STOPPED, TrialReason.STOP_REQUESTED, "spec.stop was set")
_ORPHANED = Outcome(TrialPhase.STOPPED, "JobDeleted", "its job was deleted")


def due(trial: Trial, clock: Clock, start_timeout: str) -> Then:
    """Each event is to be applied before the next is asked for."""
    workload = trial.workload
    if refusals.cannot_start(trial):
        yield refusals.Unplaced(trial)
    if trial.attempt and trial.attempt.close_step_at and clock.passed(trial.attempt.close_step_at):
        yield StepClosed(trial)
    if trial.attempt and trial.stage in ACTIVE:
        found = pod_checks.assess(trial, trial.attempt, clock, start_timeout)
        if not isinstance(found, Exited) or _log_is_read(trial, trial.attempt):
            yield found
    # A program that has exited 0 has succeeded, whatever is ordered while its log is still being read.
    if not pod_checks.has_exited(trial):
        orphaned = _ORPHANED if workload.orphaned and trial.attempt is None else None
        if order := _STOP_REQUESTED if trial.stop_requested else workload.trials_end or orphaned:
            yield Stopped(trial, order)
        else:
            yield Suspended(trial) if workload.suspended else Resumed(trial)
    if trial.attempt and trial.status.leaving and (left := _left(trial, trial.attempt, clock)):
        yield left
    yield from silence.due(trial, clock)
    yield from usage.due(trial, clock)
    if trial.backoff_until and clock.passed(trial.backoff_until):
        yield BackedOff(trial)
    unshown = trial.is_stored_ahead and trial.drawn_at and not trial.version
    if unshown and clock.passed(trial.drawn_at + _SHOWN_AFTER):
        yield ShownAhead(trial)


def pods_to_delete(trial: Trial, attempt: Attempt, clock: Clock) -> list[tuple[Pod, int | None]]:
    """Each with its time to leave. One that has exited is left until its log has been read."""
    pods, leaving = (
        [(attempt.pods[name], grace) for name, grace in attempt.dropped.items()],
        trial.status.leaving,
    )
    if leaving and (
        not leaving.told
        or all(pod.over for pod in trial.ranked_pods())
        or clock.passed(epoch(leaving.since) + _TOLD_PATIENCE)
    ):
        pods += [(pod, _grace(trial, leaving)) for pod in attempt.pods.values() if not pod.over]
    return pods


def _grace(trial: Trial, leaving: Leaving) -> int | None:
    """None is the pod's own, which is long enough to save."""
    given = (trial.workload.template.pod_template or {}).get("spec") or {}
    nothing_to_save = leaving.phase is TrialPhase.FAILED or leaving.reason == TrialReason.EARLY_STOPPED
    if nothing_to_save and "terminationGracePeriodSeconds" not in given:
        return _GRACE_WITHOUT_SAVE
    return leaving.grace_seconds


def _left(trial: Trial, attempt: Attempt, clock: Clock) -> Left | None:
    """Once a leaving trial's programs have all ended, or have had their time."""
    leaving, ranks = trial.status.leaving, trial.ranked_pods()
    assert leaving
    alive = [pod for pod in attempt.pods.values() if not pod.over and pod.name not in attempt.uncreated]
    grace = max((pod.view.grace for pod in alive if pod.view), default=0)
    patience = max(grace, leaving.grace_seconds or 0) + _EXIT_PATIENCE + _TOLD_PATIENCE * leaving.told
    # Counted from the restart too: the signal may not have been sent before it.
    if alive and not clock.passed(max(epoch(leaving.since), attempt.known_since) + patience):
        return None
    if ranks and ranks[0].over and not _log_is_read(trial, attempt):
        return None
    by_rule = leaving.told or leaving.reason in CUT_SHORT
    cleanly = by_rule and all(pod.exit_code == 0 for pod in ranks)
    return Left(trial, cleanly, unasked=not leaving.told and all(pod.exited_first for pod in ranks))


def _log_is_read(trial: Trial, attempt: Attempt) -> bool:
    """A log is gone with its pod, so it is read to the end first."""
    return attempt.log_read or trial.pod_to_follow() is None
