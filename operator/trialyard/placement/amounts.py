"""Resources in integers: cpu in thousandths, everything else in its own unit."""

import math
from collections.abc import Iterable, Mapping
from functools import lru_cache

from trialyard.api.units import parse_quantity

CPU, MEMORY, PODS = "cpu", "memory", "pods"
# GPUs counted in devices, whichever resources a node offers them as.
GPU = "gpu"
# A host port is a resource of which every node has one.
HOST_PORT = "hostPort "
# GPU devices are counted in parts of this size, which every usual number of slices divides.
DEVICE = 720_720
# The GPUs that DRA or HAMi hand out, in such parts.
GPU_PARTS = "gpu parts"
MIB = 2**20
_REQUEST = "request "

Quantity = int | float | str
Amounts = tuple[tuple[str, int], ...]

# Keeps sums over a trial's pods, or a cluster's nodes, within 64 bits.
_LARGEST = 2**50
_BYTE_UNITS = (("Ti", 2**40), ("Gi", 2**30), ("Mi", 2**20), ("Ki", 2**10))


@lru_cache(maxsize=4096)
def amount_of(resource: str, quantity: Quantity) -> int:
    scale = 1000 if resource == CPU else 1
    return min(math.ceil(parse_quantity(quantity) * scale), _LARGEST)


def read_amounts(quantities: Mapping[str, Quantity] | None) -> dict[str, int]:
    return {resource: amount_of(resource, quantity) for resource, quantity in (quantities or {}).items()}


def frozen(amounts: Mapping[str, int]) -> Amounts:
    return tuple(sorted((resource, amount) for resource, amount in amounts.items() if amount > 0))


def summed(parts: Iterable[Iterable[tuple[str, int]]]) -> dict[str, int]:
    total: dict[str, int] = {}
    for part in parts:
        for resource, amount in part:
            total[resource] = total.get(resource, 0) + amount
    return total


def device_resource(device_class: str, detail: str, identity: str) -> str:
    """Stands for the devices that match one request."""
    return f"{_REQUEST}{device_class} device{detail}#{identity}"


def device_class_of(resource: str) -> str | None:
    return resource.split()[1] if resource.startswith(_REQUEST) else None


def is_device(resource: str) -> bool:
    """Whether the ledger derives it from the devices that pods hold."""
    return resource.startswith((_REQUEST, GPU_PARTS)) or resource.endswith(" devices")


def name_of(resource: str) -> str:
    return resource.removeprefix(_REQUEST).partition("#")[0]


def is_extended(resource: str) -> bool:
    return ("/" in resource and not resource.startswith(HOST_PORT)) or is_device(resource)


def is_shared_out(resource: str) -> bool:
    """Whether it counts towards a share of a pool."""
    return resource != PODS and not resource.startswith((HOST_PORT, _REQUEST))


def as_quantity(resource: str, amount: int) -> str:
    return f"{amount}m" if resource == CPU else str(amount)


def figure(resource: str, amount: float) -> str:
    """An amount as people write it: `1.5` of cpu, `2Gi` of memory."""
    if resource == CPU:
        return _decimal(amount / 1000, 3)
    if resource in (MEMORY, "ephemeral-storage") or resource.startswith("hugepages-"):
        for suffix, unit in _BYTE_UNITS:
            if amount >= unit:
                # Rounded down, so that what is free never reads as enough when it is not.
                return _decimal(math.floor(amount / unit * 100) / 100, 2) + suffix
    return _decimal(amount, 3)


def phrase(resource: str, amount: float) -> str:
    if resource == PODS:
        return "1 pod slot" if amount == 1 else f"{amount:.0f} pod slots"
    if device_class_of(resource):
        return f"{amount:.0f} {name_of(resource).replace(' device', ' device' + 's' * (amount != 1), 1)}"
    return f"{figure(resource, amount)} {resource}"


def _decimal(value: float, places: int) -> str:
    if 0 < value < 10.0 ** (1 - places):
        # What is tiny never reads as nothing.
        places = 1 - math.floor(math.log10(value))
    return f"{value:.{places}f}".rstrip("0").rstrip(".")
