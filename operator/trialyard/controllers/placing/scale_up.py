"""Keeps a pool's `scaleUpTrials` placeholders in step with the trials that wait for room."""

import asyncio
import itertools
import logging
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from trialyard.api import names
from trialyard.api.base import Json
from trialyard.api.reasons import WaitReason
from trialyard.api.trialgroup import Strategy
from trialyard.kube.client import Api, ApiError
from trialyard.kube.kinds import CLAIM_TEMPLATE, POD
from trialyard.manifests.definition import Definition
from trialyard.manifests.devices import claim_templates
from trialyard.manifests.placeholder_pods import placeholder_pods, placeholder_prefix
from trialyard.placement import gpus
from trialyard.placement.shape import Shape
from trialyard.sharing.demand import Growth, Plan, Start
from trialyard.sharing.planner import Planner

logger = logging.getLogger(__name__)

_NODES_WOULD_HELP = (WaitReason.NEVER_FITS, WaitReason.CLUSTER_BUSY, WaitReason.FRAGMENTED, WaitReason.QUEUED)
_PAUSE = 0.5
# After a write, the time for the watch to show it and for a real pod to be bound; longer after a refusal.
_SETTLE_SECONDS, _RETRY_SECONDS = 3.0, 60.0

_Key = tuple[str, str]


class _Shown(NamedTuple):
    definition: Definition
    shape: Shape
    waiting: int


@dataclass
class ScaleUp:
    _api: Api
    _planner: Planner
    _namespaces: Sequence[str] | None
    _image: str
    _priority_class: str | None

    def __post_init__(self) -> None:
        self._shown: dict[str, _Shown] = {}
        self._plan = Plan()
        self._in_the_way: set[_Key] = set()
        self._left_alone_until: dict[_Key, float] = {}
        self._changed = asyncio.Event()
        self._urgent = asyncio.Event()

    def show(self, definition: Definition, shape: Shape, waiting: int) -> None:
        if waiting:
            self._shown[definition.uid] = _Shown(definition, shape, waiting)
        else:
            self._shown.pop(definition.uid, None)
        self._wake()

    def planned(self, plan: Plan) -> None:
        self._plan = plan
        ledger = self._planner.ledger
        if ledger.placeholders and (plan.starts or plan.growths):
            # kube-scheduler would preempt them, but only after first refusing the real pod.
            booked: list[Start | Growth] = [*plan.starts, *plan.growths]
            nodes = {slot.node for each in booked for slot in each.slots}
            shown = (self._shown.get(each.owner) for each in booked if each.slots)
            repelling = tuple(
                placeholder_prefix(each.definition)
                for each in shown
                if each and each.shape.between is Strategy.STRICT_SPREAD
            )
            self._in_the_way |= {
                (entry.namespace, entry.name)
                for entry in ledger.placeholders
                if entry.facts.node in nodes or (entry.facts.node and entry.name.startswith(repelling))
            }
            self._urgent.set()
        self._wake()

    async def run(self) -> None:
        await asyncio.gather(self._make_way(), self._keep_up())

    def _wake(self) -> None:
        if self._planner.ledger.placeholders or any(
            pool.scale_up_trials for pool in self._planner.config.pools
        ):
            self._changed.set()

    async def _make_way(self) -> None:
        while await self._urgent.wait():
            self._urgent.clear()
            keys, self._in_the_way = self._in_the_way, set()
            await asyncio.gather(*(self._write(key, None) for key in keys))

    async def _keep_up(self) -> None:
        while await self._changed.wait():
            await asyncio.sleep(_PAUSE)
            self._changed.clear()
            now = time.monotonic()
            self._left_alone_until = {key: end for key, end in self._left_alone_until.items() if end > now}
            wanted = {(pod["metadata"]["namespace"], pod["metadata"]["name"]): pod for pod in self._wanted()}
            existing = {(entry.namespace, entry.name) for entry in self._planner.ledger.placeholders}
            due = wanted.keys() ^ existing
            if due & self._left_alone_until.keys():
                self._changed.set()
            await asyncio.gather(
                *(self._write(key, wanted.get(key)) for key in due - self._left_alone_until.keys())
            )

    def _wanted(self) -> Iterator[Json]:
        for pool in self._planner.config.pools:
            if not pool.scale_up_trials:
                continue
            helped = (
                each
                for each in self._shown.values()
                if each.shape.pool == pool.name and self._nodes_help(each)
            )
            jobs = list(itertools.islice(helped, pool.scale_up_trials))
            # The jobs take turns, so that each has nodes of its kind asked for.
            trials = (
                (job, trial) for trial in range(pool.scale_up_trials) for job in jobs if trial < job.waiting
            )
            present = self._planner.ledger.nodes.gpu_slices(pool.name)
            offers = gpus.declared_offers(pool.gpu_sharing) or present
            for job, trial in itertools.islice(trials, pool.scale_up_trials):
                yield from placeholder_pods(
                    job.definition, job.shape, pool, offers, trial, self._image, self._priority_class, present
                )

    def _nodes_help(self, shown: _Shown) -> bool:
        # Placeholders are charged to the quota too, and must not be what keeps a real pod out.
        if shown.definition.namespace in self._plan.short_of_quota:
            return False
        if shown.shape.one_node_claims or shown.shape.one_pod_claims:
            return False
        wait = self._plan.waits.get(shown.definition.uid)
        return wait is not None and wait().reason in _NODES_WOULD_HELP

    async def _create(self, namespace: str, pod: Json) -> None:
        if shown := self._shown.get(pod["metadata"]["labels"][names.OWNER_LABEL]):
            asks = [each for need in shown.shape.cuts[-1] for each in need.devices]
            for template in claim_templates(shown.definition, asks):
                try:
                    await self._api.create(CLAIM_TEMPLATE, namespace, template)
                except ApiError as error:
                    if error.reason != "AlreadyExists":
                        raise
            await self._api.create(POD, namespace, pod)

    async def _write(self, key: _Key, pod: Json | None) -> None:
        """Creates the pod, or deletes it where there is none to create."""
        namespace, name = key
        if self._namespaces and namespace not in self._namespaces:
            return
        self._left_alone_until[key] = time.monotonic() + _SETTLE_SECONDS
        try:
            if pod:
                await self._create(namespace, pod)
            else:
                await self._api.delete(POD, namespace, name, grace=0)
        except ApiError as error:
            if not error.transient and error.reason != "AlreadyExists":
                logger.warning("placeholder %s/%s was refused: %s", namespace, name, error)
                self._left_alone_until[key] = time.monotonic() + _RETRY_SECONDS
        self._changed.set()
