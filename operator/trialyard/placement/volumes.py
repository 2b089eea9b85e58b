"""What claims and their volumes mean for placement."""

from typing import NamedTuple

from trialyard.api.base import Json
from trialyard.placement.amounts import amount_of
from trialyard.placement.node_rules import Requirement, Terms, read_terms
from trialyard.placement.pod_labels import Labels, Selector, matches, read_selector

ZONE_LABEL = "topology.kubernetes.io/zone"
_ZONE_LABELS = (ZONE_LABEL, "topology.kubernetes.io/region")
_SELECTED_NODE = "volume.kubernetes.io/selected-node"
_IS_DEFAULT = "storageclass.kubernetes.io/is-default-class"
_NO_PROVISIONER = "kubernetes.io/no-provisioner"


class Storage(NamedTuple):
    """What a claim asks for, or a volume has."""

    # None is the default class, for a claim that has not been through admission.
    class_name: str | None
    size: int
    access_modes: frozenset[str]
    volume_mode: str


class Unbound(NamedTuple):
    wants: Storage
    selector: Selector
    selected_node: str | None
    # Whether the cluster has it, and not only a file.
    exists: bool


class Claim(NamedTuple):
    volume: str | None
    one_node: bool
    one_pod: bool
    read_only: bool = False
    unbound: Unbound | None = None


class Volume(NamedTuple):
    has: Storage
    labels: Labels
    # Its claim's namespace and name.
    kept_for: tuple[str, str] | None


class StorageClass(NamedTuple):
    binds_at_first_use: bool
    provisions: bool
    topologies: Terms | None
    is_default: bool


class Prospects(NamedTuple):
    """What a claim that binds at first use could get."""

    # Where each volume that would do can be reached, in the order in which kube-scheduler takes them.
    existing: tuple[Terms | None, ...]
    # Whether a new one can be made, and where.
    provisioned: bool
    topologies: Terms | None
    # The node for which it is being made.
    selected_node: str | None


def _read_storage(spec: Json, sizes: Json | None) -> Storage:
    size = amount_of("storage", (sizes or {}).get("storage", 0))
    modes = frozenset(spec.get("accessModes") or ())
    return Storage(spec.get("storageClassName"), size, modes, spec.get("volumeMode") or "Filesystem")


def read_class(item: Json) -> StorageClass:
    topologies = tuple(
        tuple(
            Requirement(each["key"], "In", tuple(each["values"]))
            for each in term.get("matchLabelExpressions") or ()
        )
        for term in item.get("allowedTopologies") or ()
    )
    return StorageClass(
        item.get("volumeBindingMode") == "WaitForFirstConsumer",
        item["provisioner"] != _NO_PROVISIONER,
        topologies or None,
        (item["metadata"].get("annotations") or {}).get(_IS_DEFAULT) == "true",
    )


def read_claim(claim: Json) -> Claim:
    spec = claim["spec"]
    # Once bound, the volume's own modes count, and they can be wider than the claim asked for.
    modes = set((claim.get("status") or {}).get("accessModes") or spec.get("accessModes") or ())
    return Claim(
        spec.get("volumeName") or None,
        modes == {"ReadWriteOnce"},
        "ReadWriteOncePod" in modes,
        modes == {"ReadOnlyMany"},
        None if spec.get("volumeName") else _read_unbound(claim),
    )


def _read_unbound(claim: Json) -> Unbound:
    metadata, spec = claim.get("metadata") or {}, claim["spec"]
    return Unbound(
        _read_storage(spec, (spec.get("resources") or {}).get("requests")),
        read_selector(spec.get("selector") or {}),
        (metadata.get("annotations") or {}).get(_SELECTED_NODE),
        (claim.get("status") or {}).get("phase") == "Pending",
    )


def _read_volume(volume: Json) -> Volume | None:
    """None for one that no claim can bind to any more."""
    metadata, spec = volume["metadata"], volume["spec"]
    claim, phase = spec.get("claimRef"), (volume.get("status") or {}).get("phase")
    if (
        "deletionTimestamp" in metadata
        or phase in ("Released", "Failed")
        or not (claim or phase == "Available")
    ):
        return None
    kept_for = (claim.get("namespace", ""), claim.get("name", "")) if claim else None
    return Volume(
        _read_storage(spec, spec.get("capacity")), tuple((metadata.get("labels") or {}).items()), kept_for
    )


