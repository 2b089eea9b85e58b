"""Keeps each trial's Workload in Kueue in step with the trial, and turns Kueue's answers into events."""

import time
from collections.abc import Sequence

from trialyard.api import names
from trialyard.api.base import Json
from trialyard.api.reasons import WaitReason
from trialyard.api.status import Waiting
from trialyard.controllers.placing.placer import Placer
from trialyard.controllers.queue import WorkQueue
from trialyard.controllers.refusals import refusal_of
from trialyard.controllers.store import Store
from trialyard.kube.client import Api, ApiError
from trialyard.kube.kinds import CLAIM_TEMPLATE, POD, Kind
from trialyard.kube.watch import Watch
from trialyard.manifests import kueue as manifests
from trialyard.manifests.devices import claim_templates
from trialyard.model import kueue
from trialyard.model.changes import Changes
from trialyard.model.clock import Clock
from trialyard.model.kueue import Step
from trialyard.model.kueue_view import KueueView
from trialyard.model.trial import Stage, Trial
from trialyard.model.workload import Workload
from trialyard.placement.assigned import assign

WORKLOAD = Kind(manifests.API_VERSION, "Workload", "workloads")
_FLAVOR = Kind(manifests.API_VERSION, "ResourceFlavor", "resourceflavors", namespaced=False)
_PRIORITY = Kind(manifests.API_VERSION, "WorkloadPriorityClass", "workloadpriorityclasses", namespaced=False)

_RETRY_SECONDS = 5.0
_GATED_AGAIN = (
    "Kueue would queue this trial's pods a second time, and they could then wait for ever. Its administrator "
    "must list TrialGroup.v1.trialyard.dev and TuningJob.v1.trialyard.dev in integrations.externalFrameworks"
)

# A Workload's namespace and name.
_Key = tuple[str, str]


