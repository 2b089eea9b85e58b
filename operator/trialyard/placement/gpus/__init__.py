"""How a node offers its GPUs, and what a bundle's `gpu` and `gpuMemory` become there."""

from collections.abc import Mapping
from fractions import Fraction
from typing import NamedTuple

from trialyard.api.config import GpuSharing
from trialyard.placement.amounts import DEVICE, GPU_PARTS, MEMORY, figure
from trialyard.placement.gpus import gke, hami, mig
from trialyard.placement.gpus.base import (
    PRODUCT_LABEL,
    WHOLE_RESOURCE,
    Labels,
    Offer,
    SharingMethod,
    card_memory,
)
from trialyard.placement.gpus.replicas import COUNT_LABEL, MPS, STRATEGY_LABEL, TIME_SLICING

# By their names in a pool's gpuSharing. The first to claim a resource has it.
METHODS: dict[str, SharingMethod] = {
    "mig": mig,
    "gke": gke,
    "mps": MPS,
    "timeSlicing": TIME_SLICING,
    "hami": hami,
}
WHOLE = Offer(WHOLE_RESOURCE, Fraction(1), sliced=False)
# The GPUs among a node's devices. It measures them, and no pod asks for it.
PARTS = Offer(GPU_PARTS, Fraction(1, DEVICE), method="devices")
UNLABELLED = Offer(WHOLE_RESOURCE, Fraction(0), method="unlabelled")
# The `gpu` of a bundle that names only `gpuMemory`: any part will do, and so will a whole card.
ANY_PART = Fraction(1, 10**12)

# NVIDIA's GPU Operator puts it on the nodes that it will label.
_WILL_BE_LABELLED = "nvidia.com/gpu.deploy.gpu-feature-discovery"

Offers = tuple[Offer, ...]


class Grant(NamedTuple):
    offer: Offer
    units: int

    def spare(self, gpu: Fraction, memory: int) -> float:
        """From 0 to 1, how much more it is than was asked for. HAMi cuts a part to measure."""
        if self.offer.method == "hami":
            return 0.0
        return 1 - memory / self.offer.memory if memory else float(self.offer.size * self.units - gpu)

    def of_visible(self, gpu: Fraction) -> float:
        """The part that a pod which asked for this fraction may use of the memory that it sees."""
        return float(self.offer.of_visible or (self.offer.size or 1 if gpu == ANY_PART else gpu))


def offers_of(labels: Labels, allocatable: Mapping[str, int]) -> Offers:
    offers: dict[str, Offer] = {}
    for method in METHODS.values():
        for offer in method.detect(labels, allocatable):
            offers.setdefault(offer.resource, offer)
    if allocatable.get(WHOLE_RESOURCE):
        offers.setdefault(WHOLE_RESOURCE, WHOLE._replace(memory=card_memory(labels)))
    return tuple(sorted(offers.values()))


def through_dra(memory: int) -> Offer:
    """A DeviceClass serves the resource. The devices are what is measured, so a unit has no size."""
    return Offer(WHOLE_RESOURCE, Fraction(0), sliced=False, memory=memory, method="dra")


def awaits_labels(labels: Labels, offers: Offers, sharing: GpuSharing | None) -> bool:
    """A node advertises its GPUs before it is labelled, and until then a slice looks like a whole one."""
    if offers != (WHOLE,) or any(key in labels for key in (PRODUCT_LABEL, COUNT_LABEL, STRATEGY_LABEL)):
        return False
    by_replicas = (
        sharing and sharing.kind in ("timeSlicing", "mps") and sharing.resource in (None, WHOLE_RESOURCE)
    )
    return bool(by_replicas) or labels.get(_WILL_BE_LABELLED) == "true"


def declared_offers(sharing: GpuSharing | None) -> Offers:
    return tuple(METHODS[sharing.kind].declare(sharing)) if sharing else ()


def grant(offers: Offers, gpu: Fraction, memory: int = 0) -> Grant | None:
    """Whole devices, or just one slice: two may lie on two devices, and add up to no more than one."""
    enough = [each for each in offers if each.memory >= memory and _can_be(each, gpu)]
    smallest = min(
        enough, key=lambda each: (each.memory * bool(memory), each.size, each.sliced), default=None
    )
    return Grant(smallest, max(int(gpu), 1)) if smallest else None


def _can_be(offer: Offer, gpu: Fraction) -> bool:
    if offer.method == "hami":
        return True
    if not offer.sliced:
        return gpu >= 1 or gpu == ANY_PART
    return offer.size >= gpu and offer is not PARTS


def refusal(offers: Offers, gpu: Fraction, memory: int = 0) -> str:
    """What a node has that cannot grant this, to follow "the node has"."""
    if not offers:
        return "no gpu"
    if offers == (PARTS,):
        return "gpus only through DRA (ask for devices, or set the pool's gpuDeviceClass)"
    if UNLABELLED in offers:
        return "gpus that GPU Feature Discovery has not labelled yet"
    if memory and (otherwise := [each for each in offers if _can_be(each, gpu)]):
        if most := max(each.memory for each in otherwise):
            return f"at most {figure(MEMORY, most)} of gpu memory for one pod"
        if all(each.sliced for each in otherwise):
            return "only gpu slices with no memory of their own"
        return "no label nvidia.com/gpu.memory"
    if gpu >= 1:
        return "only gpu slices, no whole gpu"
    if slices := [offer.size for offer in offers if offer.sliced and offer is not PARTS]:
        return f"gpu slices of at most {float(max(slices)):.3g}"
    return "only unshared gpus"
