"""A claim that binds at first use: its first pod's node decides which volume it gets."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from trialyard.api.base import Json
from trialyard.placement.node_amounts import Ints, Mask, zeros
from trialyard.placement.node_rules import Terms
from trialyard.placement.nodes import NodeTable
from trialyard.placement.pods import claims_of
from trialyard.placement.rules.base import Effect, Exclusion, FirstPodDecides, Scene, SchedulingRule
from trialyard.placement.volumes import ZONE_LABEL, Prospects, Volumes


def read(pod: Json, volumes: Volumes) -> list[SchedulingRule]:
    namespace = pod["metadata"]["namespace"]
    claims = ((name, volumes.prospects(namespace, name)) for name in claims_of(pod["spec"]))
    return [VolumeBinding(namespace, name, prospects) for name, prospects in claims if prospects]


@dataclass(frozen=True, slots=True)
class VolumeBinding(SchedulingRule):
    name = "the binding of its volume"
    namespace: str
    claim: str
    prospects: Prospects

    def never(self, nodes: NodeTable) -> list[Exclusion]:
        text = f"no volume that claim {self.claim} could bind to"
        return [Exclusion(text, np.equal(self._outcomes(nodes), 0))]

    def now(self, scene: Scene) -> Iterator[Effect]:
        nodes, selected = scene.ledger.nodes, self.prospects.selected_node
        outcomes = self._outcomes(nodes)
        users = scene.ledger.claim_nodes(self.namespace, self.claim)
        first = nodes.position.get(selected or "", users[0] if users else None)
        if first is None or not outcomes[first]:
            yield FirstPodDecides(outcomes, partial(self._reach, nodes))
            return
        outcome = int(outcomes[first])
        if scene.foreseen:
            usable = self._reach(nodes, outcome)
        elif outcome <= len(self.prospects.existing):
            usable = np.equal(outcomes, outcome)
        else:
            # Only the new volume will say where it can be reached.
            usable = np.equal(np.arange(nodes.size), first)
        yield Exclusion(f"no access to the volume that claim {self.claim} is being bound to", ~usable)

    def _outcomes(self, nodes: NodeTable) -> Ints:
        return nodes.remembered(self, partial(self._choose, nodes))

    def _choose(self, nodes: NodeTable) -> Ints:
        """The volume that kube-scheduler would take on each node, from 1. New ones follow, by zone."""
        existing, outcomes = self.prospects.existing, zeros(nodes.size)
        if self.prospects.provisioned:
            by_zone = len(existing) + 1 + nodes.label(ZONE_LABEL).codes
            outcomes = by_zone * _within(nodes, self.prospects.topologies)
        for number in range(len(existing), 0, -1):
            outcomes[_within(nodes, existing[number - 1])] = number
        return outcomes

    def _reach(self, nodes: NodeTable, outcome: int) -> Mask:
        existing = self.prospects.existing
        return _within(
            nodes, existing[outcome - 1] if outcome <= len(existing) else self.prospects.topologies
        )


def _within(nodes: NodeTable, terms: Terms | None) -> Mask:
    return np.ones(nodes.size, np.bool_) if terms is None else nodes.matching(terms)
