"""Knows Trialyard's own pods, and deletes those that nothing claims."""

from collections.abc import Callable

from trialyard.api import names
from trialyard.api.base import Json
from trialyard.controllers.queue import WorkQueue
from trialyard.controllers.state.pod import Pod, view_of
from trialyard.controllers.state.trial import Trial
from trialyard.kube.client import Api
from trialyard.kube.kinds import POD


class PodKeeper:
    def __init__(self, api: Api, on_change: Callable[[Pod], None]) -> None:
        self.known: dict[tuple[str, str], Pod] = {}
        self.queue: WorkQueue[Pod] = WorkQueue()
        self._api = api
        self._on_change = on_change

    def expect(self, namespace: str, name: str) -> Pod:
        key = namespace, name
        if key not in self.known:
            self.known[key] = Pod(namespace, name)
        return self.known[key]

    def claim(self, trial: Trial, name: str) -> Pod:
        pod = self.expect(trial.owner.workload.namespace, name)
        pod.trials.append(trial)
        return pod

    def unclaim(self, trial: Trial, pod: Pod) -> None:
        pod.trials.remove(trial)
        self.queue.wake(pod)

    def doom(self, pod: Pod, grace: int | None = None) -> None:
        if not pod.doomed or grace == 0:
            pod.doomed, pod.kept, pod.grace, pod.delete_sent = True, False, grace, False
            self.queue.wake(pod)
            self._changed(pod)

    def observe(self, item: Json) -> None:
        metadata = item["metadata"]
        if metadata["labels"].get(names.ROLE_LABEL) not in (names.TRIAL_ROLE, names.CLEANUP_ROLE):
            return
        pod, view = self.expect(metadata["namespace"], metadata["name"]), view_of(item)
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
            if pod.view and pod.view.node == node and not pod.over:
                self.doom(pod, grace=0)

    async def reconcile(self, pod: Pod) -> None:
        if pod.gone and not pod.trials and self.known.get((pod.namespace, pod.name)) is pod:
            del self.known[pod.namespace, pod.name]
        if pod.gone or pod.delete_sent or not (pod.doomed or not (pod.trials or pod.kept)):
            return
        if not pod.doomed and pod.view and pod.view.kept_after_exit and pod.over:
            return
        if not all(trial.settled for trial in pod.trials):
            # What it reported, and why it goes, are stored first.
            self.queue.wake(pod, 0.02)
            return
        pod.doomed = pod.delete_sent = True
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

    def _changed(self, pod: Pod) -> None:
        pod.changed.fire()
        self._on_change(pod)
