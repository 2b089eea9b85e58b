"""Pod priority: kube-scheduler preempts pods of a lower one, so their room counts as free.

Other trials' room does not: between trials the pool's policy decides.
"""

from collections.abc import Sequence

from trialyard.api.base import Json
from trialyard.placement.amounts import is_device
from trialyard.placement.ledger import Ledger
from trialyard.placement.node_amounts import Ints, NodeAmounts
from trialyard.placement.pod_counts import is_count
from trialyard.placement.pods import Use


def preempts_below(pods: Sequence[Json]) -> int | None:
    """The priority under which pods give way to all of these; None if none does."""
    specs = [pod["spec"] for pod in pods]
    for spec in specs:
        # A pod that has not been through admission does not say what its class stands for.
        unknown = spec.get("priorityClassName") and spec.get("priority") is None
        if unknown or spec.get("preemptionPolicy") == "Never":
            return None
    return min(int(spec.get("priority") or 0) for spec in specs)


def rooms(ledger: Ledger, room: NodeAmounts, below: int | None) -> list[NodeAmounts]:
    """This room, and then with ever more pods preempted, the lowest priority first."""
    lower = {priority for priority, _ in ledger.by_priority if below is not None and priority < below}
    return [room, *(with_preempted(ledger, room, each + 1) for each in sorted(lower))] if lower else [room]


def with_preempted(
    ledger: Ledger, room: NodeAmounts, below: int | None, only: Use | None = None
) -> NodeAmounts:
    victims = [
        held
        for (priority, use), held in ledger.by_priority.items()
        if below is not None and priority < below and only in (None, use)
    ]
    if not victims:
        return room

    def row(resource: str) -> Ints:
        # It never preempts for devices.
        stays = is_device(resource) or (
            is_count(resource)
            and not any(pods.preemptible for pods, row in ledger.counts.rows.items() if row == resource)
        )
        return sum((held[resource] for held in victims if not stays), room[resource] + 0)

    return NodeAmounts(row)
