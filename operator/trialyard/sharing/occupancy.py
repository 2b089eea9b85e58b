"""Who holds what of each pool, in the terms of the metrics."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from trialyard.placement.amounts import DEVICE, GPU_PARTS
from trialyard.placement.pods import Use
from trialyard.sharing.demand import Demand
from trialyard.sharing.planner import Planner
from trialyard.sharing.shares import capacity_of, dominant, in_units, measure_room

_STATE = {
    Use.TRIAL: "trials",
    Use.LEAVING: "trials",
    Use.WARM: "warm",
    Use.DAEMON: "others",
    Use.FOREIGN: "others",
}


@dataclass(slots=True)
class Occupancy:
    # By pool, resource and state: cpu in cores, memory in bytes, gpu in devices.
    pool_resources: dict[tuple[str, str, str], float] = field(default_factory=dict)
    # By node and state, in the units that the node advertises; in devices for DRA and HAMi.
    gpu_slots: dict[tuple[str, str], float] = field(default_factory=dict)
    nodes: list[str] = field(default_factory=list)
    # By owner: its pool, and its dominant share there.
    shares: dict[str, tuple[str, float]] = field(default_factory=dict)


def occupancy_of(planner: Planner, demands: Sequence[Demand]) -> Occupancy:
    ledger, occupancy = planner.ledger, Occupancy()
    for pool in planner.config.pools:
        nodes = ledger.nodes.pools().where(pool.name)
        # What is unused on a cordoned node is free for nobody.
        amounts = [("free", measure_room(ledger, ledger.free, nodes & ledger.nodes.in_service()))]
        amounts += [(state, measure_room(ledger, ledger.held[use], nodes)) for use, state in _STATE.items()]
        for resource in measure_room(ledger, ledger.allocatable, nodes):
            for state, measures in amounts:
                key, amount = (pool.name, resource, state), in_units(resource, measures.get(resource, 0))
                occupancy.pool_resources[key] = occupancy.pool_resources.get(key, 0) + amount
    for position, node in enumerate(ledger.nodes.at):
        if node is None:
            continue
        occupancy.nodes.append(node.name)
        if node.gpus:
            units = {offer.resource: 1.0 for offer in node.gpus if offer.method not in ("hami", "dra")}
            units |= {GPU_PARTS: 1 / DEVICE} if GPU_PARTS in units else {}
            slots = sum(node.allocatable[resource] * unit for resource, unit in units.items())
            free = sum(
                max(int(ledger.free[resource][position]), 0) * unit for resource, unit in units.items()
            )
            occupancy.gpu_slots |= {
                (node.name, "used"): slots - free,
                (node.name, "free"): free * node.in_service,
            }
    totals = {name: capacity_of(ledger, name) for name in {demand.shape.pool for demand in demands}}
    for demand in demands:
        account, name = ledger.accounts.get(demand.owner), demand.shape.pool
        share = dominant(account.measures, totals[name]) if account else 0.0
        occupancy.shares[demand.owner] = name, min(share, 1.0)
    return occupancy
