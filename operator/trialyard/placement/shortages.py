"""What each of a pool's nodes lacks for one pod, or for a trial that must keep to one node."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trialyard.api.fields import MAX_PODS
from trialyard.api.status import NodeGroup
from trialyard.api.trialgroup import Strategy
from trialyard.placement import gpus
from trialyard.placement.amounts import (
    CPU,
    GPU,
    MEMORY,
    PODS,
    device_class_of,
    figure,
    is_extended,
    is_shared_out,
    name_of,
    phrase,
    summed,
)
from trialyard.placement.capacity import Capacity
from trialyard.placement.devices.planned import failing_selectors
from trialyard.placement.english import listed
from trialyard.placement.finder import Finder
from trialyard.placement.layout import Layout, capacity
from trialyard.placement.node_amounts import Floats, Ints, Mask, NodeAmounts, totals_by, zeros
from trialyard.placement.pods import Use
from trialyard.placement.restrictions import Restrictions
from trialyard.placement.shape import Shape

_MOST_ROWS = 12
_EXAMPLES = 3


@dataclass(frozen=True, slots=True)
class Measure:
    """One resource across the nodes; GPU resources are taken together, in devices."""

    name: str
    needed: float
    free: Floats | Ints
    short: Mask


class Shortages:
    def __init__(
        self, finder: Finder, shape: Shape, layout: Layout, room: NodeAmounts, restrictions: Restrictions
    ) -> None:
        self._ledger = finder.ledger
        self.shape = shape
        self.layout = layout
        self._room = room
        self._restrictions = restrictions
        counts = list(layout.counts)
        self.bundle: int | None = None
        if not layout.on_one_node:
            # The bundle with the least room is the one to tell of.
            capacities = Capacity(layout, room, restrictions).pods()
            self.bundle = min(range(len(counts)), key=lambda at: capacities[at].sum() / counts[at])
            counts = [int(at == self.bundle) for at in range(len(counts))]
        self._bundles = [at for at, count in enumerate(counts) if count]
        self._exclusions = [""]
        self._exclusion = zeros(layout.size)
        self._find_exclusions(finder, restrictions)
        self.open: Mask = layout.in_pool & (self._exclusion == 0)
        self.pool_size = int(layout.in_pool.sum())
        self.room_for = capacity(layout.total(counts), self.open, room)
        self.measures = self._measure(counts, room)

    def ruled_out(self) -> list[tuple[str, int]]:
        """Each thing that rules nodes out, to follow "the node has", and how many nodes have it."""
        counts = np.bincount(self._exclusion[self.layout.in_pool], minlength=len(self._exclusions)).tolist()
        return Counter(
            {text: count for text, count in zip(self._exclusions, counts, strict=True) if text and count}
        ).most_common()

    def roomiest(self, measure: Measure) -> tuple[float, str]:
        nodes = np.flatnonzero(self.open)
        best = int(nodes[measure.free[nodes].argmax()])
        return max(float(measure.free[best]), 0), self._ledger.nodes.name(best)

    def domains_with_room(self) -> int:
        """For a pod of any bundle."""
        pods = np.sum(Capacity(self.layout, self._room, self._restrictions).pods(), axis=0)
        return int(np.count_nonzero(totals_by(self.layout.domain, pods)))

    def short_in_all(self) -> dict[str, float]:
        """What is free of each resource of which all the nodes together have too little for a trial."""
        layout, usable = self.layout, self._restrictions.usable(self.layout)
        nodes = layout.any_allowed if usable is None else layout.any_allowed & usable
        needed = amounts_needed(layout, layout.counts)
        free = {resource: self._total(self._room, resource, nodes) for resource in needed}
        return {resource: amount for resource, amount in free.items() if amount < needed[resource] - 1e-9}

    def gpus_in_pieces(self) -> tuple[float, int] | None:
        """Where no node has enough GPUs free, but together they have: how many, and on how many nodes."""
        for measure in self.measures:
            if measure.name in (GPU, gpus.WHOLE.resource) and measure.short[self.open].all():
                free = np.maximum(measure.free[self.open], 0)
                if free.sum() >= measure.needed > 1:
                    return float(free.sum()), int(np.count_nonzero(free))
        return None

    def holdings(self) -> tuple[str, float, dict[str, float]]:
        """The resource that most of the open nodes are short of, how much they have, and who holds it."""
        ledger, nodes = self._ledger, self.open
        scarcest = max(self.measures, key=lambda each: _scarcity(each, nodes)).name
        held = {use: self._total(per_node, scarcest, nodes) for use, per_node in ledger.held.items()}
        own = self._total(ledger.held_by(self.shape.owner), scarcest, nodes)
        holders = {
            "this job holds": own,
            "other jobs": held[Use.TRIAL] - own,
            "other pods": held[Use.FOREIGN] + held[Use.DAEMON],
        }
        if held[Use.LEAVING]:
            holders["pods that are leaving"] = held[Use.LEAVING]
        return scarcest, self._total(ledger.allocatable, scarcest, nodes), holders

    def rows(self) -> list[NodeGroup]:
        kind = -self._exclusion
        for bit, measure in enumerate(self.measures[:48]):
            kind += (measure.short & self.open).astype(np.int64) << bit
        kinds, counts = np.unique(kind[self.layout.in_pool], return_counts=True)
        order = sorted(range(kinds.size), key=lambda at: (kinds[at] < 0, -counts[at]))
        groups = [self.layout.in_pool & (kind == kinds[at]) for at in order[:_MOST_ROWS]]
        rows = [self._row(np.flatnonzero(group)) for group in groups]
        if len(order) > _MOST_ROWS:
            rest = int(sum(counts[at] for at in order[_MOST_ROWS - 1 :]))
            rows[-1] = NodeGroup(count=rest, lacks="various things")
        return rows

    def _total(self, per_node: NodeAmounts, resource: str, nodes: Mask) -> float:
        """For GPUs, the resources that the trial would be granted on these nodes, summed in devices."""
        if resource != GPU:
            return float(np.maximum(per_node[resource], 0)[nodes].sum())
        kinds, total = self._ledger.nodes.gpus(), 0.0
        for offers in kinds.values:
            grants = filter(None, (need.grant(offers) for need in self.layout.needs))
            for offer in {
                gpus.PARTS if each.offer.method in ("hami", "dra") else each.offer for each in grants
            }:
                total += self._total(per_node, offer.resource, nodes & kinds.where(offers)) * offer.size
        return total

    def _row(self, nodes: Ints) -> NodeGroup:
        first = nodes[0]
        if self._exclusion[first]:
            lacks = f"has {self._exclusions[self._exclusion[first]]}"
        elif short := [
            need_phrase(self.layout, each.name, each.needed) for each in self.measures if each.short[first]
        ]:
            lacks = listed(short, most=6)
            if self.bundle is not None and len(self.layout.needs) > 1:
                lacks += f" for {self.layout.needs[self.bundle].name}"
        else:
            lacks = ""
        shown = [
            each
            for each in self.measures
            if is_shared_out(each.name) or is_extended(each.name) or each.short[first]
        ]
        free = ", ".join(_span(each.name, np.maximum(each.free[nodes], 0)) for each in shown[:6])
        examples = [self._ledger.nodes.name(node) for node in nodes[:_EXAMPLES]]
        return NodeGroup(count=nodes.size, examples=examples, free=free, lacks=lacks)

    def _rule_out(self, nodes: Mask, text: str) -> None:
        """A node is told of under the first thing that rules it out."""
        if text not in self._exclusions:
            self._exclusions.append(text)
        self._exclusion[nodes & (self._exclusion == 0)] = self._exclusions.index(text)

    def _find_exclusions(self, finder: Finder, restrictions: Restrictions) -> None:
        table, layout, shape = self._ledger.nodes, self.layout, self.shape
        needs = [layout.needs[bundle] for bundle in self._bundles]
        for need in needs:
            for offers in table.gpus().values if need.gpu else ():
                if need.grant(offers) is None:
                    self._rule_out(table.gpus().where(offers), need.gpu_refusal(offers))
            for nodes, text in failing_selectors(self._ledger.devices, need, layout.size):
                self._rule_out(nodes, text)
            for resource, _ in need.requests:
                if is_extended(resource):
                    self._rule_out(self._ledger.allocatable[resource] == 0, f"no {name_of(resource)}")
            exclusions = table.exclusions(need.rules)
            for text in exclusions.values[1:]:
                self._rule_out(exclusions.where(text), text)
        for key, domain in ((shape.topology_key, layout.domain), (shape.between_key, layout.between_domain)):
            self._rule_out(~layout.labelled & (domain == 0), f"no label {key}")
        by_rules = [each for bundle in self._bundles for each in layout.exclusions[bundle]]
        by_rules += restrictions.exclusions
        if counted := restrictions.counted:
            by_rules += [each for bundle in self._bundles for each in counted.exclusions(bundle, self._room)]
        for text, nodes in by_rules:
            self._rule_out(nodes, text)
        if restrictions.open is not None:
            refused = finder.refused_nodes(shape.owner)
            self._rule_out(refused & ~restrictions.open, "refused its pods")
            for claim in shape.one_pod_claims[:1]:
                self._rule_out(~restrictions.open, f"no use of claim {claim} while another pod has it")
            for claim in shape.one_node_claims[:1] if restrictions.open.any() else ():
                self._rule_out(~restrictions.open, f"no use of the ReadWriteOnce claim {claim}")
        if shape.between is Strategy.STRICT_SPREAD and (usable := restrictions.usable(layout)) is not None:
            where = "" if layout.between_domains_are_nodes else f" in the same {shape.between_key}"
            self._rule_out(~usable, f"a trial of this job{where} (StrictSpread)")

    def _measure(self, counts: list[int], room: NodeAmounts) -> list[Measure]:
        layout, kinds = self.layout, self._ledger.nodes.gpus()
        ask, needed = layout.total(counts), amounts_needed(layout, counts)
        measures = [
            Measure(resource, amount, room[resource], room[resource] < amount)
            for resource, amount in needed.items()
            if resource != GPU
        ]
        if GPU in needed:
            free, short = np.zeros(layout.size), np.zeros(layout.size, np.bool_)
            for resource in ask.keys() - needed.keys():
                sizes = [
                    sum(float(each.size) for each in offers if each.resource == resource)
                    for offers in kinds.values
                ]
                used = np.asarray(ask[resource]) > 0
                free += np.maximum(room[resource], 0) * np.array(sizes)[kinds.codes] * used
                short |= (room[resource] < ask[resource]) & used
            for resource in filter(device_class_of, ask.keys() - needed.keys()) if needed[GPU] >= 1 else ():
                # Parts of cards, and devices of another class, are no whole GPUs.
                free = np.where(np.asarray(ask[resource]) > 0, np.minimum(free, room[resource]), free)
            measures.append(Measure(GPU, needed[GPU], free, short))
        return sorted(measures, key=lambda each: _rank(each.name))


def amounts_needed(layout: Layout, counts: Sequence[int]) -> dict[str, float]:
    pods = [(need, count) for need, count in zip(layout.needs, counts, strict=True) if count]
    total: dict[str, float] = dict(
        summed([(resource, amount * count) for resource, amount in need.requests] for need, count in pods)
    )
    if gpu := sum(need.gpu * count for need, count in pods):
        total[GPU] = float(gpu)
    return dict(sorted(total.items(), key=lambda item: _rank(item[0])))


def need_phrase(layout: Layout, resource: str, amount: float) -> str:
    memory = max(need.gpu_memory * bool(need.gpu) for need in layout.needs) if resource == GPU else 0
    if not memory:
        return phrase(resource, amount)
    by_memory_alone = round(amount / gpus.ANY_PART)
    what = phrase(GPU, amount) if by_memory_alone > MAX_PODS else f"{by_memory_alone} gpu or slice"
    return f"{what} with {figure(MEMORY, memory)} of memory"


def _scarcity(measure: Measure, nodes: Mask) -> tuple[int, float]:
    return int(measure.short[nodes].sum()), -float(measure.free[nodes].sum()) / measure.needed


def _rank(resource: str) -> tuple[int, str]:
    return {CPU: 0, MEMORY: 1, GPU: 2, PODS: 4}.get(resource, 3), resource


def _span(resource: str, amounts: Floats | Ints) -> str:
    least, most = float(amounts.min()), float(amounts.max())
    return phrase(resource, most) if least == most else f"{figure(resource, least)}-{phrase(resource, most)}"
