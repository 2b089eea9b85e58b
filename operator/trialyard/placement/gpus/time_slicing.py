"""NVIDIA time-slicing: pods take turns on a device, and nothing divides its memory."""

from collections.abc import Mapping

from trialyard.api.config import GpuSharing
from trialyard.placement.gpus.base import Labels, Offer, whole_number
from trialyard.placement.gpus.replicas import (
    REPLICAS_LABEL,
    STRATEGY_LABEL,
    declare_replicas,
    detect_replicas,
)

_STRATEGY = "time-slicing"


def detect(labels: Labels, allocatable: Mapping[str, int]) -> list[Offer]:
    # Releases of the plugin from before MPS label the replicas but no strategy.
    unnamed = STRATEGY_LABEL not in labels and whole_number(labels.get(REPLICAS_LABEL)) > 1
    return detect_replicas(labels, allocatable) if unnamed or labels.get(STRATEGY_LABEL) == _STRATEGY else []


def declare(sharing: GpuSharing) -> list[Offer]:
    return declare_replicas(_STRATEGY, sharing)
