"""Which steps of a turn get a checkpoint. No I/O and no clock."""

from __future__ import annotations

import math

from trialyard_sdk._protocol import Assignment, Objective

# Saves made in case a report turns out to be the last may take this long, plus this share of the turn.
_SPARE_SECONDS = 2.0
_SPARE_SHARE = 0.05
# What one counts as at least, since it also costs the operator a write.
_LEAST_SAVE_SECONDS = 0.1


def _loss(objective: Objective, value: float | None) -> float:
    """Lower is better, and what is not finite comes last."""
    if value is None or not math.isfinite(value):
        return math.inf
    return -value if objective.mode == "max" else value


def _breaks(objective: Objective, metrics: dict[str, float]) -> bool:
    """A metric that has not been reported yet breaks nothing."""
    return any(
        name in metrics and not (math.isfinite(metrics[name]) and low <= metrics[name] <= high)
        for name, low, high in objective.constraints
    )


def is_new_best(
    objective: Objective, value: float, best: float | None, breaks: bool = False, best_breaks: bool = False
) -> bool:
    """The operator ranks a trial's reports in the same way: first those that keep the constraints."""
    if objective.summary != "best" or not math.isfinite(value):
        return False
    return best is None or (breaks, _loss(objective, value)) < (best_breaks, _loss(objective, best))


class _BestStep:
    """One step's metrics may come in several reports, so each is held against the best before that step."""

    def __init__(self, objective: Objective, assignment: Assignment) -> None:
        self._objective = objective
        #: The latest value of each further metric, and the objective once this step has it.
        self._latest = dict(assignment.latest_readings)
        best = {} if assignment.best is None else {objective.metric: assignment.best}
        self._best = self._before = {**dict(assignment.best_readings), **best}

    @property
    def breaks(self) -> bool:
        return _breaks(self._objective, self._latest)

    def note(self, metrics: dict[str, float], new_step: bool) -> bool:
        """Returns whether this step is the best so far."""
        objective, metric, latest = self._objective, self._objective.metric, self._latest
        if new_step or metric in metrics:
            self._before = self._best
            latest.pop(metric, None)
        latest.update({name: metrics[name] for name in objective.further_metrics if name in metrics})
        # A step that lacked a metric takes its first later value.
        further = {name: value for name, value in latest.items() if name != metric}
        before = self._best = self._before = {**further, **self._before}
        if metric in metrics:
            latest[metric] = metrics[metric]
        value = latest.get(metric, math.nan)
        if is_new_best(objective, value, before.get(metric), self.breaks, _breaks(objective, before)):
            self._best = dict(latest)
        return self._best is not before


def meets_goal(objective: Objective, value: float) -> bool:
    return objective.goal is not None and _loss(objective, value) <= _loss(objective, objective.goal)


class SavePolicy:
    def __init__(self, assignment: Assignment, save_every: float, now: float) -> None:
        self._assignment, self._save_every = assignment, save_every
        self._best = assignment.objective and _BestStep(assignment.objective, assignment)
        self._began = self._saved_at = self._reported_at = now
        self._step = self._result_step = assignment.start_step
        #: The latest report gives the trial its value.
        self.is_result = False
        self.at_goal = self._new_best = False
        #: The steps between the last two such reports.
        self._result_gap: float = 0
        #: How long a step took, if the program does not report each.
        self._unreported_step_seconds = math.inf
        self._spare_seconds = 0.0

    def note_report(self, step: float, metrics: dict[str, float], now: float) -> None:
        objective = self._assignment.objective
        if step != self._step:
            gap = step - self._step
            self._unreported_step_seconds = (now - self._reported_at) / gap if gap > 1 else math.inf
        new_step, self._step = step != self._step, step
        self.is_result = objective is None or objective.metric in metrics
        self._new_best = self.at_goal = False
        if self.is_result and step != self._result_step:
            self._result_gap, self._result_step = step - self._result_step, step
        if objective and self._best:
            self._new_best = self._best.note(metrics, new_step)
            reached = self.is_result and meets_goal(objective, metrics[objective.metric])
            self.at_goal = reached and not self._best.breaks

    def note_training_resumed(self, now: float) -> None:
        self._reported_at = now

    def note_save(self, now: float) -> None:
        self._saved_at = now

    def note_spare_save(self, seconds: float) -> None:
        self._spare_seconds += max(seconds, _LEAST_SAVE_SECONDS)

    def save_due(self, now: float) -> bool:
        last_step = self._assignment.max_steps or math.inf
        # The next report of the objective would come after maxSteps.
        last_result = self.is_result and self._result_gap > 1 and self._step + self._result_gap > last_step
        ends = self.at_goal or self._step >= last_step or last_result
        return (
            self._new_best
            or (self._assignment.save_last and ends)
            or now - self._saved_at >= self._save_every
        )

    def spare_save_due(self, now: float) -> bool:
        """Where training may go on past the last value unannounced, only a save now can hold this step."""
        assignment = self._assignment
        last_counts = assignment.objective is None or assignment.objective.summary != "best"
        return (
            assignment.save_last
            and last_counts
            and self.is_result
            and (assignment.max_steps is None or self._result_gap > 1)
            and self._spare_seconds < _SPARE_SECONDS + _SPARE_SHARE * (now - self._began)
        )

    def may_have_trained_on(self, now: float) -> bool:
        """For a loop of the program's own: it skips steps in its reports, and has had time for another."""
        return now - self._reported_at >= self._unreported_step_seconds
