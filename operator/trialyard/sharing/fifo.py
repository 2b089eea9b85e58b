"""First in, first out: by priority, then by age."""

import heapq
from collections.abc import Iterator, Sequence

import numpy as np

from trialyard.api.config import Pool
from trialyard.placement.finder import TRIAL_USES, Found
from trialyard.placement.layout import Layout, capacity
from trialyard.placement.node_amounts import NodeAmounts, zeros
from trialyard.sharing.demand import Demand
from trialyard.sharing.policy import Protection
from trialyard.sharing.pool_room import PoolRoom, distance
from trialyard.sharing.queued_demand import QueuedDemand
from trialyard.sharing.shares import Measures, Shares

# For more waiting trials than this, the places are not chosen one by one.
_MOST_PLACES = 32


class Fifo:
    precedence = "has a higher priority or came first"

    def __init__(
        self, pool: Pool, queue: Sequence[QueuedDemand], shares: Shares, pool_room: PoolRoom
    ) -> None:
        self._queue = queue
        self._pool_room = pool_room

    def line(self) -> Iterator[QueuedDemand]:
        def rank(at: int) -> tuple[int, bool, float, str, int]:
            each = self._queue[at]
            # Elastic trials grow into what is left once their equals have started.
            return -each.shape.priority, each.growing, each.demand.created, each.demand.name, at

        line = sorted(rank(at) for at in range(len(self._queue)))
        while line:
            at = heapq.heappop(line)[-1]
            if self._queue[at].wants_more():
                yield self._queue[at]
                heapq.heappush(line, rank(at))

    def reason_to_preempt(
        self, taker: QueuedDemand, gain: Measures, victim: Demand, loss: Measures, protection: Protection
    ) -> str | None:
        if taker.shape.priority > victim.shape.priority:
            return "has a higher priority"
        if (
            protection is Protection.SURPLUS
            and not taker.growing
            and taker.shape.priority == victim.shape.priority
        ):
            return "is waiting to start"
        return None

    def keep_room(self, queued: QueuedDemand) -> Found | None:
        """Holds quota for its next trial, and nodes too unless it waits for that quota."""
        pool_room = self._pool_room
        found = pool_room.attainable(queued)
        if found and pool_room.within_quota(queued, found, pool_room.ledger.idle()):
            self._hold_nodes(queued, found.layout)
        if found and pool_room.has_quota(queued.demand.namespace):
            found = pool_room.without_rivals(queued)
            if found and pool_room.within_quota_alone(queued, found):
                pool_room.hold_quota(queued.demand, found)
        return None

    def _hold_nodes(self, queued: QueuedDemand, layout: Layout) -> None:
        """A place for each trial that waits, on the nodes that are nearest to having room."""
        pool_room, finder = self._pool_room, self._pool_room.finder
        if queued.waiting > _MOST_PLACES:
            self._hold_everywhere(queued, layout)
            return
        unclaimed, soon = pool_room.room_without_rivals(queued.demand), pool_room.soon().scratch()
        kept = NodeAmounts(lambda _: zeros(layout.size))
        for _ in range(queued.waiting // queued.batch):
            room = NodeAmounts(lambda each: unclaimed[each] - pool_room.held[each] - kept[each])
            found = next(queued.find(room, distance(layout, soon)), None)
            if found is None:
                break
            finder.take(queued.shape, found, kept, -1)
            finder.take(queued.shape, found, soon)
        pool_room.hold_everywhere(queued.demand, kept)

    def _hold_everywhere(self, queued: QueuedDemand, layout: Layout) -> None:
        """On every node, as much as the waiting trials could use there. The rest is for anyone."""
        pool_room, shape = self._pool_room, queued.shape
        room = pool_room.finder.whole_room(shape, pool_room.ledger.room(*TRIAL_USES))
        usable = pool_room.finder.restrictions(shape, layout, room).usable(layout)
        parts = list(zip(layout.asks, layout.allowed, layout.counts, strict=True))
        if layout.on_one_node:
            parts = [(layout.whole_ask, layout.whole_allowed, 1)]
        could_use, would_add = (NodeAmounts(lambda _: zeros(layout.size)) for _ in range(2))
        for ask, allowed, count in parts:
            times = capacity(ask, allowed if usable is None else allowed & usable, room)
            for resource, amount in ask.items():
                could_use[resource] += times * amount
                would_add[resource] += times.clip(max=count * queued.waiting) * amount
        all_trials, rivals_gone = (
            pool_room.ledger.room(*TRIAL_USES),
            pool_room.room_without_rivals(queued.demand),
        )
        for resource, row in would_add.items():
            own = all_trials[resource] - rivals_gone[resource]
            np.clip(np.minimum(could_use[resource], room[resource]) - own, 0, row, out=row)
        pool_room.hold_everywhere(queued.demand, would_add)
