"""Creates what a placed trial needs: its parameters, its TrialGroup, its Service and its pods."""

import asyncio
import contextlib
import logging
import math
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, field
from functools import partial
from weakref import WeakKeyDictionary

from trialyard.api import names
from trialyard.api.base import Json
from trialyard.api.config import Pool
from trialyard.api.status import Member, TrialPhase
from trialyard.api.units import seconds
from trialyard.controllers.cpu_share import CpuShares
from trialyard.controllers.refusals import refusal_of
from trialyard.controllers.store import Store
from trialyard.kube.client import Api, ApiError
from trialyard.kube.kinds import CLAIM_TEMPLATE, POD, SERVICE, TRIAL_GROUP, Kind
from trialyard.kube.statuses import Handle
from trialyard.manifests.constraints import constrain
from trialyard.manifests.devices import claim_templates
from trialyard.manifests.kueue import add_assignment
from trialyard.manifests.launch import Launch, is_group, service_name
from trialyard.manifests.pods import headless_service, trial_pod
from trialyard.model import identity
from trialyard.model.failures import StartFailed
from trialyard.model.job import Job
from trialyard.model.leaving import Shrunk
from trialyard.model.pod_checks import can_spare
from trialyard.model.refusals import AdmissionTimed, Unplaced
from trialyard.model.starting import GroupCreated, ParamsDrawn, PodCreated
from trialyard.model.trial import Attempt, Trial
from trialyard.model.warm_pods import Removed
from trialyard.model.workload import LAUNCHES_AT_ONCE, Workload, Write
from trialyard.tuning.search.space import restore_types

logger = logging.getLogger(__name__)

_PODS_AT_ONCE = 16
_SLOW_SECONDS = 4.0
# If a new trial's pod starts by then, one status says it all.
_FIRST_STATUS_SECONDS = 3.0


@dataclass
class _Launches:
    slots: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(LAUNCHES_AT_ONCE))
    drawing: asyncio.Lock = field(default_factory=asyncio.Lock)
    has_drawn: bool = False
    in_line: set[Trial] = field(default_factory=set)


