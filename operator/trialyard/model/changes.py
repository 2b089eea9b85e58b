"""What an event has changed, for the controllers to store and to act on."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import TYPE_CHECKING

from trialyard.model.pods import Pod
from trialyard.placement.shape import Shape, Slot

if TYPE_CHECKING:
    from trialyard.model.trial import Trial


class Store(IntEnum):
    """How soon a change must be stored."""

    # It is in no status, or can wait for whatever is written next.
    NO_WRITE = 0
    # Another write says the same, so it is acted on at once.
    IMPLIED = 1
    SOON = 2
    # Before anyone acts on it.
    FIRST = 3


@dataclass(slots=True)
class Changes:
    trials: dict["Trial", Store] = field(default_factory=dict)
    # Those whose stage changed.
    moved: list["Trial"] = field(default_factory=list)
    # Whether something may now be due for the workload as a whole.
    check_workload: bool = False
    # Whether more of its trials may be given room than before.
    plan: bool = False
    # The workload was deleted before `storage.keep` was applied.
    deleted: bool = False
    # Bookings that got their pod's name, and bookings that are no longer needed.
    named: list[tuple[Slot, str]] = field(default_factory=list)
    released: list[Slot] = field(default_factory=list)
    # Nodes that would not take a pod, as (shape, node, message).
    refusals: list[tuple[Shape, str, str]] = field(default_factory=list)
    # Pods that have become warm (True), or that are warm no longer and must go.
    warm: dict[Pod, bool] = field(default_factory=dict)
    # For each trial that began to run: how long it waited, and how long the room had been free.
    starts: list[tuple[float, float | None]] = field(default_factory=list)
