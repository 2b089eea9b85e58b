"""What the rules that compare trials at fixed steps have in common."""

import math
from bisect import bisect_left, insort
from collections.abc import Iterator
from fractions import Fraction

from trialyard.api.status import Rung, Step
from trialyard.tuning.schedulers.base import Mode, Scheduler, TrialView, rank_key

# A rank key and the trial's index, which breaks ties.
Entry = tuple[float, int]
# A value took clearly more steps than another if it took about this many times as many.
_CLEARLY_MORE = 1.25


def exact(step: Step) -> Fraction:
    """As it was written: in floats, 0.1 * 3 is past 0.3."""
    return Fraction(str(step))


def as_step(step: Fraction) -> Step:
    return int(step) if step.denominator == 1 else float(step)


def asha_steps(grace: Step, factor: int, max_steps: int) -> list[Step]:
    steps, step = [], exact(grace)
    while step < max_steps:
        steps.append(as_step(step))
        step *= factor
    return steps


class RungScheduler(Scheduler):
    """A trial enters each rung once and in order, so its `rungs` line up with `steps`."""

    def __init__(self, steps: list[Step], mode: Mode, max_steps: int | None) -> None:
        self.steps = steps
        self.mode: Mode = mode
        self.max_steps = max_steps
        self.entries: list[list[Entry]] = [[] for _ in steps]
        # For each rung, by index: how late the trials were whose value is of a clearly later step.
        self._late: list[dict[int, int]] = [{} for _ in steps]
        self._latest = [0] * len(steps)
        # For each rung: the indexes of the trials that broke a constraint there.
        self._broken: list[set[int]] = [set() for _ in steps]

    def adopt(self, trial: TrialView) -> None:
        for level in range(min(len(trial.rungs), len(self.steps))):
            self._index(trial, level)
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
            later = step if step > due else None
            trial.rungs.append(Rung(step=due, value=value, reported_at=later, broken=trial.broken or None))
            self._index(trial, level)
            yield level

    def rivals(self, trial: TrialView, level: int) -> list[Entry]:
        """The rung's entries, its own included, less those whose value took clearly more steps.

        A trial that keeps the constraints is not stopped for one that breaks them.
        """
        late, entries, broken = self._late[level], self.entries[level], self._broken[level]
        if broken and trial.index not in broken:
            entries = [entry for entry in entries if entry[1] not in broken]
        own = late.get(trial.index, 0)
        return entries if own == self._latest[level] else [e for e in entries if late.get(e[1], 0) <= own]

    def place(self, trial: TrialView, level: int) -> tuple[int, int]:
        """How many of its rivals are better, and how many there are with itself."""
        rivals = self.rivals(trial, level)
        return bisect_left(rivals, (self.entry(trial, level)[0], -1)), len(rivals)

    def _index(self, trial: TrialView, level: int) -> None:
        insort(self.entries[level], self.entry(trial, level))
        rung = trial.rungs[level]
        if rung.broken:
            self._broken[level].add(trial.index)
        if rung.reported_at and (lateness := int(math.log(rung.reported_at / rung.step, _CLEARLY_MORE))):
            self._late[level][trial.index] = lateness
            self._latest[level] = max(self._latest[level], lateness)

    def is_last(self, step: Step) -> bool:
        return self.max_steps is not None and step >= self.max_steps
