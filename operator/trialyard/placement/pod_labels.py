"""What the scheduling rules of other pods can see of a pod, and the terms by which they select it."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from trialyard.api import names
from trialyard.api.base import Json
from trialyard.placement.node_rules import REQUIRED, Requirement

Labels = tuple[tuple[str, str], ...]
# All requirements must hold. None selects nothing.
Selector = tuple[Requirement, ...] | None
# By namespace.
NamespaceLabels = Mapping[str, Labels]

_NAMESPACE_NAME = "kubernetes.io/metadata.name"
# No trial has this name.
_EARLIER_TRIAL = "an earlier trial"


def read_selector(selector: Json | None) -> Selector:
    if selector is None:
        return None
    equal = sorted((selector.get("matchLabels") or {}).items())
    return tuple(Requirement(key, "In", (value,)) for key, value in equal) + tuple(
        Requirement(each["key"], each["operator"], tuple(each.get("values") or ()))
        for each in selector.get("matchExpressions") or ()
    )


def matches(selector: Selector, labels: Labels) -> bool:
    values = dict(labels)
    return selector is not None and all(each.holds(values.get(each.key)) for each in selector)


class Term(NamedTuple):
    """Of a pod affinity or anti-affinity."""

    selector: Selector
    topology_key: str
    namespaces: tuple[str, ...]
    namespace_selector: Selector = None

    def selects(self, pod: "Identity", namespace_labels: NamespaceLabels) -> bool:
        if pod.namespace not in self.namespaces and not (
            self.namespace_selector is not None
            and matches(
                self.namespace_selector,
                namespace_labels.get(pod.namespace) or ((_NAMESPACE_NAME, pod.namespace),),
            )
        ):
            return False
        return matches(self.selector, pod.labels)

    def to_json(self) -> Json:
        selectors = {"labelSelector": self.selector, "namespaceSelector": self.namespace_selector}
        written = {
            field: {"matchExpressions": [each.to_json() for each in selector]}
            for field, selector in selectors.items()
            if selector is not None
        }
        return {"topologyKey": self.topology_key, "namespaces": list(self.namespaces), **written}


class Identity(NamedTuple):
    namespace: str = ""
    labels: Labels = ()
    # Its required anti-affinity, which binds the pods that come after it too.
    repels: tuple[Term, ...] = ()


def read_required(pod: Json, kind: str) -> tuple[Term, ...]:
    """`kind` is podAffinity or podAntiAffinity. The API server has merged `matchLabelKeys` in."""
    terms = []
    for term in ((pod["spec"].get("affinity") or {}).get(kind) or {}).get(REQUIRED) or ():
        # Trialyard's own terms repeat the strategies, which the planner keeps in any case.
        if names.OWNER_LABEL in ((term.get("labelSelector") or {}).get("matchLabels") or ()):
            continue
        wider = read_selector(term.get("namespaceSelector"))
        own = [pod["metadata"].get("namespace", "")] if wider is None else []
        namespaces = tuple(term.get("namespaces") or own)
        terms.append(Term(read_selector(term.get("labelSelector")), term["topologyKey"], namespaces, wider))
    return tuple(terms)


def identity_of(pod: Json) -> Identity:
    metadata = pod["metadata"]
    labels = tuple(map(_shared_label, (metadata.get("labels") or {}).items()))
    return _shared(Identity(metadata.get("namespace", ""), labels, read_required(pod, "podAntiAffinity")))


@lru_cache(maxsize=1024)
def of_an_earlier_trial(sample: Identity) -> Identity:
    """A sample pod stands for the trial that is being placed. This is how the next trial sees it."""
    name = dict(sample.labels).get(names.TRIAL_LABEL)

    def renamed(each: Requirement) -> Requirement:
        is_own = (each.key, each.values) == (names.TRIAL_LABEL, (name,))
        return each._replace(values=(_EARLIER_TRIAL,)) if is_own else each

    return Identity(
        sample.namespace,
        tuple((key, _EARLIER_TRIAL if key == names.TRIAL_LABEL else value) for key, value in sample.labels),
        tuple(
            term._replace(selector=term.selector and tuple(map(renamed, term.selector)))
            for term in sample.repels
        ),
    )


@lru_cache(maxsize=4096)
def _shared_label(label: tuple[str, str]) -> tuple[str, str]:
    """Most pods have labels that many others have, and then hold one object between them."""
    return label


@lru_cache(maxsize=4096)
def _shared(identity: Identity) -> Identity:
    return identity
