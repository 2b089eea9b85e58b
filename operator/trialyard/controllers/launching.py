"""Creates what a placed trial needs: its TrialGroup, its Service and its pods."""

import asyncio
import time

from trialyard.api import names
from trialyard.api.base import Json
from trialyard.api.reasons import WaitReason
from trialyard.api.status import Member, TrialPhase
from trialyard.controllers import transitions
from trialyard.controllers.rules.attempts import FailedStart, can_spare
from trialyard.controllers.state.job import Job
from trialyard.controllers.state.trial import Attempt, Outcome, Trial
from trialyard.controllers.world import World
from trialyard.kube.client import ApiError
from trialyard.kube.kinds import POD, SERVICE, TRIAL_GROUP, Kind
from trialyard.kube.statuses import Handle
from trialyard.manifests.constraints import constrain
from trialyard.manifests.launch import Launch, is_group, service_name
from trialyard.manifests.pods import headless_service, trial_pod
from trialyard.manifests.seeds import trial_seed
from trialyard.manifests.volume_pods import size_restore_check
from trialyard.tuning.search import Observation
from trialyard.tuning.search.space import restore_types

_PODS_AT_ONCE = 16
_FIRST_STATUS_SECONDS = 3.0


async def create_group(world: World, trial: Trial) -> None:
    """Leaves `trial.handle` unset if the API server refuses."""
    job = trial.owner
    assert isinstance(job, Job)
    namespace = job.workload.namespace
    body = {
        "apiVersion": TRIAL_GROUP.api_version,
        "kind": TRIAL_GROUP.name,
        "metadata": {
            "name": trial.name,
            "labels": {names.JOB_LABEL: job.workload.name},
            "ownerReferences": [job.workload.reference()],
        },
        "spec": {**job.template, "params": trial.status.params},
    }
    try:
        created = await world.api.create(TRIAL_GROUP, namespace, body)
    except ApiError as error:
        if error.transient:
            raise
        if error.reason != "AlreadyExists":
            if trial.attempt:
                transitions.end_attempt(
                    world, trial, Outcome(TrialPhase.PENDING, _reason(error), error.message)
                )
                trial.status.attempt, trial.status.attempts = 0, []
                trial.backoff_until = time.time() + 15
            return
        # Ours, from a write whose answer was lost. What is stored stands.
        created = await world.api.get(TRIAL_GROUP, namespace, trial.name)
        trial.status.params = restore_types(job.spec.parameters, created["spec"].get("params", {}))
    trial.handle = Handle.of(TRIAL_GROUP, created)
    # If its pod starts by then, one status says it all.
    trial.store_by = time.time() + _FIRST_STATUS_SECONDS


async def draw(trial: Trial) -> None:
    job = trial.owner
    if trial.status.params is not None or not isinstance(job, Job):
        return
    if not job.search.adaptive and job.has_drawn:
        trial.status.params = job.search.draw(trial.index)
        return
    # The first draw after a restart may replay all earlier ones, so it too keeps off the event loop.
    async with job.drawing:
        changed, job.unobserved = job.unobserved, set()
        news = [
            Observation(
                each.index, each.status.params, each.status.phase, each.status.step, each.status.value
            )
            for each in sorted(changed, key=lambda each: each.index)
            if each.status.params is not None
        ]
        trial.status.params = await asyncio.to_thread(job.search.draw, trial.index, news)
        job.has_drawn = True
        job.refile(trial)


async def create_pods(world: World, trial: Trial, attempt: Attempt) -> None:
    launch = _launch(trial)
    if launch.is_group and not attempt.has_service:
        if refusal := await _create(world, SERVICE, launch.workload.namespace, headless_service(launch)):
            if trial.attempt is attempt and not trial.status.leaving:
                transitions.leave_for_failed_start(world, trial, refusal)
            return
        attempt.has_service = True
    members = [member for member in launch.members if member.name in attempt.uncreated]
    for first in range(0, len(members), _PODS_AT_ONCE):
        batch = (
            _create_pod(world, trial, attempt, launch, each)
            for each in members[first : first + _PODS_AT_ONCE]
        )
        # Every call is awaited before one's error is raised, so that no create is still in flight later.
        for result in await asyncio.gather(*batch, return_exceptions=True):
            if result:
                raise result


async def remove_service(world: World, trial: Trial) -> None:
    workload = trial.owner.workload
    if trial.handle and trial.status.attempt and is_group(workload):
        await world.api.delete(
            SERVICE, workload.namespace, service_name(workload, trial.name, trial.handle.uid)
        )


async def _create_pod(world: World, trial: Trial, attempt: Attempt, launch: Launch, member: Member) -> None:
    if trial.attempt is not attempt or trial.status.leaving or member.name not in attempt.uncreated:
        return
    assert attempt.shape
    slot = attempt.slots[member.name]
    pod = trial_pod(launch, member, slot.gpus, slot.gpu_fraction)
    constrain(pod, attempt.shape, slot, list(attempt.slots.values()))
    size_restore_check(pod)
    # Once it has been seen, an earlier try worked, and another would bring it back if it was deleted since.
    seen = attempt.pods[member.name].view
    refusal = None if seen else await _create(world, POD, launch.workload.namespace, pod)
    # A quota is checked before the name is, so a create sent twice can be refused for its own first try.
    if refusal is None or attempt.pods[member.name].view:
        attempt.uncreated.discard(member.name)
        attempt.created_at[member.name] = time.time()
        world.trial_queue.wake(trial, 1)
    elif trial.attempt is attempt and not trial.status.leaving:
        if trial.status.phase is TrialPhase.RUNNING and can_spare(trial, member):
            transitions.note_refusal(world, trial, FailedStart(refusal.reason, refusal.message, member.node))
            transitions.drop_pod(world, trial, member.name)
        else:
            transitions.leave_for_failed_start(world, trial, refusal)


async def _create(world: World, kind: Kind, namespace: str, body: Json) -> FailedStart | None:
    try:
        await world.api.create(kind, namespace, body)
    except ApiError as error:
        # A webhook that fails closed answers 500 for as long as it is down, and the user should see that.
        if error.transient and "webhook" not in error.message:
            raise
        if error.reason != "AlreadyExists":
            return FailedStart(_reason(error), error.message)
    return None


def _reason(error: ApiError) -> WaitReason:
    return WaitReason.QUOTA if "exceeded quota" in error.message else WaitReason.REJECTED


def _launch(trial: Trial) -> Launch:
    status, owner = trial.status, trial.owner
    assert trial.handle and status.params is not None
    saves = owner.scheduler.needs_checkpoints
    return Launch(
        workload=owner.workload,
        trial=trial.name,
        trial_uid=trial.handle.uid,
        attempt=status.attempt,
        params=status.params,
        seed=trial_seed(owner.seed, trial.index),
        members=tuple(status.pods),
        start_step=trial.start_step,
        until_step=(saves and owner.scheduler.next_decision(trial)) or owner.max_steps,
        saves=saves and not status.sdk,
        restore_dir=status.restored_from.path if status.restored_from else None,
        check_restore=not (status.sdk or owner.saves_verified),
    )
