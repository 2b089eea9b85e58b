"""How reports and restarts change a trial's status, within a bounded size."""

import math
from collections.abc import Mapping

from trialyard.api.status import Exploit, Peak, Point, TrialGroupStatus
from trialyard.api.tuningjob import Objective
from trialyard.model.trial import Report
from trialyard.tuning.schedulers.base import Restart, rank_key

MOST_METRICS = 32
_LONGEST_METRIC_NAME = 128
# History is thinned to the first figure whenever it has grown by as much again.
PLAIN_POINTS = 64
MOST_DECISION_POINTS = 1000
_MOST_LINEAGE_BYTES = 400_000


def finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


def record(status: TrialGroupStatus, report: Report, objective: Objective | None) -> None:
    status.reports += 1
    status.step = report.step
    status.cursor.reported = True
    status.checkpoint = report.checkpoint or status.checkpoint
    _merge_metrics(status.metrics, report.metrics, objective.metric if objective else None)
    if objective is None:
        return
    history = status.history
    rewrites = bool(history) and history[-1].step >= report.step
    while history and history[-1].step >= report.step:
        history.pop()
    history.append(Point(step=report.step, value=report.value))
    if objective.summary == "best":
        _update_peak(status, report, objective, rewrites)
        status.value = status.peak.value if status.peak else None
    else:
        status.value = report.value
    if len(history) >= 2 * PLAIN_POINTS and len(history) % PLAIN_POINTS == 0:
        status.history = thin(history, status.peak)


def thin(history: list[Point], peak: Peak | None = None) -> list[Point]:
    """Keeps the ends, the peak and the points of decisions, and spaces the rest evenly by step."""
    decided = sum(point.decision is not None for point in history)
    spare = max(0, decided - MOST_DECISION_POINTS)
    # A power of two, so that each thinning merges the spans of the last and none is left empty.
    width = 2.0 ** math.frexp(history[-1].step / PLAIN_POINTS - history[0].step / PLAIN_POINTS)[1]
    kept, last_span = [], None
    for point in history[:-1]:
        pinned = point.decision is not None and spare <= 0
        spare -= point.decision is not None
        span = point.step // width
        if pinned or span != last_span or (peak and peak.step == point.step):
            kept.append(point)
        last_span = span
    return [*kept, history[-1]]


def restart_from(status: TrialGroupStatus, restart: Restart, time: str) -> None:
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
        status.value = None
    elif status.peak.params is None:
        status.peak.params = status.params
    status.params, status.checkpoint, status.step = params, checkpoint, checkpoint.step


def _merge_metrics(known: dict[str, float], new: Mapping[str, float], objective: str | None) -> None:
    for name, value in new.items():
        if name == objective or len(name) > _LONGEST_METRIC_NAME:
            continue
        if not math.isfinite(value):
            known.pop(name, None)
        elif name in known or len(known) < MOST_METRICS:
            known[name] = value


def _update_peak(status: TrialGroupStatus, report: Report, objective: Objective, rewrites: bool) -> None:
    peak, mode = status.peak, objective.mode
    # A rewritten peak stands only where its model still does, or where PBT has moved on from it.
    if (
        rewrites
        and peak
        and peak.step >= report.step
        and peak.exploits == status.exploits
        and not peak.checkpoint
    ):
        point = min(status.history, key=lambda each: rank_key(each.value, mode))
        peak = (
            None
            if point.value is None
            else Peak(step=point.step, value=point.value, exploits=status.exploits)
        )
    if report.value is not None and rank_key(report.value, mode) < rank_key(
        peak.value if peak else None, mode
    ):
        peak = Peak(step=report.step, value=report.value, exploits=status.exploits)
    if peak and report.checkpoint and (peak.step, peak.value) == (report.step, report.value):
        peak.checkpoint = report.checkpoint
    status.peak = peak
