"""How reports and restarts change a trial's status, within a bounded size."""

import math
from collections.abc import Mapping
from itertools import pairwise

from trialyard.api.objective import Objective
from trialyard.api.status import Checkpoint, Exploit, Point, Result, Step, TrialGroupStatus
from trialyard.model import further_metrics
from trialyard.model.ranking import merit, result_of
from trialyard.model.step_budget import rounded
from trialyard.model.trial import Report
from trialyard.tuning.schedulers.base import Restart, rank_key

MOST_METRICS = 32
_LONGEST_METRIC_NAME = 128
# History is thinned to the first figure whenever it has grown by as much again.
PLAIN_POINTS = 64
MOST_DECISION_POINTS = 1000
MOST_CURVES = 4
# In a longer history, a point that stays only for its decision loses its other metrics.
_MOST_POINTS_WITH_CURVES = 256
_MOST_LINEAGE_BYTES = 400_000


def finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


def record(
    status: TrialGroupStatus, report: Report, objective: Objective | None, resumes: bool = False
) -> None:
    """A report that `resumes` replaces the points from its step on; any other only one of its step."""
    status.reports += 1
    count_steps(status, report.step)
    status.step = report.step
    _merge_metrics(status.metrics, report.metrics, objective)
    if objective and objective.further_metrics:
        further_metrics.put(status, report.metrics, objective)
        further_metrics.fill_in((status.last, status.peak, status.earlier_peak), status, objective)
    status.cursor.reported |= report.has_objective
    if objective and report.has_objective:
        _add_point(status, report, objective, resumes)
    if objective:
        _extend_curves(status, report.step, report.metrics, objective)
    result = result_of(status)
    if result and _is_latest(result, status) and report.metrics:
        result.metrics = _merge_metrics(result.metrics or {}, report.metrics, objective) or None
    if objective and objective.further_metrics and not report.has_objective:
        _judge_step_again(status, report, objective)
    if report.checkpoint:
        add_checkpoint(status, report.checkpoint)


def count_steps(status: TrialGroupStatus, step: Step) -> None:
    """The program has trained from its latest step to this one."""
    status.total_steps = rounded((status.total_steps or 0) + max(0, step - (status.step or 0)))


def record_superseded(
    status: TrialGroupStatus, step: Step, metrics: dict[str, float], objective: Objective
) -> None:
    """For a report that a later step's follows at once, and so is never the one that stands for the trial."""
    status.reports += 1
    _merge_metrics(status.metrics, metrics, objective)
    further_metrics.put(status, metrics, objective)
    status.history.append(Point(step=step, value=finite(metrics[objective.metric])))
    _extend_curves(status, step, metrics, objective)
    _thin_if_due(status)


def add_checkpoint(status: TrialGroupStatus, checkpoint: Checkpoint) -> None:
    """Of the latest step."""
    status.checkpoint = checkpoint
    if (result := result_of(status)) and _is_latest(result, status):
        result.checkpoint = checkpoint


def thin(history: list[Point], peak: Result | None = None) -> list[Point]:
    """Keeps the ends, the peak and the points of decisions, and spaces the rest evenly."""
    decided = sum(point.decision is not None for point in history)
    spare = max(0, decided - MOST_DECISION_POINTS)
    ascending = all(earlier.step < later.step for earlier, later in pairwise(history))
    places = [point.step if ascending else number for number, point in enumerate(history)]
    # A power of two, so that each thinning merges the spans of the last and none is left empty.
    width = 2.0 ** math.frexp(places[-1] / PLAIN_POINTS - places[0] / PLAIN_POINTS)[1]
    kept, last_span = [], None
    for point, place in zip(history[:-1], places, strict=False):
        pinned = point.decision is not None and spare <= 0
        spare -= point.decision is not None
        span = place // width
        if pinned or span != last_span or (peak and (peak.step, peak.value) == (point.step, point.value)):
            kept.append(point)
            if pinned and span == last_span and len(history) > _MOST_POINTS_WITH_CURVES:
                point.metrics = None
            peak = None if peak and (peak.step, peak.value) == (point.step, point.value) else peak
        last_span = span
    return [*kept, history[-1]]


