"""How many trials fit at once, and where.

Exact for one bundle, and for trials that keep to one node. For unlike bundles it is bin packing: exact
unless there are very many ways to fill the nodes, and then the best quick packing, so never too many.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from trialyard.api.trialgroup import Strategy
from trialyard.placement.best_filling import best_filling
from trialyard.placement.layout import STRICT, Layout, Placement, capacity
from trialyard.placement.node_amounts import Ints, Mask, NodeAmounts, totals_by, zeros
from trialyard.placement.packing import Bin
from trialyard.placement.restrictions import Restrictions
from trialyard.placement.strategies import Search

_MOST_PODS_SEARCHED = 32
_MOST_KINDS_OF_NODE = 300
# On more nodes than this, a placement is used as often as it fits before another is sought.
_MANY_NODES = 64
# Under scheduling rules that bear on each other, pods are counted by placing each.
_MOST_PODS_UNDER_RULES = 1000

# For each bundle, how many of its pods go on each node.
PodCounts = list[Ints]


class Capacity:
    def __init__(self, layout: Layout, room: NodeAmounts, restrictions: Restrictions) -> None:
        self._layout = layout
        self._room = room
        self._restrictions = restrictions
        self._usable = restrictions.usable(layout)
        self._apart = layout.between is Strategy.STRICT_SPREAD
        # Whether it is all the same which trial a pod belongs to: anywhere, or within each domain.
        unrelated = not self._apart and restrictions.counted is None
        self._independent = layout.strategy not in STRICT and unrelated
        self._by_domain = layout.strategy is Strategy.STRICT_PACK and unrelated
        # Whether the last packing that was sought is known to be the best.
        self._is_best = self._independent or self._by_domain

    def count(self, limit: int) -> int:
        limit = min(limit, self._upper_bound())
        if limit and (counted := self._restrictions.counted):
            simple = self._layout.pods == 1 and not self._apart
            if simple and (most := counted.most(self._room, self.whole_trials())) is not None:
                return min(limit, most)
            limit = min(limit, max(_MOST_PODS_UNDER_RULES // self._layout.pods, 1))
            return len(self._one_by_one(limit, densely=False))
        if not limit or self._layout.on_one_node or (len(self._layout.needs) == 1 and not self._apart):
            return limit
        if self._independent or self._by_domain:
            return min(limit, sum(trials for trials, _ in self._fill_all(limit)))
        return len(self._one_by_one(limit, densely=True))

    def more_may_fit(self, counted: int, wanted: int) -> bool:
        """Whether a better packing than `count` found might hold as many as are wanted."""
        searched = self._is_best or (self._layout.pods == 1 and counted < _MOST_PODS_UNDER_RULES)
        return 0 < counted < wanted and not searched and self._upper_bound() >= wanted

    def place(self, trials: int) -> list[Placement] | None:
        """All of them or none: as the strategies prefer if that works out, else as densely as `count`."""
        if self._upper_bound() < trials:
            return None
        placements = self._one_by_one(trials, densely=False)
        if len(placements) < trials and (self._independent or self._by_domain):
            parts = self._fill_all(trials)
            placements = [each for part in parts for each in _split_into_trials(self._layout, *part)]
        elif len(placements) < trials:
            placements = self._one_by_one(trials, densely=True)
        return placements[:trials] if len(placements) >= trials else None

    def whole_trials(self) -> Ints:
        """How many each node has room for."""
        return capacity(self._layout.whole_ask, self._within(self._layout.whole_allowed), self._room)

    def pods(self, room: NodeAmounts | None = None) -> list[Ints]:
        """By bundle, how many each node has room for."""
        parts = zip(self._layout.asks, self._layout.allowed, strict=True)
        return [
            capacity(ask, self._within(nodes), self._room if room is None else room) for ask, nodes in parts
        ]

    def _within(self, allowed: Mask) -> Mask:
        return allowed if self._usable is None else allowed & self._usable

    def _upper_bound(self) -> int:
        layout = self._layout
        if layout.on_one_node:
            trials = self.whole_trials()
            return int(
                np.count_nonzero(totals_by(layout.between_domain, trials)) if self._apart else trials.sum()
            )
        capacities = self.pods()
        bounds = [_bundle_bound(layout, *each) for each in zip(capacities, layout.counts, strict=True)]
        useful: Mask = np.logical_or.reduce(capacities)
        for resource, amount in layout.whole_ask.items():
            if isinstance(amount, int):
                bounds.append(int(np.maximum(self._room[resource], 0)[useful].sum()) // amount)
        if self._apart:
            bounds.append(int(np.count_nonzero(totals_by(layout.between_domain, useful))))
        return min(bounds)

    def _one_by_one(self, limit: int, densely: bool) -> list[Placement]:
        layout, room, given = self._layout, self._room.scratch(), self._restrictions
        siblings = zeros(layout.size) if given.siblings is None else given.siblings.copy()
        restrictions = replace(given, siblings=siblings)
        repeat = densely and not (self._apart or given.counted) and layout.in_pool.sum() > _MANY_NODES
        placements: list[Placement] = []
        while len(placements) < limit:
            if densely and layout.strategy is Strategy.STRICT_SPREAD:  # the roomiest domains first
                pods = np.sum(Capacity(layout, room, restrictions).pods(), axis=0)
                restrictions = replace(restrictions, penalty=-totals_by(layout.domain, pods)[layout.domain])
            placement = Search(layout, room, restrictions).trial()
            if placement is None:
                break
            times = min(_times_fitting(layout, room, placement), limit - len(placements)) if repeat else 1
            layout.take(room, placement, times)
            if given.counted:
                given.counted.take(room, placement, times)
            for _, node in placement:
                siblings[node] += times
            placements += [placement] * times
        return placements

    def _fill_all(self, limit: int) -> Iterator[tuple[int, PodCounts]]:
        if self._independent:
            yield self._fill(limit)
            return
        layout, useful = self._layout, np.array(self.pods()).any(axis=0)
        for domain in np.unique(layout.domain[useful]):
            nodes = useful & (layout.domain == domain)
            within = Capacity(layout, self._room, replace(self._restrictions, open=nodes))
            yield within._fill(min(limit, within._upper_bound()))
            self._is_best &= within._is_best

    def _fill(self, limit: int) -> tuple[int, PodCounts]:
        """The most trials up to the limit, where it does not matter which trial a pod belongs to."""
        layout = self._layout
        starts = (_first(self.whole_trials(), limit), zeros(layout.size))
        trials, pod_counts = max((self._top_up(limit, start) for start in starts), key=lambda each: each[0])
        while trials < limit and (trials + 1) * layout.pods <= _MOST_PODS_SEARCHED:
            counts = [count * (trials + 1) for count in layout.counts]
            search = Search(layout, self._room, self._restrictions)
            if (placement := search.pods(counts)) is None:
                if search.cut_short:
                    break
                return trials, pod_counts
            trials, pod_counts = trials + 1, [zeros(layout.size) for _ in layout.counts]
            for bundle, node in placement:
                pod_counts[bundle][node] += 1
        if trials == limit or len(layout.counts) == 1:
            return trials, pod_counts
        return max((trials, pod_counts), self._solve(limit), key=lambda each: each[0])

    def _solve(self, limit: int) -> tuple[int, PodCounts]:
        layout, has_room = self._layout, np.array(self.pods()) > 0
        nodes = np.flatnonzero(has_room.any(axis=0))
        free = np.maximum([self._room[resource][nodes] for resource in layout.resources], 0)
        by_node = [
            amount[nodes] for ask in layout.asks for amount in ask.values() if not isinstance(amount, int)
        ]
        _, firsts, kind_of, sizes = np.unique(
            np.vstack([free, has_room[:, nodes], *by_node]),
            axis=1,
            return_index=True,
            return_inverse=True,
            return_counts=True,
        )
        filling = None
        if firsts.size <= _MOST_KINDS_OF_NODE:
            kinds = tuple(
                Bin(tuple(free[:, at].tolist()), layout.vectors(nodes[at], has_room[:, nodes[at]].tolist()))
                for at in firsts
            )
            filling = best_filling(kinds, tuple(sizes.tolist()), layout.counts, limit)
        self._is_best &= filling is not None and filling.is_best
        if filling is None:
            return 0, []
        pods = np.zeros((len(layout.counts), layout.size), np.int64)
        for kind, loads in enumerate(filling.loads):
            unused = nodes[kind_of.ravel() == kind]
            for load, times in loads:
                pods[:, unused[:times]] = np.array(load)[:, None]
                unused = unused[times:]
        return filling.trials, [
            _first(*each) for each in zip(pods, np.array(layout.counts) * filling.trials, strict=True)
        ]

    def _top_up(self, limit: int, whole: Ints) -> tuple[int, PodCounts]:
        """Starts with these whole trials on each node, and adds the bundles to the room that is left."""
        layout = self._layout
        rest = NodeAmounts(lambda resource: self._room[resource] - layout.whole_ask[resource] * whole)
        capacities = self.pods(rest)
        order = sorted(range(len(capacities)), key=lambda at: capacities[at].sum() / layout.counts[at])

        def add(trials: int) -> PodCounts | None:
            left, pod_counts = rest.scratch(), [whole * count for count in layout.counts]
            for bundle in order:
                ask, pods = layout.asks[bundle], trials * layout.counts[bundle]
                added = _first(capacity(ask, self._within(layout.allowed[bundle]), left), pods)
                if added.sum() < pods:
                    return None
                pod_counts[bundle] += added
                for resource, amount in ask.items():
                    left[resource] -= added * amount
            return pod_counts

        started = int(whole.sum())
        more = bisect_left(range(1, limit - started + 1), True, key=lambda trials: add(trials) is None)
        return started + more, add(more) or []


def _bundle_bound(layout: Layout, pods: Ints, count: int) -> int:
    most = int(pods.sum()) // count
    by_domain = totals_by(layout.domain, pods)
    if layout.strategy is Strategy.STRICT_PACK:
        return int((by_domain // count).sum())
    if layout.strategy is Strategy.STRICT_SPREAD:
        # A domain gives each trial one pod at most.
        return bisect_left(range(1, most + 1), True, key=lambda n: np.minimum(by_domain, n).sum() < n * count)
    return most


def _times_fitting(layout: Layout, room: NodeAmounts, placement: Placement) -> int:
    taken: Counter[tuple[str, int]] = Counter()
    for bundle, node in placement:
        for resource, amount in layout.requests(bundle, node):
            taken[resource, node] += amount
    return min(int(room[resource][node]) // amount for (resource, node), amount in taken.items())


def _first(counts: Ints, total: int) -> Ints:
    """The counts, cut off where their running sum reaches the total."""
    return np.clip(total - (np.cumsum(counts) - counts), 0, counts)


def _split_into_trials(layout: Layout, trials: int, pod_counts: PodCounts) -> list[Placement]:
    nodes = [np.repeat(np.arange(layout.size), on_nodes).tolist() for on_nodes in pod_counts]
    return [
        [
            (bundle, node)
            for bundle, count in enumerate(layout.counts)
            for node in nodes[bundle][trial * count : (trial + 1) * count]
        ]
        for trial in range(trials)
    ]
