"""Running a trial again: in its job, with more memory, or as a job of its own."""

from typing import Annotated

from pydantic import Field

from trialyard.api.fields import MAX_COUNT, MAX_EXACT, Matches, Memory, Number, ObjectName
from trialyard.api.rules import Checked


class Retry(Checked):
    trials: list[ObjectName] = Field(default_factory=list, max_length=1000)
    """The names of failed trials. Without it, all that have failed by then."""
    memory: Memory | None = None
    """The memory that each of their pods gets, service pods apart."""


class GrowMemory(Checked):
    factor: float = Field(default=2, gt=1, le=1000)
    """What a bundle's memory is multiplied by each time."""
    max: Memory
    """The most that a pod gets. A trial that runs out of this much fails, or spends a retry."""


class Origin(Checked):
    path: Annotated[
        str,
        Field(max_length=2048),
        Matches("^[a-z][a-z0-9]*://[^@?]+$|^/.+$", "must be an absolute path or a URL"),
    ]
    """The folder, as the trial's pods see it, or its URL."""
    step: Number = Field(ge=0, le=MAX_COUNT)
    """The steps done when it was saved."""


class RerunSpec(Checked):
    trial: ObjectName
    """The trial that this job repeats."""
    seed: int = Field(ge=0, le=MAX_EXACT)
    """Its TRIALYARD_SEED."""
    checkpoint: Origin | None = None
    """Its checkpoint to go on from. No clean-up removes that while this job exists."""
    saves_at_exit: bool = False
    """For a program without the SDK that saves into TRIALYARD_CHECKPOINT_DIR."""
