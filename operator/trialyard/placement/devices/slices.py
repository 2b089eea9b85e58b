"""The devices that DRA drivers publish in ResourceSlices, and the nodes that reach them."""

from collections.abc import Iterator
from typing import NamedTuple

from trialyard.api.base import Json
from trialyard.placement.amounts import DEVICE, GPU_PARTS, MEMORY, amount_of
from trialyard.placement.devices.base import Counters, Device
from trialyard.placement.devices.selectors import describe
from trialyard.placement.gpus.mig import part_of_card
from trialyard.placement.node_rules import Node, NodeRules, Terms, read_terms

# Stands for the name of a node, where devices can be reached from several.
SEVERAL = ""
# How often a device that allows it can be allocated is left to kube-scheduler.
_MANY_ALLOCATIONS = 1024

_Pool = tuple[str, str]


class _Listed(NamedTuple):
    device: Device
    node: str
    reach: Terms | None


class _Slice(NamedTuple):
    generation: int
    slices_in_pool: int
    devices: tuple[_Listed, ...]
    counters: Counters


def device_id(driver: str, pool: str, name: str) -> str:
    return f"{driver} {pool} {name}"


class Slices:
    def __init__(self) -> None:
        self._pool_of: dict[str, _Pool] = {}
        self._pools: dict[_Pool, dict[str, _Slice]] = {}
        # By node and pool.
        self._usable: dict[str, dict[_Pool, list[_Listed]]] = {}
        self._nodes_of: dict[_Pool, set[str]] = {}

    def put(self, name: str, resource_slice: Json | None) -> set[str]:
        """None removes it. Returns the nodes whose devices may have changed."""
        if resource_slice:
            spec = resource_slice["spec"]
            pool = self._pool_of[name] = spec["driver"], spec["pool"]["name"]
            self._pools.setdefault(pool, {})[name] = _read(spec)
        elif name in self._pool_of:
            pool = self._pool_of.pop(name)
            del self._pools[pool][name]
        else:
            return set()
        before = self._nodes_of.pop(pool, set())
        for node in before:
            del self._usable[node][pool]
            if not self._usable[node]:
                del self._usable[node]
        for listed in _current(self._pools[pool]):
            self._usable.setdefault(listed.node, {}).setdefault(pool, []).append(listed)
            self._nodes_of.setdefault(pool, set()).add(listed.node)
        if not self._pools[pool]:
            del self._pools[pool]
        return before | self._nodes_of.get(pool, set())

    def on(self, node: Node) -> list[Device]:
        if not self._usable:
            return []
        pools = [
            *sorted(self._usable.get(node.name, {}).items()),
            *sorted(self._usable.get(SEVERAL, {}).items()),
        ]
        bare = Node(node.name, node.labels, {})
        return [
            each.device
            for _, listed in pools
            for each in listed
            if each.reach is None or not NodeRules(affinity=each.reach).bar(bare)
        ]


def _current(slices: dict[str, _Slice]) -> Iterator[_Listed]:
    """Only a pool's highest generation counts, and only once all its slices are there."""
    generation = max((each.generation for each in slices.values()), default=0)
    latest = [each for _, each in sorted(slices.items()) if each.generation == generation]
    if not latest or len(latest) != latest[0].slices_in_pool:
        return
    totals = {counter: total for each in latest for counter, total in each.counters}
    for listed in (listed for each in latest for listed in each.devices):
        common = tuple((counter, totals.get(counter, 0)) for counter, _ in listed.device.takes[1:])
        yield listed._replace(device=listed.device._replace(counters=listed.device.counters + common))


def _read(spec: Json) -> _Slice:
    devices = tuple(_read_device(spec, each) for each in spec.get("devices") or ())
    counters = _counters(spec, spec.get("sharedCounters"), "name")
    return _Slice(spec["pool"].get("generation", 0), spec["pool"]["resourceSliceCount"], devices, counters)


def _read_device(spec: Json, listed: Json) -> _Listed:
    driver, where = spec["driver"], listed if spec.get("perDeviceNodeSelection") else spec
    name = device_id(driver, spec["pool"]["name"], listed["name"])

    def field(part: str, key: str, kind: str) -> str:
        fields = listed.get(part) or {}
        return str((fields.get(key) or fields.get(f"{driver}/{key}") or {}).get(kind, ""))

    is_gpu, shared = "gpu" in driver.split("."), listed.get("allowMultipleAllocations")
    part = part_of_card(
        field("attributes", "profile", "string"), field("attributes", "productName", "string")
    )
    device = Device(
        id=name,
        counters=((name, _MANY_ALLOCATIONS if shared else 1),),
        takes=((name, 1), *_counters(spec, listed.get("consumesCounters"), "counterSet")),
        measure=GPU_PARTS if is_gpu else f"{driver} devices",
        size=0 if shared else int((part or 1) * DEVICE) if is_gpu else 1,
        memory=amount_of(MEMORY, field("capacity", "memory", "value") or 0),
        description=describe(driver, listed),
        driver=driver,
        tainted=any(each["effect"] != "None" for each in listed.get("taints") or ()),
        on_several_nodes=not where.get("nodeName"),
    )
    return _Listed(device, where.get("nodeName") or SEVERAL, read_terms(where.get("nodeSelector")))


def _counters(spec: Json, sets: list[Json] | None, name_field: str) -> Counters:
    return tuple(
        (
            device_id(spec["driver"], spec["pool"]["name"], f"{each[name_field]} {name}"),
            amount_of("", counter["value"]),
        )
        for each in sets or ()
        for name, counter in each["counters"].items()
    )
