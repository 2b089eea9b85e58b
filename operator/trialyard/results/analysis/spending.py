"""Where a job's steps went."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from trialyard.api.status import TrialPhase
from trialyard.results.job import Job, Trial


class Use(StrEnum):
    BEST = "The best trial"
    FINISHED = "Ran to their end"
    STOPPED = "Stopped"
    UNFINISHED = "Running or paused"
    FAILED = "Failed"
    CONFIRMING = "Confirming"
    OTHER = "Deleted trials"
    LEFT = "Not spent"


@dataclass(frozen=True, slots=True)
class Spent:
    use: Use
    steps: float
    trials: int


_BY_PHASE = {
    TrialPhase.SUCCEEDED: Use.FINISHED,
    TrialPhase.STOPPED: Use.STOPPED,
    TrialPhase.FAILED: Use.FAILED,
}


def trained(trial: Trial) -> float:
    return trial.status.total_steps or trial.status.step or 0


def spending(job: Job, trials: Sequence[Trial]) -> list[Spent]:
    steps = dict.fromkeys(Use, 0.0)
    counts: Counter[Use] = Counter()
    for trial in trials:
        use = _BY_PHASE.get(trial.status.phase, Use.UNFINISHED)
        if trial.confirms:
            use = Use.CONFIRMING
        elif job.status.best and job.status.best.trial == trial.name:
            use = Use.BEST
        steps[use] += trained(trial)
        counts[use] += bool(trained(trial))
    # Those of `confirm` come on top of the budget.
    searched = sum(steps.values()) - steps[Use.CONFIRMING]
    steps[Use.OTHER] = max(0, (job.status.total_steps or 0) - searched)
    steps[Use.LEFT] = max(0, (job.spec.max_total_steps or 0) - searched - steps[Use.OTHER])
    return [Spent(use, count, counts[use]) for use, count in steps.items() if count > 1e-6]
