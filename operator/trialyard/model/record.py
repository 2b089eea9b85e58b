"""The job's own record of its ended trials, which outlives their TrialGroups."""

from collections.abc import Iterable, Iterator
from itertools import groupby, islice

from trialyard.api.fields import MAX_TRIALS
from trialyard.api.reasons import TrialReason
from trialyard.api.status import Best, Result, TrialGroupStatus, TrialPhase, TuningJobStatus
from trialyard.model import conditions
from trialyard.model.job import Job
from trialyard.model.ranking import result_of
from trialyard.model.trial import Stage, Trial

_TOP = 5
_MOST_TOP_BYTES = 100_000


def best_of(trial: Trial) -> Best:
    status, result, storage = trial.status, result_of(trial.status), trial.workload.template.storage
    assert result
    removed = status.phase.ended and storage is not None and storage.keep == "none"
    return Best(
        trial=trial.name,
        value=result.value,
        step=result.step,
        params=result.params or status.params or {},
        metrics=result.metrics and dict(result.metrics),
        checkpoint=None if removed else result.checkpoint,
    )


def update(job: Job) -> None:
    status, storage = job.status, job.template.storage
    status.succeeded_indexes, status.stopped_indexes, status.failed_indexes = (
        ranges(trial.index for trial in job.stages[stage]) or None
        for stage in (Stage.SUCCEEDED, Stage.STOPPED, Stage.FAILED)
    )
    status.top, size = [], 0
    for trial in islice((each for each in job.ranked() if each.status.phase.ended), _TOP):
        entry = best_of(trial)
        entry.reason = trial.status.reason
        if not (storage and storage.keep == "all") and trial not in job.best_candidates():
            entry.checkpoint = None
        size += len(entry.model_dump_json())
        if size < _MOST_TOP_BYTES or not status.top:
            status.top.append(entry)


def check(status: TuningJobStatus) -> None:
    """A restored record comes from an annotation, which anyone can write."""
    indexes = [index for index, _ in islice(_phases(status), MAX_TRIALS + 1)]
    named = [_index(best) for best in (*status.top, *filter(None, [status.best]))]
    if max([len(indexes), status.drawn, *indexes, *named]) > MAX_TRIALS:
        raise ValueError(f"status: names more than the limit of {MAX_TRIALS:,} trials")


def recorded(job: Job) -> dict[int, TrialGroupStatus]:
    """By index, what the job's status says of its ended trials."""
    status = job.status
    unsure = conditions.holding(status.conditions, conditions.AMBIGUOUS_METRIC)
    known = {index: TrialGroupStatus(phase=phase) for index, phase in _phases(status)}
    for best in (*status.top, *filter(None, [status.best])):
        # The best may have been running: it is then known by its value alone.
        trial = known.setdefault(_index(best), TrialGroupStatus(phase=TrialPhase.PENDING))
        if trial.value is None:
            step = best.step or 0
            result = Result(step=step, value=best.value, metrics=best.metrics, checkpoint=best.checkpoint)
            trial.peak, trial.last = (result, None) if job.objective.summary == "best" else (None, result)
            trial.value, trial.step, trial.params, trial.checkpoint = (
                best.value,
                step,
                best.params,
                best.checkpoint,
            )
            trial.reason = best.reason or TrialReason.DELETED
            trial.percent = bool(unsure and unsure.reason == conditions.PERCENT_AND_GOAL) or None
            trial.cursor.end_missing = best.reason == TrialReason.REPORTS_MISSING or None
    return known


def ranges(indexes: Iterable[int]) -> str:
    """As on a batch Job: "0,3-5"."""
    runs = groupby(enumerate(sorted(indexes)), key=lambda pair: pair[1] - pair[0])
    spans = ([index for _, index in run] for _, run in runs)
    return ",".join(f"{span[0]}-{span[-1]}" if len(span) > 1 else str(span[0]) for span in spans)


def _index(best: Best) -> int:
    return int(best.trial.rpartition("-")[2])


def _phases(status: TuningJobStatus) -> Iterator[tuple[int, TrialPhase]]:
    for text, phase in (
        (status.succeeded_indexes, TrialPhase.SUCCEEDED),
        (status.stopped_indexes, TrialPhase.STOPPED),
        (status.failed_indexes, TrialPhase.FAILED),
    ):
        for span in text.split(",") if text else ():
            first, _, last = span.partition("-")
            yield from ((index, phase) for index in range(int(first), int(last or first) + 1))
