"""What one planning cycle is asked, and what it answers."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from trialyard.api.status import Member, Waiting
from trialyard.placement.shape import DemandKey, Shape, Slot


@dataclass(frozen=True, slots=True)
class Holder:
    """A trial that has pods."""

    trial: str
    pods: tuple[Member, ...]
    running: bool
    # Already on its way out: its room will come free, and it is no victim.
    leaving: bool
    # Since when its work would be lost: its last checkpoint, else its start.
    unsaved_since: float


@dataclass(frozen=True, slots=True)
class Demand:
    """A TuningJob's trials of one shape, or a TrialGroup applied alone. Shares are by owner."""

    owner: str
    namespace: str
    name: str
    created: float
    shape: Shape
    # How many trials would start now if there were room.
    waiting: int
    # Start none unless this many fit at once.
    together: int
    # Those of this shape. A function, since only preemption and elastic growth need the list.
    holders: Callable[[], Iterable[Holder]]
    # How often its owner has had room taken back.
    preemptions: int = 0
    # Further trials that wait, but are to get no room while admission is slow.
    held_back: int = 0

    @property
    def key(self) -> DemandKey:
        return self.owner, self.shape.key

    def name_for(self, reader: "Demand") -> str:
        """Nobody learns a name from another namespace."""
        return self.name if self.namespace == reader.namespace else "a job in another namespace"


@dataclass(frozen=True, slots=True)
class Start:
    """Room for one trial: either booked slots, or one of the owner's own warm pods."""

    owner: str
    slots: tuple[Slot, ...] = ()
    warm_pod: str | None = None
    shape: Shape = field(kw_only=True)


@dataclass(frozen=True, slots=True)
class Growth:
    """Booked room for more pods of a running elastic trial."""

    owner: str
    trial: str
    slots: tuple[Slot, ...]


@dataclass(frozen=True, slots=True)
class Reclaim:
    """Room taken back: the named elastic pods, or the whole trial where none are named."""

    owner: str
    trial: str
    pods: tuple[str, ...]
    # Safe to show to the victim: it names nothing from another namespace.
    message: str


@dataclass(slots=True)
class Plan:
    starts: list[Start] = field(default_factory=list)
    growths: list[Growth] = field(default_factory=list)
    reclaims: list[Reclaim] = field(default_factory=list)
    # Warm pods that must go to make room, as (namespace, name).
    retired: list[tuple[str, str]] = field(default_factory=list)
    # By owner, for the first of its demands that still has trials waiting. A function, since putting
    # a wait into words costs more than finding it, and is needed only when a status is written.
    waits: dict[str, Callable[[], Waiting]] = field(default_factory=dict)
    # Plan again after this many seconds even if nothing happens; 0 where the cycle was cut short.
    again_in: float | None = None
    # The namespaces in which only a quota holds a trial back.
    short_of_quota: set[str] = field(default_factory=set)
