"""What bears on a placement besides the trial itself."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from trialyard.api.trialgroup import Strategy
from trialyard.placement.amounts import Amounts
from trialyard.placement.layout import Layout, Placement
from trialyard.placement.node_amounts import Floats, Ints, Mask, NodeAmounts, totals_by
from trialyard.placement.rules.base import Counted, Exclusion


@dataclass(frozen=True, slots=True)
class CountedRules:
    """The scheduling rules that must be asked again after each pod. All three are by bundle."""

    rules: Sequence[Sequence[Counted]]
    # What a pod adds to the counts: for the rest of its trial, and for later trials.
    in_trial: Sequence[Amounts]
    afterwards: Sequence[Amounts]

    def exclusions(self, bundle: int, room: NodeAmounts) -> list[Exclusion]:
        return [rule.exclusion(room) for rule in self.rules[bundle]]

    def keep_allowed(self, nodes: Mask, bundle: int, room: NodeAmounts) -> Mask:
        return reduce(np.logical_and, (~each.nodes for each in self.exclusions(bundle, room)), nodes)

    def accept(self, placement: Placement, room: NodeAmounts) -> bool:
        room = room.scratch()
        for bundle, node in placement:
            if any(each.nodes[node] for each in self.exclusions(bundle, room)):
                return False
            room.add(node, self.in_trial[bundle], -1)
        return True

    def take(self, room: NodeAmounts, placement: Placement, times: int = 1) -> None:
        for bundle, node in placement:
            room.add(node, self.afterwards[bundle], -times)

    def most(self, room: NodeAmounts, pods: Ints) -> int | None:
        """For trials of one pod. None where several rules bear on each other."""
        rules = self.rules[0]
        if len({(type(rule), rule.topology_key) for rule in rules}) > 1:
            return None
        counted = dict(self.afterwards[0])
        if not all(rule.row in counted for rule in rules):
            return None
        pods = pods * self.keep_allowed(pods > 0, 0, room) if len(rules) > 1 else pods
        return min(rule.most(room, pods) for rule in rules)


@dataclass(frozen=True, slots=True)
class Restrictions:
    # The only nodes that may be used.
    open: Mask | None = None
    # How many pods the job's other trials have on each node.
    siblings: Ints | None = None
    # The lowest is preferred, ahead of what the strategies prefer.
    penalty: Floats | None = None
    # The part of `open` that scheduling rules account for.
    exclusions: tuple[Exclusion, ...] = ()
    counted: CountedRules | None = None

    def within(self, nodes: Mask) -> "Restrictions":
        return replace(self, open=nodes if self.open is None else self.open & nodes)

    def usable(self, layout: Layout) -> Mask | None:
        if layout.between is not Strategy.STRICT_SPREAD or self.siblings is None:
            return self.open
        vacant: Mask = (totals_by(layout.between_domain, self.siblings) == 0)[layout.between_domain]
        return vacant if self.open is None else vacant & self.open