def restart_from(
    status: TrialGroupStatus, restart: Restart, time: str, objective: Objective | None = None
) -> None:
    donor, checkpoint, params = restart
    exploit = Exploit(
        step=checkpoint.step,
        donor=donor.name,
        params=params,
        donor_exploits=donor.status.exploits,
        left_at=status.step,
        left_value=status.history[-1].value if status.history else None,
        time=time,
    )
    room = max(1, _MOST_LINEAGE_BYTES // len(exploit.model_dump_json()))
    status.lineage = [*status.lineage, exploit][-room:]
    status.exploits += 1
    if status.peak is None:
        # The donor's value was not reached with these parameters, so it must not make them the best.
        status.value = status.last = None
    elif status.peak.params is None:
        status.peak.params = status.params
    if objective:
        further_metrics.put(status, further_metrics.readings(donor.status, objective), objective)
    status.earlier_peak = None
    status.params, status.checkpoint, status.step = params, checkpoint, checkpoint.step


def _is_latest(result: Result, status: TrialGroupStatus) -> bool:
    """Whether the program has not trained since it reported that."""
    point = status.history[-1] if status.history and status.cursor.reported else None
    here = point is not None and (point.step, point.value) == (result.step, result.value)
    return here and (result.step, result.exploits) == (status.step, status.exploits)


def _add_point(status: TrialGroupStatus, report: Report, objective: Objective, resumes: bool) -> None:
    history, mode, peak = status.history, objective.mode, status.peak
    peak_replaced = False
    while history and (history[-1].step >= report.step if resumes else history[-1].step == report.step):
        point = history.pop()
        peak_replaced |= peak is not None and (point.step, point.value) == (peak.step, peak.value)
    history.append(Point(step=report.step, value=report.value))
    new = _result(history[-1], status)
    if objective.further_metrics:
        further_metrics.fill_in([new], status, objective)
    if objective.summary == "last":
        status.last = new
    elif objective.further_metrics:
        if peak and peak_replaced and peak.exploits == status.exploits and not peak.checkpoint:
            # The history lacks these metrics, so only the peak before can stand in.
            earlier = status.earlier_peak
            peak = earlier if earlier and (earlier.checkpoint or earlier.step < report.step) else None
        _choose_peak(status, peak, new, objective)
    else:
        # A replaced peak stands only where its model still does, or where a restart has moved on from it.
        if peak and peak_replaced and peak.exploits == status.exploits and not peak.checkpoint:
            peak = _result(min(history, key=lambda each: rank_key(each.value, mode)), status)
        status.peak = (
            new if rank_key(report.value, mode) < rank_key(peak.value if peak else None, mode) else peak
        )
    result = result_of(status)
    status.value = result.value if result else None
    _thin_if_due(status)


def _judge_step_again(status: TrialGroupStatus, report: Report, objective: Objective) -> None:
    """A step's constraints may be reported after its objective, and change whether it is the best."""
    result = result_of(status)
    if result and _is_latest(result, status):
        further_metrics.put(result, report.metrics, objective)
        if status.earlier_peak:
            _choose_peak(status, status.earlier_peak, result, objective)
    elif status.peak and status.cursor.reported and status.history[-1].step == report.step:
        if latest := _result(status.history[-1], status):
            latest.metrics = _merge_metrics({}, report.metrics, objective)
            further_metrics.fill_in([latest], status, objective)
        _choose_peak(status, status.peak, latest, objective)
    status.value = result.value if (result := result_of(status)) else None


def _choose_peak(
    status: TrialGroupStatus, old: Result | None, new: Result | None, objective: Objective
) -> None:
    wins = merit(new, objective) < merit(old, objective)
    status.peak, status.earlier_peak = (new, old) if wins else (old, None)


def _thin_if_due(status: TrialGroupStatus) -> None:
    history = status.history
    if len(history) >= 2 * PLAIN_POINTS and len(history) % PLAIN_POINTS == 0:
        status.history = thin(history, status.peak)
        if len(status.history) < len(history) or len(history) > _MOST_POINTS_WITH_CURVES:
            status.thinned = True


def _extend_curves(
    status: TrialGroupStatus, step: Step, metrics: Mapping[str, float], objective: Objective
) -> None:
    """They have a value only at the steps at which the objective has one."""
    if not (status.metrics and status.history and (point := status.history[-1]).step == step):
        return
    curves = status.curves
    if curves is None:
        curves = status.curves = list(objective.further_metrics[:MOST_CURVES])
    if len(curves) < MOST_CURVES:
        curves += [name for name in metrics if name in status.metrics and name not in curves]
        del curves[MOST_CURVES:]
    values = {
        name: value for name in curves if (value := metrics.get(name)) is not None and math.isfinite(value)
    }
    if values:
        point.metrics = point.metrics | values if point.metrics else values


def _result(point: Point, status: TrialGroupStatus) -> Result | None:
    return (
        None if point.value is None else Result(step=point.step, value=point.value, exploits=status.exploits)
    )


def _merge_metrics(
    known: dict[str, float], new: Mapping[str, float], objective: Objective | None
) -> dict[str, float]:
    for name, value in new.items():
        if (objective and name == objective.metric) or len(name) > _LONGEST_METRIC_NAME:
            continue
        if not math.isfinite(value):
            known.pop(name, None)
        elif name in known or len(known) < MOST_METRICS:
            known[name] = value
    return known
