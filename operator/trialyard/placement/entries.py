"""The ledger's records: of a pod, of an owner, and of a wait."""

from collections import Counter
from dataclasses import dataclass, field

from trialyard.placement.amounts import Amounts
from trialyard.placement.devices.base import Ask
from trialyard.placement.node_amounts import Ints, NodeAmounts
from trialyard.placement.pods import PodFacts, Use
from trialyard.placement.quota import Charges
from trialyard.placement.shape import PodNeed, Slot

NOWHERE = -1


@dataclass(slots=True, eq=False)
class Entry:
    """A pod, or a booking."""

    namespace: str
    name: str
    facts: PodFacts
    use: Use
    # Rises with each trial started, so that entries can be told apart by age.
    serial: int = 0
    # Set while it is only a booking.
    slot: Slot | None = None
    overdue: bool = False
    # Its trial was given the room while other jobs waited.
    earned: bool = False
    node: int = NOWHERE
    # What it was booked for. Unknown for a pod from before a restart.
    need: PodNeed | None = None
    # The devices that it was booked, and on a node with devices its requests with those that it holds.
    asks: tuple[Ask, ...] = ()
    with_devices: Amounts | None = None
    # The rows of the sets of pods that it is in.
    counts: Amounts = ()

    @property
    def booked(self) -> bool:
        return self.slot is not None

    @property
    def requests(self) -> Amounts:
        return self.with_devices or self.facts.charge.requests

    @property
    def takes(self) -> Amounts:
        """All that it changes in a room."""
        return self.requests + self.counts


@dataclass(slots=True)
class Account:
    """The pods of one job, or of one TrialGroup applied alone."""

    entries: set[Entry] = field(default_factory=set)
    warm: dict[Entry, None] = field(default_factory=dict)
    # What counts towards its share: not what is warm or leaving.
    measures: Counter[str] = field(default_factory=Counter)
    # What the same pods cost its namespace's quotas.
    charges: Charges = field(default_factory=Counter)
    # By node, and kept up only once somebody has asked.
    pods_on: Ints | None = None
    held: NodeAmounts | None = None


@dataclass(slots=True)
class WaitMark:
    """The room taken by other demands' trials since a demand began to wait."""

    serial: int
    newer: NodeAmounts
    namespace: str
    # Its own pods, as against those of its owner's other shapes.
    needs: tuple[PodNeed, ...]
    # Of those in its own namespace.
    charges: Charges = field(default_factory=Counter)

    def is_newer(self, owner: str, entry: Entry) -> bool:
        if entry.serial <= self.serial:
            return False
        return owner != entry.facts.owner or (entry.need is not None and entry.need not in self.needs)
