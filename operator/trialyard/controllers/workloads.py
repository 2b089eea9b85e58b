"""One pass over a job or a lone TrialGroup: its shape, what is due for it, and its own status."""

import asyncio
import time
from dataclasses import replace

from trialyard.api.reasons import WaitReason
from trialyard.api.status import TrialGroupStatus, Waiting
from trialyard.api.times import epoch
from trialyard.api.units import seconds
from trialyard.controllers.checkpoint_cleanup import CheckpointCleaner
from trialyard.controllers.cpu_share import CpuShares
from trialyard.controllers.objects import Objects
from trialyard.controllers.placing.placer import Placer
from trialyard.controllers.store import Store
from trialyard.kube.client import Api, ApiError
from trialyard.kube.kinds import TRIAL_GROUP, TUNING_JOB
from trialyard.model import retries, usage, workload_checks
from trialyard.model.clock import Clock
from trialyard.model.job import Job
from trialyard.model.leaving import Deleted
from trialyard.model.settings import PoolRead
from trialyard.model.trial import Trial
from trialyard.model.workload import Workload, Write
from trialyard.placement.shape import Invalid, Shape

_OUTAGE_PAUSE = 5.0


def _is_outage(answer: Shape | Waiting | Invalid) -> bool:
    return isinstance(answer, Waiting) and answer.reason is WaitReason.UNAVAILABLE


class WorkloadController:
    def __init__(
        self,
        api: Api,
        store: Store,
        placer: Placer,
        cleaner: CheckpointCleaner,
        objects: Objects,
        shares: CpuShares,
    ) -> None:
        self._api, self._store, self._placer, self._cleaner = api, store, placer, cleaner
        self._objects, self._shares = objects, shares

    async def reconcile(self, workload: Workload) -> None:
        store, placer = self._store, self._placer
        self._objects.drop_if_done(workload)
        if workload.finished or workload.gone:
            store.active.pop(workload.uid, None)
        else:
            if workload.uid not in store.active:
                # One that has reopened has its shape already.
                store.queues.plan.set()
            store.active[workload.uid] = workload
            store.apply(workload, PoolRead(placer.pool(workload.template.pool)))
            # First, so that no trial exists that a backup could not tie to its job.
            await store.annotate(workload)
            await self._find_shape(workload)
            await self._find_other_shapes(workload)
            if work := workload.scheduler.slow_work():
                await self._shares.of_namespace(workload.namespace).in_thread(work)
                store.queues.plan.set()
        if isinstance(workload, Job):
            # Last, since the job must reopen before any pass over a trial that has.
            await self._retry(workload)
        if workload.gone:
            return
        clock, shape = Clock(time.time()), workload.shape
        queue_timeout = placer.pool(workload.template.pool).queue_timeout
        store.apply_all(workload, workload_checks.due(workload, clock, queue_timeout))
        if shape:
            wanted = workload.startable_by_shape() if workload.varied else []
            shown = next((each for each in wanted if each[1]), (shape, workload.waiting()))
            if workload.definition.queue:
                # Nodes are asked for only what Kueue has admitted.
                shown = max(workload.startable_by_shape(), key=lambda each: each[1])
            placer.show_waiting(workload.definition, *shown)
        self._cleaner.clean_if_due(workload, clock)
        if isinstance(workload, Job) and shape and not workload.finished:
            workload.room_for = placer.fits_at_once(shape)
        if stored := await store.write_workload(workload):
            await store.annotate(workload)
        if stored and isinstance(workload, Job) and self._expired(workload, clock):
            await self._api.delete(TUNING_JOB, workload.namespace, workload.definition.name, uid=workload.uid)
        if isinstance(workload, Job):
            clock.passed(usage.stale_at(workload))
        if (delay := clock.next_pass_in) is not None:
            store.queues.workloads.wake(workload, delay)

    async def _find_shape(self, workload: Workload) -> None:
        version = self._placer.shape_version(workload.namespace)
        ask_again = Write.POD in workload.refusals and workload.may_try(Write.POD, workload)
        if version != workload.shape_version or ask_again:
            definition = workload.definition
            answer = await self._placer.shape_of(definition, self._shares.of_namespace(workload.namespace))
            if workload.definition is not definition:
                # An edit came meanwhile, and has asked for another pass.
                return
            was_valid = isinstance(answer, Invalid) and self._placer.was_valid(workload.definition)
            self._store.apply(workload, workload_checks.ShapeFound(version, answer, was_valid))
            self._store.queues.plan.set()

    async def _find_other_shapes(self, workload: Workload) -> None:
        definition, share = workload.definition, self._shares.of_namespace(workload.namespace)
        for variant in dict.fromkeys(workload.varied.values()):
            if variant not in workload.shapes or _is_outage(workload.shapes[variant]):
                varied = replace(definition, template=variant.applied_to(definition.template))
                answer = await self._placer.shape_of(varied, share)
                self._store.apply(workload, workload_checks.VariantTried(variant, answer))
                if _is_outage(answer):
                    self._store.queues.workloads.wake(workload, _OUTAGE_PAUSE)
        shapes = (each for each in workload.shapes.values() if isinstance(each, Shape))
        workload.never_fit = {each.key for each in shapes if not self._placer.fits_at_once(each)}

    async def _retry(self, job: Job) -> None:
        stored: dict[str, TrialGroupStatus] = {}

        async def read(trial: Trial) -> None:
            try:
                group = await self._api.get(TRIAL_GROUP, job.namespace, trial.name)
                stored[trial.name] = TrialGroupStatus.model_validate(group.get("status", {}))
            except ApiError as error:
                if error.status != 404:
                    raise
                self._store.apply(job, Deleted(trial))

        if (trials := retries.wanted(job)) is not None:
            await asyncio.gather(*(read(trial) for trial in trials if not trial.unstored))
            self._store.apply(job, retries.RetryDue(stored))

    def _expired(self, job: Job, clock: Clock) -> bool:
        ttl, ended = job.spec.ttl_after_finished, job.status.completion_time
        if (
            job.gone
            or job.orphaned
            or ttl is None
            or ended is None
            or not clock.passed(epoch(ended) + seconds(ttl))
        ):
            return False
        return job.status.swept or self._cleaner.gave_up(job)
