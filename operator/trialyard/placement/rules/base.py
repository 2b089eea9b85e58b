"""What a scheduling rule is, and the three things that it can do to a pod."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Protocol

import numpy as np

from trialyard.placement.node_amounts import Floats, Ints, Mask, NodeAmounts
from trialyard.placement.nodes import NodeTable
from trialyard.placement.pod_labels import Identity

if TYPE_CHECKING:
    from trialyard.placement.ledger import Ledger


class Exclusion(NamedTuple):
    """Nodes that the pod may not use."""

    # To follow "the node has".
    text: str
    nodes: Mask


class FirstPodDecides(NamedTuple):
    """The first pod's node settles where all later ones may go."""

    # A number for each node, equal for nodes that settle it alike; 0 for those that cannot be first.
    outcomes: Ints
    # The nodes that an outcome leaves open.
    reach: Callable[[int], Mask]


class Counted(Protocol):
    """Goes by how many pods of some set each node has, so each pod that is placed may change it."""

    # That set's row in a room.
    @property
    def row(self) -> str: ...

    @property
    def topology_key(self) -> str: ...

    def exclusion(self, room: NodeAmounts) -> Exclusion: ...

    def most(self, room: NodeAmounts, pods: Ints) -> int:
        """How many pods of the set it would let in, if each node had room for that many."""

    def crowding(self, room: NodeAmounts) -> Floats | float:
        """By node. Filling the lowest first leaves the most room under other rules."""


Effect = Exclusion | FirstPodDecides | Counted


class Scene(NamedTuple):
    """The pod that a rule is asked about, and the cluster as it is."""

    ledger: "Ledger"
    pod: Identity
    # With those of its trial's other bundles.
    trial: tuple[Identity, ...]
    in_pool: Mask
    room: NodeAmounts
    # As it will be once claims have bound.
    foreseen: bool


@dataclass(frozen=True, slots=True)
class SchedulingRule:
    # For messages.
    name: ClassVar[str]

    def never(self, nodes: NodeTable) -> Iterable[Exclusion]:
        """What holds whatever pods there are."""
        return ()

    def now(self, scene: Scene) -> Iterable[Effect]:
        raise NotImplementedError


def without_label(nodes: NodeTable, key: str, rule: str) -> Exclusion:
    return Exclusion(f"no label {key}, which {rule} needs", np.equal(nodes.label(key).codes, 0))
