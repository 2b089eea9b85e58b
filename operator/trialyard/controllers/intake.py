"""Turns TuningJobs and TrialGroups into owners and trials, at start and as they come and go."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from pydantic import ValidationError

from trialyard.api.base import Json
from trialyard.api.names import API_VERSION
from trialyard.api.placeholders import unknown_parameters
from trialyard.api.problems import dotted, explain
from trialyard.api.status import JobPhase, TrialGroupStatus, TrialPhase, TuningJobStatus
from trialyard.api.times import epoch, stamp
from trialyard.api.trialgroup import TrialGroupSpec, TrialTemplate
from trialyard.api.tuningjob import TuningJobSpec
from trialyard.controllers import restoring, transitions, warm
from trialyard.controllers.advancing import DELETED
from trialyard.controllers.queue import Signal, WorkQueue
from trialyard.controllers.rules import conditions
from trialyard.controllers.state.job import Job
from trialyard.controllers.state.owner import Owner
from trialyard.controllers.state.trial import Stage, Trial
from trialyard.controllers.world import World
from trialyard.kube.kinds import TRIAL_GROUP, TUNING_JOB
from trialyard.kube.statuses import Handle, write_status
from trialyard.manifests.seeds import job_seed
from trialyard.manifests.workload import Access, Workload
from trialyard.reporting.parser import ReportParser
from trialyard.tuning.search.space import restore_types, sample_params

logger = logging.getLogger(__name__)

_Key = tuple[str, str]
_DEEPEST_TEMPLATE = 64


@dataclass(frozen=True, eq=False)
class Unworkable:
    """An object that the API server took but that cannot run."""

    handle: Handle
    message: str


class Intake:
    """kopf delivers the TuningJobs, but neither says when it has delivered all nor sees every deletion.

    So a watch of their metadata calls the roll, and a job exists while both know of it.
    """

    def __init__(self, world: World, access: Access) -> None:
        self.refusals: WorkQueue[Unworkable] = WorkQueue()
        self.live = False
        self._world = world
        self._access = access
        self._roll: dict[_Key, str] = {}
        self._early: dict[str, Json] = {}
        # kopf's copy may be from before the last leader's last write, and is not used until it is as new.
        self._listed_version: dict[str, int] = {}
        self._delivered: set[str] = set()
        self._progress = Signal()
        self._trials: dict[_Key, Trial] = {}

    async def all_jobs_delivered(self) -> None:
        await self._progress.until(lambda: self._delivered.issuperset(self._roll.values()))

    def job_listed(self, item: Json) -> None:
        metadata = item["metadata"]
        key, uid = (metadata["namespace"], metadata["name"]), metadata["uid"]
        if "deletionTimestamp" in metadata:
            self.job_gone(*key)
            return
        self._roll[key] = uid
        if uid not in self._delivered:
            self._listed_version.setdefault(uid, int(metadata["resourceVersion"]))
        if early := self._early.pop(uid, None):
            self.job_changed(early)

    def job_gone(self, namespace: str, name: str) -> None:
        if uid := self._roll.pop((namespace, name), None):
            self._delivered.discard(uid)
            self._listed_version.pop(uid, None)
            self._progress.fire()
            if owner := self._world.owners.get(uid):
                self._drop(owner)

    def job_withdrawn(self, uid: str) -> None:
        self._early.pop(uid, None)

    def job_changed(self, item: Json) -> None:
        metadata = item["metadata"]
        uid = metadata["uid"]
        listed = self._roll.get((metadata["namespace"], metadata["name"])) == uid
        if not listed or int(metadata["resourceVersion"]) < self._listed_version.get(uid, 0):
            self._early[uid] = item
            return
        job = self._world.owners.get(uid)
        if isinstance(job, Job):
            if metadata["generation"] > job.generation:
                self._update(job, item)
        elif uid not in self._delivered:
            self._delivered.add(uid)
            self._early.pop(uid, None)
            self._listed_version.pop(uid, None)
            self._progress.fire()
            try:
                self._register(self._job_from(item))
            except ValueError as error:
                self._refuse(Handle.of(TUNING_JOB, item), item, error)

    def group_changed(self, item: Json) -> None:
        metadata = item["metadata"]
        key = metadata["namespace"], metadata["name"]
        trial = self._trials.get(key)
        if not (trial and trial.handle and trial.handle.uid == metadata["uid"]):
            trial = self._find_or_adopt(item)
            if trial is None:
                return
            self._trials[key] = trial
        if "deletionTimestamp" in metadata:
            self.group_gone(*key)
        elif item["spec"].get("stop") and not trial.stop_requested:
            trial.stop_requested = True
            self._world.trial_queue.wake(trial)

    def group_gone(self, namespace: str, name: str) -> None:
        trial = self._trials.pop((namespace, name), None)
        if trial is None or trial.withdrawn or trial.owner.gone:
            return
        if not isinstance(trial.owner, Job):
            self._drop(trial.owner)
            return
        trial.deleted = True
        trial.owner.note_untidy(trial.name)
        if trial.status.phase.ended:
            transitions.take_outcome(self._world, trial, DELETED)
        self._world.trial_queue.wake(trial)

    async def write_refusal(self, refused: Unworkable) -> None:
        now, reason = time.time(), "InvalidSpec"
        status: TuningJobStatus | TrialGroupStatus
        if refused.handle.kind is TUNING_JOB:
            status = TuningJobStatus(phase=JobPhase.FAILED)
        else:
            status = TrialGroupStatus(phase=TrialPhase.FAILED, reason=reason, message=refused.message)
        status.completion_time = stamp(now)
        conditions.set_condition(status.conditions, conditions.FAILED, reason, refused.message, now)
        if await write_status(self._world.api, refused.handle, status.to_json()):
            self._world.events.post(refused.handle, reason, refused.message, warning=True)

    def _refuse(self, handle: Handle, item: Json, error: ValueError) -> None:
        if not item.get("status"):
            self.refusals.wake(Unworkable(handle, _explain(error, handle)))
        elif item["status"].get("phase") != "Failed":
            # What it has achieved is left as it stands.
            logger.error(
                "cannot open %s %s/%s: %s",
                handle.kind.name,
                handle.namespace,
                handle.name,
                _explain(error, handle),
            )

    def _job_from(self, item: Json) -> Job:
        metadata, spec = item["metadata"], TuningJobSpec.model_validate(item["spec"])
        _check_template(spec.trial_template, [each.name for each in spec.parameters], "spec.trialTemplate")
        ReportParser(spec.objective)
        workload = Workload(
            "TuningJob",
            metadata["namespace"],
            metadata["name"],
            metadata["uid"],
            spec.trial_template,
            spec.placement,
            sample_params(spec.parameters),
            self._access,
        )
        created, seed = epoch(metadata["creationTimestamp"]), job_seed(spec, workload.uid)
        job = Job(workload, Handle.of(TUNING_JOB, item), created, seed, spec, item["spec"]["trialTemplate"])
        job.set_spec(spec, metadata["generation"])
        job.status, job.stored_status = (
            TuningJobStatus.model_validate(item.get("status", {})),
            item.get("status", {}),
        )
        return job

    def _update(self, job: Job, item: Json) -> None:
        try:
            job.set_spec(TuningJobSpec.model_validate(item["spec"]), item["metadata"]["generation"])
        except ValidationError as error:
            job.generation = item["metadata"]["generation"]
            job.news.append(("InvalidSpec", f"the change is ignored: {_explain(error, job.handle)}", True))
        if self.live:
            warm.withdraw_unneeded(self._world, job)
        self._world.owner_queue.wake(job)
        self._world.replan()

    def _find_or_adopt(self, item: Json) -> Trial | None:
        metadata, handle = item["metadata"], Handle.of(TRIAL_GROUP, item)
        references = metadata.get("ownerReferences", ())
        parent = next(
            (r for r in references if (r["apiVersion"], r["kind"]) == (API_VERSION, TUNING_JOB.name)), None
        )
        if parent is None:
            try:
                return self._adopt_alone(item, handle)
            except ValueError as error:
                self._refuse(handle, item, error)
                return None
        job = self._world.owners.get(parent["uid"])
        if not isinstance(job, Job) or job.handle.namespace != handle.namespace:
            return None
        index = job.index_of(handle.name)
        if index is None or self.live or index in job.trials:
            return job.trial_named(handle.name)
        status = TrialGroupStatus.model_validate(item.get("status", {}))
        params = item["spec"].get("params", {}) if status.params is None else status.params
        status.params = restore_types(job.spec.parameters, params)
        return restoring.adopt(job, Trial(handle.name, index, status, job, handle))

    def _adopt_alone(self, item: Json, handle: Handle) -> Trial:
        spec = TrialGroupSpec.model_validate(item["spec"])
        _check_template(spec, list(spec.params), "spec")
        status = TrialGroupStatus.model_validate(item.get("status", {}))
        status.params = spec.params
        workload = Workload(
            "TrialGroup", handle.namespace, handle.name, handle.uid, spec, None, spec.params, self._access
        )
        owner = Owner(
            workload, handle, epoch(item["metadata"]["creationTimestamp"]), job_seed(None, handle.uid)
        )
        trial = restoring.adopt(owner, Trial(handle.name, 0, status, owner, handle))
        self._register(owner)
        return trial

    def _register(self, owner: Owner) -> None:
        self._world.owners[owner.workload.uid] = owner
        if self.live:
            restoring.restore(self._world, owner)

    def _drop(self, owner: Owner) -> None:
        world = self._world
        owner.gone = True
        del world.owners[owner.workload.uid]
        world.active.pop(owner.workload.uid, None)
        world.running_trials -= owner.count(Stage.RUNNING) * self.live
        if owner.shape:
            world.placer.show_waiting(owner.workload, owner.shape, 0)
        for pod in list(owner.warm):
            warm.retire(world, owner, pod)
        for trial in owner.trials.values():
            transitions.let_go(world, trial)
            released, trial.released = trial.released, ()
            for pod in released:
                world.pods.unclaim(trial, pod)
            trial.stored.fire()
        world.replan()


def _check_template(template: TrialTemplate, known: Sequence[str], path: str) -> None:
    level: list[object] = [template.pod_template]
    for _ in range(_DEEPEST_TEMPLATE):
        nested = (
            each.values() if isinstance(each, dict) else each
            for each in level
            if isinstance(each, dict | list)
        )
        level = list(chain.from_iterable(nested))
    if level:
        raise ValueError(f"{path}.podTemplate: is nested more than {_DEEPEST_TEMPLATE} levels deep")
    for field, name in unknown_parameters(template, known):
        listed = ", ".join(known[:20]) or "none"
        raise ValueError(
            f"{path}.{dotted(field)}: ${{params.{name}}} names no parameter; the parameters are: {listed}"
        )


def _explain(error: ValueError, handle: Handle) -> str:
    model = TuningJobSpec if handle.kind is TUNING_JOB else TrialGroupSpec
    if not isinstance(error, ValidationError):
        return str(error)[:2000]
    return explain(error, model, ("spec",))[:2000]
