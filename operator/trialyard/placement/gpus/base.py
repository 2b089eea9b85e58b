"""What every way of sharing a GPU boils down to: resources, each unit some part of one device."""

from collections.abc import Mapping
from fractions import Fraction
from typing import NamedTuple, Protocol

from trialyard.api.config import GpuSharing
from trialyard.placement.amounts import MIB

WHOLE_RESOURCE = "nvidia.com/gpu"
PRODUCT_LABEL = "nvidia.com/gpu.product"

Labels = Mapping[str, str]


class Offer(NamedTuple):
    resource: str
    # The part of a device that one unit stands for; 0 where the node does not say.
    size: Fraction
    sliced: bool = True
    # The node labels that tell such a node from others with the same resource.
    selector: tuple[tuple[str, str], ...] = ()
    # The bytes that a unit has to itself; 0 for a time slice, or where the node does not say.
    memory: int = 0
    # Set where a pod, or the planner, must do something more than count units.
    method: str = ""
    # The part that is a pod's of the memory that it sees; 0 where it sees the whole card's.
    of_visible: Fraction = Fraction(0)


class SharingMethod(Protocol):
    def detect(self, labels: Labels, allocatable: Mapping[str, int]) -> list[Offer]:
        """The slices that a node offers by this method."""

    def declare(self, sharing: GpuSharing) -> list[Offer]:
        """The slices that a pool's nodes will offer, for when it has none yet."""


def whole_number(text: str | None) -> int:
    return int(text) if text and text.isascii() and text.isdigit() else 0


def card_memory(labels: Labels, resource: str = WHOLE_RESOURCE) -> int:
    return whole_number(labels.get(f"{resource}.memory")) * MIB


def one_of(parts: int) -> Fraction:
    return Fraction(1, parts) if parts else Fraction(0)
