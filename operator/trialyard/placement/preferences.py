"""Which of the nodes with room is the better one for a trial, as a cost for each."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

from trialyard.api.trialgroup import Strategy
from trialyard.placement.devices.planned import spare_memory
from trialyard.placement.layout import Layout
from trialyard.placement.node_amounts import Floats, NodeAmounts, totals_by
from trialyard.placement.restrictions import Restrictions

# Each outweighs the next. How empty a node is counts from 0 to 1.
_PENALTY = 1e13
_UNSUITED = 1e8
_PER_POD_IN_DOMAIN, _PER_FREE_GPU, _PER_POD_ON_NODE, _WASTED_GPU = 4096.0, 256.0, 4.0, 2.0
# Where a trial without GPUs must use a node with some, it takes one whose GPUs are busy.
_PER_STRANDED_GPU = 1e6


class _Costs(NamedTuple):
    """All that holds until a node changes."""

    fixed: Floats
    per_free: list[tuple[str, Floats]]
    # 1 to keep away from the job's other pods, -1 to join them.
    siblings: int


_known: WeakKeyDictionary[Layout, _Costs] = WeakKeyDictionary()


def _costs(layout: Layout) -> _Costs:
    if layout.between is None:
        apart = layout.strategy in (Strategy.SPREAD, Strategy.STRICT_SPREAD)
    else:
        apart = layout.between is not Strategy.PACK
    # A tight fit keeps whole nodes free for large pods, but leaves an elastic trial nowhere to grow.
    loose = apart or layout.elastic
    per_free = {resource: -weight if loose else weight for resource, weight in layout.weights}
    best_fit = layout.saves_gpus and layout.uses_gpus and not loose
    if best_fit or (layout.saves_gpus and not layout.uses_gpus):
        for resource, sizes in layout.gpu_sizes:
            per_gpu = _PER_FREE_GPU if best_fit else _PER_STRANDED_GPU
            per_free[resource] = sizes * per_gpu + per_free.get(resource, 0.0)
    fixed = layout.wasted_gpus * _WASTED_GPU
    if layout.unsuited is not None:
        fixed += layout.unsuited * _UNSUITED
    siblings = 0 if best_fit or layout.between is None else 1 if apart else -1
    return _Costs(fixed, list(per_free.items()), siblings)


def cost_of(layout: Layout, room: NodeAmounts, restrictions: Restrictions) -> Floats:
    fixed, per_free, sign = _known.get(layout) or _known.setdefault(layout, _costs(layout))
    cost = fixed.copy()
    for resource, weight in per_free:
        cost += room[resource] * weight
    if layout.device_sizes:
        cost += spare_memory(layout.device_sizes, room, layout.size) * _UNSUITED
    if sign and restrictions.siblings is not None:
        cost += restrictions.siblings * (sign * _PER_POD_ON_NODE)
        if not layout.between_domains_are_nodes:
            pods = totals_by(layout.between_domain, restrictions.siblings)
            cost += (pods * (sign * _PER_POD_IN_DOMAIN))[layout.between_domain]
    if restrictions.penalty is not None:
        cost += restrictions.penalty * _PENALTY
    return cost
