"""The kubelet's last check that a pod bound to a node fits on it."""

import functools
import math
from collections import Counter
from dataclasses import dataclass

from trialyard.api.base import Json
from trialyard.api.units import parse_quantity

Amounts = Counter[str]


@dataclass(frozen=True)
class Failure:
    """Why the kubelet itself failed a pod."""

    reason: str
    message: str


@functools.lru_cache(maxsize=4096)
def amount(resource: str, quantity: str) -> int:
    """CPU in thousandths and the rest in units, as in the kubelet's messages."""
    return math.ceil(parse_quantity(quantity) * (1000 if resource == "cpu" else 1))


def amounts(quantities: Json | None) -> Amounts:
    return Counter(
        {resource: amount(resource, quantity) for resource, quantity in (quantities or {}).items()}
    )


def is_sidecar(container: Json) -> bool:
    return container.get("restartPolicy") == "Always"


def _requested(holder: Json) -> Amounts:
    return amounts(holder.get("resources", {}).get("requests"))


def pod_requests(spec: Json) -> Amounts:
    running: Amounts = Counter()
    peak: Amounts = Counter()
    for container in spec.get("initContainers", []):
        peak |= running + _requested(container)
        if is_sidecar(container):
            running += _requested(container)
    for container in spec["containers"]:
        running += _requested(container)
    return Counter({**(running | peak), **_requested(spec), "pods": 1}) + amounts(spec.get("overhead"))


def refusal(requests: Amounts, used: Amounts, allocatable: Amounts) -> Failure | None:
    for resource, requested in requests.items():
        # As in the kubelet, only the scheduler guards a resource that the node does not list.
        if resource in allocatable and used[resource] + requested > allocatable[resource]:
            return Failure(
                f"OutOf{resource}",
                f"Pod was rejected: Node didn't have enough resource: {resource}, requested: {requested}, "
                f"used: {used[resource]}, capacity: {allocatable[resource]}",
            )
    return None
