"""What early stopping saved, and whether its first cut came too soon."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from trialyard.api.fields import MAX_COUNT
from trialyard.api.reasons import TrialReason
from trialyard.api.status import Step, TrialPhase
from trialyard.results.job import Job, Trial

# With fewer trials, a rank correlation is mostly chance.
FEWEST_PAIRS = 8
POOR_CORRELATION = 0.3


@dataclass(frozen=True, slots=True)
class Savings:
    stopped: int
    spent: float
    saved: float
    full_length: Step

    @property
    def share(self) -> float:
        return self.saved / (self.spent + self.saved) if self.saved else 0


def stopped_early(trial: Trial) -> bool:
    """By the scheduler: not by the user, a goal or a timeout."""
    return trial.status.phase == TrialPhase.STOPPED and trial.status.reason in (
        TrialReason.EARLY_STOPPED,
        TrialReason.NOT_PROMOTED,
    )


def savings(job: Job, trials: Sequence[Trial]) -> Savings | None:
    """Against running each stopped trial to maxSteps, or else as far as the longest trial went."""
    by_auto = job.spec.search.algorithm == "auto" and job.spec.max_steps
    if not (job.spec.scheduler.asha or job.spec.scheduler.median or by_auto):
        return None
    steps = [trial.status.step or 0 for trial in trials if not trial.confirms]
    full_length = (job.spec.max_steps != MAX_COUNT and job.spec.max_steps) or max(steps, default=0)
    cut = [full_length - (trial.status.step or 0) for trial in trials if stopped_early(trial)]
    cut = [missed for missed in cut if missed > 0]
    return Savings(len(cut), sum(steps), sum(cut), full_length)


@dataclass(frozen=True, slots=True)
class Comparison:
    """The trials that have a value both at the first rung and at `step`."""

    step: Step
    trials: list[str]
    first: list[float]
    later: list[float]
    correlation: float


@dataclass(frozen=True, slots=True)
class RungPrediction:
    first_step: Step
    comparisons: list[Comparison]

    @property
    def correlation(self) -> float:
        """The comparisons' mean, each weighing as much as it has trials."""
        weights = [len(comparison.trials) for comparison in self.comparisons]
        return statistics.fmean([comparison.correlation for comparison in self.comparisons], weights)

    @property
    def poor(self) -> bool:
        return self.correlation < POOR_CORRELATION


def rung_prediction(job: Job, trials: Sequence[Trial]) -> RungPrediction | None:
    """How well the first rung's ranking held later. None where too few trials got further to tell."""
    values: dict[Step, dict[str, float]] = defaultdict(dict)
    for trial in trials:
        status = trial.status
        for rung in status.rungs:
            if rung.value is not None:
                values[rung.step][trial.name] = rung.value
        if status.rungs and status.phase == TrialPhase.SUCCEEDED and status.value is not None:
            values[job.spec.max_steps or status.step or 0].setdefault(trial.name, status.value)
    if not values or job.spec.scheduler.pbt:
        return None
    first_step, *later_steps = sorted(values)
    comparisons = []
    for step in _spaced(first_step, later_steps):
        names = [name for name in values[step] if name in values[first_step]]
        first, later = ([values[at][name] for name in names] for at in (first_step, step))
        if len(names) >= FEWEST_PAIRS and len(set(later)) > 1:
            comparisons.append(Comparison(step, names, first, later, rank_correlation(first, later)))
    return RungPrediction(first_step, comparisons) if comparisons else None


def _spaced(first: Step, later: Sequence[Step]) -> list[Step]:
    """Doubling steps and the last: the median rule has a rung at every step, and neighbours agree anyway."""
    chosen = [first]
    for step in later:
        if step >= 2 * chosen[-1] or step == later[-1]:
            chosen.append(step)
    return chosen[1:]


def rank_correlation(first: Sequence[float], second: Sequence[float]) -> float:
    """Spearman's. Values that are all alike predict nothing."""
    if len(set(first)) < 2 or len(set(second)) < 2:
        return 0
    return statistics.correlation(ranks(first), ranks(second))


def ranks(values: Sequence[float]) -> list[float]:
    """From 0; equal values share their mean rank."""
    rank_of, below = {}, 0
    for value, alike in groupby(sorted(values)):
        count = len(list(alike))
        rank_of[value] = below + (count - 1) / 2
        below += count
    return [rank_of[value] for value in values]
