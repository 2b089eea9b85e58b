"""The order of a job's trials, and which of them its result may come to name."""

from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING

from trialyard.api.status import Confirmed
from trialyard.model import reruns
from trialyard.model.ranking import meets_goal, ran_to_end, sort_key
from trialyard.model.trial import LIVE, Stage, Trial

if TYPE_CHECKING:
    from trialyard.model.job import Job


def rerank(job: "Job", trial: Trial) -> None:
    key = sort_key(trial.status, job.objective)
    rank = key and (*key, trial.index)
    if rank != trial.rank:
        if trial.rank:
            del job.ranking[bisect_left(job.ranking, trial.rank)]
        if rank:
            insort(job.ranking, rank)
        trial.rank = rank


def confirmed(job: "Job") -> dict[Trial, Confirmed]:
    """For each point that has been compared, the trial that stands for it. The winner comes first."""
    confirm = job.spec.confirm
    return reruns.standings(job.points, confirm.seeds, job.trials, job.objective) if confirm else {}


def of(job: "Job") -> Iterator[Trial]:
    """The job's result: the confirmed points, and then the search's other trials."""
    if not (first := confirmed(job)):
        return job.ranked()
    finders = {job.point_of(each).trial if each.is_rerun else each.name for each in first}
    return chain(first, (trial for trial in job.ranked() if trial.name not in finders))


def at_goal(job: "Job") -> Trial | None:
    """The best of the trials that have met the goal and train no further."""
    objective = job.objective
    # A job that goes on for a retry or an added point is not ended by its goal again.
    for trial in job.ranked() if objective.goal is not None and job.status.forgone is None else ():
        if not meets_goal(trial.status, objective):
            break
        stands = objective.summary == "best" and trial.status.phase.ended
        if (stands or ran_to_end(trial.status, objective)) and trial.stage is not Stage.FAILED:
            return trial
    return None


def best_candidates(job: "Job") -> list[Trial]:
    is_final = job.gone or (job.end_decided and not (job.unsettled or job.count(*LIVE)))
    candidates = list(_leading(job, of(job), 1))
    if job.spec.confirm and not is_final:
        candidates += _leading(job, job.ranked(), job.spec.confirm.top)
        for place in range(len(job.points)):
            candidates += reruns.trials_of(job.points, place, job.trials, job.objective)
    # A finished job's result is never worked out again, so it may name others.
    named = [each.trial for each in (job.status.best, *(job.status.front or ())) if each]
    front = job.front.shown() if is_final else job.front.kept()
    return [*candidates, *front, *filter(None, map(job.trial_named, named))]


def _leading(job: "Job", trials: Iterable[Trial], count: int) -> Iterator[Trial]:
    """The first ended ones, until there are this many whose end a crash cannot undo."""
    for trial in (each for each in trials if each.status.phase.ended):
        yield trial
        count -= (trial.settled or job.gone) and trial.stage is not Stage.FAILED
        if not count:
            return
