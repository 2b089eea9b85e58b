"""All that the controllers ask of placement and sharing."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

from trialyard.api.base import Json
from trialyard.api.config import Config, Pool
from trialyard.api.problems import dotted
from trialyard.api.status import Waiting
from trialyard.controllers.cpu_share import NamespaceShare
from trialyard.controllers.placing.admission import find_shape
from trialyard.controllers.placing.observer import Listeners, Observer
from trialyard.controllers.placing.scale_up import ScaleUp
from trialyard.kube.client import Api
from trialyard.kube.watch import run_together
from trialyard.manifests.definition import Definition
from trialyard.model.changes import Changes
from trialyard.placement.amounts import Amounts
from trialyard.placement.assigned import Size, fixed_size
from trialyard.placement.gpus import declared_offers
from trialyard.placement.shape import Invalid, Shape
from trialyard.placement.shape_builder import size_bundles
from trialyard.sharing.demand import Demand, Growth, Plan, Start
from trialyard.sharing.occupancy import Occupancy, occupancy_of
from trialyard.sharing.planner import Planner
from trialyard.sharing.shares import cpus_and_gpus

logger = logging.getLogger(__name__)

_MOST_COUNTS = 1024
# A count that is slow to make is remade so seldom that it takes at most a twentieth of the time.
_SLOW_COUNT_SECONDS, _REST_FACTOR = 0.02, 20


class _Count(NamedTuple):
    trials: int
    version: tuple[int, ...]


def _warn_of(config: Config) -> None:
    for path, message in config.warnings():
        logger.warning("the configuration's %s %s", dotted(path), message)


class Placer:
    def __init__(
        self,
        api: Api,
        config: Config,
        namespaces: Sequence[str] | None,
        *,
        on_change: Callable[[], None],
        mend_labels: Callable[[Json], None],
        on_pod: Callable[[Json], None],
        on_pod_gone: Callable[[str, str], None],
        on_node_gone: Callable[[str], None],
        pause_image: str,
        placeholder_priority_class: str | None,
    ) -> None:
        self._api = api
        self._on_change = on_change
        self._planner = Planner(config)
        _warn_of(config)
        self._ledger = self._planner.ledger
        listeners = Listeners(on_change, on_pod, on_pod_gone, on_node_gone, mend_labels)
        self._observer = Observer(api, self._ledger, namespaces, listeners)
        self._scale_up = ScaleUp(api, self._planner, namespaces, pause_image, placeholder_priority_class)
        self._config_version = 0
        self._earlier_configs: deque[Config] = deque(maxlen=16)
        self._counts: dict[str, _Count] = {}
        self._resting: set[str] = set()

    def pool(self, name: str) -> Pool:
        """A pool that has left the configuration goes on with the defaults, for the trials that still run."""
        return self._planner.config.pool(name) or Pool(name=name)

    async def run(self) -> None:
        await run_together([self._observer.run(), self._scale_up.run()])

    async def synced(self) -> None:
        """Planning before this returns would overbook."""
        await self._observer.synced()

    def configure(self, config: Config) -> None:
        self._earlier_configs.append(self._planner.config)
        self._planner.configure(config)
        _warn_of(config)
        self._config_version += 1
        self._on_change()

    async def shape_of(self, definition: Definition, share: NamespaceShare) -> Shape | Waiting | Invalid:
        return await find_shape(self._api, self._planner.config, self._observer, definition, share)

    def was_valid(self, definition: Definition) -> bool:
        """Whether a recent configuration had what it names."""
        sized = (
            size_bundles(definition.template, definition.namespace, each) for each in self._earlier_configs
        )
        return any(not isinstance(each, Invalid) for each in sized)

    def shape_version(self, namespace: str) -> int:
        """Changes when the shapes in this namespace may be stale."""
        return self._config_version + self._observer.shape_version(namespace)

    def plan(self, demands: Sequence[Demand], now: float) -> Plan:
        """Books every slot that it returns. `demands` are all unfinished owners, waiting or not."""
        plan = self._planner.plan(demands, now)
        self._scale_up.planned(plan)
        return plan

    def follow(self, namespace: str, changes: Changes) -> None:
        """Keeps the ledger in step with what an event did."""
        for slot, pod_name in changes.named:
            # The booking gives way to the pod of this name once the watch shows it.
            self._ledger.name_booking(slot, namespace, pod_name)
        for slot in changes.released:
            if self._ledger.release(slot):
                self._on_change()
        for pod, warm in changes.warm.items():
            self._ledger.set_warm(namespace, pod.name, warm)
            self._on_change()
        for shape, node, message in changes.refusals:
            self._planner.finder.refusals.add(shape, node, message, time.time())
            self._on_change()

    def release(self, booked: Start | Growth) -> None:
        self._planner.release(booked)

    def measure(self, node: str, requests: Amounts) -> tuple[float, float]:
        return cpus_and_gpus(self._ledger, node, requests)

    def counts_ended_pods(self, namespace: str) -> bool:
        return self._ledger.quotas.count_ended_pods(namespace)

    def has_node(self, name: str) -> bool:
        nodes = self._ledger.nodes
        return name in nodes.position and nodes.at[nodes.position[name]] is not None

    def fits_at_once(self, shape: Shape) -> int:
        if shape.obstacle:
            return 0
        return self._planner.fits_at_once(shape, self._fits_on_nodes(shape))

    def _fits_on_nodes(self, shape: Shape) -> int:
        ledger, finder = self._ledger, self._planner.finder
        ruled = finder.has_rules(shape)
        key = shape.key + shape.owner * ruled
        version = (ledger.nodes.version, ledger.background_version, ledger.counts.version * ruled)
        known = self._counts.get(key)
        if known and (known.version == version or key in self._resting):
            return known.trials
        if len(self._counts) > _MOST_COUNTS:
            self._counts.clear()
        began = time.process_time()
        count = self._counts[key] = _Count(finder.fits_at_once(shape), version)
        if (took := time.process_time() - began) > _SLOW_COUNT_SECONDS:
            self._resting.add(key)
            asyncio.get_running_loop().call_later(took * _REST_FACTOR, self._rested, key)
        return count.trials

    def fixed_size(self, shape: Shape) -> Size:
        declared = declared_offers(self.pool(shape.pool).gpu_sharing)
        return fixed_size(shape, self._planner.finder, declared, self.fits_at_once)

    def show_waiting(self, definition: Definition, shape: Shape, waiting: int) -> None:
        self._scale_up.show(definition, shape, waiting)

    def occupancy(self, demands: Sequence[Demand]) -> Occupancy:
        return occupancy_of(self._planner, demands)

    def _rested(self, key: str) -> None:
        self._resting.discard(key)
        self._on_change()
