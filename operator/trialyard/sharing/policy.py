"""A pool's policy: who goes next, who may take from whom, and what is kept for those who wait."""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import Protocol

from trialyard.api.config import Pool
from trialyard.placement.finder import Found
from trialyard.sharing.demand import Demand
from trialyard.sharing.pool_room import PoolRoom
from trialyard.sharing.queued_demand import QueuedDemand
from trialyard.sharing.shares import Measures, Shares


class Protection(Enum):
    """How firmly a pod or trial holds its room."""

    # An elastic pod above its trial's minimum.
    SURPLUS = auto()
    # It started when no other job waited.
    UNCONTESTED = auto()
    # The policy gave it the room while other jobs waited.
    EARNED = auto()


class Policy(Protocol):
    """Made anew for each cycle."""

    # Why another job goes first, to follow its name.
    precedence: str

    def __init__(
        self, pool: Pool, queue: Sequence[QueuedDemand], shares: Shares, pool_room: PoolRoom
    ) -> None: ...

    def line(self) -> Iterator[QueuedDemand]:
        """Whose turn it is, step after step, until nobody wants more."""

    def reason_to_preempt(
        self, taker: QueuedDemand, gain: Measures, victim: Demand, loss: Measures, protection: Protection
    ) -> str | None:
        """Why the taker may preempt, to follow its name; None if it may not.

        No two jobs may each have a reason against the other.
        """

    def keep_room(self, queued: QueuedDemand) -> Found | None:
        """Keeps those behind from starving a demand whose next trial has no room.

        Either returns the place to hold for that trial, or holds room in the space itself.
        """
