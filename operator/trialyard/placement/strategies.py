"""Finds nodes for one trial's pods under its strategy. Unless cut short, it misses no way that exists."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from trialyard.api.trialgroup import Strategy
from trialyard.placement.layout import Layout, Placement, capacity, fitting
from trialyard.placement.node_amounts import Floats, Ints, Mask, NodeAmounts, lowest, totals_by, zeros
from trialyard.placement.packing import MOST_STEPS, Bin, pack
from trialyard.placement.pod_by_pod import PodByPod
from trialyard.placement.preferences import cost_of
from trialyard.placement.restrictions import CountedRules, Restrictions

_MOST_BINS = 500
_MOST_DOMAINS = 256

# By bundle, the nodes with room for one of its pods.
Candidates = dict[int, Ints]


class Search:
    def __init__(self, layout: Layout, room: NodeAmounts, restrictions: Restrictions) -> None:
        self.cut_short = False
        self._layout = layout
        self._room = room
        self._restrictions = restrictions
        self._usable = restrictions.usable(layout)
        self._steps = 0

    def trial(self) -> Placement | None:
        layout, restrictions = self._layout, self._restrictions
        if restrictions.counted:
            return self._under_rules(restrictions.counted)
        if layout.on_one_node:
            return self._on_one_node()
        if layout.unwanted is not None and restrictions.penalty is None:
            # Or the strategy would take any node to keep the pods together, or apart.
            wanted = layout.unwanted <= layout.unwanted[layout.any_allowed].min(initial=np.inf)
            if placement := Search(layout, self._room, restrictions.within(wanted))._by_strategy():
                return placement
        return self._by_strategy()

    def _under_rules(self, counted: CountedRules) -> Placement | None:
        layout, room, plain = self._layout, self._room, replace(self._restrictions, counted=None)
        if layout.pods > 1:
            # The rules only take ways away, and often not the one that the strategy likes best.
            search = Search(layout, room, plain)
            if (placement := search.trial()) is None or counted.accept(placement, room):
                self.cut_short = search.cut_short
                return placement
        in_turn = PodByPod(layout, room, self._usable, counted, self._cost)
        placement = in_turn.trial()
        self.cut_short = in_turn.cut_short
        return placement

    def _by_strategy(self) -> Placement | None:
        layout = self._layout
        candidates = self._candidates(layout.counts)
        if candidates is None:
            return None
        if layout.strategy is Strategy.STRICT_SPREAD:
            return self._one_a_domain(candidates)
        if layout.strategy is Strategy.SPREAD:
            return self._one_a_domain(candidates) or self._anywhere(candidates, layout.counts)
        together = self._on_one_node() or (
            None if layout.domains_are_nodes else self._in_one_domain(candidates)
        )
        if together or layout.strategy is Strategy.STRICT_PACK:
            return together
        self.cut_short, self._steps = False, 0
        return self._anywhere(candidates, layout.counts)

    def pods(self, counts: Sequence[int]) -> Placement | None:
        """These numbers of each bundle's pods, whatever the strategy."""
        candidates = self._candidates(counts)
        return None if candidates is None else self._anywhere(candidates, counts)

    def one_more(self, bundle: int, beside: Sequence[int]) -> Placement | None:
        """Another pod for a trial that has pods on these nodes."""
        layout = self._layout
        if counted := self._restrictions.counted:
            return PodByPod(layout, self._room, self._usable, counted, self._cost).one_more(bundle, beside)
        fits = fitting(layout.asks[bundle], self._allowed(layout.allowed[bundle]), self._room)
        placed_pods = _PlacedPods(layout)
        for node in beside:
            placed_pods.add(node, 1)
        if layout.strategy is Strategy.STRICT_PACK:
            fits &= placed_pods.in_domain[layout.domain] > 0
        elif layout.strategy is Strategy.STRICT_SPREAD:
            fits &= placed_pods.in_domain[layout.domain] == 0
        nodes = np.flatnonzero(fits)
        return [(bundle, self._cheapest(placed_pods.best(nodes)))] if nodes.size else None

    @cached_property
    def _cost(self) -> Floats:
        return cost_of(self._layout, self._room, self._restrictions)

    def _cheapest(self, nodes: Ints) -> int:
        return int(nodes[self._cost[nodes].argmin()])

    def _allowed(self, allowed: Mask) -> Mask:
        return allowed if self._usable is None else allowed & self._usable

    def _candidates(self, counts: Sequence[int]) -> Candidates | None:
        layout, candidates = self._layout, {}
        for bundle, count in enumerate(counts):
            if count:
                fits = fitting(layout.asks[bundle], self._allowed(layout.allowed[bundle]), self._room)
                candidates[bundle] = fits.nonzero()[0]
                if not candidates[bundle].size:
                    return None
        # The bundles with the least choice choose first.
        return dict(sorted(candidates.items(), key=lambda item: item[1].size))

    def _on_one_node(self) -> Placement | None:
        layout = self._layout
        nodes = fitting(layout.whole_ask, self._allowed(layout.whole_allowed), self._room).nonzero()[0]
        if not nodes.size:
            return None
        node = self._cheapest(nodes)
        return [(bundle, node) for bundle, count in enumerate(layout.counts) for _ in range(count)]

    def _in_one_domain(self, candidates: Candidates) -> Placement | None:
        layout = self._layout
        domain = layout.domain
        hopeful = np.arange(domain.max() + 1) > 0
        useful = np.zeros(layout.size, np.bool_)
        for bundle, nodes in candidates.items():
            useful[nodes] = True
            pods = np.bincount(domain[nodes], minlength=hopeful.size)
            hopeful &= pods > 0
            if (hopeful & (pods < layout.counts[bundle])).any():
                room_for = capacity(layout.asks[bundle], layout.allowed[bundle], self._room)
                hopeful &= totals_by(domain, room_for) >= layout.counts[bundle]
        for resource, amount in layout.whole_ask.items():
            if isinstance(amount, int):
                hopeful &= totals_by(domain, np.maximum(self._room[resource], 0) * useful) >= amount
        nodes = np.flatnonzero(useful & hopeful[domain])
        for _ in range(_MOST_DOMAINS):
            if not nodes.size:
                return None
            chosen = domain[self._cheapest(nodes)]
            within = {bundle: each[domain[each] == chosen] for bundle, each in candidates.items()}
            if placement := self._anywhere(within, layout.counts):
                return placement
            nodes = nodes[domain[nodes] != chosen]
        self.cut_short |= bool(nodes.size)
        return None

    def _one_a_domain(self, candidates: Candidates) -> Placement | None:
        """A matching of pods to domains, by augmenting paths."""
        domain, counts = self._layout.domain, self._layout.counts
        if any(nodes.size < counts[bundle] for bundle, nodes in candidates.items()):
            return None
        untried = {bundle: self._cost[nodes] for bundle, nodes in candidates.items()}
        # By bundle, its best node in each domain that it has looked at.
        tried: dict[int, dict[int, int]] = {bundle: {} for bundle in candidates}
        taken_by: dict[int, int] = {}

        def assign(bundle: int, visited: set[int]) -> bool:
            visited.add(bundle)
            nodes, costs = candidates[bundle], untried[bundle]
            while costs[best := costs.argmin()] < np.inf:
                chosen = int(domain[nodes[best]])
                tried[bundle][chosen] = int(nodes[best])
                costs[best if self._layout.domains_are_nodes else domain[nodes] == chosen] = np.inf
                if taken_by.setdefault(chosen, bundle) == bundle:
                    return True
            for chosen in tried[bundle]:
                if taken_by[chosen] not in visited and assign(taken_by[chosen], visited):
                    taken_by[chosen] = bundle
                    return True
            return False

        if not all(assign(bundle, set()) for bundle in candidates for _ in range(counts[bundle])):
            return None
        return [(bundle, tried[bundle][chosen]) for chosen, bundle in taken_by.items()]

    def _anywhere(self, candidates: Candidates, counts: Sequence[int]) -> Placement | None:
        placement = self._greedily(candidates, counts, [])
        if placement or len(candidates) == 1:
            return placement
        # A bundle with as many nodes to choose from as there are pods left will find room whatever
        # the others do. So the hard part involves few nodes, however large the cluster is.
        hard, easy = dict(candidates), []
        while hard and next(reversed(hard.values())).size >= sum(counts[bundle] for bundle in hard):
            easy.append(hard.popitem())
        placed = self._exactly(hard, counts) if hard else []
        return None if placed is None else self._greedily(dict(reversed(easy)), counts, placed)

    def _greedily(self, candidates: Candidates, counts: Sequence[int], placed: Placement) -> Placement | None:
        layout, room = self._layout, self._room.scratch()
        placement, placed_pods = list(placed), _PlacedPods(layout)
        layout.take(room, placed)
        for _, node in placed:
            placed_pods.add(node, 1)
        left = [count if bundle in candidates else 0 for bundle, count in enumerate(counts)]
        for bundle, nodes in candidates.items():
            while left[bundle]:
                if not nodes.size:
                    return None
                best = placed_pods.best(nodes)
                if placed_pods.gathers and best.size > 1 and not placed_pods.on_node[best[0]]:
                    best = self._roomiest(best, room, left)
                node = self._cheapest(best)
                room_for = layout.pods_fitting(bundle, node, room)
                pods = min(room_for, left[bundle] if placed_pods.gathers else 1)
                if pods == room_for:
                    nodes = nodes[nodes != node]
                if pods:
                    layout.take(room, [(bundle, node)], pods)
                    placed_pods.add(node, pods)
                    placement += [(bundle, node)] * pods
                    left[bundle] -= pods
        return placement

    def _roomiest(self, nodes: Ints, room: NodeAmounts, left: Sequence[int]) -> Ints:
        """Those that would hold the largest part of the pods that are left."""
        if self._restrictions.penalty is not None:
            return nodes
        part = np.ones(nodes.size)
        for resource, amount in self._layout.total(left).items():
            if isinstance(amount, int):
                np.minimum(part, room[resource][nodes] / amount, out=part)
        return lowest(nodes, -part)

    def _exactly(self, candidates: Candidates, counts: Sequence[int]) -> Placement | None:
        layout, room = self._layout, self._room
        choices = {bundle: set(nodes.tolist()) for bundle, nodes in candidates.items()}
        nodes = sorted(set().union(*choices.values()))
        if len(nodes) > _MOST_BINS or self._steps > MOST_STEPS:
            self.cut_short |= not self._plainly_too_much(candidates, counts, nodes)
            return None

        def asks(node: int) -> tuple[tuple[int, ...] | None, ...]:
            vectors = layout.vectors(node, [node in choices.get(each, ()) for each in range(len(counts))])
            return tuple(vectors[bundle] for bundle in candidates)

        bins = [
            Bin(
                tuple(max(int(room[resource][node]), 0) for resource in layout.resources),
                asks(node),
            )
            for node in nodes
        ]
        packing = pack(tuple(bins), tuple(counts[bundle] for bundle in candidates))
        self._steps += packing.steps
        self.cut_short |= packing.cut_short
        if packing.loads is None:
            return None
        return [
            (bundle, node)
            for node, load in zip(nodes, packing.loads, strict=False)
            for bundle, pods in zip(candidates, load, strict=True)
            for _ in range(pods)
        ]

    def _plainly_too_much(self, candidates: Candidates, counts: Sequence[int], nodes: list[int]) -> bool:
        layout, room = self._layout, self._room
        total = layout.total([count if bundle in candidates else 0 for bundle, count in enumerate(counts)])
        return any(
            capacity(layout.asks[bundle], layout.allowed[bundle], room)[each].sum() < counts[bundle]
            for bundle, each in candidates.items()
        ) or any(
            np.maximum(room[resource][nodes], 0).sum() < amount
            for resource, amount in total.items()
            if isinstance(amount, int)
        )


class _PlacedPods:
    """Where the trial's own pods are so far."""

    def __init__(self, layout: Layout) -> None:
        self.gathers = layout.strategy in (Strategy.PACK, Strategy.STRICT_PACK)
        self.on_node = zeros(layout.size)
        self.in_domain = zeros(int(layout.domain.max(initial=0)) + 1)
        self._layout = layout
        self._empty = True

    def add(self, node: int, pods: int) -> None:
        self.on_node[node] += pods
        self.in_domain[self._layout.domain[node]] += pods
        self._empty = False

    def best(self, nodes: Ints) -> Ints:
        if self._empty:
            return nodes
        sign = -1 if self.gathers else 1
        if not self._layout.domains_are_nodes:
            nodes = lowest(nodes, self.in_domain[self._layout.domain[nodes]] * sign)
        return lowest(nodes, self.on_node[nodes] * sign)
