"""Picks up where the last operator left off, from stored statuses and the pods that exist."""

import asyncio
import time

from trialyard.api.status import Successor, TrialPhase
from trialyard.api.times import epoch
from trialyard.controllers import jobs, transitions
from trialyard.controllers.rules import conditions, endings
from trialyard.controllers.state.job import OPENING_TRIALS, Job
from trialyard.controllers.state.owner import Owner
from trialyard.controllers.state.pod import Pod
from trialyard.controllers.state.trial import Attempt, Outcome, Stage, Trial
from trialyard.controllers.world import World
from trialyard.manifests.layout import Layout

# An SDK that was between two trials asks again within this time.
_WARM_PATIENCE = 30.0
# A lone TrialGroup does not record its clean-up, so a recent one is cleaned up again.
_SWEEP_AGAIN_WITHIN = 3600.0


def adopt(owner: Owner, trial: Trial) -> Trial:
    status = trial.status
    trial.stored_checkpoints = trial.checkpoints_in_use()
    trial.stored_sequence = status.attempt, status.cursor.turn, status.cursor.sequence
    last_ended = status.attempts[-1].ended_at if status.attempts else None
    trial.queued_at = epoch(last_ended) if last_ended else owner.created
    for checkpoint in (status.checkpoint, status.restored_from):
        if checkpoint and (donor := Layout.saver_of(checkpoint.path)) != trial.name:
            owner.housekeeping.borrowers.setdefault(donor, set()).add(trial)
    owner.add(trial)
    if status.phase.ended:
        trial.shed_detail()
    return trial


def restore(world: World, owner: Owner) -> None:
    """Needs every TrialGroup and pod to have been listed."""
    world.running_trials += owner.count(Stage.RUNNING)
    if isinstance(owner, Job):
        _restore_job(owner)
        tidy = owner.status.swept
    else:
        alone = owner.trials[0]
        owner.without_room_since = alone.queued_at
        ended = alone.status.completion_time
        tidy = ended is not None and epoch(ended) < time.time() - _SWEEP_AGAIN_WITHIN
    for trial in owner.trials.values():
        first_pod = world.pods.known.get((owner.workload.namespace, f"{trial.name}-1"))
        if (
            first_pod
            and trial.is_stored_ahead
            and first_pod.view
            and first_pod.view.owner == owner.workload.uid
        ):
            transitions.adopt_first_pod(world, trial, first_pod)
        if trial.status.pods:
            _restore_attempt(world, trial)
        if not trial.status.phase.ended:
            world.trial_queue.wake(trial)
        if trial.has_begun and not tidy:
            owner.note_untidy(trial.name)
    for trial in owner.trials.values():
        if trial.status.successor:
            _restore_hand_over(world, owner, trial.status.successor)
    world.owner_queue.wake(owner)


def restore_idle_pods(world: World) -> None:
    """A running pod that no trial names may be warm. All other unclaimed pods are left over, and go."""
    for pod in world.pods.known.values():
        owner = world.owners.get(pod.view.owner) if pod.view else None
        if owner and owner.reuses_pods and not owner.finished and not pod.trials and pod.usable:
            pod.kept = True
            asyncio.get_running_loop().call_later(_WARM_PATIENCE, _give_up_on, world, owner, pod)


def forget_lost_nodes(world: World) -> None:
    for node in {pod.view.node for pod in world.pods.known.values() if pod.view}:
        if node and not world.placer.has_node(node):
            world.pods.lose_node(node)


def _give_up_on(world: World, owner: Owner, pod: Pod) -> None:
    if pod.kept and pod not in owner.warm:
        world.pods.doom(pod)


def _restore_hand_over(world: World, owner: Owner, successor: Successor) -> None:
    """A trial may have been given a warm pod before its own status said so."""
    trial = owner.trial_named(successor.trial)
    if trial is None or not trial.is_stored_ahead:
        return
    pod = world.pods.known.get((owner.workload.namespace, successor.pod))
    if pod and pod.view:
        transitions.begin(world, trial, (), pod)
    else:
        trial.status.attempt = 1
        transitions.touch(world, trial)


def _restore_job(job: Job) -> None:
    status = job.status
    for index in range(status.drawn):
        if index not in job.trials:
            deleted = job.blank_trial(index)
            deleted.deleted, deleted.status.phase = True, TrialPhase.STOPPED
            job.add(deleted)
    ended = sorted(
        job.among(Stage.SUCCEEDED, Stage.STOPPED, Stage.FAILED),
        key=lambda trial: trial.status.completion_time or "",
    )
    opening = [trial.stage is Stage.FAILED for trial in ended[:OPENING_TRIALS]]
    job.opening_failures = len(opening) if all(opening) and len(ended) <= OPENING_TRIALS else None
    job.has_begun = any(trial.has_begun for trial in job.trials.values())
    job.was_suspended = (
        job.suspended or conditions.holding(status.conditions, conditions.SUSPENDED) is not None
    )
    job.wait_shown = status.waiting
    job.without_room_since = None
    jobs.reopen_if_extended(job, time.time())
    if decided := conditions.holding(status.conditions, conditions.WILL_SUCCEED, conditions.WILL_FAIL):
        job.ending, job.ending_stored = endings.for_trials(decided), True


def _restore_attempt(world: World, trial: Trial) -> None:
    now, status = time.time(), trial.status
    attempt = trial.attempt = Attempt(known_since=now, heard_at=now, has_service=True)
    namespace = trial.owner.workload.namespace
    never_created = not any((namespace, member.name) in world.pods.known for member in status.pods)
    if never_created and status.phase is TrialPhase.PENDING and not status.leaving:
        # The last operator died between storing this attempt and creating its pods, so it was none.
        transitions.end_attempt(world, trial, Outcome(TrialPhase.PENDING, ""))
        status.attempt -= 1
        status.attempts.pop()
        return
    for member in status.pods:
        # A missing pod is claimed too: the last operator's request for it may still land.
        pod = attempt.pods[member.name] = world.pods.claim(trial, member.name)
        pod.gone, attempt.created_at[member.name] = pod.view is None, now
    attempt.needs_labels = status.sdk and trial.owner.reuses_pods and not status.pods_created
