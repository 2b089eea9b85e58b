"""Everything that only the leader runs, wired together and started in order."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence

from trialyard.api.base import Json
from trialyard.api.config import Config
from trialyard.controllers.checkpoint_cleanup import CheckpointCleaner
from trialyard.controllers.code_cleanup import CodeCleaner
from trialyard.controllers.cpu_share import CpuShares
from trialyard.controllers.job_watch import JobWatch
from trialyard.controllers.kueue import KueueController
from trialyard.controllers.launching import Launcher
from trialyard.controllers.learning import Learner
from trialyard.controllers.log_follower import LogFollowers
from trialyard.controllers.metric_samples import samples
from trialyard.controllers.objects import Objects
from trialyard.controllers.options import Options
from trialyard.controllers.placing.placer import Placer
from trialyard.controllers.planning import Planner
from trialyard.controllers.pods import PodController
from trialyard.controllers.queue import Queues
from trialyard.controllers.sdk_sessions import Sessions
from trialyard.controllers.store import Store
from trialyard.controllers.trials import TrialController
from trialyard.controllers.workloads import WorkloadController
from trialyard.kube.client import Api
from trialyard.kube.events import EventPoster
from trialyard.kube.kinds import TRIAL_GROUP, TUNING_JOB
from trialyard.kube.watch import Watch
from trialyard.manifests.definition import Access
from trialyard.metrics import Metrics
from trialyard.model.changes import Changes
from trialyard.model.usage import Totals
from trialyard.model.workload import Workload

logger = logging.getLogger(__name__)


class Leader:
    def __init__(self, api: Api, options: Options, config: Config, access: Access, metrics: Metrics) -> None:
        self._api, self._metrics, self._events = api, metrics, EventPoster(api)
        self._namespaces: Sequence[str] | None = options.namespaces or None
        store = self._store = Store(api, self._events, Queues())
        store.listeners.append(self._follow)
        self._totals = Totals(time.time(), lambda node, requests: self._placer.measure(node, requests))
        pods = self._pods = PodController(
            api, store, self._totals, lambda namespace: self._placer.counts_ended_pods(namespace)
        )
        self._shares = CpuShares()
        self._objects = Objects(api, store, pods, access, self._shares)
        self._placer = Placer(
            api,
            config,
            self._namespaces,
            on_change=store.queues.plan.set,
            mend_labels=self._objects.mend_labels,
            on_pod=self._observe_pod,
            on_pod_gone=pods.observe_gone,
            on_node_gone=pods.lose_node,
            pause_image=options.pause_image,
            placeholder_priority_class=options.placeholder_priority_class,
        )
        self._kueue = KueueController(api, store, self._placer, self._namespaces)
        self.jobs = JobWatch(self._objects.job_changed, self._objects.job_gone)
        self.planner = Planner(store, self._placer, metrics)

    def configure(self, config: Config) -> None:
        self._placer.configure(config)

    async def run(self, on_ready: Callable[[Sessions], None]) -> None:
        api, store, pods, placer, objects = self._api, self._store, self._pods, self._placer, self._objects
        jobs = Watch(api, TUNING_JOB, self.jobs.listed, self.jobs.gone, self._namespaces, metadata_only=True)
        groups = Watch(api, TRIAL_GROUP, objects.group_changed, objects.group_gone, self._namespaces)
        shares, queues = self._shares, store.queues
        logs, cleaner = LogFollowers(api, store, pods.changed, shares), CheckpointCleaner(api, store, pods)
        code_cleaner = CodeCleaner(api, store, pods)
        learner = Learner(api, store, shares)
        async with asyncio.TaskGroup() as tasks:
            for work in (jobs.run(), self._events.run(), self._kueue.watch.run()):
                tasks.create_task(work)
            # A TrialGroup can be understood only once its job is known, and a pod once both are.
            await jobs.synced.wait()
            await self.jobs.all_delivered()
            tasks.create_task(groups.run())
            await groups.synced.wait()
            tasks.create_task(placer.run())
            await placer.synced()
            await self._kueue.watch.synced.wait()

            objects.start()
            pods.start(shares)
            for node in {pod.view.node for pod in pods.known.values() if pod.view}:
                if node and not placer.has_node(node):
                    pods.lose_node(node)
            self._metrics.sample = lambda: samples(
                store.workloads, placer.occupancy(self.planner.demands()), self._totals, time.time()
            )
            # First, so that the trials which have a Workload keep their places in line.
            self._kueue.queue.start(shares.charged(self._kueue.reconcile, lambda key: key[0]))
            trials = TrialController(store, Launcher(api, store, shares), pods, logs, placer.pool)
            queues.trials.start(shares.charged(trials.reconcile, lambda trial: trial.workload.namespace))
            workloads = WorkloadController(api, store, placer, cleaner, objects, shares)
            queues.workloads.start(shares.charged(workloads.reconcile, lambda workload: workload.namespace))
            learner.start()
            on_ready(Sessions(store, pods, shares, self.planner.plan_at_once))
            logger.info("planning, with %d jobs and lone TrialGroups", len(store.workloads))
            try:
                await self.planner.run()
            finally:
                for running in (
                    pods.queue,
                    self._kueue.queue,
                    queues.trials,
                    queues.workloads,
                    self.jobs.queue,
                    learner.queue,
                    objects,
                    logs,
                    cleaner,
                    code_cleaner,
                ):
                    running.stop()

    def _observe_pod(self, item: Json) -> None:
        # Pods of namespaces that we do not watch may be another installation's.
        if self._namespaces is None or item["metadata"]["namespace"] in self._namespaces:
            self._pods.observe(item)

    def _follow(self, workload: Workload, changes: Changes) -> None:
        self._placer.follow(workload.namespace, changes)
        if workload.gone and workload.shape:
            self._placer.show_waiting(workload.definition, workload.shape, 0)
        for waited, free_for in changes.starts:
            self._metrics.trial_wait.labels(workload.template.pool, workload.namespace).observe(waited)
            if free_for is not None:
                self._metrics.refill.observe(free_for)
