"""The kinds of event. Each lies in the file of its subject, and takes effect only through `table.apply`."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import dataclass_transform

from trialyard.model.job import Job
from trialyard.model.trial import Trial
from trialyard.model.workload import Workload


@dataclass_transform()
class Event:
    """Every event is a dataclass of its annotated fields."""

    def __init_subclass__(cls) -> None:
        dataclass(cls)


# The events that follow from one. Each is applied before the next is asked for.
Then = Iterable[Event]


class TrialEvent(Event):
    """Its docstring is its line in the manual's table."""

    trial: Trial

    def applies(self) -> bool:
        """False for a repeat that the trial's stage does not give away."""
        return True

    def change(self, trial: Trial, now: float) -> Then | None:
        return None


class WorkloadEvent(Event):
    def change(self, workload: Workload, now: float) -> Then | None:
        raise NotImplementedError


class JobEvent(Event):
    """A TrialGroup applied alone ignores it."""

    def change(self, job: Job, now: float) -> Then | None:
        raise NotImplementedError
