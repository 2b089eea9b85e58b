"""The little that the ledger keeps of a pod."""

import sys
from enum import IntEnum
from typing import NamedTuple

from trialyard.api import names
from trialyard.api.base import Json
from trialyard.placement.charge import Charge, charge_of
from trialyard.placement.gpus.hami import Share, read_shares
from trialyard.placement.node_rules import required_affinity
from trialyard.placement.pod_labels import Identity, identity_of


class Use(IntEnum):
    """What a pod's room is used for."""

    DAEMON = 0
    FOREIGN = 1
    TRIAL = 2
    WARM = 3
    # A trial's pod on its way out.
    LEAVING = 4
    # Holds no room: it gives way to any trial.
    PLACEHOLDER = 5


class PodFacts(NamedTuple):
    # Where it is bound, or else expected.
    node: str | None
    charge: Charge
    use: Use = Use.FOREIGN
    owner: str | None = None
    claims: tuple[str, ...] = ()
    bound: bool = True
    # Set once it is being deleted.
    grace_seconds: int | None = None
    # What HAMi has given it.
    cards: tuple[Share, ...] = ()
    identity: Identity = Identity()
    priority: int = 0


def claims_of(spec: Json) -> tuple[str, ...]:
    volumes = (volume.get("persistentVolumeClaim") for volume in spec.get("volumes") or ())
    return tuple(sorted({claim["claimName"] for claim in volumes if claim}))


def read_pod(pod: Json) -> PodFacts | None:
    """None for a pod that has ended, and so holds nothing."""
    metadata, spec, status = pod["metadata"], pod["spec"], pod.get("status") or {}
    if status.get("phase") in ("Succeeded", "Failed"):
        return None
    use, owner = _use_of(metadata)
    node = spec.get("nodeName") or _expected_node(pod, use)
    grace = metadata.get("deletionGracePeriodSeconds", 0) if metadata.get("deletionTimestamp") else None
    bound = bool(spec.get("nodeName"))
    cards = read_shares(metadata.get("annotations") or {})
    facts = (node and sys.intern(node), charge_of(pod), use, owner, claims_of(spec), bound, grace)
    return PodFacts(*facts, cards, identity_of(pod), spec.get("priority") or 0)


def _use_of(metadata: Json) -> tuple[Use, str | None]:
    labels = metadata.get("labels") or {}
    owner, role = labels.get(names.OWNER_LABEL), labels.get(names.ROLE_LABEL)
    if owner and role == names.TRIAL_ROLE:
        return Use.TRIAL, sys.intern(owner)
    if owner and role == names.PLACEHOLDER_ROLE:
        return Use.PLACEHOLDER, None
    # A static pod is owned by its node, and is as much part of it as a DaemonSet's.
    if any(each["kind"] in ("DaemonSet", "Node") for each in metadata.get("ownerReferences") or ()):
        return Use.DAEMON, None
    return Use.FOREIGN, None


def _expected_node(pod: Json, use: Use) -> str | None:
    status = pod.get("status") or {}
    if use is Use.TRIAL:
        planned: str | None = (pod["metadata"].get("annotations") or {}).get(names.PLANNED_NODE_ANNOTATION)
        return planned
    refused = any(
        each["type"] == "PodScheduled" and each["status"] == "False"
        for each in status.get("conditions") or ()
    )
    if use is Use.DAEMON and not refused:
        # On a node that has just joined, trials would otherwise race its DaemonSets for the room.
        for term in required_affinity(pod["spec"]) or ():
            for requirement in term:
                if requirement.is_field and requirement.operator == "In":
                    return requirement.values[0]
    # kube-scheduler keeps room for a pod on whose behalf it has preempted.
    nominated: str | None = status.get("nominatedNodeName")
    return nominated or None
