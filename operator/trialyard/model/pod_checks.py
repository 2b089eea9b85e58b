"""What an attempt's pods add up to."""

from trialyard.api.names import TRIAL_CONTAINER
from trialyard.api.reasons import WaitReason
from trialyard.api.status import Member, TrialPhase
from trialyard.api.times import epoch
from trialyard.api.units import seconds
from trialyard.manifests.volume_pods import NOTHING_SAVED, RESTORE_CHECK
from trialyard.model.clock import Clock
from trialyard.model.events import TrialEvent
from trialyard.model.exits import Exited
from trialyard.model.failures import Failed, Skipped, StartFailed, TimedOut
from trialyard.model.leaving import Interrupted, Shrunk
from trialyard.model.pods import Pod, PodView
from trialyard.model.starting import EndDelayed, StartDelayed, Started
from trialyard.model.trial import Attempt, Trial

# kube-scheduler may not yet have seen a node or a deletion that we have, and tries again by itself.
_SCHEDULER_PATIENCE = 4.0
# A pod created and deleted between two lists is never shown to us.
_WATCH_PATIENCE = 60.0

_Problem = Interrupted | Failed | Skipped | StartFailed


def assess(trial: Trial, attempt: Attempt, clock: Clock, start_timeout: str) -> TrialEvent:
    ranked = trial.ranked_pods()
    first_done = bool(ranked) and _done(ranked[0])
    problems = [
        (member, problem)
        for member in trial.status.pods
        if (problem := _problem(trial, attempt, member, clock, start_timeout))
    ]
    # A pod that is taken away makes its peers crash, so the interruption is the cause.
    for member, problem in sorted(problems, key=lambda each: not isinstance(each[1], Interrupted | Skipped)):
        if (first_done or not isinstance(problem, Failed | Skipped)) and can_spare(trial, member):
            refused_by = problem.node if isinstance(problem, StartFailed) else None
            return Shrunk(trial, member.name, problem.message, refused_by)
        return problem
    if has_exited(trial):
        # A save at the program's exit can fail too late to change its exit code.
        return _sdk_failure(trial, attempt, ranked[0]) or Exited(trial)
    views = [attempt.pods[member.name].view for member in trial.status.pods]
    if trial.status.phase is TrialPhase.RUNNING or all(view and view.started for view in views):
        return _overdue(trial, attempt, clock) or _held_up(trial, first_done) or Started(trial)
    if gates := next((view.gates for view in views if view and view.gates), None):
        return StartDelayed(trial, f"its pods wait behind the scheduling gate {gates[0]}", gated=True)
    return StartDelayed(trial, next((view.trouble for view in views if view and view.trouble), None))


def has_exited(trial: Trial) -> bool:
    """Whether every rank has exited 0 of its own accord."""
    attempt, ranked = trial.attempt, trial.ranked_members()
    if attempt is None or not ranked:
        return False
    return all(_done(attempt.pods[member.name]) or _late_joiner(trial, member) for member in ranked)


def can_spare(trial: Trial, member: Member) -> bool:
    """Pod 0 holds an elastic trial's rendezvous, so it is never spare."""
    least = trial.workload.template.bundles[member.bundle].min_count
    peers = sum(other.bundle == member.bundle for other in trial.status.pods)
    return least is not None and member.index > 0 and peers > least


def _held_up(trial: Trial, first_done: bool) -> EndDelayed | None:
    if not first_done or trial.status.phase is not TrialPhase.RUNNING:
        return None
    return EndDelayed(trial, [pod.name for pod in trial.ranked_pods() if not pod.over])


def _done(pod: Pod) -> bool:
    return pod.exit_code == 0 and pod.exited_first


def _late_joiner(trial: Trial, member: Member) -> bool:
    """Once rank 0 is done, a pod that was added to an elastic trial has nothing left to join."""
    least = trial.workload.template.bundles[member.bundle].min_count
    return least is not None and member.index >= least


