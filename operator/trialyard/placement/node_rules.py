"""Which nodes a pod may use at all: selectors, affinity, taints and cordons."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from trialyard.api.base import Json
from trialyard.placement.amounts import read_amounts
from trialyard.placement.devices.base import Device
from trialyard.placement.devices.requests import Request
from trialyard.placement.gpus import WHOLE, Offers, grant, hami, offers_of

HOSTNAME = "kubernetes.io/hostname"
NAME_FIELD = "metadata.name"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


class Taint(NamedTuple):
    key: str
    value: str
    effect: str


_CORDON = Taint("node.kubernetes.io/unschedulable", "", "NoSchedule")


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    labels: Mapping[str, str]
    allocatable: Mapping[str, int]
    taints: tuple[Taint, ...] = ()
    ready: bool = True
    gpus: Offers = ()
    # HAMi's cards, then DRA's devices; and the extended resources that the latter serve.
    devices: tuple[Device, ...] = ()
    served: tuple[tuple[str, Request], ...] = ()

    @property
    def in_service(self) -> bool:
        return self.ready and _CORDON not in self.taints


def read_node(node: Json) -> Node:
    """Leaves out heartbeats, so that a node that only reports in compares equal."""
    spec, status = node.get("spec") or {}, node.get("status") or {}
    labels = node["metadata"].get("labels") or {}
    allocatable = read_amounts(status.get("allocatable") or status.get("capacity"))
    taints = [
        Taint(taint["key"], taint.get("value") or "", taint["effect"])
        for taint in spec.get("taints") or ()
        if taint["effect"] != "PreferNoSchedule"
    ]
    if spec.get("unschedulable"):
        taints.insert(0, _CORDON)
    ready = all(
        each["status"] == "True" for each in status.get("conditions") or () if each["type"] == "Ready"
    )
    name = node["metadata"]["name"]
    offers, cards = offers_of(labels, allocatable), hami.read_cards(node["metadata"].get("annotations") or {})
    if cards is not None:
        offers = (hami.offer(max(each.memory for each in cards)),) if cards else ()
        allocatable |= {} if cards else {WHOLE.resource: 0}
    return Node(name, labels, allocatable, tuple(taints), ready, offers, cards or ())


class Requirement(NamedTuple):
    key: str
    operator: str
    values: tuple[str, ...] = ()
    is_field: bool = False

    def holds(self, value: str | None) -> bool:
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
        try:
            number, bound = int(value or ""), int(self.values[0])
        except (ValueError, IndexError):
            return False
        return number > bound if self.operator == "Gt" else number < bound

    def to_json(self) -> Json:
        values = {"values": list(self.values)} if self.values else {}
        return {"key": self.key, "operator": self.operator, **values}


# Any one term must hold, with all of its requirements.
Terms = tuple[tuple[Requirement, ...], ...]


def read_terms(selector: Json | None) -> Terms | None:
    if not selector:
        return None
    return tuple(
        tuple(
            Requirement(
                each["key"], each["operator"], tuple(each.get("values") or ()), field == "matchFields"
            )
            for field in ("matchExpressions", "matchFields")
            for each in term.get(field) or ()
        )
        for term in selector.get("nodeSelectorTerms") or ()
    )


def selects(selector: Iterable[tuple[str, str]], node: Node) -> bool:
    return all(node.labels.get(key) == value for key, value in selector)


def _matches(terms: Terms, node: Node) -> bool:
    return any(
        term and all(each.holds(node.name if each.is_field else node.labels.get(each.key)) for each in term)
        for term in terms
    )


class Toleration(NamedTuple):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""

    def tolerates(self, taint: Taint) -> bool:
        if self.effect not in ("", taint.effect) or self.key not in ("", taint.key):
            return False
        if self.operator in ("Gt", "Lt"):
            return Requirement(self.key, self.operator, (self.value,)).holds(taint.value)
        return self.operator == "Exists" or self.value == taint.value


class NodeRules(NamedTuple):
    selector: tuple[tuple[str, str], ...] = ()
    affinity: Terms | None = None
    tolerations: tuple[Toleration, ...] = ()
    # By claim, where its volume can be reached.
    volumes: tuple[tuple[str, Terms], ...] = ()
    # Its `gpu` and `gpuMemory`, where admission lets a pod tolerate a taint named as a resource that it has.
    tolerates_for_gpu: tuple[Fraction, int] | None = None
    # HAMi's webhook gives it to HAMi's scheduler, which knows only HAMi's nodes.
    needs_hami: bool = False
    # Each with its weight.
    preferred: tuple[tuple[int, Terms], ...] = ()

    def bar(self, node: Node) -> str:
        """What keeps the pod off the node, to follow "the node has"; empty if nothing does."""
        if not node.ready:
            return "a status other than Ready"
        if self.needs_hami and not any(each.method == "hami" for each in node.gpus):
            return "no gpu that HAMi manages"
        if barred := self.bar_by_taints(node) or self.bar_by_labels(node):
            return barred
        for claim, terms in self.volumes:
            if not _matches(terms, node):
                return f"no access to the volume of claim {claim}"
        return ""

    def bar_by_taints(self, node: Node) -> str:
        granted = self.tolerates_for_gpu and grant(node.gpus, *self.tolerates_for_gpu)
        for taint in node.taints:
            if granted and (taint.key, taint.effect) == (granted.offer.resource, "NoSchedule"):
                continue
            if not any(toleration.tolerates(taint) for toleration in self.tolerations):
                # Without its value, which often names a tenant.
                return "a cordon" if taint == _CORDON else f"the untolerated taint {taint.key}"
        return ""

    def bar_by_labels(self, node: Node) -> str:
        for key, value in self.selector:
            if node.labels.get(key) != value:
                return f"no label {key}={value}"
        if self.affinity is not None and not _matches(self.affinity, node):
            return "labels outside the node affinity"
        return ""


def required_affinity(spec: Json) -> Terms | None:
    return read_terms(((spec.get("affinity") or {}).get("nodeAffinity") or {}).get(REQUIRED))


def rules_of(spec: Json, volumes: tuple[tuple[str, Terms], ...] = ()) -> NodeRules:
    tolerations = tuple(
        Toleration(**{field: each[field] for field in Toleration._fields if each.get(field)})
        for each in spec.get("tolerations") or ()
    )
    selector = tuple(sorted((spec.get("nodeSelector") or {}).items()))
    preferred = tuple(
        (each["weight"], read_terms({"nodeSelectorTerms": [each["preference"]]}) or ())
        for each in ((spec.get("affinity") or {}).get("nodeAffinity") or {}).get(PREFERRED) or ()
    )
    return NodeRules(selector, required_affinity(spec), tolerations, volumes, preferred=preferred)
