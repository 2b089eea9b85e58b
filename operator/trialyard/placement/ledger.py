"""Who holds what on every node: everyone's pods, and bookings for pods that do not exist yet.

Each change costs the same however many pods and trials there are.
"""

import itertools
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

from trialyard.placement.amounts import DEVICE, GPU, HOST_PORT, Amounts, is_shared_out
from trialyard.placement.devices.accounts import DeviceAccounts
from trialyard.placement.entries import NOWHERE, Account, Entry, WaitMark
from trialyard.placement.node_amounts import Ints, NodeAmounts, zeros
from trialyard.placement.node_rules import Node
from trialyard.placement.nodes import NodeTable
from trialyard.placement.pod_counts import PodCounts, PodSet
from trialyard.placement.pod_labels import Labels
from trialyard.placement.pods import PodFacts, Use
from trialyard.placement.quota import Quotas, Stage
from trialyard.placement.shape import DemandKey, PodNeed, Slot

# A pod still there this long after its grace period is stuck, and nobody waits for its room.
_OVERDUE_SECONDS = 30


class Ledger:
    def __init__(self) -> None:
        self.nodes = NodeTable()
        self.quotas = Quotas()
        self.devices = DeviceAccounts(self)
        self.allocatable = NodeAmounts(self._unused_row)
        self.free = NodeAmounts(self._unused_row)
        self.held = {use: NodeAmounts(self._zero_row) for use in Use}
        # Of the pods that are not trials', by their Kubernetes priority.
        self.by_priority: dict[tuple[int, Use], NodeAmounts] = {}
        self.counts = PodCounts()
        self.accounts: dict[str, Account] = {}
        self.marks: dict[DemandKey, WaitMark] = {}
        # Ordered sets. A leaving pod has the time by which it should be gone, once that is known.
        self.warm: dict[Entry, None] = {}
        self.leaving: dict[Entry, float | None] = {}
        self.placeholders: dict[Entry, None] = {}
        # Changes with the room that would be left were there no trials.
        self.background_version = 0
        self._pods: dict[tuple[str, str], Entry] = {}
        self._bookings: dict[Slot, Entry] = {}
        self._on_node: dict[int, dict[Entry, None]] = {}
        self._claim_nodes: dict[tuple[str, str], Counter[int]] = {}
        self._serials = itertools.count(1)
        self._undo: list[Callable[[], object]] | None = None

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """If the block raises, its bookings are released and its pods go back to their former use."""
        steps = self._undo = []
        try:
            yield
        except BaseException:
            self._undo = None
            for step in reversed(steps):
                step()
            raise
        finally:
            self._undo = None

    def pod(self, namespace: str, name: str) -> Entry | None:
        return self._pods.get((namespace, name))

    def on_node(self, node: int) -> list[Entry]:
        return list(self._on_node.get(node, ()))

    def claim_nodes(self, namespace: str, claim: str) -> list[int]:
        return list(self._claim_nodes.get((namespace, claim), ()))

    def put_node(self, name: str, node: Node | None) -> bool:
        """None removes it. Returns whether anything changed, as `put_pod` does."""
        position = self._position(name)
        old, node = self.nodes.at[position], self.devices.complete(name, node)
        if old != node:
            # What a unit of GPU stands for can change with the node.
            entries = [entry for entry in self.on_node(position) if entry.use is Use.TRIAL]
            for entry in entries:
                self._count_share(entry, -1)
            for each, times in ((old, -1), (node, 1)):
                for per_node in (self.allocatable, self.free):
                    per_node.add(position, each.allocatable.items() if each else (), times)
            self.nodes.put(position, node)
            for entry in entries:
                self._count_share(entry, 1)
            self.devices.node_changed(position)
        self._vacate_if_unused(position)
        return old != node

    def put_pod(self, namespace: str, name: str, facts: PodFacts | None) -> bool:
        """None removes it. A booking under the same name gives way."""
        key = (sys.intern(namespace), name)
        old = self._pods.get(key)
        if old is None and facts is None:
            return False
        if old is not None:
            if old.facts == facts and not old.booked:
                return False
            self._leave(self._pods.pop(key))
        if facts is not None:
            entry = self._pods[key] = Entry(*key, facts, facts.use)
            if facts.use is Use.TRIAL:
                self._carry_over(entry, old)
            self._enter(entry)
        return True

    def book(self, slot: Slot, namespace: str, facts: PodFacts, need: PodNeed) -> None:
        entry = self._bookings[slot] = Entry(
            namespace, "", facts, Use.TRIAL, next(self._serials), slot, need=need
        )
        entry.asks = slot.devices.asks if slot.devices else ()
        self._enter(entry)
        if self._undo is not None:
            self._undo.append(partial(self.release, slot))

    def booking(self, slot: Slot) -> Entry:
        return self._bookings[slot]

    def name_booking(self, slot: Slot, namespace: str, name: str) -> None:
        if (namespace, name) in self._pods and not self._pods[namespace, name].booked:
            self.release(slot)
        elif entry := self._bookings.get(slot):
            self.put_pod(namespace, name, None)
            entry.name = name
            self._pods[namespace, name] = entry

    def release(self, slot: Slot) -> bool:
        entry = self._bookings.get(slot)
        if entry is not None:
            self._pods.pop((entry.namespace, entry.name), None)
            self._leave(entry)
        return entry is not None

    def set_use(self, entry: Entry, use: Use) -> None:
        """Moves a trial's pod between running, warm and leaving."""
        if use is entry.use:
            return
        if self._undo is not None:
            self._undo.append(partial(self.set_use, entry, entry.use))
        self._count_use(entry, -1)
        if entry.use is Use.WARM and use is Use.TRIAL:
            entry.serial = next(self._serials)
        entry.use = use
        self._count_use(entry, 1)

    def recharge(self, entry: Entry, with_devices: Amounts | None) -> None:
        if entry.with_devices != with_devices:
            deadline = self.leaving.get(entry)
            self._count(entry, -1)
            entry.with_devices = with_devices
            self._count(entry, 1)
            if deadline is not None:
                self.leaving[entry] = deadline

    def set_warm(self, namespace: str, name: str, warm: bool) -> None:
        entry = self._pods.get((namespace, name))
        if entry is None or entry.facts.use is not Use.TRIAL or entry.facts.grace_seconds is not None:
            return
        if warm or entry.use is Use.WARM:
            self.set_use(entry, Use.WARM if warm else Use.TRIAL)

    def expect_gone(self, entry: Entry, by: float) -> None:
        self.set_use(entry, Use.LEAVING)
        self.leaving[entry] = by + _OVERDUE_SECONDS

    def give_up_on_overdue(self, now: float) -> None:
        for entry, deadline in list(self.leaving.items()):
            if deadline is None:
                self.expect_gone(entry, now + (entry.facts.grace_seconds or 0))
            elif deadline <= now:
                entry.overdue = True
                self.set_use(entry, Use.TRIAL if entry.facts.grace_seconds is None else Use.FOREIGN)

    def row_of(self, pods: PodSet) -> str:
        """The row that counts these pods, from the first time that it is asked for."""
        if row := self.counts.rows.get(pods):
            return row
        row = self.counts.add(pods)
        for entry in itertools.chain.from_iterable(self._on_node.values()):
            facts = entry.facts
            if entry.use is not Use.PLACEHOLDER and self.counts.contains(
                pods, facts.identity, facts.grace_seconds is not None
            ):
                entry.counts += ((row, 1),)
                self.free[row][entry.node] -= 1
                for held in self._holding(entry):
                    held[row][entry.node] += 1
        return row

    def forget_counts(self) -> None:
        """Not while a room that was worked out is in use."""
        for entry in itertools.chain.from_iterable(self._on_node.values()):
            entry.counts = ()
        own = (account.held for account in self.accounts.values() if account.held is not None)
        for per_node in (self.free, *self._all_held(), *own):
            for row in self.counts.rows.values():
                per_node.pop(row, None)
        self.counts.clear()

    def put_namespace(self, name: str, labels: Labels | None) -> bool:
        known = self.counts.namespace_labels
        if known.get(name) == labels:
            return False
        known.pop(name, None)
        if labels is not None:
            known[name] = labels
        if matters := self.counts.go_by_namespace_labels():
            self.forget_counts()
        return matters

    def mark(self, key: DemandKey, namespace: str, needs: tuple[PodNeed, ...]) -> WaitMark:
        if key not in self.marks:
            self.marks[key] = WaitMark(next(self._serials), NodeAmounts(self._zero_row), namespace, needs)
        return self.marks[key]

    def pods_on(self, owner: str) -> Ints | None:
        """How many pods the owner has on each node, leaving ones too."""
        account = self.accounts.get(owner)
        if account and account.pods_on is None:
            nodes = [entry.node for entry in account.entries]
            account.pods_on = np.bincount(nodes, minlength=self.nodes.size).astype(np.int64)
        return account.pods_on if account else None

    def held_by(self, owner: str) -> NodeAmounts:
        """What the owner's trials hold on each node."""
        account = self.accounts.get(owner) or Account()
        if account.held is None:
            account.held = NodeAmounts(self._zero_row)
            for entry in account.entries:
                if entry.use is Use.TRIAL:
                    account.held.add(entry.node, entry.takes)
        return account.held

    def room(self, *gone: Use) -> NodeAmounts:
        """What would be free without the pods of these uses."""
        return NodeAmounts(
            lambda resource: sum((self.held[use][resource] for use in gone), self.free[resource] + 0)
        )

    def idle(self) -> Iterator[Entry]:
        """Trials' pods that are leaving, or that would for the asking."""
        return itertools.chain(self.leaving, self.warm)

    def measures(self, node: int, requests: Amounts) -> list[tuple[str, int]]:
        """The requests as shares count them: every kind of GPU resource as parts of a device."""
        known = self.nodes.at[node]
        sizes = {offer.resource: int(offer.size * DEVICE) for offer in known.gpus} if known else {}
        return [
            (GPU, amount * sizes[resource]) if resource in sizes else (resource, amount)
            for resource, amount in requests
            if is_shared_out(resource)
        ]

    def _carry_over(self, entry: Entry, old: Entry | None) -> None:
        entry.serial = old.serial if old else next(self._serials)
        if entry.facts.grace_seconds is not None:
            entry.use = Use.LEAVING
        elif old and old.facts.use is Use.TRIAL:
            entry.use, entry.overdue, entry.earned = old.use, old.overdue, old.earned
            entry.need, entry.asks = old.need, old.asks

    def _enter(self, entry: Entry) -> None:
        if entry.facts.node is not None:
            entry.node = self._position(entry.facts.node)
            self._on_node.setdefault(entry.node, {})[entry] = None
            if self.counts.rows and entry.use is not Use.PLACEHOLDER:
                entry.counts = self.counts.of(entry.facts.identity, entry.facts.grace_seconds is not None)
            if entry.facts.owner:
                self.accounts.setdefault(entry.facts.owner, Account()).entries.add(entry)
        self._count(entry, 1)
        if entry.node in self.devices.on:
            self.devices.recount(entry.node)

    def _leave(self, entry: Entry) -> None:
        if entry.slot:
            del self._bookings[entry.slot]
        self._count(entry, -1)
        if entry.node == NOWHERE:
            return
        if owner := entry.facts.owner:
            self.accounts[owner].entries.remove(entry)
            if not self.accounts[owner].entries:
                del self.accounts[owner]
        del self._on_node[entry.node][entry]
        if entry.node in self.devices.on:
            self.devices.recount(entry.node)
        self._vacate_if_unused(entry.node)

    def _count(self, entry: Entry, times: int) -> None:
        # A quota forgets a terminating pod after its grace period, and its status tells when.
        stage: Stage = (
            "booked" if entry.booked else "seen" if entry.facts.grace_seconds is None else "terminating"
        )
        self.quotas.count(entry.namespace, entry.facts.charge, stage, times, entry.facts.use >= Use.TRIAL)
        self._count_use(entry, times)
        if entry.node == NOWHERE or entry.use is Use.PLACEHOLDER:
            return
        self.free.add(entry.node, entry.takes, -times)
        self.counts.count_terms(entry.facts.identity, times)
        self.counts.version += bool(entry.counts)
        if entry.facts.owner and (pods_on := self.accounts[entry.facts.owner].pods_on) is not None:
            pods_on[entry.node] += times
        for claim in entry.facts.claims:
            nodes = self._claim_nodes.setdefault((entry.namespace, claim), Counter())
            nodes[entry.node] += times
            if not nodes[entry.node]:
                del nodes[entry.node]
            if not nodes:
                del self._claim_nodes[entry.namespace, claim]

    def _count_use(self, entry: Entry, times: int) -> None:
        if entry.use is Use.PLACEHOLDER:
            _include(self.placeholders, entry, times)
            return
        if entry.node == NOWHERE:
            return
        for held in self._holding(entry):
            held.add(entry.node, entry.takes, times)
        if entry.use in (Use.DAEMON, Use.FOREIGN) or entry.facts.owner is None:
            self.background_version += 1
            return
        account = self.accounts[entry.facts.owner]
        if entry.use is Use.LEAVING:
            _include(self.leaving, entry, times)
        elif entry.use is Use.WARM:
            _include(self.warm, entry, times)
            _include(account.warm, entry, times)
        else:
            self._count_share(entry, times)
            account.charges[entry.facts.charge] += times
            for (owner, _), mark in self.marks.items():
                if entry.namespace == mark.namespace and mark.is_newer(owner, entry):
                    mark.charges[entry.facts.charge] += times

    def _holding(self, entry: Entry) -> Iterator[NodeAmounts]:
        """The sums that the pod is part of."""
        yield self.held[entry.use]
        if entry.facts.owner is None:
            key = entry.facts.priority, entry.use
            if key not in self.by_priority:
                self.by_priority[key] = NodeAmounts(self._zero_row)
            yield self.by_priority[key]
        elif entry.use is Use.TRIAL:
            if (own := self.accounts[entry.facts.owner].held) is not None:
                yield own
            yield from (mark.newer for (owner, _), mark in self.marks.items() if mark.is_newer(owner, entry))

    def _all_held(self) -> list[NodeAmounts]:
        return [
            *self.held.values(),
            *self.by_priority.values(),
            *(mark.newer for mark in self.marks.values()),
        ]

    def _count_share(self, entry: Entry, times: int) -> None:
        measures = self.accounts[entry.facts.owner or ""].measures
        for measure, amount in self.measures(entry.node, entry.requests):
            measures[measure] += amount * times

    def _position(self, name: str) -> int:
        size = self.nodes.size
        position = self.nodes.reserve(name)
        if self.nodes.size > size:
            self._widen(self.nodes.size - size)
        return position

    def _widen(self, added: int) -> None:
        for per_node in (self.allocatable, self.free):
            for resource, row in per_node.items():
                per_node[resource] = np.concatenate([row, self._unused_row(resource)[:added]])
        for per_node in self._all_held():
            for resource, row in per_node.items():
                per_node[resource] = np.concatenate([row, zeros(added)])
        for account in self.accounts.values():
            account.pods_on = account.held = None

    def _vacate_if_unused(self, position: int) -> None:
        if self.nodes.at[position] is None and not self._on_node.get(position):
            self._on_node.pop(position, None)
            self.nodes.vacate(position)

    def _zero_row(self, _resource: str) -> Ints:
        return zeros(self.nodes.size)

    def _unused_row(self, resource: str) -> Ints:
        return zeros(self.nodes.size) + resource.startswith(HOST_PORT)


def _include(members: "dict[Entry, None] | dict[Entry, float | None]", entry: Entry, times: int) -> None:
    if times > 0:
        members[entry] = None
    else:
        del members[entry]