def _problem(
    trial: Trial, attempt: Attempt, member: Member, clock: Clock, start_timeout: str
) -> _Problem | None:
    pod = attempt.pods[member.name]
    view, created_at = pod.view, attempt.created_at.get(member.name)
    if _done(pod) or created_at is None:
        return None
    if view and view.failure and (problem := _ended_by_kubelet(trial, pod, view, member)):
        return problem
    if view and view.disruption:
        return Interrupted(trial, f"pod {pod.name} was taken away ({view.disruption})")
    if pod.gone or (view.deleting if view else clock.passed(created_at + _WATCH_PATIENCE)):
        return Interrupted(trial, f"pod {pod.name} was deleted, or its node was")
    if view and view.exit:
        return _exit_failure(trial, attempt, pod, view) if view.exit.code else None
    if view and view.gates:
        attempt.gated.add(pod.name)
        return None
    if pod.name in attempt.gated:
        # Its time to start runs from here.
        attempt.gated.remove(pod.name)
        created_at = attempt.created_at[pod.name] = clock.now
    if view and view.unschedulable is not None and not view.node:
        if clock.passed(attempt.refused_at.setdefault(pod.name, clock.now) + _SCHEDULER_PATIENCE):
            return StartFailed(trial, WaitReason.UNSCHEDULABLE, view.unschedulable, member.node, free=True)
    elif not (view and view.started) and clock.passed(created_at + seconds(start_timeout)):
        cause = f": {view.trouble}" if view and view.trouble else "; its Events say why"
        message = f"pod {pod.name} did not start within {start_timeout}{cause}"
        if view and view.acknowledged:
            return StartFailed(trial, WaitReason.STARTING, message)
        silent = f"the kubelet of {view.node}" if view and view.node else "the scheduler"
        return StartFailed(
            trial, WaitReason.UNAVAILABLE, f"{silent} has not taken up {pod.name}", member.node
        )
    return None


def _ended_by_kubelet(trial: Trial, pod: Pod, view: PodView, member: Member) -> _Problem | None:
    assert view.failure
    reason, message = view.failure
    own_limit = reason == "Evicted" and "limit" in message and not message.startswith("The node")
    if own_limit or reason == "DeadlineExceeded":
        return Failed(trial, reason, message, pod)
    if view.disruption or view.deleting:
        return None
    never_ran = view.exit is None or view.exit.reason == "ContainerStatusUnknown"
    if never_ran and reason != "Evicted":
        return StartFailed(trial, WaitReason.UNSCHEDULABLE, f"{reason}: {message}", member.node)
    return Interrupted(trial, f"pod {pod.name} was taken away ({reason}: {message})")


def _exit_failure(trial: Trial, attempt: Attempt, pod: Pod, view: PodView) -> _Problem:
    ended = view.exit
    assert ended
    if ended.container == RESTORE_CHECK and ended.code == NOTHING_SAVED:
        advice = "save into $TRIALYARD_CHECKPOINT_DIR before exiting at $TRIALYARD_UNTIL_STEP"
        message = f"the program saved nothing at step {trial.start_step}; {advice}"
        return Failed(trial, "NoCheckpoint", message, final=True)
    if ended.reason == "ContainerStatusUnknown":
        return Interrupted(trial, f"the node lost track of pod {pod.name}")
    own_exit = ended.container == TRIAL_CONTAINER and ended.reason != "OOMKilled"
    if own_exit and ended.code == trial.workload.template.skip_exit_code:
        return Skipped(trial, f"the program exited with skipExitCode {ended.code}")
    if failure := _sdk_failure(trial, attempt, pod):
        return failure
    who = f"container {ended.container} of pod {pod.name}"
    if ended.reason == "OOMKilled":
        message = f"{who} ran out of memory (exit code {ended.code}); raise its memory"
        return Failed(trial, "OOMKilled", message, pod)
    detail = f": {ended.message.strip()[:500]}" if ended.message else ""
    return Failed(trial, ended.reason or "Error", f"{who} ended with exit code {ended.code}{detail}", pod)


def _sdk_failure(trial: Trial, attempt: Attempt, pod: Pod) -> Failed | None:
    if attempt.sdk_error is None:
        return None
    reason, message = attempt.sdk_error
    final = reason in ("NoMetric", "NoCheckpoint", "StoreUnusable")
    return Failed(trial, reason, f"exit code {pod.exit_code}: {message}", pod, final)


def _overdue(trial: Trial, attempt: Attempt, clock: Clock) -> TrialEvent | None:
    status, started_at = trial.status, trial.status.attempts[-1].started_at
    timeout, report_timeout = trial.workload.timeout, trial.workload.report_timeout
    if started_at is None:
        return None
    if timeout and clock.passed(epoch(started_at) + seconds(timeout) - status.running_seconds):
        return TimedOut(trial)
    listening = attempt.log_open or status.sdk
    if report_timeout and listening and clock.passed(attempt.heard_at + seconds(report_timeout)):
        return Failed(trial, "ReportTimeout", f"it reported nothing for {report_timeout}")
    return None