class KueueController:
    def __init__(self, api: Api, store: Store, placer: Placer, namespaces: Sequence[str] | None) -> None:
        self.queue: WorkQueue[_Key] = WorkQueue()
        self.watch = Watch(
            api,
            WORKLOAD,
            self._seen,
            self._gone,
            namespaces,
            labels=names.OWNER_LABEL,
            optional=True,
            on_missing_change=self._wake_all,
        )
        self._api, self._store, self._placer = api, store, placer
        self._views: dict[_Key, KueueView] = {}
        # Kept until the quota is back, which may be after their job is gone.
        self._trials: dict[_Key, Trial] = {}
        # What the API server last refused, and when to try again.
        self._refused: dict[_Key, tuple[Waiting, float]] = {}
        store.listeners.append(self._follow)

    def _seen(self, item: Json) -> None:
        key = item["metadata"]["namespace"], item["metadata"]["name"]
        self._views[key] = KueueView.of(item)
        self.queue.wake(key)

    def _gone(self, namespace: str, name: str) -> None:
        self._views.pop((namespace, name), None)
        self.queue.wake((namespace, name))

    def _wake_all(self) -> None:
        for key in self._trials:
            self.queue.wake(key)

    def _follow(self, workload: Workload, changes: Changes) -> None:
        if not (workload.definition.queue or self._views):
            return
        waiting = (trial for trial in changes.trials if trial.stage is Stage.QUEUED)
        for trial in (*changes.moved, *waiting):
            key = workload.namespace, manifests.workload_name(workload.definition, trial.name)
            if workload.definition.queue or key in self._views:
                self._trials[key] = trial
                self.queue.wake(key)

    async def reconcile(self, key: _Key) -> None:
        view = self._views.get(key)
        trial = self._trials.get(key) or self._trial_of(key[0], view)
        if view and not (trial and trial.uid == view.trial_uid):
            # Its trial is gone, or both were restored from a backup.
            await self._api.delete(WORKLOAD, *key, uid=view.uid)
            return
        if trial is None:
            return
        self._trials[key], clock = trial, Clock(time.time())
        if missing := self.watch.missing:
            message = (
                f"it has the label {names.QUEUE_LABEL}, but {missing}; install Kueue, or remove the label"
            )
            wait = Waiting(reason=WaitReason.QUEUED, message=message)
            self._store.apply(trial.workload, kueue.NotAdmitted(trial, wait))
        else:
            await self._pass(key, trial, view, clock)
        if (delay := clock.next_pass_in) is not None:
            self.queue.wake(key, delay)
        elif (trial.status.phase.ended or trial.withdrawn) and self._trials.get(key) is trial:
            del self._trials[key]
            self._refused.pop(key, None)

    def _trial_of(self, namespace: str, view: KueueView | None) -> Trial | None:
        workload = self._store.workloads.get(view.owner) if view else None
        return (
            workload.trial_named(view.trial)
            if view and workload and workload.namespace == namespace
            else None
        )

    async def _pass(self, key: _Key, trial: Trial, view: KueueView | None, clock: Clock) -> None:
        trouble, retry_at = self._refused.get(key, (None, 0))
        self._store.apply_all(trial.workload, kueue.due(trial, view, clock, trouble))
        if not clock.passed(retry_at):
            return
        try:
            refusal = await self._act(key, trial, view, clock)
        except ApiError as error:
            # The watch is about to show a newer version.
            if error.reason == "Conflict" or (error.status == 404 and key[1] in error.message):
                clock.passed(clock.now + _RETRY_SECONDS)
                return
            if (refusal := refusal_of(error, trial.workload.definition.stem)) is None:
                raise
        if refusal:
            self._refused[key] = refusal, time.time() + _RETRY_SECONDS
            self._store.apply(trial.workload, kueue.NotAdmitted(trial, refusal))
            clock.passed(clock.now + _RETRY_SECONDS)
        elif self._refused.pop(key, None):
            self.queue.wake(key)

    async def _act(self, key: _Key, trial: Trial, view: KueueView | None, clock: Clock) -> Waiting | None:
        if view and kueue.may_run(trial, view, clock) and self._lacks_flavors(trial):
            await self._admit(key, trial, view, clock)
        step = kueue.next_step(trial, view, clock)
        if view is None:
            return await self._create(trial) if step else None
        match step:
            case Step.MARK_READY:
                patch = view.marked("PodsReady", "Started", "All of the trial's pods have started", clock.now)
            case Step.REQUEUE:
                patch = view.requeued(clock.now)
            case Step.FINISH:
                reason = "Failed" if trial.stage is Stage.FAILED else "Succeeded"
                patch = view.marked("Finished", reason, f"The trial is {trial.status.phase}", clock.now)
            case Step.DELETE:
                await self._api.delete(WORKLOAD, *key, uid=view.uid)
                return None
            case _:
                return None
        await self._api.patch(WORKLOAD, *key, patch, "status")
        return None

    def _lacks_flavors(self, trial: Trial) -> bool:
        """Until it is placed it follows changes: of its shape, or of a node that Kueue has replaced."""
        return trial.stage is Stage.QUEUED or trial not in trial.workload.kueue.admitted

    async def _admit(self, key: _Key, trial: Trial, view: KueueView, clock: Clock) -> None:
        flavors = {name: (await self._api.get(_FLAVOR, None, name)).get("spec", {}) for name in view.flavors}
        shape = trial.workload.asked_shape(trial)
        # Anything may have happened meanwhile, and has then asked for another pass.
        unchanged = self._views.get(key) is view and kueue.may_run(trial, view, clock)
        if shape and unchanged and self._lacks_flavors(trial):
            assigned = assign(shape, view.size["cut"], list(view.assignments(flavors)))
            self._store.apply(trial.workload, kueue.Admitted(trial, assigned))

    async def _create(self, trial: Trial) -> Waiting | None:
        api, definition, shape = self._api, trial.workload.definition, trial.workload.asked_shape(trial)
        assert shape and trial.uid
        size = self._placer.fixed_size(shape)
        pods = [manifests.sized_pod(definition, size, bundle) for bundle in range(len(size.cut))]
        pods = [await self._tried_out(definition.namespace, pod) for pod in pods]
        if any(map(manifests.is_gated_again, pods)):
            return Waiting(reason=WaitReason.REJECTED, message=_GATED_AGAIN)
        named = definition.queue_priority
        priority = (await api.get(_PRIORITY, None, named))["value"] if named else None
        body = manifests.kueue_workload(definition, (trial.name, trial.uid), shape, size, pods, priority)
        # Kueue reads them to count the devices.
        for template in claim_templates(definition, [each for need in size.cut for each in need.devices]):
            await self._post(CLAIM_TEMPLATE, definition.namespace, template)
        if not await self._post(WORKLOAD, definition.namespace, body):
            # The watch has yet to show it, or never will because someone removed its labels.
            labels = {"metadata": {"labels": body["metadata"]["labels"]}}
            await api.patch(WORKLOAD, definition.namespace, body["metadata"]["name"], labels)
        return None

    async def _post(self, kind: Kind, namespace: str, body: Json) -> bool:
        """False if it exists. Not strictly checked: a pod may have fields that are newer than Kueue's CRD."""
        try:
            await self._api.request("POST", kind.path(namespace), body)
        except ApiError as error:
            if error.reason != "AlreadyExists":
                raise
            return False
        return True

    async def _tried_out(self, namespace: str, pod: Json) -> Json:
        try:
            return await self._api.create(POD, namespace, pod, dry_run=True)
        except ApiError as error:
            # A full ResourceQuota is for the planner to wait for.
            if "exceeded quota" not in error.message:
                raise
            return pod
