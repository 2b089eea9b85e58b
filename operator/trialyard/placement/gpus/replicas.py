"""NVIDIA's device plugin advertises time-slicing and MPS alike: as replicas of each device."""

from collections.abc import Mapping

from trialyard.api.config import GpuSharing
from trialyard.placement.gpus.base import WHOLE_RESOURCE, Labels, Offer, one_of, whole_number

STRATEGY_LABEL = "nvidia.com/gpu.sharing-strategy"
REPLICAS_LABEL = "nvidia.com/gpu.replicas"
_COUNT_LABEL = "nvidia.com/gpu.count"
_RENAMED = f"{WHOLE_RESOURCE}.shared"


def detect_replicas(labels: Labels, allocatable: Mapping[str, int]) -> list[Offer]:
    resource = _RENAMED if allocatable.get(_RENAMED) else WHOLE_RESOURCE
    if not allocatable.get(resource):
        return []
    replicas = whole_number(labels.get(REPLICAS_LABEL))
    if not replicas and (devices := whole_number(labels.get(_COUNT_LABEL))):
        replicas = allocatable[resource] // devices
    selector = tuple((key, labels[key]) for key in (STRATEGY_LABEL, REPLICAS_LABEL) if key in labels)
    return [Offer(resource, one_of(replicas), replicas != 1, selector)]


def declare_replicas(strategy: str, sharing: GpuSharing) -> list[Offer]:
    selector = ((STRATEGY_LABEL, strategy), (REPLICAS_LABEL, str(sharing.replicas)))
    return [Offer(sharing.resource or WHOLE_RESOURCE, one_of(sharing.replicas or 0), selector=selector)]
