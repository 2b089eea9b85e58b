"""`confirm`: how the reruns of the best points went, and which point that puts first."""

import statistics
from collections.abc import Iterator, Mapping

from trialyard.api.names import rerun_index, rerun_place
from trialyard.api.objective import Objective
from trialyard.api.reasons import TrialReason
from trialyard.api.status import Confirmed, ConfirmedPoint, Rerun, TrialPhase
from trialyard.model.ranking import NOT_ITS_FAULT, ran_to_end, result_of, sort_key
from trialyard.model.trial import Trial
from trialyard.tuning.schedulers.base import rank_key


def indexes(points: int, seeds: int) -> Iterator[int]:
    """Seed by seed, so that a job that is cut short has the same seeds for every point."""
    return (rerun_index(point, seed) for seed in range(seeds) for point in range(points))


def note(trial: Trial, points: list[ConfirmedPoint], objective: Objective) -> None:
    """The rerun's stage has changed. One that is known only from its job's record leaves that as it is."""
    place, seed = rerun_place(trial.index)
    if place < len(points) and trial.status.attempt:
        others = [each for each in points[place].reruns if each.seed != seed]
        ended = [_outcome(trial, seed, objective)] if trial.status.phase.ended else []
        points[place].reruns = sorted([*others, *ended], key=lambda each: each.seed)


def _outcome(trial: Trial, seed: int, objective: Objective) -> Rerun:
    status = trial.status
    if status.phase is TrialPhase.FAILED:
        return Rerun(seed=seed, failed=status.reason not in NOT_ITS_FAULT or None)
    # A trial's timeout is a budget, so what it has by then is its result.
    if not (ran_to_end(status, objective) or status.reason in (TrialReason.TIMEOUT, TrialReason.SKIPPED)):
        return Rerun(seed=seed)
    counts = sort_key(status, objective) is not None
    return Rerun(seed=seed, value=status.value) if counts else Rerun(seed=seed, failed=True)


def compared(points: list[ConfirmedPoint], seeds: int) -> dict[int, list[Rerun]]:
    """By place: each point's reruns under the seeds that all have had."""
    judged = {
        place: [each for each in point.reruns if each.failed or each.value is not None]
        for place, point in enumerate(points)
    }
    # Points that a reopened job has only just added do not undo the comparison of the earlier ones.
    for among in (judged, {place: judged[place] for place in judged if len(points[place].reruns) == seeds}):
        had = [{each.seed for each in reruns} for reruns in among.values()]
        if had and (common := set.intersection(*had)):
            return {place: [each for each in among[place] if each.seed in common] for place in among}
    return {}


def summary(reruns: list[Rerun]) -> Confirmed | None:
    if not (values := [each.value for each in reruns if each.value is not None]):
        return None
    return Confirmed(
        mean=statistics.mean(values),
        stddev=statistics.stdev(values) if len(values) > 1 else None,
        seeds=len(values),
        failed=len(reruns) - len(values) or None,
    )


def standings(
    points: list[ConfirmedPoint], seeds: int, trials: Mapping[int, Trial], objective: Objective
) -> dict[Trial, Confirmed]:
    """The winner first: the fewest failed seeds, and then the best mean."""
    found = [
        (confirmed.failed or 0, rank_key(confirmed.mean, objective.mode), place, shown[0], confirmed)
        for place, reruns in compared(points, seeds).items()
        if (confirmed := summary(reruns)) and (shown := trials_of(points, place, trials, objective))
    ]
    return {trial: confirmed for *_, trial, confirmed in sorted(found, key=lambda each: each[:3])}


def trials_of(
    points: list[ConfirmedPoint], place: int, trials: Mapping[int, Trial], objective: Objective
) -> list[Trial]:
    """The trial that found the point, and its best rerun. The one that stands for the point comes first."""
    finder = trials.get(int(points[place].trial.rpartition("-")[2]))
    valued = (each for each in points[place].reruns if each.value is not None)
    ordered = sorted(valued, key=lambda each: rank_key(each.value, objective.mode))
    reruns = (trials.get(rerun_index(place, each.seed)) for each in ordered)
    # The first that has a checkpoint: an earlier end of the job may have removed some.
    best = max((trial for trial in reruns if trial and result_of(trial.status)), key=_is_saved, default=None)
    if not (finder and result_of(finder.status)):
        return [best] if best else []
    if best is None:
        return [finder]
    whole = ran_to_end(finder.status, objective) and _is_saved(finder) >= _is_saved(best)
    return [finder, best] if whole else [best, finder]


def _is_saved(trial: Trial) -> bool:
    result = result_of(trial.status)
    return bool(result and result.checkpoint)
