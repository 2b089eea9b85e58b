"""Required pod affinity: a pod goes where pods are that match all of its terms."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np

from trialyard.api.base import Json
from trialyard.placement.english import listed
from trialyard.placement.node_amounts import Ints, totals_by
from trialyard.placement.node_rules import HOSTNAME
from trialyard.placement.nodes import NodeTable
from trialyard.placement.pod_counts import PodSet
from trialyard.placement.pod_labels import Term, read_required
from trialyard.placement.rules.base import (
    Effect,
    Exclusion,
    FirstPodDecides,
    Scene,
    SchedulingRule,
    without_label,
)


def read(pod: Json) -> list[SchedulingRule]:
    terms = read_required(pod, "podAffinity")
    return [PodAffinity(terms)] if terms else []


@dataclass(frozen=True, slots=True)
class PodAffinity(SchedulingRule):
    name = "its pod affinity"
    terms: tuple[Term, ...]

    def never(self, nodes: NodeTable) -> list[Exclusion]:
        return [without_label(nodes, term.topology_key, self.name) for term in self.terms]

    def now(self, scene: Scene) -> Iterator[Effect]:
        ledger, wanted = scene.ledger, PodSet(self.terms)
        keys = sorted({term.topology_key for term in self.terms})
        domains = [ledger.nodes.label(key).codes for key in keys]
        # Not the scene's room: a pod that is wanted is not wished away to make room.
        pods = -ledger.free[ledger.row_of(wanted)]
        near = [(totals_by(each, pods)[each] > 0) & (each > 0) for each in domains]
        if not np.any(near) and any(ledger.counts.contains(wanted, pod) for pod in scene.trial):
            # The first of a set of pods that want each other may go anywhere.
            outcomes = _combined(domains)
            yield FirstPodDecides(outcomes, lambda outcome: np.equal(outcomes, outcome))
            return
        where = "" if HOSTNAME in keys else f" in the same {listed(keys)}"
        yield Exclusion(f"no pod{where} that {self.name} asks for", ~reduce(np.logical_and, near))


def _combined(domains: list[Ints]) -> Ints:
    if len(domains) == 1:
        return domains[0]
    numbers: Ints = np.unique(domains, axis=1, return_inverse=True)[1].ravel() + 1
    return numbers
