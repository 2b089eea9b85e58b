"""A job as an Optuna study."""

from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState

from trialyard.api.base import Scalar, Value
from trialyard.api.parameters import Parameter
from trialyard.api.placeholders import format_value
from trialyard.api.status import TrialPhase
from trialyard.model.ranking import sort_key
from trialyard.results.job import Job, Trial
from trialyard.results.saved import Snapshot


def study_of(found: Snapshot) -> optuna.Study:
    """Only the trials that compete for the best are complete, so that the study's best is the job's."""
    job = found.job
    trials = sorted(
        (each for each in job.with_deleted(found.trials) if not each.confirms), key=lambda each: each.number
    )
    points = [job.ordered(trial.params) for trial in trials]
    distributions = {
        each.name: _distribution(each, [point[each.name] for point in points if each.name in point])
        for each in job.spec.parameters
    }
    keys = [sort_key(trial.status, job.spec.objective) for trial in trials]
    leading = min((key[0] for key in keys if key), default=None)
    study = optuna.create_study(
        study_name=job.name, direction="maximize" if job.spec.objective.mode == "max" else "minimize"
    )
    study.add_trials(
        _frozen(job, trial, distributions, competes=key is not None and key[0] == leading)
        for trial, key in zip(trials, keys, strict=True)
    )
    if job.status.best:
        study.set_user_attr("best_trial", job.status.best.trial)
    return study


def _frozen(
    job: Job, trial: Trial, distributions: dict[str, BaseDistribution], competes: bool
) -> FrozenTrial:
    status, params = trial.status, {name: _scalar(value) for name, value in job.ordered(trial.params).items()}
    if competes:
        state = TrialState.COMPLETE
    elif status.phase.ended:
        state = TrialState.FAIL if status.phase is TrialPhase.FAILED else TrialState.PRUNED
    else:
        state = TrialState.RUNNING
    # Optuna's steps are whole numbers.
    whole = all(point.step == int(point.step) >= 0 for point in status.history)
    curve = {
        int(point.step) if whole else place: point.value for place, point in enumerate(status.history, 1)
    }
    return optuna.trial.create_trial(
        state=state,
        value=status.value if state in (TrialState.COMPLETE, TrialState.PRUNED) else None,
        params=params,
        distributions={name: distributions[name] for name in params},
        intermediate_values={step: float("nan") if value is None else value for step, value in curve.items()},
        user_attrs={"trial": trial.name, "metrics": status.metrics},
    )


def _distribution(parameter: Parameter, seen: list[Any]) -> BaseDistribution:
    low, high, step = parameter.min, parameter.max, parameter.step
    if low is None or high is None:
        return CategoricalDistribution([_scalar(parameter.typed(each)) for each in parameter.values or ()])
    # A starting point may lie between two steps, and Optuna takes no step on a log scale.
    if step and (
        parameter.log
        or any(abs((places := (each - low) / step) - round(places)) > 1e-9 for each in (*seen, high))
    ):
        step = None
    if parameter.type == "int":
        return IntDistribution(int(low), int(high), log=parameter.log, step=int(step or 1))
    return FloatDistribution(low, high, log=parameter.log, step=step)


def _scalar(value: Value) -> Scalar | None:
    """Optuna's choices are no lists or maps."""
    return format_value(value) if isinstance(value, list | dict) else value
