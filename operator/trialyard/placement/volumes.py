"""What claims and their volumes mean for placement."""

from typing import NamedTuple

from trialyard.api.base import Json
from trialyard.placement.node_rules import Requirement, Terms, read_terms

_ZONE_LABELS = ("topology.kubernetes.io/zone", "topology.kubernetes.io/region")


class Claim(NamedTuple):
    volume: str | None
    one_node: bool
    one_pod: bool
    read_only: bool = False


def read_claim(claim: Json) -> Claim:
    spec = claim["spec"]
    # Once bound, the volume's own modes count, and they can be wider than the claim asked for.
    modes = set((claim.get("status") or {}).get("accessModes") or spec.get("accessModes") or ())
    return Claim(
        spec.get("volumeName") or None,
        modes == {"ReadWriteOnce"},
        "ReadWriteOncePod" in modes,
        modes == {"ReadOnlyMany"},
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

    def put_volume(self, name: str, volume: Json | None) -> bool:
        """None removes it. Returns whether anything changed."""
        before = self.reach.pop(name, None), name in self.read_only
        self.read_only.discard(name)
        if volume and (reach := read_reach(volume)):
            self.reach[name] = reach
        if volume and is_read_only(volume):
            self.read_only.add(name)
        return before != (self.reach.get(name), name in self.read_only)

    def reach_of(self, namespace: str, claims: tuple[str, ...]) -> tuple[tuple[str, Terms], ...]:
        known = ((name, self.claims.get((namespace, name))) for name in claims)
        return tuple(
            (name, self.reach[claim.volume]) for name, claim in known if claim and claim.volume in self.reach
        )
