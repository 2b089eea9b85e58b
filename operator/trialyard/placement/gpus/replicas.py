"""NVIDIA's device plugin advertises time-slicing and MPS alike: as replicas of each device."""

from collections.abc import Mapping
from typing import NamedTuple

from trialyard.api.config import GpuSharing
from trialyard.placement.gpus.base import WHOLE_RESOURCE, Labels, Offer, card_memory, one_of, whole_number

STRATEGY_LABEL = "nvidia.com/gpu.sharing-strategy"
REPLICAS_LABEL = "nvidia.com/gpu.replicas"
COUNT_LABEL = "nvidia.com/gpu.count"
_RENAMED = f"{WHOLE_RESOURCE}.shared"


class Replicas(NamedTuple):
    strategy: str

    def detect(self, labels: Labels, allocatable: Mapping[str, int]) -> list[Offer]:
        replicas = whole_number(labels.get(REPLICAS_LABEL))
        # Releases of the plugin from before MPS label the replicas but no strategy.
        strategy = labels.get(STRATEGY_LABEL, TIME_SLICING.strategy if replicas > 1 else None)
        resource = _RENAMED if allocatable.get(_RENAMED) else WHOLE_RESOURCE
        if strategy != self.strategy or not allocatable.get(resource):
            return []
        if not replicas and (devices := whole_number(labels.get(COUNT_LABEL))):
            replicas = allocatable[resource] // devices
        selector = tuple((key, labels[key]) for key in (STRATEGY_LABEL, REPLICAS_LABEL) if key in labels)
        # MPS holds each replica to an equal part of the memory.
        own = card_memory(labels) // replicas if replicas == 1 or (replicas and self == MPS) else 0
        return [Offer(resource, one_of(replicas), replicas != 1, selector, own, "mps" if self == MPS else "")]

    def declare(self, sharing: GpuSharing) -> list[Offer]:
        selector = ((STRATEGY_LABEL, self.strategy), (REPLICAS_LABEL, str(sharing.replicas)))
        return [Offer(sharing.resource or WHOLE_RESOURCE, one_of(sharing.replicas or 0), selector=selector)]


MPS, TIME_SLICING = Replicas("mps"), Replicas("time-slicing")
