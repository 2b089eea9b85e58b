"""Removes checkpoints that nothing refers to, through a short pod on the shared volume."""

import asyncio
import time
from collections import defaultdict

from trialyard.checkpoints.cleanup import Cleanup
from trialyard.controllers.pods import PodController
from trialyard.controllers.store import Store
from trialyard.kube.client import Api, ApiError
from trialyard.kube.kinds import POD
from trialyard.manifests.volume_pods import Removal, cleanup_pod
from trialyard.model.changes import Changes
from trialyard.model.clock import Clock
from trialyard.model.job_status import Swept
from trialyard.model.trial import Notice, Trial
from trialyard.model.workload import Workload

_PATIENCE = 600.0


class CheckpointCleaner:
    def __init__(self, api: Api, store: Store, pods: PodController) -> None:
        self._api, self._store, self._pods = api, store, pods
        self._cleanups: dict[Workload, Cleanup] = defaultdict(Cleanup)
        self._tasks: set[asyncio.Task[None]] = set()
        store.listeners.append(self._follow)

    def clean_if_due(self, workload: Workload, clock: Clock) -> None:
        cleanup = self._cleanups[workload]
        if removals := cleanup.due(workload, clock):
            cleanup.running = True
            task = asyncio.create_task(self._run(workload, cleanup, removals))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        elif removals is not None:
            self._store.apply(workload, Swept())

    def gave_up(self, workload: Workload) -> bool:
        return self._cleanups[workload].gave_up

    def stop(self) -> None:
        for task in self._tasks:
            task.cancel()

    def _follow(self, workload: Workload, _: Changes) -> None:
        if workload.gone:
            self._cleanups.pop(workload, None)

    async def _run(self, workload: Workload, cleanup: Cleanup, removals: dict[Trial, Removal]) -> None:
        node = next((trial.status.nodes[0] for trial in removals if trial.status.nodes), None)
        name = f"{workload.definition.stem}-cleanup-{time.time_ns() // 10**6:x}"
        body = cleanup_pod(
            workload.definition, name, list(removals.values()), node, like_trial=cleanup.failures % 2 == 1
        )
        pod = self._pods.known.expect(workload.namespace, name)
        pod.kept = True
        try:
            await self._api.create(POD, pod.namespace, body)
            if await self._pods.changed.until(pod, lambda: not pod.usable, _PATIENCE):
                problem = None if pod.exit_code == 0 else f"pod {name} ended with exit code {pod.exit_code}"
            else:
                view = pod.view
                problem = f"pod {name} did not finish: {view and (view.trouble or view.unschedulable)}"
        except ApiError as error:
            problem = error.message
        self._pods.delete(pod)
        cleanup.ended(removals, problem is None, time.time())
        if problem:
            message = f"old checkpoints were not removed: {problem}"
            workload.notices.append(Notice("CleanupFailed", message, warning=True))
        self._store.queues.workloads.wake(workload)
