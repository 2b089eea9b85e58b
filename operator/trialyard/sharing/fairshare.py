"""Dominant resource fairness: between namespaces first, then by priority and share between their jobs."""

import heapq
from collections.abc import Iterable, Iterator, Sequence

from trialyard.api.config import Pool
from trialyard.placement.finder import Found
from trialyard.placement.layout import Layout
from trialyard.placement.node_amounts import NodeAmounts
from trialyard.sharing.demand import Demand
from trialyard.sharing.policy import Protection
from trialyard.sharing.pool_room import PoolRoom, distance
from trialyard.sharing.queued_demand import QueuedDemand
from trialyard.sharing.shares import NOTHING, Measures, Shares

_SLACK = 1e-9
# Each mark adds to the cost of every pod event, and each place held leaves room idle for a while.
_MOST_MARKS, _MOST_PLACES = 32, 16

_Tie = tuple[bool, int, float, str]
_Rank = tuple[int, float, _Tie, int]


class FairShare:
    precedence = "has the smaller share or the higher priority"

    def __init__(
        self, pool: Pool, queue: Sequence[QueuedDemand], shares: Shares, pool_room: PoolRoom
    ) -> None:
        self._queue = queue
        self._shares = shares
        self._pool_room = pool_room
        self._preemption = pool.preemption
        self._places = 0
        self._stuck_priority: dict[str, int] = {}
        self._wanting: dict[str, bool] = {}

    def line(self) -> Iterator[QueuedDemand]:
        lines: dict[str, list[_Rank]] = {}
        for at, queued in enumerate(self._queue):
            heapq.heappush(lines.setdefault(queued.demand.namespace, []), self._rank(at))

        def turn(namespace: str) -> tuple[float, _Tie, str]:
            return self._shares.namespace(namespace), lines[namespace][0][2], namespace

        turns = sorted(map(turn, lines))
        while turns:
            namespace = heapq.heappop(turns)[-1]
            _, share, _, at = heapq.heappop(lines[namespace])
            if self._shares.job(self._queue[at].demand) > share:  # its owner's other shapes were served
                heapq.heappush(lines[namespace], self._rank(at))
            elif self._queue[at].wants_more():
                yield self._queue[at]
                heapq.heappush(lines[namespace], self._rank(at))
            if lines[namespace]:
                heapq.heappush(turns, turn(namespace))

    def reason_to_preempt(
        self, taker: QueuedDemand, gain: Measures, victim: Demand, loss: Measures, protection: Protection
    ) -> str | None:
        shares, ours = self._shares, taker.demand.namespace
        if ours != victim.namespace:
            before, after = (shares.namespace_in_hand(victim.namespace, each) for each in (NOTHING, loss))
            reached, fair = shares.namespace(ours, gain), shares.fair_for_namespaces()
        elif taker.shape.priority != victim.shape.priority:
            return "has a higher priority" if taker.shape.priority > victim.shape.priority else None
        else:
            before, after = shares.job(victim), shares.job(victim, loss, -1)
            reached, fair = shares.job(taker.demand, gain), shares.fair_for_jobs(ours)
        # A trial larger than a fair share may be taken although that leaves its job with less than the
        # taker. But not once it has waited its turn, or it would be started and taken for ever.
        most = after if protection is Protection.EARNED else max(after, fair)
        # The larger of the two shares must fall, so the victim cannot take the same room back.
        return "is below its share" if reached < before - _SLACK and reached <= most + _SLACK else None

    def keep_room(self, queued: QueuedDemand) -> Found | None:
        """Holds a place once the only trials in its way are ones that started after it began to wait.

        While older trials are in its way it could not use the room, which therefore goes to the others.
        """
        pool_room, key = self._pool_room, queued.demand.key
        marks = pool_room.ledger.marks
        attainable = pool_room.attainable(queued) if queued.owed or self._deserves_room(queued) else None
        if attainable is None or not pool_room.within_quota_alone(queued, attainable):
            if key not in pool_room.holders:
                marks.pop(key, None)
            return None
        found = None
        if self._places < _MOST_PLACES and (key in marks or len(marks) < _MOST_MARKS):
            found = self._place_behind_newer(queued, attainable.layout)
        if found:
            self._places += 1
        else:
            self._stuck_priority.setdefault(queued.demand.namespace, queued.shape.priority)
        return found

    def _place_behind_newer(self, queued: QueuedDemand, layout: Layout) -> Found | None:
        pool_room = self._pool_room
        needs = tuple(need for cut in queued.shape.cuts for need in cut)
        mark, soon = (
            pool_room.ledger.mark(queued.demand.key, queued.demand.namespace, needs),
            pool_room.soon(),
        )
        if not mark.newer:
            return None
        room = NodeAmounts(lambda resource: soon[resource] + mark.newer[resource])
        for found in queued.find(room, distance(layout, soon)):
            if pool_room.within_quota(queued, found, pool_room.ledger.idle(), mark.charges):
                return found
        return None

    def _deserves_room(self, queued: QueuedDemand) -> bool:
        demand, shares = queued.demand, self._shares
        if queued.shape.priority < self._stuck_priority.get(demand.namespace, queued.shape.priority):
            return False
        if self._pool_room.is_left_out(demand) and shares.job(demand):
            # The place counts towards its job's share, so it is the job's other trials that make way.
            return True
        others = [each.demand for each in self._queue if each.demand.owner != demand.owner]
        own, namespaces = shares.namespace(demand.namespace), {each.namespace for each in others}
        namespaces_turn = not any(
            shares.namespace(each) < own and self._wants_room(each) for each in namespaces
        )
        if not shares.job(demand):
            return namespaces_turn or demand.key in self._pool_room.ledger.marks
        # A job that has something deserves just what it could preempt, so it needs only one of the two.
        size = queued.size()
        return not self._preemption and any(
            self.reason_to_preempt(queued, size, each, size, Protection.UNCONTESTED)
            for each in others
            if namespaces_turn or each.namespace != demand.namespace
        )

    def _wants_room(self, namespace: str) -> bool:
        """Whether it has a waiting trial that other jobs' room would help."""
        if namespace not in self._wanting:
            pool_room = self._pool_room
            self._wanting[namespace] = any(
                (found := pool_room.without_rivals(each))
                and pool_room.within_quota(each, found, pool_room.ledger.idle())
                for each in self._distinct_waiters(namespace)
            )
        return self._wanting[namespace]

    def _distinct_waiters(self, namespace: str) -> Iterable[QueuedDemand]:
        # Made anew, since those that have had their turn in this cycle no longer ask for a trial.
        return {
            each.equivalence or each.demand.key: QueuedDemand(
                each.demand, self._pool_room.finder, each.last_served
            )
            for each in self._queue
            if each.demand.namespace == namespace and each.demand.waiting > each.started
        }.values()

    def _rank(self, at: int) -> _Rank:
        queued = self._queue[at]
        share = self._shares.job(queued.demand)
        # Between equals a warm pod stays with its job, but not at the cost of a job that has nothing.
        tie = (
            not (share and queued.has_warm_pod),
            queued.last_served,
            queued.demand.created,
            queued.demand.name,
        )
        return -queued.shape.priority, share, tie, at
