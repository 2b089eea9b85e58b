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
    previews = {
        each.owner: Preview(each.waiting, planner.finder.fits_at_once(each.shape), note=each.shape.note)
        for each in demands
    }
    while True:
        plan = planner.plan(demands, now)
        for start in plan.starts:
            previews[start.owner].starting += 1
            previews[start.owner].pods.update(slot.node for slot in start.slots)
        if not plan.starts:
            break
        demands = [
            replace(each, waiting=seen.wanted - seen.starting, together=0 if seen.starting else each.together)
            for each in demands
            if (seen := previews[each.owner])
        ]
    for owner, explain in plan.waits.items():
        previews[owner].waiting = explain()
    return previews
