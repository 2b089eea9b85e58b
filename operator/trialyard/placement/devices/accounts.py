"""Puts devices in the ledger's terms.

Requests overlap, and parts of two cards do not add up. So each request that a shape makes is a resource of
its own: how many more devices a node could give it. A pod is charged by how much it lowers that number,
other people's pods first. What is free is then exact, and so is the room without any trials.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from trialyard.api.bundles import MAX_DEVICES
from trialyard.placement import gpus
from trialyard.placement.amounts import DEVICE, GPU_PARTS, frozen, is_device, summed
from trialyard.placement.devices.base import Ask, Device, Free, Portion, available, choose
from trialyard.placement.devices.catalog import Catalog, Unavailable
from trialyard.placement.devices.claims import Allocation
from trialyard.placement.devices.requests import Request
from trialyard.placement.devices.slices import SEVERAL, Slices
from trialyard.placement.gpus import hami
from trialyard.placement.node_rules import Node
from trialyard.placement.pods import Use

if TYPE_CHECKING:
    from trialyard.placement.entries import Entry
    from trialyard.placement.ledger import Ledger

_MOST_ASKS = 256


@dataclass(slots=True)
class NodeDevices:
    node: Node
    # With nothing handed out, and now.
    counters: Free
    free: Free = field(default_factory=dict)
    # What has been added to the ledger: what the node has, and what is held by no pod that is on it.
    totals: dict[str, int] = field(default_factory=dict)
    unattached: list[tuple[Use, dict[str, int]]] = field(default_factory=list)
    # Devices of several nodes that pods on this one are about to get.
    promised: set[str] = field(default_factory=set)
    _portions: dict[Ask, list[Portion]] = field(default_factory=dict)

    def portions(self, ask: Ask) -> list[Portion]:
        if ask not in self._portions:
            if len(self._portions) > 2 * _MOST_ASKS:
                self._portions.clear()
            self._portions[ask] = ask.portions(self.node.devices)
        return self._portions[ask]


class DeviceAccounts:
    def __init__(self, ledger: "Ledger") -> None:
        self.catalog = Catalog()
        self.slices = Slices()
        # By position, the nodes that have devices.
        self.on: dict[int, NodeDevices] = {}
        self._ledger = ledger
        self._as_read: dict[str, Node] = {}
        self._asks: dict[str, Ask] = {}
        self._claims: dict[tuple[str, str], Allocation] = {}
        # By device: the claims that hold it, and the nodes that reach it.
        self._holders: dict[str, dict[tuple[str, str], Allocation]] = {}
        self._nodes_of: dict[str, set[int]] = {}

    def complete(self, name: str, node: Node | None) -> Node | None:
        """Adds what other objects say of the node's devices."""
        if node is None:
            self._as_read.pop(name, None)
            return None
        self._as_read[name] = node
        pool = self._ledger.nodes.pool_of(node) if node.gpus or self.catalog.classes else None
        if pool and gpus.awaits_labels(node.labels, node.gpus, pool.gpu_sharing):
            node = replace(node, gpus=(gpus.UNLABELLED,))
        devices = (
            *node.devices,
            *self._with_gpus(self.slices.on(node), pool.gpu_device_class if pool else None),
        )
        if not devices:
            return node
        allocatable, offers, served = {**node.allocatable, **_measures(devices)}, list(node.gpus), []
        for resource, request in self.catalog.served().items():
            if not node.allocatable.get(resource) and (portions := request.portions(devices)):
                served.append((resource, request))
                allocatable[resource] = len(portions)
                if resource == gpus.WHOLE.resource:
                    offers.append(gpus.through_dra(min(each.device.memory for each in portions)))
        offers += [gpus.PARTS] * (GPU_PARTS in allocatable)
        return replace(
            node, allocatable=allocatable, gpus=tuple(offers), devices=devices, served=tuple(served)
        )

    def refresh(self, names: Iterable[str] = (SEVERAL,)) -> bool:
        """After a change to these nodes' slices, or to what bears on all. Returns whether any changed."""
        known = list(self._as_read) if SEVERAL in names else [each for each in names if each in self._as_read]
        return sum(self._ledger.put_node(name, self._as_read[name]) for name in known) > 0

    def put_claim(self, namespace: str, name: str, allocation: Allocation | None) -> bool:
        key, old = (namespace, name), self._claims.pop((namespace, name), None)
        if allocation:
            self._claims[key] = allocation
        if old == allocation:
            return False
        before, after = (set(each.devices if each else ()) for each in (old, allocation))
        for device in before:
            del self._holders[device][key]
            if not self._holders[device]:
                del self._holders[device]
        for device in after if allocation else ():
            self._holders.setdefault(device, {})[key] = self._claims[key]
        for position in {
            position for device in before | after for position in self._nodes_of.get(device, ())
        }:
            self.recount(position)
        return True

    def node_changed(self, position: int) -> None:
        node, old = self._ledger.nodes.at[position], self.on.pop(position, None)
        if old:
            self._apply(position, old, -1)
            for device in old.node.devices:
                self._nodes_of.get(device.id, set()).discard(position)
                if not self._nodes_of.get(device.id):
                    self._nodes_of.pop(device.id, None)
            for entry in self._ledger.on_node(position):
                self._ledger.recharge(entry, None)
        if node and node.devices:
            self.on[position] = NodeDevices(
                node, dict(each for device in node.devices for each in device.counters)
            )
            for device in node.devices:
                self._nodes_of.setdefault(device.id, set()).add(position)
            self.recount(position)

    def track(self, asks: Iterable[Ask]) -> None:
        """From now on the ledger counts these."""
        new = {ask.resource: ask for ask in asks if ask.resource not in self._asks}
        self._asks |= new
        for position, here in self.on.items() if new else ():
            if any(map(here.portions, new.values())):
                self.recount(position)

    def forget_if_many(self) -> None:
        """Between cycles. Layouts are then made anew, and track what is still asked for."""
        if len(self._asks) > _MOST_ASKS:
            self._asks.clear()
            self._ledger.nodes.version += 1
            for position in self.on:
                self.recount(position)

    def recount(self, position: int, pass_on: bool = True) -> None:
        ledger, here = self._ledger, self.on[position]
        holders, promised_before = self._holdings(position, here), here.promised
        self._apply(position, here, -1)
        free, asks = dict(here.counters), [ask for ask in self._asks.values() if here.portions(ask)]
        counts = here.totals = {ask.resource: available(ask, here.portions(ask), free) for ask in asks}
        here.unattached, here.promised = [], set()
        for holder, portions, pending in holders:
            for portion in portions:
                portion.take(free)
            before = counts
            if portions:
                counts = {ask.resource: available(ask, here.portions(ask), free) for ask in asks}
            amounts = summed([[(each.device.measure, each.size) for each in portions]])
            amounts |= {resource: before[resource] - count for resource, count in counts.items()}
            if isinstance(holder, Use):
                here.unattached.append((holder, amounts))
                continue
            plain = (each for each in holder.facts.charge.requests if not is_device(each[0]))
            ledger.recharge(holder, frozen(dict(plain) | amounts))
            here.promised |= {each.device.id for each in pending if each.device.on_several_nodes}
        here.free = free
        self._apply(position, here, 1)
        changed = here.promised ^ promised_before if pass_on else ()
        for other in {other for device in changed for other in self._nodes_of.get(device, ())} - {position}:
            self.recount(other, pass_on=False)

    def _holdings(
        self, position: int, here: NodeDevices
    ) -> list[tuple["Entry | Use", list[Portion], list[Portion]]]:
        """Who holds what, trials last, and which of that is only expected."""
        entries = sorted(self._ledger.on_node(position), key=lambda each: each.serial)
        cards = {each.id: each for each in here.node.devices if not each.driver}
        held: dict[Entry | Use, list[Portion]] = {
            entry: [
                hami.portion(cards[card], *amounts) for card, *amounts in entry.facts.cards if card in cards
            ]
            for entry in entries
            if entry.use is not Use.PLACEHOLDER
        }
        for device in here.node.devices:
            for holder in self._holders_of(device, position):
                held.setdefault(holder, []).append(Portion(device, device.takes, device.size))
        free = dict(here.counters)
        for portion in (portion for portions in held.values() for portion in portions):
            portion.take(free)
        expected: dict[Entry | Use, list[Portion]] = {}
        for entry in (each for each in entries if each.facts.use is Use.TRIAL):
            # A pod's claims are allocated together, but seen one after another.
            seen = {each.device.id for each in held[entry]}
            for ask in entry.asks or self._asks_before_restart(entry):
                portions = here.portions(ask)
                if own := [each.device.id for each in portions if each.device.id in seen][
                    : ask.number or None
                ]:
                    seen.difference_update(own)
                else:
                    expected.setdefault(entry, []).extend(choose(ask, portions, free))
        order = sorted(
            held, key=lambda each: (each if isinstance(each, Use) else each.facts.use) >= Use.TRIAL
        )
        return [(each, held[each] + expected.get(each, []), expected.get(each, [])) for each in order]

    def _asks_before_restart(self, entry: "Entry") -> list[Ask]:
        """As the pod's variable has them."""
        known = ((self._asks.get(resource), n) for resource, n in entry.facts.charge.requests)
        return [ask for ask, n in known if ask for _ in range(min(n // (ask.number or n), MAX_DEVICES))]

    def _holders_of(self, device: Device, position: int) -> Iterator["Entry | Use"]:
        """A pod on this node, or else what the holder's room is used for."""
        claims = self._holders.get(device.id, {})
        for claim in claims.values():
            pods = (self._ledger.pod(claim.namespace, name) for name in claim.pods)
            if (entry := next(filter(None, pods), None)) is None:
                yield Use.LEAVING if claim.ends_with_pod else Use.FOREIGN
            elif entry.use is not Use.PLACEHOLDER:
                # A claim of the user's own stays allocated when our pod has gone, if others use it too.
                yield Use.FOREIGN if len(claim.pods) > 1 else entry if entry.node == position else entry.use
        others = self._nodes_of[device.id] - {position} if device.on_several_nodes and not claims else ()
        if any(device.id in self.on[other].promised for other in others):
            yield Use.TRIAL

    def _apply(self, position: int, here: NodeDevices, times: int) -> None:
        ledger = self._ledger
        for per_node in (ledger.allocatable, ledger.free):
            per_node.add(position, here.totals.items(), times)
        for use, amounts in here.unattached:
            ledger.free.add(position, amounts.items(), -times)
            ledger.held[use].add(position, amounts.items(), times)
            ledger.background_version += use < Use.TRIAL

    def _with_gpus(self, devices: list[Device], device_class: str | None) -> list[Device]:
        """What a pool takes its GPUs from is a GPU, whatever its driver is called."""
        try:
            request: Request | None = self.catalog.request(device_class, 1) if device_class else None
        except Unavailable:
            return devices
        named = {each.device.id for each in request.portions(devices)} if request else set()
        return [
            each._replace(measure=GPU_PARTS, size=DEVICE)
            if each.id in named and each.measure != GPU_PARTS
            else each
            for each in devices
        ]


def _measures(devices: Sequence[Device]) -> dict[str, int]:
    """Where a card is listed both whole and in parts, it counts once."""
    free, totals = dict(each for device in devices for each in device.counters), dict[str, int]()
    for device in sorted(devices, key=lambda each: -each.size):
        if (whole := Portion(device, device.takes, device.size)).times(free):
            whole.take(free)
            totals[device.measure] = totals.get(device.measure, 0) + device.size
    return totals
