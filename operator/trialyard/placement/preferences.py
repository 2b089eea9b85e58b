"""Which of the nodes with room is the better one for a trial, as a cost for each."""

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


def cost_of(layout: Layout, room: NodeAmounts, restrictions: Restrictions) -> Floats:
    if layout.between is None:
        apart = layout.strategy in (Strategy.SPREAD, Strategy.STRICT_SPREAD)
    else:
        apart = layout.between is not Strategy.PACK
    # A tight fit keeps whole nodes free for large pods, but leaves an elastic trial nowhere to grow.
    loose = apart or layout.elastic
    emptiness = sum(room[resource] * weight for resource, weight in layout.weights)
    cost: Floats = layout.wasted_gpus * _WASTED_GPU + (-emptiness if loose else emptiness)
    if layout.unsuited is not None:
        cost += layout.unsuited * _UNSUITED
    if layout.device_sizes:
        cost += spare_memory(layout.device_sizes, room, layout.size) * _UNSUITED
    best_fit = layout.saves_gpus and layout.uses_gpus and not loose
    if best_fit or (layout.saves_gpus and not layout.uses_gpus):
        for resource, sizes in layout.gpu_sizes:
            cost += room[resource] * sizes * (_PER_FREE_GPU if best_fit else _PER_STRANDED_GPU)
    if layout.between is not None and restrictions.siblings is not None and not best_fit:
        sign = 1 if apart else -1
        cost += restrictions.siblings * (sign * _PER_POD_ON_NODE)
        if not layout.between_domains_are_nodes:
            pods = totals_by(layout.between_domain, restrictions.siblings)
            cost += (pods * (sign * _PER_POD_IN_DOMAIN))[layout.between_domain]
    if restrictions.penalty is not None:
        cost += restrictions.penalty * _PENALTY
    return cost
