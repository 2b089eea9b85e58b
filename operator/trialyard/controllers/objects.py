"""Turns TuningJobs and TrialGroups into workloads and events, at start and as they come and go."""

import logging
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from pydantic import ValidationError

from trialyard.api import names
from trialyard.api.base import Json
from trialyard.api.nulls import spec_with_nulls
from trialyard.api.problems import explain
from trialyard.api.trialgroup import TrialGroupSpec
from trialyard.api.tuningjob import TuningJobSpec
from trialyard.controllers.cpu_share import CpuShares
from trialyard.controllers.pods import PodController
from trialyard.controllers.queue import WorkQueue
from trialyard.controllers.refusals import is_too_large
from trialyard.controllers.restores import Restores
from trialyard.controllers.store import Store
from trialyard.kube.client import Api, ApiError
from trialyard.kube.kinds import TRIAL_GROUP, TUNING_JOB, Kind
from trialyard.kube.statuses import Handle
from trialyard.manifests.definition import Access
from trialyard.model import identity, loading
from trialyard.model.job import Job
from trialyard.model.kueue import QueueRead
from trialyard.model.leaving import Deleted, StopRequested
from trialyard.model.restart import AllLoaded
from trialyard.model.settings import GroupEdited
from trialyard.model.trial import Notice, Trial
from trialyard.model.workload import Workload
from trialyard.model.workload_checks import Orphaned, SpecChanged, WorkloadDeleted
from trialyard.reporting.parser import ReportParser
from trialyard.tuning.search.added import split_added

logger = logging.getLogger(__name__)

_Key = tuple[str, str]


@dataclass(frozen=True, eq=False)
class _Invalid:
    handle: Handle
    message: str


