"""How many trials fit at once, and where.

Exact for one bundle, and for trials that keep to one node. For unlike bundles it is bin packing:
exact while the pods are few, and beyond that the best of several quick packings, so never too many.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from trialyard.api.trialgroup import Strategy
from trialyard.placement.layout import Layout, Placement, capacity
from trialyard.placement.node_amounts import Floats, Ints, Mask, NodeAmounts, totals_by, zeros
from trialyard.placement.strategies import Restrictions, Search

_MOST_PODS_SEARCHED = 32
# On more nodes than this, a placement is used as often as it fits before another is sought.
_MANY_NODES = 64

# For each bundle, how many of its pods go on each node.
PodCounts = list[Ints]


def count_trials(layout: Layout, room: NodeAmounts, restrictions: Restrictions, limit: int) -> int:
    bound = _upper_bound(layout, room, restrictions)
    limit = min(limit, bound)
    if not limit or _bound_is_exact(layout):
        return limit
    if _pods_are_independent(layout):
        return _fill(layout, room, restrictions, limit)[0]
    if layout.strategy is Strategy.STRICT_PACK and layout.between is not Strategy.STRICT_SPREAD:
        return min(limit, sum(trials for trials, _ in _fill_domains(layout, room, restrictions, limit)))
    return len(_one_by_one(layout, room, restrictions, limit, densely=True))


def more_may_fit(
    layout: Layout, room: NodeAmounts, restrictions: Restrictions, counted: int, wanted: int
) -> bool:
    """Whether a better packing than `count_trials` found might hold as many as are wanted."""
    searched = _pods_are_independent(layout) and (counted + 1) * layout.pods <= _MOST_PODS_SEARCHED
    return 0 < counted < wanted and not searched and _upper_bound(layout, room, restrictions) >= wanted


def place_trials(
    layout: Layout, room: NodeAmounts, restrictions: Restrictions, trials: int
) -> list[Placement] | None:
    """All of them or none: as the strategies prefer if that works out, else as densely as `count_trials`."""
    if _upper_bound(layout, room, restrictions) < trials:
        return None
    placements = _one_by_one(layout, room, restrictions, trials, densely=False)
    if len(placements) < trials:
        if _pods_are_independent(layout):
            placements = _split_into_trials(layout, *_fill(layout, room, restrictions, trials))
        elif layout.strategy is Strategy.STRICT_PACK and layout.between is not Strategy.STRICT_SPREAD:
            domains = _fill_domains(layout, room, restrictions, trials)
            placements = [
                placement for heaped in domains for placement in _split_into_trials(layout, *heaped)
            ]
        else:
            placements = _one_by_one(layout, room, restrictions, trials, densely=True)
    return placements[:trials] if len(placements) >= trials else None


def whole_capacity(layout: Layout, room: NodeAmounts, restrictions: Restrictions) -> Ints:
    """How many whole trials each node has room for."""
    return capacity(layout.whole_ask, _within(layout.whole_allowed, restrictions.usable(layout)), room)


def pod_capacities(layout: Layout, room: NodeAmounts, restrictions: Restrictions) -> list[Ints]:
    usable = restrictions.usable(layout)
    return [
        capacity(ask, _within(allowed, usable), room)
        for ask, allowed in zip(layout.asks, layout.allowed, strict=True)
    ]


def _within(allowed: Mask, usable: Mask | None) -> Mask:
    return allowed if usable is None else allowed & usable


def _pods_are_independent(layout: Layout) -> bool:
    return (
        layout.strategy in (Strategy.PACK, Strategy.SPREAD) and layout.between is not Strategy.STRICT_SPREAD
    )


def _bound_is_exact(layout: Layout) -> bool:
    return layout.on_one_node or (len(layout.needs) == 1 and layout.between is not Strategy.STRICT_SPREAD)


def _upper_bound(layout: Layout, room: NodeAmounts, restrictions: Restrictions) -> int:
    if layout.on_one_node:
        trials = whole_capacity(layout, room, restrictions)
        if layout.between is Strategy.STRICT_SPREAD:
            return int(np.count_nonzero(totals_by(layout.between_domain, trials)))
        return int(trials.sum())
    capacities = pod_capacities(layout, room, restrictions)
    bounds = [
        _bundle_bound(layout, pods, count) for pods, count in zip(capacities, layout.counts, strict=True)
    ]
    useful: Mask = np.logical_or.reduce(capacities)
    for resource, amount in layout.whole_ask.items():
        if isinstance(amount, int):
            bounds.append(int(np.maximum(room[resource], 0)[useful].sum()) // amount)
    if layout.between is Strategy.STRICT_SPREAD:
        bounds.append(int(np.count_nonzero(totals_by(layout.between_domain, useful))))
    return min(bounds)


def _bundle_bound(layout: Layout, pods: Ints, count: int) -> int:
    most = int(pods.sum()) // count
    by_domain = totals_by(layout.domain, pods)
    if layout.strategy is Strategy.STRICT_PACK:
        return int((by_domain // count).sum())
    if layout.strategy is Strategy.STRICT_SPREAD:
        # A domain gives each trial one pod at most.
        return bisect_left(range(1, most + 1), True, key=lambda n: np.minimum(by_domain, n).sum() < n * count)
    return most


def _one_by_one(
    layout: Layout, room: NodeAmounts, restrictions: Restrictions, limit: int, densely: bool
) -> list[Placement]:
    room = room.scratch()
    siblings = zeros(layout.size) if restrictions.siblings is None else restrictions.siblings.copy()
    restrictions = replace(restrictions, siblings=siblings)
    repeat = densely and layout.between is not Strategy.STRICT_SPREAD and layout.in_pool.sum() > _MANY_NODES
    placements: list[Placement] = []
    while len(placements) < limit:
        if densely and layout.strategy is Strategy.STRICT_SPREAD:
            restrictions = replace(restrictions, penalty=_roomiest_domains_first(layout, room, restrictions))
        placement = Search(layout, room, restrictions).trial()
        if placement is None:
            break
        times = min(_times_fitting(layout, room, placement), limit - len(placements)) if repeat else 1
        layout.take(room, placement, times)
        for _, node in placement:
            siblings[node] += times
        placements += [placement] * times
    return placements


def _roomiest_domains_first(layout: Layout, room: NodeAmounts, restrictions: Restrictions) -> Floats:
    pods = np.sum(pod_capacities(layout, room, restrictions), axis=0)
    return -totals_by(layout.domain, pods)[layout.domain]


def _times_fitting(layout: Layout, room: NodeAmounts, placement: Placement) -> int:
    taken: Counter[tuple[str, int]] = Counter()
    for bundle, node in placement:
        for resource, amount in layout.requests(bundle, node):
            taken[resource, node] += amount
    return min(int(room[resource][node]) // amount for (resource, node), amount in taken.items())


def _fill_domains(
    layout: Layout, room: NodeAmounts, restrictions: Restrictions, limit: int
) -> Iterator[tuple[int, PodCounts]]:
    useful = np.array(pod_capacities(layout, room, restrictions)).any(axis=0)
    for domain in np.unique(layout.domain[useful]):
        within = replace(restrictions, open=useful & (layout.domain == domain))
        yield _fill(layout, room, within, min(limit, _upper_bound(layout, room, within)))


def _fill(layout: Layout, room: NodeAmounts, restrictions: Restrictions, limit: int) -> tuple[int, PodCounts]:
    """The most trials up to the limit, where it does not matter which trial a pod belongs to."""
    whole = _first(whole_capacity(layout, room, restrictions), limit)
    trials, pod_counts = max(
        (_top_up(layout, room, restrictions, limit, start) for start in (whole, zeros(layout.size))),
        key=lambda heaped: heaped[0],
    )
    while trials < limit and (trials + 1) * layout.pods <= _MOST_PODS_SEARCHED:
        placement = Search(layout, room, restrictions).pods([count * (trials + 1) for count in layout.counts])
        if placement is None:
            break
        trials, pod_counts = trials + 1, [zeros(layout.size) for _ in layout.counts]
        for bundle, node in placement:
            pod_counts[bundle][node] += 1
    return trials, pod_counts


def _top_up(
    layout: Layout, room: NodeAmounts, restrictions: Restrictions, limit: int, whole: Ints
) -> tuple[int, PodCounts]:
    """Starts with these whole trials on each node, and pours the bundles into the room that is left."""
    rest = NodeAmounts(lambda resource: room[resource] - layout.whole_ask[resource] * whole)
    capacities = pod_capacities(layout, rest, restrictions)
    order = sorted(range(len(capacities)), key=lambda at: capacities[at].sum() / layout.counts[at])
    usable = restrictions.usable(layout)

    def pour(trials: int) -> PodCounts | None:
        left, pod_counts = rest.scratch(), [whole * count for count in layout.counts]
        for bundle in order:
            ask, pods = layout.asks[bundle], trials * layout.counts[bundle]
            poured = _first(capacity(ask, _within(layout.allowed[bundle], usable), left), pods)
            if poured.sum() < pods:
                return None
            pod_counts[bundle] += poured
            for resource, amount in ask.items():
                left[resource] -= poured * amount
        return pod_counts

    started = int(whole.sum())
    more = bisect_left(range(1, limit - started + 1), True, key=lambda trials: pour(trials) is None)
    return started + more, pour(more) or []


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
