"""Knows Trialyard's own pods, and deletes those that nothing claims."""

import asyncio
import time
from collections.abc import Callable, Iterable

from trialyard.api import names
from trialyard.api.base import Json
from trialyard.controllers.cpu_share import CpuShares
from trialyard.controllers.pod_view import view_of
from trialyard.controllers.queue import Signals, WorkQueue
from trialyard.controllers.store import JOB_STATUS_DELAY, Store
from trialyard.kube.client import Api
from trialyard.kube.kinds import POD
from trialyard.model.changes import Changes
from trialyard.model.log_pods import worth_keeping
from trialyard.model.pods import Pod, Pods
from trialyard.model.trial import Trial
from trialyard.model.usage import Totals
from trialyard.model.warm_pods import PodRetired
from trialyard.model.workload import Workload

# An SDK that was between two trials asks again within this time.
_WARM_PATIENCE = 30.0
# Storing the next trial ahead waits until the hand-overs of the moment are done.
_AFTER_HAND_OVER = 0.1
# How long a dismissed pod has to exit by itself.
_EXIT_PATIENCE = 10.0
_QUOTA_CHECK_SECONDS = 5.0


class PodController:
    def __init__(
        self, api: Api, store: Store, totals: Totals, ended_pods_cost: Callable[[str], bool]
    ) -> None:
        self.known = Pods()
        self.queue: WorkQueue[Pod] = WorkQueue()
        self.changed: Signals[Pod] = Signals()
        self._api = api
        self._totals = totals
        self._ended_pods_cost = ended_pods_cost
        # The ended trials whose pods stay for their logs.
        self._logs: dict[Workload, dict[Trial, Pod]] = {}
        self._started = False
        self._store = store
        store.listeners.append(self._follow)

    def release(self, trial: Trial) -> None:
        """Call it once the status that lets go of them is stored."""
        released, trial.released = trial.released, ()
        for pod in released:
            pod.trials.remove(trial)
            self.queue.wake(pod)

    def delete(self, pod: Pod, grace: int | None = None) -> None:
        if not pod.to_delete or (grace == 0 and pod.grace != 0):
            pod.to_delete, pod.kept, pod.grace, pod.delete_sent = True, False, grace, False
            self.queue.wake(pod)
            self._changed(pod)

    def observe(self, item: Json) -> None:
        metadata = item["metadata"]
        if metadata["labels"].get(names.ROLE_LABEL) not in (names.TRIAL_ROLE, names.CLEANUP_ROLE):
            return
        pod, view = self.known.expect(metadata["namespace"], metadata["name"]), view_of(item)
        if view == pod.view:
            return
        pod.view, pod.gone = view, False
        if view.exit and not (view.deleting or view.disruption or view.failure or pod.delete_sent):
            pod.exited_first = True
        if not pod.trials:
            self.queue.wake(pod)
        self._changed(pod)

    def observe_gone(self, namespace: str, name: str) -> None:
        if pod := self.known.pop((namespace, name), None):
            pod.gone = True
            self._changed(pod)

    def lose_node(self, node: str) -> None:
        """Kubernetes would take a minute to clear a deleted node's pods, and no kubelet is left to ask."""
        for pod in list(self.known.values()):
            if pod.view and pod.view.node == node:
                self.delete(pod, grace=0)

    def start(self, shares: CpuShares) -> None:
        """A running pod that no trial names may be warm. All other unclaimed pods are left over, and go."""
        self._started = True
        for each in self._store.workloads.values():
            self._keep_logs(each, each.trials.values())
        self._yield_to_quotas()
        for pod in self.known.values():
            self._meter(pod)
            workload = self.workload_of(pod)
            if workload and workload.reuses_pods and not workload.finished and not pod.trials and pod.usable:
                pod.kept = True
                asyncio.get_running_loop().call_later(_WARM_PATIENCE, self._give_up_on, workload, pod)
        self.queue.start(shares.charged(self._reconcile, lambda pod: pod.namespace))

    def workload_of(self, pod: Pod) -> Workload | None:
        return self._store.workloads.get(pod.view.owner) if pod.view else None

    def _give_up_on(self, workload: Workload, pod: Pod) -> None:
        if pod.kept and pod not in workload.warm:
            self.delete(pod)

    def _keep_logs(self, workload: Workload, changed: Iterable[Trial]) -> None:
        before = self._logs.pop(workload, {})
        if not self._ended_pods_cost(workload.namespace) and (kept := worth_keeping({*before, *changed})):
            self._logs[workload] = kept
        for pod in set(before.values()).difference(self._logs.get(workload, {}).values()):
            self.queue.wake(pod)

    def _yield_to_quotas(self) -> None:
        """A quota may come after the pods that it counts."""
        for workload in [each for each in self._logs if self._ended_pods_cost(each.namespace)]:
            self._keep_logs(workload, ())
        asyncio.get_running_loop().call_later(_QUOTA_CHECK_SECONDS, self._yield_to_quotas)

    def _holds_log(self, pod: Pod) -> bool:
        workload = self.workload_of(pod)
        return workload is not None and pod in self._logs.get(workload, {}).values()

    def _retire(self, pod: Pod) -> None:
        """A deleted pod's log is gone, so one whose log is wanted is left to end by itself."""
        if not (pod.dismissed and self._holds_log(pod)):
            self.delete(pod)
            return
        pod.kept = False
        self.changed.fire(pod)
        asyncio.get_running_loop().call_later(_EXIT_PATIENCE, lambda: None if pod.over else self.delete(pod))

    async def _reconcile(self, pod: Pod) -> None:
        if pod.gone and not pod.trials and self.known.get((pod.namespace, pod.name)) is pod:
            del self.known[pod.namespace, pod.name]
        if pod.gone or pod.delete_sent or not (pod.to_delete or not (pod.trials or pod.kept)):
            return
        if not pod.to_delete and pod.view and pod.view.kept_after_exit and pod.over:
            return
        if not pod.to_delete and (pod.over or pod.dismissed) and self._holds_log(pod):
            return
        if unsettled := [
            each for each in pod.trials if not (each.settled or each.workload.gives_up_idle_pods)
        ]:
            # What it reported, and why it goes, are stored first.
            self.queue.wake(pod, 1 if unsettled[0].workload.refusals else 0.02)
            return
        pod.to_delete = pod.delete_sent = True
        if pod.view and pod.view.deleting and pod.grace != 0:
            return
        uid = pod.view.uid if pod.view else None
        try:
            deleted = await self._api.delete(POD, pod.namespace, pod.name, pod.grace, uid)
        except Exception:
            pod.delete_sent = False
            raise
        if deleted is None and pod.view is None and self.known.get((pod.namespace, pod.name)) is pod:
            self.observe_gone(pod.namespace, pod.name)

    def _follow(self, workload: Workload, changes: Changes) -> None:
        kept = self._logs.get(workload, ())
        changed = [trial for trial in changes.trials if trial.status.phase.ended or trial in kept]
        if self._started and (changed or workload.gone):
            self._keep_logs(workload, changed)
        for pod, warm in changes.warm.items():
            if warm:
                self._store.queues.workloads.wake(workload, _AFTER_HAND_OVER)
            else:
                self._retire(pod)
        for trial in changes.moved:
            for pod in trial.attempt.pods.values() if trial.attempt else ():
                self.changed.fire(pod)

    def _meter(self, pod: Pod) -> None:
        """Not before the start, since what a GPU request stands for depends on its node."""
        workload = self.workload_of(pod)
        if self._started and self._totals.observe(pod, workload, time.time()) and workload:
            self._store.queues.workloads.wake(workload, JOB_STATUS_DELAY)

    def _changed(self, pod: Pod) -> None:
        self._meter(pod)
        self.changed.fire(pod)
        for trial in pod.trials:
            self._store.queues.trials.wake(trial)
        if not pod.usable and (workload := self.workload_of(pod)) and pod in workload.warm:
            self._store.apply(workload, PodRetired(pod))
