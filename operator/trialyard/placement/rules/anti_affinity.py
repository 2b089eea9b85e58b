"""Required pod anti-affinity, which binds both ways: the pod's own, and that of pods which are there."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from trialyard.api.base import Json
from trialyard.placement.node_amounts import Ints, Mask, NodeAmounts, totals_by
from trialyard.placement.node_rules import HOSTNAME
from trialyard.placement.pod_counts import PodCounts, PodSet
from trialyard.placement.pod_labels import Identity, Term, of_an_earlier_trial, read_required
from trialyard.placement.rules.base import Effect, Exclusion, Scene, SchedulingRule


def read(pod: Json) -> list[SchedulingRule]:
    return [AntiAffinity(term) for term in read_required(pod, "podAntiAffinity")]


def of_other_pods(counts: PodCounts, pod: Identity, trial: tuple[Identity, ...]) -> list[SchedulingRule]:
    """Those that are there, and those of its own job that are still to come."""
    own = (term for each in trial if each.repels for term in each.repels + of_an_earlier_trial(each).repels)
    terms = (
        *counts.terms_against(pod),
        *(each for each in own if each.selects(pod, counts.namespace_labels)),
    )
    return [OtherPodsAntiAffinity(term) for term in dict.fromkeys(terms)]


@dataclass(frozen=True, slots=True)
class AntiAffinity(SchedulingRule):
    name = "its pod anti-affinity"
    term: Term

    def now(self, scene: Scene) -> Iterator[Effect]:
        yield _apart(scene, self.term, PodSet((self.term,)), f"that {self.name} forbids")


@dataclass(frozen=True, slots=True)
class OtherPodsAntiAffinity(SchedulingRule):
    name = "other pods' anti-affinity"
    term: Term

    def now(self, scene: Scene) -> Iterator[Effect]:
        yield _apart(scene, self.term, PodSet(repelling=self.term), "whose anti-affinity keeps it out")


def _apart(scene: Scene, term: Term, pods: PodSet, why: str) -> "_Apart":
    key = term.topology_key
    row = scene.ledger.row_of(pods._replace(preemptible=key == HOSTNAME))
    where = "" if key == HOSTNAME else f" in the same {key}"
    return _Apart(row, key, scene.ledger.nodes.label(key).codes, f"a pod{where} {why}")


class _Apart(NamedTuple):
    row: str
    topology_key: str
    # A node that lacks the label is in domain 0, where the rule does not hold.
    domain: Ints
    text: str

    def exclusion(self, room: NodeAmounts) -> Exclusion:
        taken: Mask = totals_by(self.domain, -room[self.row]) > 0
        taken[:1] = False
        return Exclusion(self.text, taken[self.domain])

    def most(self, room: NodeAmounts, pods: Ints) -> int:
        by_domain = totals_by(self.domain, pods * ~self.exclusion(room).nodes)
        return int(by_domain[:1].sum()) + int(np.count_nonzero(by_domain[1:]))

    def crowding(self, room: NodeAmounts) -> float:
        return 0.0
