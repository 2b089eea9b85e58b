"""GKE's GPU sharing: `nvidia.com/gpu` counts clients, and only labels tell such a node apart."""

from collections.abc import Mapping

from trialyard.api.config import GpuSharing
from trialyard.placement.gpus.base import WHOLE_RESOURCE, Labels, Offer, one_of, whole_number

_STRATEGY_LABEL = "cloud.google.com/gke-gpu-sharing-strategy"
CLIENTS_LABEL = "cloud.google.com/gke-max-shared-clients-per-gpu"


def detect(labels: Labels, allocatable: Mapping[str, int]) -> list[Offer]:
    if _STRATEGY_LABEL not in labels or not allocatable.get(WHOLE_RESOURCE):
        return []
    selector = tuple((key, labels[key]) for key in (_STRATEGY_LABEL, CLIENTS_LABEL) if key in labels)
    return [Offer(WHOLE_RESOURCE, one_of(whole_number(labels.get(CLIENTS_LABEL))), selector=selector)]


def declare(sharing: GpuSharing) -> list[Offer]:
    selector = ((_STRATEGY_LABEL, "time-sharing"), (CLIENTS_LABEL, str(sharing.replicas)))
    return [Offer(WHOLE_RESOURCE, one_of(sharing.replicas or 0), selector=selector)]