class Objects:
    def __init__(
        self, api: Api, store: Store, pods: PodController, access: Access, shares: CpuShares
    ) -> None:
        self._store, self._pods, self._access, self._shares = store, pods, access, shares
        self._restores = Restores(api, shares, self._take_up)
        self._invalid: WorkQueue[_Invalid] = WorkQueue()
        self._invalid_jobs: set[str] = set()
        # By namespace, and the start that their trials' names share.
        self._jobs: dict[_Key, Job] = {}
        self._alone: dict[_Key, Workload] = {}
        self._trials: dict[_Key, Trial] = {}
        self._memory = Counter[str]()
        # Until all is listed: the TrialGroups that hold pods, and whose job is not known.
        self._jobless: list[Json] | None = []

    def start(self) -> None:
        """Needs every TrialGroup and pod to have been listed."""
        for item in self._jobless or ():
            try:
                self._load_orphan(item)
            except Exception:
                # One tenant's odd object must not keep the operator from starting.
                logger.exception("cannot take in TrialGroup %s", item["metadata"]["name"])
        self._jobless = None
        for workload in self._store.workloads.values():
            self._store.apply(workload, AllLoaded())
        self._invalid.start(self._write_invalid)
        self._restores.start()

    def stop(self) -> None:
        self._invalid.stop()
        self._restores.queue.stop()

    async def job_changed(self, item: Json, exists: Callable[[], bool]) -> None:
        uid, generation = item["metadata"]["uid"], item["metadata"]["generation"]
        job, share = self._store.workloads.get(uid), self._shares.of_namespace(item["metadata"]["namespace"])
        if isinstance(job, Job):
            self._store.saw_annotations(job, item["metadata"].get("annotations", {}))
            self._store.apply(job, QueueRead(item["metadata"].get("labels", {})))
            if generation > job.generation:
                written, appended = split_added(spec_with_nulls(item), job.status.starting_points)
                try:
                    spec: TuningJobSpec | str = await share.in_thread(
                        partial(TuningJobSpec.model_validate, written)
                    )
                except ValidationError as error:
                    spec = _explain(error, TUNING_JOB)
                self._store.apply(job, SpecChanged(generation, spec, appended))
                self._store.queues.plan.set()
        elif identity.is_restored(item) and uid not in self._invalid_jobs:
            self._restores.changed(item)
        elif uid not in self._invalid_jobs:
            loaded = await share.in_thread(partial(self._load_job, item))
            if exists() and (job := self._keep_job(item, loaded)):
                self._add(job)

    def job_gone(self, uid: str, orphans: bool) -> None:
        self._invalid_jobs.discard(uid)
        self._restores.forget(uid)
        if job := self._store.workloads.get(uid):
            if orphans and not job.finished:
                self._store.apply(job, Orphaned())
            else:
                self._drop(job, orphans)

    def group_changed(self, item: Json) -> None:
        metadata = item["metadata"]
        key = metadata["namespace"], metadata["name"]
        trial = self._trials.get(key)
        if not (trial and trial.uid == metadata["uid"]):
            trial = self._find_or_load(item)
            if trial is None:
                return
            self._trials[key] = trial
        workload = trial.workload
        if "deletionTimestamp" in metadata:
            self.group_gone(*key)
            return
        if not isinstance(workload, Job):
            self._store.apply(workload, QueueRead(metadata.get("labels", {})))
        if item["spec"].get("stop") and not trial.stop_requested:
            self._store.apply(workload, StopRequested(trial))
            self._store.queues.trials.wake(trial)
        if isinstance(workload, Job) and workload.definition.was_restored and not workload.orphaned:
            trial.needs_owner = all(
                each["uid"] != workload.uid for each in metadata.get("ownerReferences", ())
            )
            self._store.queues.trials.wake(trial)
        if metadata["generation"] > 1 and not (trial.deleted or trial.workload.gone):
            self._store.apply(trial.workload, GroupEdited(trial, item["spec"]))

    def group_gone(self, namespace: str, name: str) -> None:
        self._restores.group_gone(namespace, name)
        trial = self._trials.pop((namespace, name), None)
        if trial and isinstance(trial.workload, Job):
            self._store.apply(trial.workload, Deleted(trial))
        elif trial:
            self._drop(trial.workload)

    def mend_labels(self, metadata: Json) -> None:
        """A pod's name says whose it is. Nobody can change that, and it reaches into no other namespace."""
        labels = metadata["labels"] = metadata.get("labels") or {}
        for stem, role in identity.pod_stems(metadata["name"]):
            key = metadata["namespace"], stem
            if workload := self._jobs.get(key) or self._alone.get(key):
                labels[names.OWNER_LABEL], labels[names.ROLE_LABEL] = workload.uid, role
                return
        if labels.get(names.OWNER_LABEL) in self._store.workloads:
            del labels[names.OWNER_LABEL]

    def _load_job(self, item: Json, has_trials: bool = True) -> Job | ValueError:
        """It changes nothing, so it can run in a thread."""
        try:
            memory = loading.admit(item, self._memory[item["metadata"]["namespace"]])
            job = loading.load_job(item, self._pods.known, self._access, has_trials)
            ReportParser(job.objective)
        except ValueError as error:
            return error
        job.memory = memory
        return job

    def _keep_job(self, item: Json, job: Job | ValueError) -> Job | None:
        if isinstance(job, ValueError):
            self._invalid_jobs.add(item["metadata"]["uid"])
            self._refuse(TUNING_JOB, item, job)
            return None
        key = job.namespace, job.definition.stem
        if orphans := self._jobs.get(key):
            self._drop(orphans, orphans=True)
        self._jobs[key] = job
        self._memory[job.namespace] += job.memory
        self._store.track(Handle.of(TUNING_JOB, item), item.get("status"))
        self._store.saw_annotations(job, item["metadata"].get("annotations", {}))
        return job

    def _take_up(self, item: Json, groups: list[Json]) -> None:
        if item["kind"] == TRIAL_GROUP.name:
            self._load_alone(item)
        elif job := self._keep_job(item, self._load_job(item, has_trials=bool(groups))):
            for group in groups:
                self._trials.pop((job.namespace, group["metadata"]["name"]), None)
                self.group_changed(group)
            self._add(job)

    def _load_orphan(self, item: Json) -> None:
        """Its job was deleted with `--cascade=orphan`, if its pods are still there."""
        namespace, name = item["metadata"]["namespace"], item["metadata"]["name"]
        pod = self._pods.known.get((namespace, item["status"]["pods"][0]["name"]))
        if pod is None or pod.view is None:
            return
        if pod.view.owner not in self._store.workloads:
            stand_in = identity.stand_in_job(item, pod.view.owner)
            if not (stand_in and (job := self._keep_job(stand_in, self._load_job(stand_in)))):
                logger.warning("TrialGroup %s/%s has lost its job, and cannot go on", namespace, name)
                return
            self._store.workloads[job.uid] = job
            self._store.apply(job, Orphaned())
        self.group_changed(item)

    def _find_or_load(self, item: Json) -> Trial | None:
        namespace, name = item["metadata"]["namespace"], item["metadata"]["name"]
        if (job_name := identity.job_of(item)) is None:
            if not identity.awaits_status(item):
                return self._load_alone(item)
            self._restores.changed(item)
            return None
        job = self._jobs.get((namespace, name.rpartition("-")[0]))
        if job is None or job.orphaned:
            self._restores.group_changed(namespace, job_name)
        if job is None:
            if self._jobless is not None and item.get("status", {}).get("pods"):
                self._jobless.append(item)
            return None
        index = job.index_of(name)
        if index is None or job.loaded or index in job.trials:
            return job.trial_named(name)
        return self._load(job, index, item)

    def _load_alone(self, item: Json) -> Trial | None:
        self._restores.forget(item["metadata"]["uid"])
        try:
            memory = loading.admit(item, self._memory[item["metadata"]["namespace"]])
            workload = loading.load_alone(item, self._pods.known, self._access)
            trial = self._trials[workload.namespace, workload.definition.name] = self._load(workload, 0, item)
        except ValueError as error:
            self._refuse(TRIAL_GROUP, item, error)
            return None
        self._store.saw_annotations(workload, item["metadata"].get("annotations", {}))
        workload.memory, self._alone[workload.namespace, workload.definition.stem] = memory, workload
        self._memory[workload.namespace] += memory
        self._add(workload)
        return trial

    def _load(self, workload: Workload, index: int, item: Json) -> Trial:
        loaded = loading.load_trial(workload, index, item)
        self._store.track(Handle.of(TRIAL_GROUP, item))
        self._store.apply(workload, loaded)
        return loaded.trial

    def _add(self, workload: Workload) -> None:
        self._store.workloads[workload.uid] = workload
        if self._jobless is None:
            self._store.apply(workload, AllLoaded())

    def _drop(self, workload: Workload, orphans: bool = False) -> None:
        self._store.apply(workload, WorkloadDeleted(orphans))
        self._store.forget(workload)
        by_stem = self._jobs if isinstance(workload, Job) else self._alone
        by_stem.pop((workload.namespace, workload.definition.stem), None)
        self._memory[workload.namespace] -= workload.memory
        for trial in workload.trials.values():
            self._pods.release(trial)
            self._trials.pop((workload.namespace, trial.name), None)
        self._store.queues.plan.set()

    def drop_if_done(self, workload: Workload) -> None:
        """An orphaned job has no object whose deletion would end it."""
        if workload.orphaned and workload.finished and not (workload.unsettled or workload.gone):
            self._drop(workload, orphans=True)

    def _refuse(self, kind: Kind, item: Json, error: ValueError) -> None:
        handle, message = Handle.of(kind, item), _explain(error, kind)
        if not item.get("status"):
            self._invalid.wake(_Invalid(handle, message))
        elif item["status"].get("phase") != "Failed":
            # What it has achieved is left as it stands.
            logger.error("cannot open %s %s/%s: %s", kind.name, handle.namespace, handle.name, message)

    async def _write_invalid(self, invalid: _Invalid) -> None:
        status = loading.invalid_status(invalid.handle.kind is TUNING_JOB, invalid.message, time.time())
        notices = [Notice(loading.INVALID_SPEC, invalid.message, True)]
        try:
            await self._store.write(invalid.handle, status, notices)
        except ApiError as error:
            if error.transient and not is_too_large(error):
                raise
            await self._store.write(invalid.handle, None, notices)


def _explain(error: ValueError, kind: Kind) -> str:
    model = TuningJobSpec if kind is TUNING_JOB else TrialGroupSpec
    return (explain(error, model, ("spec",)) if isinstance(error, ValidationError) else str(error))[:2000]
