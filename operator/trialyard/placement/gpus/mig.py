"""MIG: a device cut in hardware into profiles such as `3g.20gb`, three of its seven compute slices."""

import re
from collections.abc import Mapping
from fractions import Fraction

from trialyard.api.config import GpuSharing
from trialyard.placement.gpus.base import WHOLE_RESOURCE, Labels, Offer, whole_number
from trialyard.placement.gpus.gke import CLIENTS_LABEL

_PREFIX = "nvidia.com/mig-"
_PRODUCT_LABEL = "nvidia.com/gpu.product"
_GKE_PROFILE_LABEL = "cloud.google.com/gke-gpu-partition-size"
_PROFILE = re.compile(r"(\d+)g\.\d+gb")
# The products with four compute slices; all others have seven.
_FOUR_SLICES = re.compile(r"A30\b|RTX-PRO-6000")


def detect(labels: Labels, allocatable: Mapping[str, int]) -> list[Offer]:
    offers = [
        _offer(resource, resource, labels)
        for resource, units in allocatable.items()
        if units and resource.startswith(_PREFIX)
    ]
    # Under the `single` strategy, and on GKE, the plain resource stands for one profile.
    for label in (_GKE_PROFILE_LABEL, _PRODUCT_LABEL):
        if allocatable.get(WHOLE_RESOURCE) and _PROFILE.search(profile := labels.get(label, "")):
            return [*offers, _offer(WHOLE_RESOURCE, profile, labels)._replace(selector=((label, profile),))]
    return offers


def declare(sharing: GpuSharing) -> list[Offer]:
    return [_offer(_PREFIX + profile, profile, {}) for profile in sharing.profiles]


def _offer(resource: str, profile: str, labels: Labels) -> Offer:
    name = resource.removesuffix(".shared")
    product = labels.get(f"{name}.product") or labels.get(_PRODUCT_LABEL, "")
    slices = 4 if _FOUR_SLICES.search(product) else 7
    # A profile can itself be time-sliced.
    replicas = whole_number(labels.get(f"{name}.replicas") or labels.get(CLIENTS_LABEL)) or 1
    match = _PROFILE.search(profile)
    return Offer(resource, Fraction(int(match[1]) if match else 0, slices * replicas))
