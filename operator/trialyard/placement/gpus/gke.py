"""GKE's GPU sharing: `nvidia.com/gpu` counts clients, and only labels tell such a node apart."""

from collections.abc import Mapping

from trialyard.api.config import GpuSharing
from trialyard.placement.gpus.base import WHOLE_RESOURCE, Labels, Offer, card_memory, one_of, whole_number

STRATEGY_LABEL = "cloud.google.com/gke-gpu-sharing-strategy"
CLIENTS_LABEL = "cloud.google.com/gke-max-shared-clients-per-gpu"


def detect(labels: Labels, allocatable: Mapping[str, int]) -> list[Offer]:
    if STRATEGY_LABEL not in labels or not allocatable.get(WHOLE_RESOURCE):
        return []
    selector = tuple((key, labels[key]) for key in (STRATEGY_LABEL, CLIENTS_LABEL) if key in labels)
    offer = Offer(WHOLE_RESOURCE, one_of(whole_number(labels.get(CLIENTS_LABEL))), selector=selector)
    if labels[STRATEGY_LABEL] == "mps":
        return [offer._replace(memory=int(card_memory(labels) * offer.size), method="gke-mps")]
    return [offer]


def declare(sharing: GpuSharing) -> list[Offer]:
    selector = ((STRATEGY_LABEL, "time-sharing"), (CLIENTS_LABEL, str(sharing.replicas)))
    return [Offer(WHOLE_RESOURCE, one_of(sharing.replicas or 0), selector=selector)]
