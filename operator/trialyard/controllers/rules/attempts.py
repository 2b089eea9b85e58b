"""What an attempt's pods add up to."""

from dataclasses import dataclass

from trialyard.api.reasons import WaitReason
from trialyard.api.status import Member, TrialPhase
from trialyard.api.times import epoch
from trialyard.api.units import seconds
from trialyard.controllers.rules.clock import Clock
from trialyard.controllers.state.pod import Pod, PodView
from trialyard.controllers.state.trial import Attempt, Outcome, Trial
from trialyard.manifests.volume_pods import NOTHING_SAVED, RESTORE_CHECK

# kube-scheduler may not yet have seen a node or a deletion that we have, and tries again by itself.
_SCHEDULER_PATIENCE = 4.0
# A pod created and deleted between two lists is never shown to us.
_WATCH_PATIENCE = 60.0
# How long a program that the SDK told to stop may take before it gets a signal.
TOLD_PATIENCE = 120.0
# Beyond the grace period: a pod on a partitioned node never reports its exit.
_EXIT_PATIENCE = 10.0


@dataclass(frozen=True, slots=True)
class Starting:
    trouble: str | None


@dataclass(frozen=True, slots=True)
class Running:
    pass


@dataclass(frozen=True, slots=True)
class Exited:
    """Every rank has exited 0."""


@dataclass(frozen=True, slots=True)
class Interrupted:
    message: str


@dataclass(frozen=True, slots=True)
class Failure:
    reason: str
    message: str
    pod: Pod | None = None
    # Trying again would change nothing.
    final: bool = False


@dataclass(frozen=True, slots=True)
class FailedStart:
    reason: WaitReason
    message: str
    # The node that would not take the pod.
    node: str | None = None


@dataclass(frozen=True, slots=True)
class Shrink:
    """An elastic trial goes on without this pod."""

    member: Member
    cause: "Interrupted | Failure | FailedStart"


Finding = Starting | Running | Exited | Interrupted | Failure | FailedStart | Shrink


def assess(trial: Trial, attempt: Attempt, clock: Clock, start_timeout: str) -> Finding:
    ranked = trial.ranked_members()
    first_done = bool(ranked) and _done(attempt.pods[ranked[0].name])
    problems = [
        (member, problem)
        for member in trial.status.pods
        if (problem := _problem(trial, attempt, member, clock, start_timeout))
    ]
    # A pod that is taken away makes its peers crash, so the interruption is the cause.
    for member, problem in sorted(problems, key=lambda each: not isinstance(each[1], Interrupted)):
        excused = first_done or not isinstance(problem, Failure)
        return Shrink(member, problem) if excused and can_spare(trial, member) else problem
    if has_exited(trial):
        return Exited()
    views = [attempt.pods[member.name].view for member in trial.status.pods]
    if trial.status.phase is TrialPhase.RUNNING or all(view and view.started for view in views):
        return _overdue(trial, attempt, clock) or Running()
    return Starting(next((view.trouble for view in views if view and view.trouble), None))


def has_exited(trial: Trial) -> bool:
    """Whether every rank has exited 0 of its own accord."""
    attempt, ranked = trial.attempt, trial.ranked_members()
    if attempt is None or not ranked:
        return False
    return all(_done(attempt.pods[member.name]) or _late_joiner(trial, member) for member in ranked)


def has_left(trial: Trial, attempt: Attempt, clock: Clock) -> bool:
    """Whether a leaving trial's programs have all ended, or have had their time."""
    leaving = trial.status.leaving
    assert leaving
    alive = [pod for pod in attempt.pods.values() if not pod.over and pod.name not in attempt.uncreated]
    grace = max((pod.view.grace for pod in alive if pod.view), default=0)
    patience = max(grace, leaving.grace_seconds or 0) + _EXIT_PATIENCE + TOLD_PATIENCE * leaving.told
    # Counted from the restart too: the signal may not have been sent before it.
    return not alive or clock.passed(max(epoch(leaving.since), attempt.known_since) + patience)


def can_spare(trial: Trial, member: Member) -> bool:
    """Pod 0 holds an elastic trial's rendezvous, so it is never spare."""
    least = trial.owner.workload.template.bundles[member.bundle].min_count
    peers = sum(other.bundle == member.bundle for other in trial.status.pods)
    return least is not None and member.index > 0 and peers > least


def after_failure(trial: Trial, failure: Failure) -> Outcome:
    """Expects the failure to be counted already."""
    retries, failures = trial.owner.workload.template.retries, trial.status.failures
    if failure.final or failures > retries:
        return Outcome(TrialPhase.FAILED, failure.reason, failure.message)
    return Outcome(TrialPhase.PENDING, failure.reason, f"retry {failures} of {retries}: {failure.message}")


