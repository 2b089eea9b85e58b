"""Dominant resource fairness: between namespaces first, then by priority and share between their jobs."""

import heapq
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from trialyard.api.config import Pool
from trialyard.placement.finder import Found
from trialyard.placement.grid import Grid
from trialyard.placement.layout import Layout
from trialyard.sharing.claimant import Claimant
from trialyard.sharing.demand import Demand
from trialyard.sharing.policy import Tenure
from trialyard.sharing.shares import NOTHING, Measures, Shares
from trialyard.sharing.space import Space

_SLACK = 1e-9
# Each mark adds to the cost of every pod event, and each place held leaves room idle for a while.
_MOST_MARKS, _MOST_PLACES = 32, 16

_Tie = tuple[bool, int, float, str]
_Rank = tuple[int, float, _Tie, int]


class FairShare:
    precedence = "has the smaller share or the higher priority"

    def __init__(self, pool: Pool, claimants: Sequence[Claimant], shares: Shares, space: Space) -> None:
        self._claimants = claimants
        self._shares = shares
        self._space = space
        self._preemption = pool.preemption
        self._places = 0
        self._stuck_priority: dict[str, int] = {}
        self._wanting: dict[str, bool] = {}

    def line(self) -> Iterator[Claimant]:
        lines: dict[str, list[_Rank]] = {}
        for at, claimant in enumerate(self._claimants):
            heapq.heappush(lines.setdefault(claimant.demand.namespace, []), self._rank(at))

        def turn(namespace: str) -> tuple[float, _Tie, str]:
            return self._shares.namespace(namespace), lines[namespace][0][2], namespace

        turns = sorted(map(turn, lines))
        while turns:
            namespace = heapq.heappop(turns)[-1]
            at = heapq.heappop(lines[namespace])[-1]
            if self._claimants[at].wants_more():
                yield self._claimants[at]
                heapq.heappush(lines[namespace], self._rank(at))
            if lines[namespace]:
                heapq.heappush(turns, turn(namespace))

    def ground_to_take(
        self, taker: Claimant, gain: Measures, victim: Demand, loss: Measures, tenure: Tenure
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
        most = after if tenure is Tenure.EARNED else max(after, fair)
        # The larger of the two shares must fall, so the victim cannot take the same room back.
        return "is below its share" if reached < before - _SLACK and reached <= most + _SLACK else None

    def keep_room(self, claimant: Claimant) -> Found | None:
        """Holds a place once the only trials in its way are ones that started after it began to wait.

        While older trials are in its way it could not use the room, which therefore goes to the others.
        """
        space, owner = self._space, claimant.demand.owner
        marks = space.ledger.marks
        hope = space.attainable(claimant) if claimant.owed or self._deserves_room(claimant) else None
        if hope is None or not space.within_quota_alone(claimant, hope):
            if owner not in space.holders:
                marks.pop(owner, None)
            return None
        found = None
        if self._places < _MOST_PLACES and (owner in marks or len(marks) < _MOST_MARKS):
            found = self._place_behind_newer(claimant, hope.layout)
        if found:
            self._places += 1
        else:
            self._stuck_priority.setdefault(claimant.demand.namespace, claimant.shape.priority)
        return found

    def _place_behind_newer(self, claimant: Claimant, layout: Layout) -> Found | None:
        space = self._space
        mark, soon = space.ledger.mark(claimant.demand.owner, claimant.demand.namespace), space.soon()
        if not mark.newer:
            return None
        # The nodes that are nearest to having room, so that the choice holds from cycle to cycle.
        whole = [(resource, np.maximum(amount, 1)) for resource, amount in layout.whole_ask.items()]
        toll = sum(np.maximum(1 - soon[resource] / amount, 0) for resource, amount in whole)
        room = Grid(lambda resource: soon[resource] + mark.newer[resource])
        for found in claimant.find(room, np.asarray(toll)):
            if space.within_quota(claimant, found, space.ledger.idle(), mark.charges):
                return found
        return None

    def _deserves_room(self, claimant: Claimant) -> bool:
        demand, shares = claimant.demand, self._shares
        if claimant.shape.priority < self._stuck_priority.get(demand.namespace, claimant.shape.priority):
            return False
        others = [each.demand for each in self._claimants if each is not claimant]
        own, namespaces = shares.namespace(demand.namespace), {each.namespace for each in others}
        namespaces_turn = not any(
            shares.namespace(each) < own and self._wants_room(each) for each in namespaces
        )
        if not shares.job(demand):
            return namespaces_turn or demand.owner in self._space.ledger.marks
        # A job that has something deserves just what it could preempt, so it needs only one of the two.
        size = claimant.size()
        return not self._preemption and any(
            self.ground_to_take(claimant, size, each, size, Tenure.UNCONTESTED)
            for each in others
            if namespaces_turn or each.namespace != demand.namespace
        )

    def _wants_room(self, namespace: str) -> bool:
        """Whether it has a waiting trial that other jobs' room would help."""
        if namespace not in self._wanting:
            space = self._space
            self._wanting[namespace] = any(
                (found := space.without_rivals(each)) and space.within_quota(each, found, space.ledger.idle())
                for each in self._distinct_waiters(namespace)
            )
        return self._wanting[namespace]

    def _distinct_waiters(self, namespace: str) -> Iterable[Claimant]:
        # Made anew, since those that have had their turn in this cycle no longer ask for a trial.
        return {
            each.likeness or each.demand.owner: Claimant(each.demand, self._space.finder, each.last_served)
            for each in self._claimants
            if each.demand.namespace == namespace and each.demand.waiting > each.started
        }.values()

    def _rank(self, at: int) -> _Rank:
        claimant = self._claimants[at]
        share = self._shares.job(claimant.demand)
        # Between equals a warm pod stays with its job, but not at the cost of a job that has nothing.
        tie = (
            not (share and claimant.has_warm_pod),
            claimant.last_served,
            claimant.demand.created,
            claimant.demand.name,
        )
        return -claimant.shape.priority, share, tie, at
