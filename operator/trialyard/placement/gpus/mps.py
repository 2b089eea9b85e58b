"""NVIDIA MPS: pods run side by side on a device, each held to an equal part of its memory."""

from collections.abc import Mapping

from trialyard.api.config import GpuSharing
from trialyard.placement.gpus.base import Labels, Offer
from trialyard.placement.gpus.replicas import STRATEGY_LABEL, declare_replicas, detect_replicas

_STRATEGY = "mps"


def detect(labels: Labels, allocatable: Mapping[str, int]) -> list[Offer]:
    return detect_replicas(labels, allocatable) if labels.get(STRATEGY_LABEL) == _STRATEGY else []


def declare(sharing: GpuSharing) -> list[Offer]:
    return declare_replicas(_STRATEGY, sharing)