def _done(pod: Pod) -> bool:
    return pod.exit_code == 0 and pod.exited_first


def _late_joiner(trial: Trial, member: Member) -> bool:
    """Once rank 0 is done, a pod that was added to an elastic trial has nothing left to join."""
    least = trial.owner.workload.template.bundles[member.bundle].min_count
    return least is not None and member.index >= least


def _problem(
    trial: Trial, attempt: Attempt, member: Member, clock: Clock, start_timeout: str
) -> Interrupted | Failure | FailedStart | None:
    pod = attempt.pods[member.name]
    view, created_at = pod.view, attempt.created_at.get(member.name)
    if _done(pod) or created_at is None:
        return None
    if view and view.failure and (problem := _kubelet_verdict(pod, view, member)):
        return problem
    if view and view.disruption:
        return Interrupted(f"pod {pod.name} was taken away ({view.disruption})")
    if pod.gone or (view.deleting if view else clock.passed(created_at + _WATCH_PATIENCE)):
        return Interrupted(f"pod {pod.name} was deleted, or its node was")
    if view and view.exit:
        return _exit_failure(trial, attempt, pod, view) if view.exit.code else None
    if view and view.unschedulable is not None and not view.node:
        if clock.passed(attempt.refused_at.setdefault(pod.name, clock.now) + _SCHEDULER_PATIENCE):
            return FailedStart(WaitReason.UNSCHEDULABLE, view.unschedulable, member.node)
    elif not (view and view.started) and clock.passed(created_at + seconds(start_timeout)):
        cause = f": {view.trouble}" if view and view.trouble else "; its Events say why"
        return FailedStart(WaitReason.STARTING, f"pod {pod.name} did not start within {start_timeout}{cause}")
    return None


def _kubelet_verdict(pod: Pod, view: PodView, member: Member) -> Interrupted | Failure | FailedStart | None:
    assert view.failure
    reason, message = view.failure
    own_limit = reason == "Evicted" and "limit" in message and not message.startswith("The node")
    if own_limit or reason == "DeadlineExceeded":
        return Failure(reason, message, pod)
    if view.disruption or view.deleting:
        return None
    never_ran = view.exit is None or view.exit.reason == "ContainerStatusUnknown"
    if never_ran and reason != "Evicted":
        return FailedStart(WaitReason.UNSCHEDULABLE, f"{reason}: {message}", member.node)
    return Interrupted(f"pod {pod.name} was taken away ({reason}: {message})")


def _exit_failure(trial: Trial, attempt: Attempt, pod: Pod, view: PodView) -> Interrupted | Failure:
    ended = view.exit
    assert ended
    if ended.container == RESTORE_CHECK and ended.code == NOTHING_SAVED:
        advice = "save into $TRIALYARD_CHECKPOINT_DIR before exiting at $TRIALYARD_UNTIL_STEP"
        return Failure(
            "NoCheckpoint", f"the program saved nothing at step {trial.start_step}; {advice}", final=True
        )
    if ended.reason == "ContainerStatusUnknown":
        return Interrupted(f"the node lost track of pod {pod.name}")
    if attempt.sdk_error:
        reason, message = attempt.sdk_error
        return Failure(
            reason, f"exit code {ended.code}: {message}", pod, final=reason in ("NoMetric", "NoCheckpoint")
        )
    who = f"container {ended.container} of pod {pod.name}"
    if ended.reason == "OOMKilled":
        return Failure(
            "OOMKilled", f"{who} ran out of memory (exit code {ended.code}); raise its memory", pod
        )
    detail = f": {ended.message.strip()[:500]}" if ended.message else ""
    return Failure(ended.reason or "Error", f"{who} ended with exit code {ended.code}{detail}", pod)


def _overdue(trial: Trial, attempt: Attempt, clock: Clock) -> Failure | None:
    status, template = trial.status, trial.owner.workload.template
    started_at = status.attempts[-1].started_at
    if started_at is None:
        return None
    if template.timeout and clock.passed(
        epoch(started_at) + seconds(template.timeout) - status.running_seconds
    ):
        return Failure("Timeout", f"it ran for longer than its timeout of {template.timeout}", final=True)
    listening = (attempt.follower is not None and not attempt.log_queued) or status.sdk
    if (
        template.report_timeout
        and listening
        and clock.passed(attempt.heard_at + seconds(template.report_timeout))
    ):
        return Failure("ReportTimeout", f"it reported nothing for {template.report_timeout}")
    return None
