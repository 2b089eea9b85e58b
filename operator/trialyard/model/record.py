"""The job's own record of its ended trials, which outlives their TrialGroups."""

from collections.abc import Iterable, Iterator
from itertools import groupby, islice

from trialyard.api.fields import MAX_TRIALS
from trialyard.api.names import rerun_index
from trialyard.api.reasons import TrialReason
from trialyard.api.status import (
    Best,
    DeletedTrials,
    FrontTrial,
    Result,
    TrialGroupStatus,
    TrialPhase,
    TuningJobStatus,
)
from trialyard.model import conditions, standings
from trialyard.model.job import Job
from trialyard.model.ranking import result_of
from trialyard.model.step_budget import rounded
from trialyard.model.trial import Stage, Trial

_TOP = 5
_MOST_TOP_BYTES = 100_000
# Each reopening can add points to `confirm`.
MOST_POINTS = 100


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


def winner(job: Job) -> Best | None:
    if (trial := next(standings.of(job), None)) is None:
        return None
    best = best_of(trial)
    best.confirmed = standings.confirmed(job).get(trial)
    return best


def entry_of(trial: Trial) -> Best:
    entry = best_of(trial)
    entry.reason = trial.status.reason
    return entry


def count_steps(job: Job) -> None:
    job.status.total_steps = job.budget.spent or None


def update(job: Job) -> None:
    status, storage = job.status, job.template.storage
    count_steps(job)
    deleted = [trial.counted_steps for trial in job.trials.values() if trial.deleted]
    steps = rounded(sum(deleted) + job.budget.lost)
    status.deleted = DeletedTrials(count=len(deleted), total_steps=steps) if steps else None
    status.succeeded_indexes, status.stopped_indexes, status.failed_indexes = (
        ranges(trial.index for trial in job.stages[stage]) or None
        for stage in (Stage.SUCCEEDED, Stage.STOPPED, Stage.FAILED)
    )
    kept = None if storage and storage.keep == "all" else job.best_candidates()
    confirmed, count = standings.confirmed(job), max(_TOP, job.spec.confirm.top if job.spec.confirm else 0)
    status.top, size = [], 0
    for trial in islice((each for each in standings.of(job) if each.status.phase.ended), count):
        entry = entry_of(trial)
        entry.confirmed = confirmed.get(trial)
        if kept is not None and trial not in kept:
            entry.checkpoint = None
        size += len(entry.model_dump_json())
        if size < _MOST_TOP_BYTES or not status.top:
            status.top.append(entry)
    for point in job.points:
        if kept is not None and job.trial_named(point.trial) not in kept:
            point.checkpoint = None
    if job.objective.others and not job.finished:
        status.front = list(_front(job))


def _front(job: Job) -> Iterator[FrontTrial]:
    objective, size = job.objective, 0
    for best in map(entry_of, job.front.shown()):
        metrics = best.metrics or {}
        entry = FrontTrial(
            **{field: getattr(best, field) for field in ("trial", "params", "step", "checkpoint", "reason")},
            values={objective.metric: best.value}
            | {each.metric: metrics[each.metric] for each in objective.others},
            metrics={
                each.metric: metrics[each.metric] for each in objective.constraints if each.metric in metrics
            }
            or None,
        )
        if (size := size + len(entry.model_dump_json())) < 2 * _MOST_TOP_BYTES:
            yield entry


def recover_steps(job: Job, restored: bool) -> None:
    """Those of trials whose own status is gone. The job's sum may be a moment behind or ahead of theirs."""
    status, budget = job.status, job.budget
    known = status.deleted or DeletedTrials(count=0, total_steps=0)
    budget.lost = known.total_steps
    if restored or sum(trial.deleted for trial in job.trials.values()) != known.count:
        budget.lost = max(budget.lost, rounded((status.total_steps or 0) - budget.spent))
    budget.spent = rounded(budget.spent + budget.lost)


def check(status: TuningJobStatus) -> None:
    """A restored record comes from an annotation, which anyone can write."""
    points = len(status.confirmation.points) if status.confirmation else 0
    most = rerun_index(min(points, MOST_POINTS), 0)
    indexes = [index for index, _ in islice(_phases(status), most + 1)]
    named = [_index(each) for each in _entries(status)]
    if max([len(indexes), *indexes, *named]) > most or status.drawn > MAX_TRIALS or points > MOST_POINTS:
        raise ValueError(f"status: names more than the limit of {MAX_TRIALS:,} trials")


def recorded(job: Job) -> dict[int, TrialGroupStatus]:
    """By index, what the job's status says of its ended trials."""
    status = job.status
    unsure = conditions.holding(status.conditions, conditions.AMBIGUOUS_METRIC)
    known = {index: TrialGroupStatus(phase=phase) for index, phase in _phases(status)}
    for entry in _entries(status):
        best = entry if isinstance(entry, Best) else _as_best(entry, job.objective.metric)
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


def _entries(status: TuningJobStatus) -> list[Best | FrontTrial]:
    points = status.confirmation.points if status.confirmation else []
    return [*status.top, *filter(None, [status.best]), *(status.front or ()), *points]


def _as_best(entry: FrontTrial, metric: str) -> Best:
    metrics = (entry.metrics or {}) | entry.values
    return Best(**dict(entry) | {"value": metrics.pop(metric, 0), "metrics": metrics})


def _index(best: Best | FrontTrial) -> int:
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
