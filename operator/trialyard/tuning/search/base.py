"""The one interface of every search algorithm."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from trialyard.api.base import Params
from trialyard.api.status import Step, TrialPhase


class SpaceError(ValueError):
    """The parameters or the search cannot work; the message is for the user."""


class ParameterError(SpaceError):
    def __init__(self, name: str, cause: str) -> None:
        super().__init__(f"parameter {name}: {cause}")
        self.name = name
        self.cause = cause


class StartError(SpaceError):
    def __init__(self, index: int, cause: str) -> None:
        super().__init__(f"search.startWith[{index}]: {cause}")
        self.index = index
        self.cause = cause


@dataclass(frozen=True, slots=True)
class Observation:
    """Where one trial stands."""

    index: int
    params: Params
    phase: TrialPhase
    step: Step | None = None
    value: float | None = None
    violation: float | None = None
    """0 if it keeps all constraints, else how far the worst is broken, as a share of its bound: always
    finite. None where that is not known, or there are none."""
    others: tuple[float | None, ...] = ()
    """The values of `objective.others`."""
    curve: tuple[tuple[Step, float | None], ...] = ()
    """A few of its points. Only for a trial of an earlier job."""
    had_more: bool = False
    """Whether that trial had a parameter that today's space lacks."""


class Search(Protocol):
    size: int | None
    """How many distinct points there are, `startWith` included; None if they never run out."""
    adaptive: bool
    """If not, `draw` is a quick function of the seed and the index, and ignores `news`."""

    def learn(self, earlier: Sequence[Observation]) -> None:
        """Takes in the trials of the `learnFrom` jobs, once and before the first draw. It must be quick.

        Their indexes are below 0. Their parameters may lack one of today's, or lie outside its range or its
        values; one that today's space lacks is left out. It draws none of `earlier.points_done` again,
        and lowers `size` to match.
        """

    def draw(self, index: int, news: Sequence[Observation] = ()) -> Params:
        """The parameters of trial `index`, which is below `size`.

        `news` holds the trials that changed since the last call; on the first call, all of them.
        """
