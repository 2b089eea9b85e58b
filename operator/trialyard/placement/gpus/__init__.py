"""How a node offers its GPUs, and what a bundle's `gpu` becomes there."""

from collections.abc import Mapping
from fractions import Fraction
from typing import NamedTuple

from trialyard.api.config import GpuSharing
from trialyard.placement.gpus import gke, mig
from trialyard.placement.gpus.base import WHOLE_RESOURCE, Labels, Offer, SharingMethod
from trialyard.placement.gpus.replicas import MPS, TIME_SLICING

# By their names in a pool's gpuSharing. The first to claim a resource has it.
METHODS: dict[str, SharingMethod] = {"mig": mig, "gke": gke, "mps": MPS, "timeSlicing": TIME_SLICING}
WHOLE = Offer(WHOLE_RESOURCE, Fraction(1), sliced=False)

Offers = tuple[Offer, ...]


class Grant(NamedTuple):
    offer: Offer
    units: int


def offers_of(labels: Labels, allocatable: Mapping[str, int]) -> Offers:
    offers: dict[str, Offer] = {}
    for method in METHODS.values():
        for offer in method.detect(labels, allocatable):
            offers.setdefault(offer.resource, offer)
    if allocatable.get(WHOLE_RESOURCE):
        offers.setdefault(WHOLE_RESOURCE, WHOLE)
    return tuple(sorted(offers.values()))


def declared_offers(sharing: GpuSharing | None) -> Offers:
    return tuple(METHODS[sharing.kind].declare(sharing)) if sharing else ()


def grant(offers: Offers, gpu: Fraction) -> Grant | None:
    """Whole devices, or just one slice: two may lie on two devices, and add up to no more than one."""
    if gpu >= 1:
        return next((Grant(offer, int(gpu)) for offer in offers if not offer.sliced), None)
    large_enough = [offer for offer in offers if offer.sliced and offer.size >= gpu]
    return Grant(min(large_enough, key=lambda offer: offer.size), 1) if large_enough else None


def refusal(offers: Offers, gpu: Fraction) -> str:
    """What a node has that cannot grant `gpu`, to follow "the node has"."""
    if not offers:
        return "no gpu"
    if gpu >= 1:
        return "only gpu slices, no whole gpu"
    if slices := [offer.size for offer in offers if offer.sliced]:
        return f"gpu slices of at most {float(max(slices)):.3g}"
    return "only unshared gpus"
