"""Everything that only the leader runs, wired together and started in order."""

import asyncio
import logging
from collections.abc import Callable, Sequence

from trialyard.api.base import Json
from trialyard.api.config import Config
from trialyard.controllers import restoring, sampling, warm
from trialyard.controllers.desk import Desk
from trialyard.controllers.intake import Intake
from trialyard.controllers.options import Options
from trialyard.controllers.owners import OwnerController
from trialyard.controllers.placing.placer import Placer
from trialyard.controllers.planning import Planner
from trialyard.controllers.pods import PodKeeper
from trialyard.controllers.state.pod import Pod
from trialyard.controllers.trials import TrialController
from trialyard.controllers.world import World
from trialyard.kube.client import Api
from trialyard.kube.events import EventPoster
from trialyard.kube.kinds import TRIAL_GROUP, TUNING_JOB
from trialyard.kube.watch import Watch
from trialyard.manifests.workload import Access
from trialyard.metrics import Metrics

logger = logging.getLogger(__name__)


class Leader:
    def __init__(self, api: Api, options: Options, config: Config, access: Access, metrics: Metrics) -> None:
        self._namespaces: Sequence[str] | None = options.namespaces or None
        pods = PodKeeper(api, self._pod_changed)
        placer = Placer(
            api,
            config,
            self._namespaces,
            on_change=lambda: self._world.replan(),
            on_pod=self._observe_pod,
            on_pod_gone=pods.observe_gone,
            on_node_gone=pods.lose_node,
            pause_image=options.pause_image,
            placeholder_priority_class=options.placeholder_priority_class,
        )
        self._world: World = World(api, config, placer, pods, EventPoster(api), metrics)
        self.intake = Intake(self._world, access)
        self.planner = Planner(self._world)

    def configure(self, config: Config) -> None:
        self._world.config = config
        self._world.placer.configure(config)
        self._world.replan()

    async def run(self, on_ready: Callable[[Desk], None]) -> None:
        world, intake = self._world, self.intake
        roll = Watch(
            world.api, TUNING_JOB, intake.job_listed, intake.job_gone, self._namespaces, metadata_only=True
        )
        groups = Watch(world.api, TRIAL_GROUP, intake.group_changed, intake.group_gone, self._namespaces)
        queues = (world.pods.queue, world.trial_queue, world.owner_queue, intake.refusals)
        async with asyncio.TaskGroup() as tasks:
            for job in (world.placer.run(), roll.run(), world.events.run()):
                tasks.create_task(job)
            # A TrialGroup can be understood only once its job is known.
            await roll.synced.wait()
            await intake.all_jobs_delivered()
            tasks.create_task(groups.run())
            await groups.synced.wait()
            await world.placer.synced()

            for owner in world.owners.values():
                restoring.restore(world, owner)
            restoring.restore_idle_pods(world)
            restoring.forget_lost_nodes(world)
            intake.live = True
            world.pods.queue.start(world.pods.reconcile)
            world.trial_queue.start(TrialController(world).reconcile)
            world.owner_queue.start(OwnerController(world).reconcile)
            intake.refusals.start(intake.write_refusal)
            world.metrics.sample = lambda: sampling.samples(world, self.planner.demands())
            on_ready(Desk(world, self.planner.plan_at_once))
            logger.info("planning, with %d jobs and lone TrialGroups", len(world.owners))
            try:
                await self.planner.run()
            finally:
                for queue in queues:
                    queue.stop()
                for task in world.tasks:
                    task.cancel()

    def _observe_pod(self, item: Json) -> None:
        # Pods of namespaces that we do not watch may be another installation's.
        if self._namespaces is None or item["metadata"]["namespace"] in self._namespaces:
            self._world.pods.observe(item)

    def _pod_changed(self, pod: Pod) -> None:
        world = self._world
        for trial in pod.trials:
            world.trial_queue.wake(trial)
        if not pod.usable and pod.view and (owner := world.owners.get(pod.view.owner)):
            warm.retire(world, owner, pod)
