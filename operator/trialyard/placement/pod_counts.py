"""The sets of pods that scheduling rules ask about.

Each set is a row of the ledger, like a resource of which nodes have none and each of its pods takes one.
So every room that is worked out without some pods, or with some more, has the right counts too.
"""

import itertools
from collections import Counter
from typing import NamedTuple

from trialyard.placement.amounts import Amounts
from trialyard.placement.pod_labels import Identity, Labels, Term

_PREFIX = "pods in set "


class PodSet(NamedTuple):
    # The pods that all of these select.
    selected_by: tuple[Term, ...] = ()
    # The pods that have this anti-affinity.
    repelling: Term | None = None
    with_terminating: bool = True
    # Whether kube-scheduler preempts its pods for being in it. It does so on one node only.
    preemptible: bool = False


def is_count(row: str) -> bool:
    return row.startswith(_PREFIX)


class PodCounts:
    def __init__(self) -> None:
        self.rows: dict[PodSet, str] = {}
        self.namespace_labels: dict[str, Labels] = {}
        # Changes when a pod of any of the sets comes or goes.
        self.version = 0
        self._numbers = itertools.count()
        self._kept = 0
        self._terms = Counter[Term]()
        self._terms_against: dict[Identity, tuple[Term, ...]] = {}

    def add(self, pods: PodSet) -> str:
        row = self.rows[pods] = f"{_PREFIX}{next(self._numbers)}"
        return row

    def contains(self, pods: PodSet, pod: Identity, terminating: bool = False) -> bool:
        return (
            (pods.with_terminating or not terminating)
            and (pods.repelling is None or pods.repelling in pod.repels)
            and all(term.selects(pod, self.namespace_labels) for term in pods.selected_by)
        )

    def of(self, pod: Identity, terminating: bool = False) -> Amounts:
        return tuple((row, 1) for pods, row in self.rows.items() if self.contains(pods, pod, terminating))

    def count_terms(self, pod: Identity, times: int) -> None:
        for term in pod.repels:
            self._terms[term] += times
            if self._terms[term] == max(times, 0):
                self._terms_against.clear()
                self.version += 1
            if not self._terms[term]:
                del self._terms[term]

    @property
    def any_pod_repels(self) -> bool:
        return bool(self._terms)

    def terms_against(self, pod: Identity) -> tuple[Term, ...]:
        """The anti-affinity of all the cluster's pods, as far as it selects this one."""
        if pod not in self._terms_against:
            against = (term for term in self._terms if term.selects(pod, self.namespace_labels))
            self._terms_against[pod] = tuple(against)
        return self._terms_against[pod]

    def go_by_namespace_labels(self) -> bool:
        selecting = (term for pods in self.rows for term in pods.selected_by)
        return any(term.namespace_selector for term in itertools.chain(selecting, self._terms))

    @property
    def overgrown(self) -> bool:
        """Whether many of the sets are likely to be those of jobs that have ended."""
        return max(len(self.rows), len(self._terms_against) // 16) > 2 * self._kept + 64

    def clear(self) -> None:
        self._kept = max(len(self.rows), len(self._terms_against) // 16) // 2
        self.rows.clear()
        self._terms_against.clear()
        self.version += 1
