"""What `auto` knows of a job's trials, and the bounded part of it that the model sees."""

import math
from bisect import bisect_left, insort
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from threading import Lock
from typing import NamedTuple

from trialyard.api.base import Params
from trialyard.api.objective import Objective
from trialyard.api.status import Step, TrialPhase
from trialyard.tuning.schedulers.base import rank_key
from trialyard.tuning.search.base import Observation

# These bound the cost of a decision, however long the job.
MOST_POINTS, MOST_LIVE = 100, 96
_MOST_LEARNED = 50
# The first trials are drawn at random, so they show the whole space.
_FIRST_KEPT = 20


def decision_steps(max_steps: int | None) -> list[Step]:
    """Where trials are compared. A trial's very first steps say too little of its end."""
    if max_steps is None:
        return []
    if max_steps < 8:
        # Its steps may be fractions of an epoch.
        return [round(max_steps * share, 2) for share in (0.15, 0.3, 0.6)]
    steps: list[Step] = [max(2, round(max_steps / 50))]
    while 2 * steps[-1] < 0.7 * max_steps:
        steps.append(2 * steps[-1])
    return steps if steps[-1] > 0.45 * max_steps else [*steps, round(0.7 * max_steps)]


@dataclass(slots=True)
class Run:
    """A trial. Its losses are the objective with lower as better, and infinite where that was not finite."""

    index: int
    params: Params
    phase: TrialPhase
    # Each with its level: the place of its step among the decision steps, or the place after them.
    losses: tuple[tuple[int, float], ...] = ()
    violation: float | None = None
    others: tuple[float, ...] = ()
    # The latest of the losses, and those that the model sees.
    level: int = field(init=False)
    loss: float = field(init=False)
    points: tuple[tuple[int, float], ...] = field(init=False)

    def __post_init__(self) -> None:
        self.level, self.loss = self.losses[-1] if self.losses else (-1, math.inf)
        # The first compares it with all other trials, and the last two give its trend.
        self.points = (self.losses[0], *self.losses[-2:]) if len(self.losses) > 3 else self.losses


class Outlook(NamedTuple):
    """Of a trial that could train further."""

    # The expected improvement for each step.
    gain: float
    # That it ends as the best so far.
    chance: float
    # Higher for one that is expected to end better.
    standing: tuple[bool, float]


class Evidence:
    """The event loop and the search's thread both use it."""

    def __init__(self, objective: Objective, max_steps: int | None) -> None:
        self.objective, self.max_steps = objective, max_steps
        self.steps = [*decision_steps(max_steps), max_steps or 1]
        self.last = len(self.steps) - 1
        self.runs: dict[int, Run] = {}
        self.learned: list[Run] = []
        # How many trials have a loss, how many losses they have, and how many got to each level and no more.
        self.valued = self.losses = 0
        self.ended_at = [0] * len(self.steps)
        # Before these levels no trial has had a finite value, or kept the constraints: that is then no fault.
        self.first_finite = self.first_kept = len(self.steps)
        self._ranking: list[tuple[bool, float, int]] = []
        self._order: list[int] = []
        self._live: dict[int, None] = {}
        self._lock = Lock()

    def run_of(self, trial: Observation) -> Run:
        mode, finished = self.objective.mode, trial.phase is TrialPhase.SUCCEEDED
        curve = trial.curve or ([] if trial.step is None else [(trial.step, trial.value)])
        early = (point for point in curve if self.max_steps and 0 < point[0] < self.max_steps)
        losses = {self._level_of(step): rank_key(value, mode) for step, value in early}
        if finished or (trial.phase.ended and trial.value is not None and not losses):
            losses[self.last] = rank_key(trial.value, mode)
        if trial.phase is TrialPhase.FAILED or (trial.phase is TrialPhase.STOPPED and not losses):
            losses[min(max(losses, default=-1) + 1, self.last)] = math.inf
        others = (
            rank_key(v, each.mode) for v, each in zip(trial.others, self.objective.others, strict=False)
        )
        points = tuple(sorted(losses.items()))
        return Run(trial.index, trial.params, trial.phase, points, trial.violation, tuple(others))

    def learn(self, earlier: Sequence[Observation]) -> None:
        runs = sorted((run for run in map(self.run_of, earlier) if run.losses), key=_merit)
        best, rest = runs[: _MOST_LEARNED // 2], runs[_MOST_LEARNED // 2 :]
        kept = [*best, *rest[:: math.ceil(2 * len(rest) / _MOST_LEARNED) or 1]]
        self.learned = [replace(run, losses=(*run.losses[:-1][:1], run.losses[-1])) for run in kept]
        for run in self.learned:
            self._note_firsts(run)

    def note(self, run: Run) -> None:
        with self._lock:
            if (before := self.runs.get(run.index)) is None:
                insort(self._order, run.index)
            elif before.losses:
                del self._ranking[bisect_left(self._ranking, _merit(before))]
                self._count(before, -1)
            self.runs[run.index] = run
            if run.losses:
                insort(self._ranking, _merit(run))
                self._count(run, 1)
                self._note_firsts(run)
            self._live.pop(run.index, None)
            if not run.phase.ended:
                self._live[run.index] = None

    def breaks(self, run: Run) -> bool:
        return bool(run.violation) and run.level >= self.first_kept

    def live(self) -> list[Run]:
        """Those of the running and paused trials that changed last."""
        with self._lock:
            return [self.runs[index] for index in islice(reversed(self._live), MOST_LIVE)]

    def chosen(self) -> list[Run]:
        """The earlier jobs' trials, then this job's by index: the live, the best, the first, the latest."""
        room = MOST_POINTS - sum(len(run.losses) for run in self.learned) // 2
        chosen = {run.index: run for run in self.live() if run.losses}
        used = sum(len(run.points) for run in chosen.values()) // 2

        def take(indexes: Iterable[int], share: float) -> None:
            nonlocal used
            for index in islice(indexes, 2 * MOST_POINTS):
                if used >= share * room:
                    return
                if index not in chosen and (run := self.runs[index]).losses:
                    chosen[index], used = run, used + len(run.points)

        with self._lock:
            used = min(used, room // 3)
            take((rank[-1] for rank in self._ranking), 0.6)
            take(chain(self._order[:_FIRST_KEPT], reversed(self._order)), 1)
        return [*self.learned, *(chosen[index] for index in sorted(chosen))]

    def _level_of(self, step: Step) -> int:
        return min(range(self.last), key=lambda level: abs(math.log(self.steps[level] / step)))

    def _count(self, run: Run, sign: int) -> None:
        self.valued += sign
        self.losses += sign * len(run.points)
        self.ended_at[run.level] += sign

    def _note_firsts(self, run: Run) -> None:
        self.first_finite = min(
            [self.first_finite, *(level for level, loss in run.losses if loss < math.inf)]
        )
        if run.violation == 0:
            self.first_kept = min(self.first_kept, run.level)


def refit_point(evidence: Evidence) -> int:
    """The settings are fitted again whenever the losses have grown by a share: at this count, most lately."""
    count, share = evidence.losses, 0.3 if evidence.last else 0.1
    if count >= MOST_POINTS:
        return count - count % MOST_POINTS
    point = 0
    while (following := point + max(1, int(point * share))) <= count:
        point = following
    return point


def _merit(run: Run) -> tuple[bool, float, int]:
    return bool(run.violation), run.loss, run.index
