"""Turns TuningJobs and TrialGroups into workloads and events, at start and as they come and go."""

import logging
import time
from dataclasses import dataclass

from pydantic import ValidationError

from trialyard.api.base import Json
from trialyard.api.names import API_VERSION
from trialyard.api.problems import explain
from trialyard.api.trialgroup import TrialGroupSpec
from trialyard.api.tuningjob import TuningJobSpec
from trialyard.controllers.pods import PodController
from trialyard.controllers.queue import WorkQueue
from trialyard.controllers.store import Store
from trialyard.kube.kinds import TRIAL_GROUP, TUNING_JOB, Kind
from trialyard.kube.statuses import Handle
from trialyard.manifests.workload import Access
from trialyard.model import loading
from trialyard.model.job import Job
from trialyard.model.leaving import Deleted, StopRequested
from trialyard.model.restart import AllLoaded
from trialyard.model.trial import Notice, Trial
from trialyard.model.workload import Workload
from trialyard.model.workload_checks import SpecChanged, WorkloadDeleted
from trialyard.reporting.parser import ReportParser

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class _Invalid:
    handle: Handle
    message: str


class Objects:
    def __init__(self, store: Store, pods: PodController, access: Access) -> None:
        self.invalid: WorkQueue[_Invalid] = WorkQueue()
        self._store, self._pods, self._access = store, pods, access
        self._all_listed = False
        self._trials: dict[tuple[str, str], Trial] = {}
        self._invalid_jobs: set[str] = set()

    def start(self) -> None:
        """Needs every TrialGroup and pod to have been listed."""
        self._all_listed = True
        for workload in self._store.workloads.values():
            self._store.apply(workload, AllLoaded())
        self.invalid.start(self._write_invalid)

    def job_changed(self, item: Json) -> None:
        uid, generation = item["metadata"]["uid"], item["metadata"]["generation"]
        job = self._store.workloads.get(uid)
        if isinstance(job, Job) and generation > job.generation:
            try:
                self._store.apply(job, SpecChanged(generation, TuningJobSpec.model_validate(item["spec"])))
            except ValidationError as error:
                self._store.apply(job, SpecChanged(generation, _explain(error, TUNING_JOB)))
            self._store.queues.plan.set()
        elif job is None and uid not in self._invalid_jobs:
            try:
                job = loading.load_job(item, self._pods.known, self._access)
                ReportParser(job.objective)
            except ValueError as error:
                self._invalid_jobs.add(uid)
                self._refuse(TUNING_JOB, item, error)
                return
            self._store.track(Handle.of(TUNING_JOB, item), item.get("status"))
            self._add(job)

    def job_gone(self, uid: str) -> None:
        self._invalid_jobs.discard(uid)
        if job := self._store.workloads.get(uid):
            self._drop(job)

    def group_changed(self, item: Json) -> None:
        metadata = item["metadata"]
        key = metadata["namespace"], metadata["name"]
        trial = self._trials.get(key)
        if not (trial and trial.uid == metadata["uid"]):
            trial = self._find_or_load(item)
            if trial is None:
                return
            self._trials[key] = trial
        if "deletionTimestamp" in metadata:
            self.group_gone(*key)
        elif item["spec"].get("stop") and not trial.stop_requested:
            self._store.apply(trial.workload, StopRequested(trial))
            self._store.queues.trials.wake(trial)

    def group_gone(self, namespace: str, name: str) -> None:
        trial = self._trials.pop((namespace, name), None)
        if trial and isinstance(trial.workload, Job):
            self._store.apply(trial.workload, Deleted(trial))
        elif trial:
            self._drop(trial.workload)

    def _find_or_load(self, item: Json) -> Trial | None:
        metadata = item["metadata"]
        references = metadata.get("ownerReferences", ())
        parent = next(
            (r for r in references if (r["apiVersion"], r["kind"]) == (API_VERSION, TUNING_JOB.name)), None
        )
        if parent is None:
            try:
                workload = loading.load_alone(item, self._pods.known, self._access)
                trial = self._load(workload, 0, item)
            except ValueError as error:
                self._refuse(TRIAL_GROUP, item, error)
                return None
            self._add(workload)
            return trial
        job = self._store.workloads.get(parent["uid"])
        if not isinstance(job, Job) or job.namespace != metadata["namespace"]:
            return None
        index = job.index_of(metadata["name"])
        if index is None or job.restored or index in job.trials:
            return job.trial_named(metadata["name"])
        return self._load(job, index, item)

    def _load(self, workload: Workload, index: int, item: Json) -> Trial:
        loaded = loading.load_trial(workload, index, item)
        self._store.track(Handle.of(TRIAL_GROUP, item))
        self._store.apply(workload, loaded)
        return loaded.trial

    def _add(self, workload: Workload) -> None:
        self._store.workloads[workload.uid] = workload
        if self._all_listed:
            self._store.apply(workload, AllLoaded())

    def _drop(self, workload: Workload) -> None:
        self._store.apply(workload, WorkloadDeleted())
        self._store.forget(workload)
        for trial in workload.trials.values():
            self._pods.release(trial)
        self._store.queues.plan.set()

    def _refuse(self, kind: Kind, item: Json, error: ValueError) -> None:
        handle, message = Handle.of(kind, item), _explain(error, kind)
        if not item.get("status"):
            self.invalid.wake(_Invalid(handle, message))
        elif item["status"].get("phase") != "Failed":
            # What it has achieved is left as it stands.
            logger.error("cannot open %s %s/%s: %s", kind.name, handle.namespace, handle.name, message)

    async def _write_invalid(self, invalid: _Invalid) -> None:
        status = loading.invalid_status(invalid.handle.kind is TUNING_JOB, invalid.message, time.time())
        await self._store.write(invalid.handle, status, [Notice(loading.INVALID_SPEC, invalid.message, True)])


def _explain(error: ValueError, kind: Kind) -> str:
    model = TuningJobSpec if kind is TUNING_JOB else TrialGroupSpec
    return (explain(error, model, ("spec",)) if isinstance(error, ValidationError) else str(error))[:2000]
