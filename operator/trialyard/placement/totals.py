"""The sums that the ledger keeps up: what is free, and what is held by use, priority, owner and wait."""

import itertools
from collections import Counter
from collections.abc import Iterator

import numpy as np

from trialyard.placement.amounts import DEVICE, GPU, HOST_PORT, Amounts, is_shared_out
from trialyard.placement.entries import NOWHERE, Account, Entry, WaitMark
from trialyard.placement.node_amounts import Ints, NodeAmounts, zeros
from trialyard.placement.nodes import NodeTable
from trialyard.placement.pod_counts import PodCounts
from trialyard.placement.pods import Use
from trialyard.placement.quota import Quotas, Stage
from trialyard.placement.shape import DemandKey


class Totals:
    def __init__(self) -> None:
        self.nodes = NodeTable()
        self.quotas = Quotas()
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
        self._claim_nodes: dict[tuple[str, str], Counter[int]] = {}

    def claim_nodes(self, namespace: str, claim: str) -> list[int]:
        return list(self._claim_nodes.get((namespace, claim), ()))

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

    def _widen(self, added: int) -> None:
        for per_node in (self.allocatable, self.free):
            for resource, row in per_node.items():
                per_node[resource] = np.concatenate([row, self._unused_row(resource)[:added]])
        for per_node in self._all_held():
            for resource, row in per_node.items():
                per_node[resource] = np.concatenate([row, zeros(added)])
        for account in self.accounts.values():
            account.pods_on = account.held = None

    def _zero_row(self, _resource: str) -> Ints:
        return zeros(self.nodes.size)

    def _unused_row(self, resource: str) -> Ints:
        return zeros(self.nodes.size) + resource.startswith(HOST_PORT)


def _include(members: "dict[Entry, None] | dict[Entry, float | None]", entry: Entry, times: int) -> None:
    if times > 0:
        members[entry] = None
    else:
        del members[entry]
