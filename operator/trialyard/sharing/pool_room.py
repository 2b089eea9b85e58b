"""A pool's room during one cycle: the ledger's, less what is held for those earlier in line.

Here "quota" is all that bounds a namespace: its ResourceQuotas, and its entry in the pool's `limits`.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np

from trialyard.api.config import Pool
from trialyard.placement.charge import Charge
from trialyard.placement.entries import NOWHERE, Entry
from trialyard.placement.finder import TRIAL_USES, Finder, Found
from trialyard.placement.layout import Layout
from trialyard.placement.node_amounts import Floats, NodeAmounts, zeros
from trialyard.placement.pods import Use
from trialyard.placement.quota import Charges
from trialyard.placement.shape import DemandKey
from trialyard.sharing.demand import Demand
from trialyard.sharing.limits import Limits
from trialyard.sharing.queued_demand import QueuedDemand
from trialyard.sharing.shares import Measures, measure_found, measure_pods


def distance(layout: Layout, room: NodeAmounts) -> Floats:
    """How far each node is from having room. Keeping the nearest holds from cycle to cycle."""
    whole = [(resource, np.maximum(amount, 1)) for resource, amount in layout.whole_ask.items()]
    return np.asarray(sum(np.maximum(1 - room[resource] / amount, 0) for resource, amount in whole))


class PoolRoom:
    def __init__(self, finder: Finder, pool: Pool, demands: Sequence[Demand]) -> None:
        self.finder = finder
        self.ledger = finder.ledger
        self.held = NodeAmounts(lambda _: zeros(self.ledger.nodes.size))
        # Those for whom room is held, in line order.
        self.holders: dict[DemandKey, Demand] = {}
        # By namespace, the first for whom quota is held.
        self._quota_holders: dict[str, Demand] = {}
        self._held_quota: dict[str, Charges] = {}
        self._held_limit: dict[str, Counter[str]] = {}
        self._demands = demands
        self._shapes = Counter(demand.owner for demand in demands)
        self.limits = Limits(self.ledger, pool)

    def has_quota(self, namespace: str) -> bool:
        return self.ledger.quotas.apply_to(namespace) or self.limits.apply_to(namespace)

    def now(self) -> NodeAmounts:
        """What can be booked. Those ahead take the room of warm and leaving pods before any of this."""
        if not self.holders:
            return self.ledger.free
        soon = self.soon()
        return NodeAmounts(lambda resource: np.minimum(self.ledger.free[resource], soon[resource]))

    def soon(self) -> NodeAmounts:
        return self.without(Use.LEAVING, Use.WARM)

    def without(self, *gone: Use) -> NodeAmounts:
        room = self.ledger.room(*gone)
        return NodeAmounts(lambda resource: room[resource] - self.held[resource]) if self.holders else room

    def spare(self, resource: str, node: int, *gone: Use) -> int:
        """One amount of `without`."""
        amount = self.ledger.free[resource][node] + sum(self.ledger.held[use][resource][node] for use in gone)
        return int(amount - self.held[resource][node])

    def hold(self, demand: Demand, found: Found) -> None:
        self.finder.take(demand.shape, found, self.held, -1)
        self.holders[demand.key] = demand
        self.hold_quota(demand, found)

    def hold_everywhere(self, demand: Demand, amounts: NodeAmounts) -> None:
        for resource, row in amounts.items():
            self.held[resource] += row
        self.holders[demand.key] = demand

    def hold_quota(self, demand: Demand, found: Found) -> None:
        if self.has_quota(demand.namespace):
            self._quota_holders.setdefault(demand.namespace, demand)
            self._held_limit.setdefault(demand.namespace, Counter()).update(measure_found(self.ledger, found))
            self._held_quota.setdefault(demand.namespace, Counter()).update(
                found.layout.charges(found.placements)
            )

    def ahead_of(self, demand: Demand, short_of_quota: bool) -> Demand | None:
        """For whom the room, or the quota, is held that this demand would otherwise get."""
        quota, nodes = [self._quota_holders.get(demand.namespace)], self.holders.values()
        holders = chain(quota, nodes) if short_of_quota else chain(nodes, quota)
        return next((each for each in holders if each and each is not demand), None)

    def within_quota_now(self, queued: QueuedDemand, found: Found) -> bool:
        if not self._within_limit(queued, found, (), None):
            return False
        if not self.ledger.quotas.apply_to(queued.demand.namespace):
            return True
        freed = self._freed(queued.demand.namespace, ())
        return self.finder.shortfall(queued.shape, found, freed, queued.growing) is None

    def within_quota(
        self, queued: QueuedDemand, found: Found, gone: Iterable[Entry], ended: Charges | None = None
    ) -> bool:
        """Whether the namespace's quotas would take these pods once those are gone, and those charges too."""
        namespace = queued.demand.namespace
        if not self.has_quota(namespace):
            return True
        gone = list(gone)
        if not self._within_limit(queued, found, gone, ended):
            return False
        freed = self._freed(namespace, gone)
        freed.update(ended)
        return self.finder.shortfall(queued.shape, found, freed, queued.growing, settled=True) is None

    def can_spare(self, warm: Entry) -> bool:
        """Whether those ahead can do without this warm pod's room and quota."""
        if self.holders and any(
            self.spare(resource, warm.node, Use.LEAVING, Use.WARM) < amount
            for resource, amount in warm.requests
        ):
            return False
        if warm.namespace not in self._held_quota:
            return True
        if self._passes_limit(warm, self._freed_limit(warm.namespace, self.ledger.idle())):
            return False
        freed = self._freed(warm.namespace, self.ledger.idle())
        wanted = Counter([warm.facts.charge])
        return self.ledger.quotas.shortfall(warm.namespace, wanted, freed=freed, settled=True) is None

    def is_past_limit(self, warm: Entry) -> bool:
        """Whether a limit that was lowered leaves no room for this warm pod."""
        if not self.limits.apply_to(warm.namespace):
            return False
        return self._passes_limit(warm, self.limits.measure(warm.namespace, self.ledger.idle()))

    def attainable(self, queued: QueuedDemand) -> Found | None:
        """Where its next trials would fit, were the pool free of trials. Quotas are not asked."""
        return next(queued.find(self.ledger.room(*TRIAL_USES)), None)

    def without_rivals(self, queued: QueuedDemand) -> Found | None:
        """The same while its own trials stay."""
        return next(queued.find(self.room_without_rivals(queued.demand)), None)

    def room_without_rivals(self, demand: Demand) -> NodeAmounts:
        """Its owner's trials of other shapes are rivals too."""
        room, own = self.ledger.room(*TRIAL_USES), self.ledger.held_by(demand.owner)
        if self._shapes[demand.owner] > 1:
            own = NodeAmounts(lambda _: zeros(self.ledger.nodes.size))
            for entry in self._pods_of(demand):
                own.add(entry.node, entry.takes)
        return NodeAmounts(lambda resource: room[resource] - own[resource])

    def is_left_out(self, demand: Demand) -> bool:
        """Whether only its owner's other shapes have room."""
        return self._shapes[demand.owner] > 1 and not self._pods_of(demand)

    def _pods_of(self, demand: Demand) -> list[Entry]:
        pods = (self.ledger.pod(demand.namespace, pod.name) for each in demand.holders() for pod in each.pods)
        return [entry for entry in pods if entry and entry.use is Use.TRIAL and entry.node != NOWHERE]

    def within_quota_alone(self, queued: QueuedDemand, found: Found) -> bool:
        """Whether its quotas would take these pods once its namespace's other jobs had left the pool."""
        demand, ended = queued.demand, Counter[Charge]()
        if not self.has_quota(demand.namespace):
            return True
        neighbours = {other.owner for other in self._demands if other.namespace == demand.namespace}
        for owner in neighbours if self.is_left_out(demand) else neighbours - {demand.owner}:
            if account := self.ledger.accounts.get(owner):
                ended.update(account.charges)
        return self.within_quota(queued, found, self.ledger.idle(), ended)

    def _within_limit(
        self, queued: QueuedDemand, found: Found, gone: Iterable[Entry], ended: Charges | None
    ) -> bool:
        namespace = queued.demand.namespace
        if not self.limits.apply_to(namespace):
            return True
        freed, node = self._freed_limit(namespace, gone), found.pods()[0][1]
        # A charge has no node, so its GPUs are taken to be like those found.
        for charge, count in (ended or {}).items():
            freed.update({name: each * count for name, each in self.ledger.measures(node, charge.requests)})
        return self.limits.excess(namespace, measure_found(self.ledger, found), freed) is None

    def _passes_limit(self, warm: Entry, freed: Measures) -> bool:
        wanted = measure_pods(self.ledger, [(warm.node, warm.requests)])
        return self.limits.excess(warm.namespace, wanted, freed) is not None

    def _freed_limit(self, namespace: str, gone: Iterable[Entry]) -> Counter[str]:
        freed = self.limits.measure(namespace, gone)
        freed.subtract(self._held_limit.get(namespace, {}))
        return freed

    def _freed(self, namespace: str, gone: Iterable[Entry]) -> Charges:
        freed = Counter(entry.facts.charge for entry in gone if entry.namespace == namespace)
        freed.subtract(self._held_quota.get(namespace, {}))
        return freed
