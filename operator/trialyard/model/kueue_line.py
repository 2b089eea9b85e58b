"""Which of a workload's trials wait for Kueue, and which it has admitted."""

from collections import Counter
from dataclasses import dataclass, field

from trialyard.api.status import Waiting
from trialyard.model.trial import HOLDING, Stage, Trial
from trialyard.placement.assigned import Assigned
from trialyard.placement.shape import Shape


@dataclass(slots=True)
class KueueLine:
    """Nothing of it is stored: after a restart it is worked out again from the Workloads."""

    # The queued trials that are to have a Workload, each with why it is not admitted.
    waits: dict[Trial, Waiting | None] = field(default_factory=dict)
    # Those that may be placed, and those that have been.
    admitted: dict[Trial, Assigned] = field(default_factory=dict)
    # Those whose pods are still there while Kueue no longer counts them. No other starts meanwhile.
    uncounted: set[Trial] = field(default_factory=set)

    @property
    def wait(self) -> Waiting | None:
        """The fullest: of Workloads that are alike, Kueue tries one, and tells only that one why it waits."""
        return max(filter(None, self.waits.values()), key=lambda each: len(each.message), default=None)

    def moved(self, trial: Trial) -> None:
        if trial.stage is not Stage.QUEUED:
            self.waits.pop(trial, None)
        if trial.stage not in HOLDING:
            self.admitted.pop(trial, None)

    def next_of(self, shape: Shape) -> Trial | None:
        admitted = (trial for trial in self.waits if trial in self.admitted)
        return next((trial for trial in admitted if self.admitted[trial].shape.key == shape.key), None)

    def startable_by_shape(self, own: Shape, most: int, together: int) -> list[tuple[Shape, int]]:
        """Every shape in use, with how many admitted trials wait for room of it."""
        ready = Counter(self.admitted[trial].shape.key for trial in self.waits if trial in self.admitted)
        most, counts = 0 if self.uncounted or ready.total() < together else most, []
        shapes = {own.key: own} | {each.shape.key: each.shape for each in self.admitted.values()}
        for key, shape in shapes.items():
            counts.append((shape, min(most, ready[key])))
            most -= counts[-1][1]
        return counts
