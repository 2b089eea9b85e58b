"""A request for DRA devices: a bundle's, or one in a ResourceClaimTemplate."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from trialyard.api.names import short_hash
from trialyard.placement.amounts import GPU_PARTS, MEMORY, device_resource, figure
from trialyard.placement.devices.base import Device, Portion
from trialyard.placement.devices.selectors import NoSuchField, selects


class Choice(NamedTuple):
    device_class: str
    # The class's own come first.
    selectors: tuple[str, ...]
    tolerates_taints: bool = False

    def matches(self, device: Device) -> bool:
        usable = device.driver and (self.tolerates_taints or not device.tainted)
        return bool(usable) and all(selects(each, device.description) for each in self.selectors)


@dataclass(frozen=True)
class Request:
    # Several with `firstAvailable`.
    choices: tuple[Choice, ...]
    number: int = 1
    # The least memory of each GPU, and once they are chosen the most.
    memory: int = 0
    most_memory: int = 0
    # An attribute that its devices must have in common.
    alike_in: str = ""
    # The user's template that holds it. Without one, Trialyard writes the claim.
    template: str = ""
    # Its name there, if the template holds several.
    name: str = ""
    # Whether kube-scheduler writes the claim, for an extended resource.
    implied: bool = False

    @property
    def device_class(self) -> str:
        return self.choices[0].device_class

    @cached_property
    def resource(self) -> str:
        detail = f" for template {self.template}" if self.template else ""
        detail += f" ({self.name})" if self.name else ""
        detail += f" with {figure(MEMORY, self.memory)}" if self.memory else ""
        identity = repr(
            (self.choices, self.memory, self.most_memory, self.alike_in and (self.alike_in, self.number))
        )
        return device_resource(self.device_class, detail, short_hash(identity, 12))

    def portions(self, devices: Sequence[Device]) -> list[Portion]:
        try:
            return self.matching(devices)
        except NoSuchField:
            return []

    def matching(self, devices: Sequence[Device]) -> list[Portion]:
        portions = []
        for position, device in enumerate(devices):
            choice = next((at for at, each in enumerate(self.choices) if each.matches(device)), None)
            group = self._group(device) if self.alike_in and choice is not None else None
            if choice is not None and self._has_memory(device) and group != "":
                # kube-scheduler takes the first that it comes to.
                rank = (choice, device.memory if self.memory else 0, position)
                portions.append(Portion(device, device.takes, device.size, rank, group))
        return portions

    def narrowed(self, chosen: Sequence[Portion]) -> "Request":
        if not self.memory or not chosen:
            return self
        sizes = [each.device.memory for each in chosen]
        return replace(self, memory=min(sizes), most_memory=max(sizes))

    def _has_memory(self, device: Device) -> bool:
        # A bundle may ask for a network card beside its GPU.
        if not device.memory and device.measure != GPU_PARTS:
            return True
        return self.memory <= device.memory <= (self.most_memory or device.memory)

    def _group(self, device: Device) -> str:
        attributes = json.loads(device.description)["attributes"] or {}
        value = attributes.get(self.alike_in) or attributes.get(
            self.alike_in.removeprefix(f"{device.driver}/")
        )
        return repr(value) if value else ""
