"""What it costs to pause a trial and resume it, in steps, as measured on the job's latest trials."""

from itertools import pairwise
from statistics import median
from typing import NamedTuple

from trialyard.api.status import Rung
from trialyard.api.times import epoch
from trialyard.tuning.schedulers.base import TrialView

_LATEST = 15


class Costs(NamedTuple):
    """In steps: from being placed to training, and saving a checkpoint."""

    start: float = 0
    save: float = 0


def timed(rung: Rung, trial: TrialView) -> Rung:
    status = trial.status
    if not (status.attempts and status.last_report_time):
        return rung
    seconds = round(epoch(status.last_report_time) - epoch(status.attempts[-1].placed_at), 3)
    return rung.model_copy(
        update={"attempt": status.attempt, "seconds": seconds, "save_seconds": trial.save_seconds}
    )


class PauseCost:
    def __init__(self) -> None:
        self.costs = Costs()
        # By trial. Saves are kept apart, since none is measured while saving is too dear.
        self._starts: dict[int, float] = {}
        self._saves: dict[int, float] = {}

    def note(self, trial: TrialView) -> None:
        if costs := _measure(trial.rungs):
            save = _with(self._saves, trial.index, costs.save) if costs.save else self.costs.save
            self.costs = Costs(_with(self._starts, trial.index, costs.start), save)


def _with(measured: dict[int, float], index: int, steps: float) -> float:
    measured[index] = steps
    if len(measured) > _LATEST:
        del measured[min(measured)]
    return median(measured.values())


def _measure(rungs: list[Rung]) -> Costs | None:
    """Two decisions in one attempt give the time of a step. What the first took beyond that was the start."""
    found, began_at = None, 0.0
    for first, second in pairwise(rungs):
        step, next_step = first.reported_at or first.step, second.reported_at or second.step
        if first.attempt != second.attempt:
            began_at = step if first.seconds is not None else began_at
        elif first.seconds is not None and second.seconds is not None and next_step > step:
            save = first.save_seconds or 0
            trained = max(second.seconds - first.seconds - (second.save_seconds or 0), 0.001)
            each = trained / (next_step - step)
            found = Costs(max(0, (first.seconds - save) / each - (step - began_at)), save / each)
    return found
