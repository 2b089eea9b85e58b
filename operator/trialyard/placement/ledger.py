"""Who holds what on every node: everyone's pods, and bookings for pods that do not exist yet.

Each change costs the same however many pods and trials there are.
"""

import itertools
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from trialyard.placement.amounts import Amounts
from trialyard.placement.devices.accounts import DeviceAccounts
from trialyard.placement.entries import NOWHERE, Account, Entry, WaitMark
from trialyard.placement.node_amounts import NodeAmounts
from trialyard.placement.node_rules import Node
from trialyard.placement.pod_counts import PodSet
from trialyard.placement.pod_labels import Labels
from trialyard.placement.pods import PodFacts, Use
from trialyard.placement.shape import DemandKey, PodNeed, Slot
from trialyard.placement.totals import Totals

# A pod still there this long after its grace period is stuck, and nobody waits for its room.
_OVERDUE_SECONDS = 30


class Ledger(Totals):
    def __init__(self) -> None:
        super().__init__()
        self.devices = DeviceAccounts(self)
        self._pods: dict[tuple[str, str], Entry] = {}
        self._bookings: dict[Slot, Entry] = {}
        self._on_node: dict[int, dict[Entry, None]] = {}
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

    def _position(self, name: str) -> int:
        size = self.nodes.size
        position = self.nodes.reserve(name)
        if self.nodes.size > size:
            self._widen(self.nodes.size - size)
        return position

    def _vacate_if_unused(self, position: int) -> None:
        if self.nodes.at[position] is None and not self._on_node.get(position):
            self._on_node.pop(position, None)
            self.nodes.vacate(position)
