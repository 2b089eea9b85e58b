"""What the rules that compare trials at fixed steps have in common."""

from bisect import insort
from collections.abc import Iterator

from trialyard.api.status import Rung, Step
from trialyard.tuning.schedulers.base import Mode, Scheduler, TrialView, rank_key

# A rank key and the trial's index, which breaks ties.
Entry = tuple[float, int]


def asha_steps(grace: int, factor: int, max_steps: int) -> list[int]:
    """In integers: float logarithms lose the rung at 243 for a factor of 3."""
    steps = []
    while grace < max_steps:
        steps.append(grace)
        grace *= factor
    return steps


class RungScheduler(Scheduler):
    """A trial enters each rung once and in order, so its `rungs` line up with `steps`."""

    def __init__(self, steps: list[int], mode: Mode, max_steps: int | None) -> None:
        self.steps = steps
        self.mode: Mode = mode
        self.max_steps = max_steps
        self.entries: list[list[Entry]] = [[] for _ in steps]

    def adopt(self, trial: TrialView) -> None:
        for level in range(min(len(trial.rungs), len(self.steps))):
            insort(self.entries[level], self.entry(trial, level))
        self.moved(trial)

    def next_decision(self, trial: TrialView) -> Step | None:
        level = len(trial.rungs)
        return self.steps[level] if level < len(self.steps) else None

    def entry(self, trial: TrialView, level: int) -> Entry:
        return rank_key(trial.rungs[level].value, self.mode), trial.index

    def enter_rungs(self, trial: TrialView, step: Step, value: float | None) -> Iterator[int]:
        """Enters the rungs that the report reaches, yielding each level as it is entered."""
        while (due := self.next_decision(trial)) is not None and step >= due:
            level = len(trial.rungs)
            trial.rungs.append(Rung(step=due, value=value))
            insort(self.entries[level], self.entry(trial, level))
            yield level

    def is_last(self, step: Step) -> bool:
        return self.max_steps is not None and step >= self.max_steps
