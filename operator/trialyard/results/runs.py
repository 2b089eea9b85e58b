"""A job and its trials as the runs of an experiment tracker."""

import hashlib
import json
import math
import re
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property

from trialyard.api.base import Params
from trialyard.api.times import epoch
from trialyard.results.job import Job, Trial
from trialyard.results.saved import Snapshot
from trialyard.results.trial_table import kept_checkpoint

# Trackers count steps in integers.
FRACTIONAL_STEP_SCALE = 1000
BEST_TAG = "trialyard.best"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]


@dataclass(frozen=True)
class Run:
    name: str
    phase: str
    started: float
    ended: float | None
    # Empty while they may yet change: a tracker takes a run's parameters only once.
    params: Params
    tags: dict[str, str]
    curves: dict[str, dict[float, float]] = field(default_factory=dict)
    # Its TrialGroup is gone, so an earlier export may hold more of it.
    partial: bool = False

    @cached_property
    def digest(self) -> str:
        return _digest(json.dumps(asdict(self), sort_keys=True))

    def points(self, scale: int) -> dict[str, dict[int, float]]:
        return {
            name: {round(step * scale): value for step, value in curve.items()}
            for name, curve in self.curves.items()
        }


@dataclass(frozen=True)
class Runs:
    # The same after a restore from a backup, and another for a new job of the same name.
    key: str
    parent: Run
    trials: dict[str, Run]

    @property
    def step_scale(self) -> int:
        steps = (step for run in self.trials.values() for curve in run.curves.values() for step in curve)
        return FRACTIONAL_STEP_SCALE if any(step % 1 for step in steps) else 1

    def after(self, earlier: "Runs | None") -> "Runs":
        """Keeps the trials that have been deleted since."""
        if earlier is None or earlier.key != self.key:
            return self
        best = self.parent.tags.get("trialyard.best_trial")
        gone = {
            name: replace(run, tags=run.tags | {BEST_TAG: json.dumps(name == best)})
            for name, run in earlier.trials.items()
            if name not in self.trials or self.trials[name].partial
        }
        return replace(self, trials=self.trials | gone)


def runs_of(found: Snapshot) -> Runs:
    job = found.job
    trials = job.with_deleted(found.trials)
    present = {trial.name for trial in found.trials}
    begun = (trial for trial in trials if trial.status.attempt or trial.status.phase.ended)
    runs = {trial.name: _of_trial(job, trial, partial=trial.name not in present) for trial in begun}
    return Runs(_digest(job.id), _of_job(job), runs)


def safe_name(name: str) -> str:
    """One that can be a file's, and a key in MLflow. It differs wherever the names do."""
    safe = re.sub(r"[^\w\-. /]|^[./]|[./]$|(?<=[./])[./]|\.(?=/)", "_", name, flags=re.ASCII)[:200]
    return name if safe == name and name else f"{safe}_{_digest(name)[:6]}"


def _of_job(job: Job) -> Run:
    status, best = job.status, job.status.best
    tags = {
        "trialyard.namespace": job.namespace,
        "trialyard.phase": status.phase.value,
        "trialyard.objective": f"{job.spec.objective.mode} {job.metric}",
        "trialyard.method": job.method,
        "trialyard.best_trial": best.trial if best else "",
        "trialyard.best_params": json.dumps(best.params) if best else "",
    }
    ended = epoch(status.completion_time) if job.ended and status.completion_time else None
    curves = {f"result/{job.metric}": {0.0: best.value}} if best and job.ended else {}
    return Run(job.name, status.phase.value, job.created, ended, {}, tags, curves)


def _of_trial(job: Job, trial: Trial, partial: bool) -> Run:
    status, params = trial.status, job.ordered(trial.params)
    curves: dict[str, dict[float, float]] = {}
    for point in status.history:
        value = math.nan if point.value is None else point.value
        for name, number in {job.metric: value, **(point.metrics or {})}.items():
            curves.setdefault(name, {})[point.step] = number
    if status.phase.ended and status.value is not None:
        # Under `summary: best` that is not the curve's last value.
        curves[f"result/{job.metric}"] = {0: status.value}
    if job.spec.scheduler.pbt:
        for step, then in [(0, trial.first_params), *((each.step, each.params) for each in status.lineage)]:
            for name, given in then.items():
                if isinstance(given, int | float):
                    curves.setdefault(f"params/{name}", {})[step] = float(given)
    checkpoint = kept_checkpoint(job, trial, as_ended=False)
    tags = {
        "trialyard.phase": status.phase.value,
        "trialyard.reason": status.reason or "",
        "trialyard.message": job.redactor.text(status.message or ""),
        "trialyard.params": json.dumps(params),
        "trialyard.checkpoint": checkpoint.path if checkpoint and status.phase.ended else "",
        "trialyard.confirms": trial.confirms or "",
        BEST_TAG: json.dumps(job.status.best is not None and job.status.best.trial == trial.name),
    }
    started = epoch(status.start_time) if status.start_time else job.created
    ended = epoch(status.completion_time) if status.phase.ended and status.completion_time else None
    settled = status.phase.ended or not job.spec.scheduler.pbt
    return Run(
        trial.name, status.phase.value, started, ended, params if settled else {}, tags, curves, partial
    )