class Launcher:
    def __init__(self, api: Api, store: Store, shares: CpuShares) -> None:
        self._api, self._store, self._shares = api, store, shares
        self._launches: WeakKeyDictionary[Workload, _Launches] = WeakKeyDictionary()

    @contextlib.asynccontextmanager
    async def turn(self, trial: Trial) -> AsyncIterator[None]:
        """Draws the trial's parameters, and waits until few others of its job are being launched."""
        job, launches = trial.workload, self._launches.setdefault(trial.workload, _Launches())
        if trial.status.params is None and isinstance(job, Job):
            if launches.has_drawn and not job.search.adaptive:
                self._store.apply(job, ParamsDrawn(trial, job.search.draw(trial.index)))
            else:
                # The first draw after a restart may replay all earlier ones, so it too keeps off the loop.
                async with launches.drawing:
                    draw = partial(job.search.draw, trial.index, job.take_observations())
                    params = await self._shares.of_namespace(job.namespace).in_thread(draw)
                    self._store.apply(job, ParamsDrawn(trial, params))
                    launches.has_drawn = True
        launches.in_line.add(trial)
        async with launches.slots:
            launches.in_line.discard(trial)
            yield

    @contextlib.contextmanager
    def _timed(self, workload: Workload) -> Iterator[None]:
        """Around a request that goes through admission."""
        loop = asyncio.get_running_loop()
        timer = loop.call_later(_SLOW_SECONDS, self._note_slow, workload)
        try:
            yield
        finally:
            timer.cancel()
            if workload.slow_admission:
                self._store.apply(workload, AdmissionTimed(loop.time() >= timer.when()))

    def _note_slow(self, workload: Workload) -> None:
        """The trials that are still in line would hold their room for a long time, unused."""
        self._store.apply(workload, AdmissionTimed(True))
        together = isinstance(workload, Job) and workload.spec.placement.together
        if not together and (launches := self._launches.get(workload)):
            self._store.apply_all(workload, [Unplaced(each) for each in launches.in_line if each.awaits_pods])

    async def create_group(self, trial: Trial) -> None:
        job, store = trial.workload, self._store
        assert isinstance(job, Job)
        metadata: Json = {
            "name": trial.name,
            "labels": identity.trial_labels(job, trial),
            "annotations": identity.trial_annotations(job),
            "ownerReferences": [job.definition.reference()],
        }
        if job.definition.queue:
            # Kueue leaves alone the pods of an owner that has it.
            metadata["labels"][names.QUEUE_LABEL] = job.definition.queue
        spec = {**job.written_template, "params": trial.status.params}
        body = {"apiVersion": names.API_VERSION, "kind": TRIAL_GROUP.name, "metadata": metadata, "spec": spec}
        try:
            share = self._shares.of_namespace(job.namespace)
            created = await share.create(lambda: self._send(TRIAL_GROUP, job, body))
        except ApiError as error:
            if error.reason != "AlreadyExists":
                store.refused(job, Write.GROUP, error)
                return
            # Ours, from a write whose answer was lost. What is stored stands.
            created = await self._api.get(TRIAL_GROUP, job.namespace, trial.name)
            params = restore_types(job.spec.parameters, created["spec"].get("params", {}))
            store.apply(job, ParamsDrawn(trial, params))
        if not job.gone:
            store.track(Handle.of(TRIAL_GROUP, created))
            store.apply(job, GroupCreated(trial, created["metadata"]["uid"]))
            store.accepted(job, Write.GROUP, trial)
            if trial.unstored:
                store.write_within(trial, _FIRST_STATUS_SECONDS)

    async def remove_group(self, trial: Trial) -> None:
        if trial.workload.trials.get(trial.index) is trial:
            await self._api.delete(TRIAL_GROUP, trial.workload.namespace, trial.name)
            self._store.untrack(trial.uid)
            self._store.apply(trial.workload, Removed(trial))
            self._store.queues.plan.set()

    async def create_pods(self, trial: Trial, attempt: Attempt, pool: Pool) -> None:
        launch = _launch(trial, pool)
        if launch.is_group and not attempt.has_service:
            if launch.definition.was_restored:
                # One that was restored with its job selects the pods of the old UID.
                await self.remove_service(trial)
            if refusal := await self._create(SERVICE, trial, headless_service(launch)):
                if trial.attempt is attempt:
                    self._store.apply(trial.workload, refusal)
                return
            attempt.has_service = True
        members = [member for member in launch.members if member.name in attempt.uncreated]
        share = self._shares.of_namespace(trial.workload.namespace)
        for first in range(0, len(members), _PODS_AT_ONCE):
            batch = members[first : first + _PODS_AT_ONCE]
            creates = (
                share.create(partial(self._create_pod, trial, attempt, launch, each)) for each in batch
            )
            # Every call is awaited before one's error is raised, so that no create is still in flight later.
            for result in await asyncio.gather(*creates, return_exceptions=True):
                if result:
                    raise result

    async def remove_service(self, trial: Trial) -> None:
        definition = trial.workload.definition
        if trial.uid and trial.status.attempt and is_group(definition):
            name = service_name(definition, trial.name, trial.uid)
            await self._api.delete(SERVICE, definition.namespace, name)

    async def relabel(self, trial: Trial) -> None:
        labels = {names.TRIAL_LABEL: trial.name, names.ATTEMPT_LABEL: str(trial.status.attempt)}
        await self._patch(POD, trial, trial.status.pods[0].name, {"labels": labels})

    async def set_owner(self, trial: Trial) -> None:
        await self._patch(
            TRIAL_GROUP, trial, trial.name, {"ownerReferences": [trial.workload.definition.reference()]}
        )

    async def _patch(self, kind: Kind, trial: Trial, name: str, metadata: Json) -> None:
        try:
            await self._api.patch(kind, trial.workload.namespace, name, {"metadata": metadata})
        except ApiError as error:
            if error.transient and "webhook" not in error.message:
                raise
            logger.debug("%s: cannot change %s %s: %s", trial, kind.name, name, error)

    async def _create_pod(self, trial: Trial, attempt: Attempt, launch: Launch, member: Member) -> None:
        if trial.attempt is not attempt or trial.status.leaving or member.name not in attempt.uncreated:
            return
        assert attempt.shape
        slot, store = attempt.slots[member.name], self._store
        quantities = attempt.shape.cuts[0][slot.bundle].quantities
        pod = trial_pod(launch, member, slot.gpus, slot.gpu_fraction, quantities)
        if admitted := trial.workload.kueue.admitted.get(trial):
            add_assignment(pod, admitted.assignments[member.bundle])
        constrain(pod, attempt.shape, slot, list(attempt.slots.values()))
        for template in claim_templates(launch.definition, slot.devices.asks if slot.devices else ()):
            if (refusal := await self._create(CLAIM_TEMPLATE, trial, template)) and trial.attempt is attempt:
                store.apply(trial.workload, refusal)
            if refusal or trial.attempt is not attempt:
                return
        # If it has been seen, an earlier try worked, and another could bring back a deleted pod.
        refusal = None if attempt.pods[member.name].view else await self._create(POD, trial, pod)
        if trial.attempt is not attempt:
            return
        # A quota is checked before the name is, so a create sent twice can be refused for its own first try.
        if refusal is None or attempt.pods[member.name].view:
            store.apply(trial.workload, PodCreated(trial, member.name))
            store.queues.trials.wake(trial, 1)
        elif trial.status.phase is TrialPhase.RUNNING and can_spare(trial, member):
            store.apply(trial.workload, Shrunk(trial, member.name, refusal.message, member.node))
        else:
            store.apply(trial.workload, refusal)

    async def _create(self, kind: Kind, trial: Trial, body: Json) -> StartFailed | None:
        try:
            await self._send(kind, trial.workload, body)
        except ApiError as error:
            if (wait := refusal_of(error, trial.workload.definition.stem)) is None:
                raise
            if error.reason != "AlreadyExists":
                return StartFailed(trial, wait.reason, error.message)
        return None

    async def _send(self, kind: Kind, workload: Workload, body: Json) -> Json:
        with self._timed(workload):
            return await self._api.create(kind, workload.namespace, body)


def _launch(trial: Trial, pool: Pool) -> Launch:
    status, workload = trial.status, trial.workload
    assert trial.uid and status.params is not None
    saves = trial.scheduler.needs_checkpoints
    return Launch(
        definition=workload.definition,
        trial=trial.name,
        trial_uid=trial.uid,
        attempt=status.attempt,
        params=status.params,
        seed=trial.seed,
        members=tuple(status.pods),
        start_step=trial.start_step,
        until_step=(saves and trial.scheduler.next_decision(trial)) or workload.max_steps,
        saves=saves and not status.sdk,
        restore_dir=status.restored_from.path if status.restored_from else None,
        grace_seconds=math.ceil(seconds(pool.reclaim_grace_period)),
        start_seconds=math.ceil(seconds(pool.start_timeout)),
        check_restore=not (status.sdk or workload.saves_verified),
    )