def read_reach(volume: Json) -> Terms | None:
    """The nodes from which a volume can be reached; None for all."""
    if terms := read_terms((volume["spec"].get("nodeAffinity") or {}).get("required")):
        return terms
    # Older volumes name their zones in labels, which bind only nodes that have such labels.
    labels = volume["metadata"].get("labels") or {}
    zones = [Requirement(key, "In", tuple(labels[key].split("__"))) for key in _ZONE_LABELS if key in labels]
    unlabelled = tuple(Requirement(key, "DoesNotExist") for key in _ZONE_LABELS)
    return (tuple(zones), unlabelled) if zones else None


def is_read_only(volume: Json) -> bool:
    spec = volume["spec"]
    by_source = any(isinstance(source, dict) and source.get("readOnly") for source in spec.values())
    return (
        by_source or "ro" in (spec.get("mountOptions") or ()) or spec.get("accessModes") == ["ReadOnlyMany"]
    )


class Volumes:
    def __init__(self) -> None:
        self.claims: dict[tuple[str, str], Claim] = {}
        self.reach: dict[str, Terms] = {}
        self.read_only: set[str] = set()
        self.classes: dict[str, StorageClass] = {}
        self._bindable: dict[str, Volume] = {}
        self._asked: dict[tuple[str, str], tuple[bool, Prospects | None]] = {}

    def put_volume(self, name: str, volume: Json | None) -> bool:
        """None removes it. Returns whether anything changed."""
        before = self.reach.pop(name, None), name in self.read_only, self._bindable.pop(name, None)
        self.read_only.discard(name)
        if volume and (bindable := _read_volume(volume)):
            self._bindable[name] = bindable
        if volume and (reach := read_reach(volume)):
            self.reach[name] = reach
        if volume and is_read_only(volume):
            self.read_only.add(name)
        return before != (self.reach.get(name), name in self.read_only, self._bindable.get(name))

    def changed_prospects(self) -> set[str]:
        """The namespaces in which an unbound claim that was asked about would now get another answer."""
        changed = {key for key, answer in self._asked.items() if self._outlook(*key) != answer}
        self._asked = {key: answer for key, answer in self._asked.items() if key not in changed}
        return {namespace for namespace, _ in changed}

    def must_bind_first(self, claim: Claim) -> bool:
        """kube-scheduler takes no pod of such a claim."""
        if not (claim.unbound and claim.unbound.exists):
            return False
        name = claim.unbound.wants.class_name
        # A class that is not known may only be one that cannot be read.
        return not name or (name in self.classes and not self.classes[name].binds_at_first_use)

    def prospects(self, namespace: str, name: str) -> Prospects | None:
        """None unless the claim is still to bind at its first use."""
        outlook = self._outlook(namespace, name)
        if (claim := self.claims.get((namespace, name))) and claim.unbound:
            self._asked[namespace, name] = outlook
        return outlook[1]

    def _outlook(self, namespace: str, name: str) -> tuple[bool, Prospects | None]:
        claim = self.claims.get((namespace, name))
        return bool(claim and self.must_bind_first(claim)), self._prospects(namespace, name)

    def _prospects(self, namespace: str, name: str) -> Prospects | None:
        claim = self.claims.get((namespace, name))
        if not (claim and (unbound := claim.unbound)):
            return None
        wants, class_name = unbound.wants, unbound.wants.class_name
        if class_name is None and not unbound.exists:
            class_name = next((key for key, each in self.classes.items() if each.is_default), None)
        storage_class = self.classes.get(class_name or "")
        if not (storage_class and storage_class.binds_at_first_use):
            return None
        if kept := [key for key, each in self._bindable.items() if each.kept_for == (namespace, name)]:
            return Prospects((self.reach.get(kept[0]),), False, None, None)
        smallest_first = sorted(
            (has.size, key)
            for key, (has, labels, kept_for) in self._bindable.items()
            if not (kept_for or unbound.selected_node)
            and (has.class_name, has.volume_mode) == (class_name, wants.volume_mode)
            and has.size >= wants.size
            and has.access_modes >= wants.access_modes
            and matches(unbound.selector, labels)
        )
        existing = tuple(dict.fromkeys(self.reach.get(key) for _, key in smallest_first))
        return Prospects(existing, storage_class.provisions, storage_class.topologies, unbound.selected_node)

    def reach_of(self, namespace: str, claims: tuple[str, ...]) -> tuple[tuple[str, Terms], ...]:
        known = ((name, self.claims.get((namespace, name))) for name in claims)
        return tuple(
            (name, self.reach[claim.volume]) for name, claim in known if claim and claim.volume in self.reach
        )
