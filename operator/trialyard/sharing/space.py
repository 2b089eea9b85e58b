"""A pool's room during one cycle: the ledger's, less what is held for those earlier in line."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from trialyard.placement.finder import TRIAL_USES, Finder, Found
from trialyard.placement.grid import Grid, zeros
from trialyard.placement.layout import Layout
from trialyard.placement.ledger import Entry
from trialyard.placement.pods import Use
from trialyard.placement.quota import Charges
from trialyard.sharing.claimant import Claimant
from trialyard.sharing.demand import Demand


class Space:
    def __init__(self, finder: Finder) -> None:
        self.finder = finder
        self.ledger = finder.ledger
        self.held = Grid(lambda _: zeros(self.ledger.nodes.size))
        # Those for whom room is held, in line order.
        self.holders: dict[str, Demand] = {}
        self._held_quota: dict[str, Charges] = {}

    def now(self) -> Grid:
        """What can be booked. Those ahead take the room of warm and leaving pods before any of this."""
        if not self.holders:
            return self.ledger.free
        soon = self.soon()
        return Grid(lambda resource: np.minimum(self.ledger.free[resource], soon[resource]))

    def soon(self) -> Grid:
        return self.without(Use.LEAVING, Use.WARM)

    def without(self, *gone: Use) -> Grid:
        room = self.ledger.room(*gone)
        return Grid(lambda resource: room[resource] - self.held[resource]) if self.holders else room

    def spare(self, resource: str, node: int, *gone: Use) -> int:
        """One amount of `without`."""
        amount = self.ledger.free[resource][node] + sum(self.ledger.held[use][resource][node] for use in gone)
        return int(amount - self.held[resource][node])

    def hold(self, demand: Demand, found: Found) -> None:
        found.layout.take(self.held, found.pods(), -1)
        self.holders[demand.owner] = demand
        self._held_quota.setdefault(demand.namespace, Counter()).update(
            found.layout.charges(found.placements)
        )

    def hold_everywhere(self, demand: Demand, amounts: Grid) -> None:
        for resource, row in amounts.items():
            self.held[resource] += row
        self.holders[demand.owner] = demand

    def within_quota(self, claimant: Claimant, found: Found, gone: Iterable[Entry] = ()) -> bool:
        """Whether the namespace's quotas would take these pods once those are gone."""
        namespace = claimant.demand.namespace
        if not self.ledger.quotas.apply_to(namespace):
            return True
        freed = Counter(entry.facts.charge for entry in gone if entry.namespace == namespace)
        freed.subtract(self._held_quota.get(namespace, {}))
        return self.finder.shortfall(claimant.shape, found, freed, claimant.growing) is None

    def attainable(self, claimant: Claimant) -> Layout | None:
        """The first way to cut its next trials that would fit, were the pool free of trials.

        A trial that other pods or a quota hold back gains nothing from room being kept for it.
        """
        shape, room = claimant.shape, self.ledger.room(*TRIAL_USES)
        found = next(self.finder.find(shape, room, claimant.batch), None)
        return found.layout if found and self.within_quota(claimant, found, self.ledger.leaving) else None
