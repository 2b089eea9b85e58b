"""MIG: a device cut in hardware into profiles such as `3g.20gb`, three of its seven compute slices."""

import re
from collections.abc import Iterable, Mapping
from fractions import Fraction

from trialyard.api.config import GpuSharing
from trialyard.placement.amounts import MIB
from trialyard.placement.gpus.base import (
    PRODUCT_LABEL,
    WHOLE_RESOURCE,
    Labels,
    Offer,
    card_memory,
    whole_number,
)
from trialyard.placement.gpus.gke import CLIENTS_LABEL

_PREFIX = "nvidia.com/mig-"
_GKE_PRODUCT_LABEL = "cloud.google.com/gke-accelerator"
GKE_PROFILE_LABEL = "cloud.google.com/gke-gpu-partition-size"
_PROFILE = re.compile(r"(\d+)g\.(\d+)gb")
# The products with four compute slices, and the profiles that only they have. All others have seven.
_FOUR_SLICES = re.compile(r"A30\b|RTX.PRO.6000|\b(1g\.6|2g\.12|4g\.24|2g\.48|4g\.96)gb", re.IGNORECASE)


def detect(labels: Labels, allocatable: Mapping[str, int]) -> list[Offer]:
    offers = [
        _offer(resource, resource, labels, allocatable)
        for resource, units in allocatable.items()
        if units and resource.startswith(_PREFIX)
    ]
    # Under the `single` strategy, and on GKE, the plain resource stands for one profile.
    for label in (GKE_PROFILE_LABEL, PRODUCT_LABEL):
        if allocatable.get(WHOLE_RESOURCE) and _PROFILE.search(profile := labels.get(label, "")):
            return [*offers, _offer(WHOLE_RESOURCE, profile, labels)._replace(selector=((label, profile),))]
    return offers


def declare(sharing: GpuSharing) -> list[Offer]:
    return [_offer(_PREFIX + profile, profile, {}, sharing.profiles) for profile in sharing.profiles]


def part_of_card(profile: str, *hints: str) -> Fraction:
    """0 if it is no profile. The hints are the card's product and its other profiles."""
    match = _PROFILE.search(profile)
    slices = 4 if _FOUR_SLICES.search(" ".join((profile, *hints))) else 7
    return Fraction(int(match[1]) if match else 0, slices)


def _offer(resource: str, profile: str, labels: Labels, beside: Iterable[str] = ()) -> Offer:
    name = resource.removesuffix(".shared")
    product = labels.get(f"{name}.product") or labels.get(PRODUCT_LABEL) or labels.get(_GKE_PRODUCT_LABEL)
    # A profile can itself be time-sliced.
    replicas = whole_number(labels.get(f"{name}.replicas") or labels.get(CLIENTS_LABEL)) or 1
    size = part_of_card(profile, *([product] if product else beside)) / replicas
    # A profile's name rounds its memory up.
    named = int(match[2]) * 1024 * MIB if (match := _PROFILE.search(profile)) and replicas == 1 else 0
    memory = min(named, card_memory(labels, name) or named)
    return Offer(resource, size, memory=memory, of_visible=Fraction(1, replicas))
