"""Topology spread constraints with `DoNotSchedule`: no domain gets too far ahead of the emptiest."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from trialyard.api.base import Json
from trialyard.placement.node_amounts import Floats, Ints, Mask, NodeAmounts, totals_by
from trialyard.placement.node_rules import Node, NodeRules, Requirement, rules_of
from trialyard.placement.nodes import NodeTable
from trialyard.placement.pod_counts import PodSet
from trialyard.placement.pod_labels import Term, read_selector
from trialyard.placement.rules.base import Effect, Exclusion, Scene, SchedulingRule, without_label


def _required(spec: Json) -> list[Json]:
    constraints = spec.get("topologySpreadConstraints") or ()
    return [each for each in constraints if each.get("whenUnsatisfiable") == "DoNotSchedule"]


def read(pod: Json) -> list[SchedulingRule]:
    metadata, constraints = pod["metadata"], _required(pod["spec"])
    labels, keys = metadata.get("labels") or {}, tuple(each["topologyKey"] for each in constraints)
    rules: list[SchedulingRule] = []
    for each in constraints:
        if (selector := read_selector(each.get("labelSelector"))) is not None:
            same = (key for key in each.get("matchLabelKeys") or () if key in labels)
            selector += tuple(Requirement(key, "In", (labels[key],)) for key in same)
        nodes = _CountedNodes(
            keys,
            rules_of(pod["spec"]),
            by_affinity=each.get("nodeAffinityPolicy") != "Ignore",
            by_taints=each.get("nodeTaintsPolicy") == "Honor",
        )
        # kube-scheduler counts no pod for an empty selector.
        term = Term(selector or None, each["topologyKey"], (metadata.get("namespace", ""),))
        rules.append(TopologySpread(term, each["maxSkew"], each.get("minDomains") or 1, nodes))
    return rules


def allow_pin(spec: Json) -> None:
    """A pinned pod shows kube-scheduler one domain, which it would hold against `minDomains`."""
    for each in _required(spec):
        if each.get("nodeAffinityPolicy") != "Ignore":
            each.pop("minDomains", None)


class _CountedNodes(NamedTuple):
    keys: tuple[str, ...]
    rules: NodeRules
    by_affinity: bool
    by_taints: bool

    def include(self, node: Node) -> bool:
        return (
            all(key in node.labels for key in self.keys)
            and not (self.by_affinity and self.rules.bar_by_labels(node))
            and not (self.by_taints and self.rules.bar_by_taints(node))
        )


@dataclass(frozen=True, slots=True)
class TopologySpread(SchedulingRule):
    name = "its topology spread"
    term: Term
    max_skew: int
    min_domains: int
    nodes: _CountedNodes

    def never(self, nodes: NodeTable) -> list[Exclusion]:
        return [without_label(nodes, self.term.topology_key, self.name)]

    def now(self, scene: Scene) -> Iterator[Effect]:
        ledger, key = scene.ledger, self.term.topology_key
        counted = ledger.nodes.having(self.nodes, self.nodes.include)
        if self.nodes.by_affinity:
            # A pool is a node selector too.
            counted &= scene.in_pool
        pods, domain = PodSet((self.term,), with_terminating=False), ledger.nodes.label(key).codes
        present: Mask = totals_by(domain, counted) > 0
        yield _Skew(
            row=ledger.row_of(pods),
            topology_key=key,
            domain=domain,
            counted=counted,
            lowest_among=present if np.count_nonzero(present) >= self.min_domains else None,
            lead=self.max_skew - ledger.counts.contains(pods, scene.pod),
            text=f"all the pods that {self.name} over {key} allows (maxSkew {self.max_skew})",
        )


class _Skew(NamedTuple):
    row: str
    topology_key: str
    domain: Ints
    counted: Mask
    # The domains of which the emptiest sets the pace. None while they are too few, and then 0 does.
    lowest_among: Mask | None
    # How far ahead a domain may be before it gets the pod.
    lead: int
    text: str

    def exclusion(self, room: NodeAmounts) -> Exclusion:
        pods = self._by_domain(room)
        return Exclusion(self.text, (pods > self._lowest(pods) + self.lead)[self.domain])

    def most(self, room: NodeAmounts, pods: Ints) -> int:
        there, more = self._by_domain(room), totals_by(self.domain, pods)
        return int(np.clip(self._lowest(there + more) + self.lead + 1 - there, 0, more).sum())

    def crowding(self, room: NodeAmounts) -> Floats:
        return self._by_domain(room)[self.domain]

    def _by_domain(self, room: NodeAmounts) -> Floats:
        return totals_by(self.domain, -room[self.row] * self.counted)

    def _lowest(self, pods: Floats) -> float:
        return 0.0 if self.lowest_among is None else float(pods[self.lowest_among].min())
