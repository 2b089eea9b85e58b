"""HAMi: a pod gets memory and cores on a card, and a node lists its cards in an annotation."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

from trialyard.api.config import GpuSharing
from trialyard.api.names import short_hash
from trialyard.placement.amounts import DEVICE, GPU_PARTS, MIB, device_resource
from trialyard.placement.devices.base import Device, Portion
from trialyard.placement.gpus.base import WHOLE_RESOURCE, Labels, Offer, whole_number

MEMORY, PERCENT, CORES = "nvidia.com/gpumem", "nvidia.com/gpumem-percentage", "nvidia.com/gpucores"
# Its scheduler counts these, and no node advertises them.
RESOURCES = (MEMORY, PERCENT, CORES, "nvidia.com/priority")
USE_CARDS = "nvidia.com/use-gpuuuid"
_FILTERS = (USE_CARDS, "nvidia.com/nouse-gpuuuid", "nvidia.com/use-gputype", "nvidia.com/nouse-gputype")
_REGISTER, _ALLOCATED = "hami.io/node-nvidia-register", "hami.io/vgpu-devices-allocated"
_OLD_FIELDS = ("id", "count", "devmem", "devcore", "type", "numa", "health")
_ANY_MEMORY = 2**50

# A card's id, and the MiB and percent of cores that a container has of it.
Share = tuple[str, int, int]


def detect(labels: Labels, allocatable: Mapping[str, int]) -> list[Offer]:
    """No label tells of it: see `read_cards`."""
    return []


def declare(sharing: GpuSharing) -> list[Offer]:
    return [offer(_ANY_MEMORY)]


def offer(memory: int) -> Offer:
    """A unit is only a place on a card, so it has no size."""
    return Offer(WHOLE_RESOURCE, Fraction(0), memory=memory, method="hami", of_visible=Fraction(1))


def read_cards(annotations: Labels) -> tuple[Device, ...] | None:
    """The healthy cards; None for a node that HAMi does not manage."""
    if not (text := annotations.get(_REGISTER, "").strip()):
        return None
    try:
        if text.startswith("["):
            cards = json.loads(text)
        else:
            cards = [
                dict(zip(_OLD_FIELDS, each.split(","), strict=False)) for each in text.split(":") if each
            ]
        return tuple(_card(each) for each in cards if each.get("health") in (True, "true"))
    except (AttributeError, KeyError, TypeError, ValueError):
        # HAMi's scheduler cannot read it either, and gives out nothing there.
        return ()


def read_shares(annotations: Labels) -> tuple[Share, ...]:
    if _ALLOCATED not in annotations:
        return ()
    parts = (each.split(",") for each in annotations[_ALLOCATED].replace(";", ":").split(":"))
    return tuple((each[0], whole_number(each[2]), whole_number(each[3])) for each in parts if len(each) > 3)


def portion(card: Device, mebibytes: int, cores: int, slots: int = 1) -> Portion:
    takes = tuple(zip(dict(card.counters), (slots, mebibytes, cores), strict=True))
    return Portion(card, takes, DEVICE * mebibytes * MIB // max(card.memory, 1))


@dataclass(frozen=True)
class CardAsk:
    number: int
    # Of each card: at least this part of its memory, and at least this many MiB.
    part: Fraction
    mebibytes: int = 0
    # In percent. None for the same part as of the memory.
    cores: int | None = None
    # The pod's annotations that choose among cards.
    filters: tuple[tuple[str, str], ...] = ()

    @cached_property
    def resource(self) -> str:
        return device_resource("HAMi", "", short_hash(repr(replace(self, number=min(self.number, 2))), 12))

    def portions(self, devices: Sequence[Device]) -> list[Portion]:
        cards = (each for each in devices if not each.driver and self._allows(each))
        return [self._portion(each) for each in cards if max(self.mebibytes, 1) * MIB <= each.memory]

    def narrowed(self, chosen: Sequence[Portion]) -> "CardAsk":
        """Left to itself HAMi spreads pods over the cards, and none stays whole."""
        if not chosen:
            return self
        filters = ((USE_CARDS, ",".join(each.device.id for each in chosen)),)
        (_, mebibytes), (_, cores) = chosen[0].takes[1:]
        if (
            self.cores is not None
            or self.part == 1
            or (not self.mebibytes and (self.part * 100).denominator == 1)
        ):
            return replace(self, filters=filters)
        return CardAsk(self.number, Fraction(0), mebibytes, cores, filters)

    def limits(self) -> dict[str, int]:
        """Beside the number of cards."""
        percent = max(int(self.part * 100), 1)
        memory = {MEMORY: self.mebibytes} if self.mebibytes and self.part < 1 else {PERCENT: percent}
        return memory | {CORES: percent if self.cores is None else self.cores}

    def _portion(self, card: Device) -> Portion:
        total = card.memory // MIB
        mebibytes = max(int(total * self.part), self.mebibytes, 1)
        cores = max(int(self.part * 100), 100 * mebibytes // total) if self.cores is None else self.cores
        # All its cores go only to a pod that has the card alone, and nobody joins a card with none left.
        return portion(card, mebibytes, max(cores, 1), card.counters[0][1] if cores == 100 else 1)

    def _allows(self, card: Device) -> bool:
        for key, listed in self.filters:
            names = [each.strip() for each in listed.split(",")]
            if key.endswith("uuid"):
                named = card.id in names
            else:
                named = any(each.upper() in card.description.upper() for each in names)
            if named == ("nouse" in key):
                return False
        return True


def card_ask(gpu: Fraction, memory: int, limits: Mapping[str, int], annotations: Labels) -> CardAsk | None:
    """What a pod asks of a HAMi node, given the limits that it has apart from its bundle's `gpu`."""
    filters = tuple((key, annotations[key]) for key in _FILTERS if annotations.get(key))
    number = max(int(gpu), 1) if gpu else limits.get(WHOLE_RESOURCE, 0)
    if not number:
        return None
    if MEMORY in limits:
        return CardAsk(number, Fraction(0), limits[MEMORY], limits.get(CORES, 0), filters)
    if PERCENT in limits or not gpu:
        return CardAsk(number, Fraction(limits.get(PERCENT, 100), 100), 0, limits.get(CORES, 0), filters)
    # The webhook adds 100 cores to the dry run, which asks for a whole card.
    cores = limits[CORES] if limits.get(CORES, 100) < 100 else None
    return CardAsk(number, min(gpu, Fraction(1)), -(-memory // MIB), cores, filters)


def _card(listed: Mapping[str, str | int]) -> Device:
    name = str(listed["id"])
    slots, mebibytes, cores = (int(listed.get(key, 0)) for key in ("count", "devmem", "devcore"))
    counters = (
        (f"{name} slots", max(slots, 1)),
        (f"{name} memory", mebibytes if slots else 0),
        (f"{name} cores", cores),
    )
    return Device(name, counters, counters, GPU_PARTS, DEVICE, mebibytes * MIB, str(listed.get("type", "")))
