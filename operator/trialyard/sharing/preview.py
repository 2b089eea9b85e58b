"""What the planner would do with new jobs, in the room that is free now."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from trialyard.api.status import Waiting
from trialyard.sharing.demand import Demand
from trialyard.sharing.planner import Planner


@dataclass(slots=True)
class Preview:
    wanted: int
    fits_at_once: int = 0
    starting: int = 0
    # By node.
    pods: Counter[str] = field(default_factory=Counter)
    waiting: Waiting | None = None
    note: str | None = None


def preview(planner: Planner, demands: Sequence[Demand], now: float) -> dict[str, Preview]:
    """By owner. It books in the planner's ledger, which is of no other use afterwards."""
    previews: dict[str, Preview] = {}
    planner.finder.foresees = True
    for each in demands:
        first = Preview(0, planner.fits_at_once(each.shape), note=each.shape.note)
        previews.setdefault(each.owner, first).wanted += each.waiting
    while (plan := planner.plan(demands, now)).starts:
        for start in plan.starts:
            previews[start.owner].starting += 1
            previews[start.owner].pods.update(slot.node for slot in start.slots)
        started = Counter((start.owner, start.shape.key) for start in plan.starts)
        demands = [
            replace(each, waiting=each.waiting - started[each.key], together=0) if started[each.key] else each
            for each in demands
        ]
    for owner, explain in plan.waits.items():
        previews[owner].waiting = explain()
    return previews
