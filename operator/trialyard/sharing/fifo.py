"""First in, first out: by priority, then by age."""

import heapq
from collections.abc import Iterator, Sequence

import numpy as np

from trialyard.api.config import Pool
from trialyard.placement.finder import TRIAL_USES, Found
from trialyard.placement.grid import Grid, zeros
from trialyard.placement.layout import Layout, capacity
from trialyard.sharing.claimant import Claimant
from trialyard.sharing.demand import Demand
from trialyard.sharing.policy import Tenure
from trialyard.sharing.shares import Measures, Shares
from trialyard.sharing.space import Space


class Fifo:
    precedence = "has a higher priority or came first"

    def __init__(self, pool: Pool, claimants: Sequence[Claimant], shares: Shares, space: Space) -> None:
        self._claimants = claimants
        self._space = space

    def line(self) -> Iterator[Claimant]:
        def rank(at: int) -> tuple[int, bool, float, str, int]:
            each = self._claimants[at]
            # Elastic trials grow into what is left once their equals have started.
            return -each.shape.priority, each.growing, each.demand.created, each.demand.name, at

        line = sorted(rank(at) for at in range(len(self._claimants)))
        while line:
            at = heapq.heappop(line)[-1]
            if self._claimants[at].wants_more():
                yield self._claimants[at]
                heapq.heappush(line, rank(at))

    def ground_to_take(
        self, taker: Claimant, gain: Measures, victim: Demand, loss: Measures, tenure: Tenure
    ) -> str | None:
        if taker.shape.priority > victim.shape.priority:
            return "has a higher priority"
        if tenure is Tenure.SURPLUS and not taker.growing and taker.shape.priority == victim.shape.priority:
            return "is waiting to start"
        return None

    def keep_room(self, claimant: Claimant) -> Found | None:
        """Holds quota for its next trial, and nodes too unless it waits for that quota."""
        space = self._space
        found = space.attainable(claimant)
        if found and space.within_quota(claimant, found, space.ledger.idle()):
            self._hold_nodes(claimant, found.layout)
        if found and space.ledger.quotas.apply_to(claimant.demand.namespace):
            found = space.without_rivals(claimant)
            if found and space.within_quota_alone(claimant, found):
                space.hold_quota(claimant.demand, found)
        return None

    def _hold_nodes(self, claimant: Claimant, layout: Layout) -> None:
        """On every node, as much as the waiting trials could use there. The rest is for anyone."""
        space, shape = self._space, claimant.shape
        room = space.ledger.room(*TRIAL_USES)
        usable = space.finder.wish(shape, layout, room).usable(layout)
        parts = list(zip(layout.asks, layout.allowed, layout.counts, strict=True))
        if layout.on_one_node:
            parts = [(layout.whole_ask, layout.whole_allowed, 1)]
        could_use, would_add = (Grid(lambda _: zeros(layout.size)) for _ in range(2))
        for ask, allowed, count in parts:
            times = capacity(ask, allowed if usable is None else allowed & usable, room)
            for resource, amount in ask.items():
                could_use[resource] += times * amount
                would_add[resource] += times.clip(max=count * claimant.waiting) * amount
        own = space.ledger.held_by(shape.owner)
        for resource, row in would_add.items():
            np.clip(np.minimum(could_use[resource], room[resource]) - own[resource], 0, row, out=row)
        space.hold_everywhere(claimant.demand, would_add)
