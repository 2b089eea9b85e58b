"""Which parameters set the best trials apart, by Optuna's PED-ANOVA."""

import warnings
from collections.abc import Sequence

from trialyard.api.base import Params
from trialyard.api.parameters import Parameter
from trialyard.results.analysis.samples import Sample, choice_index, position
from trialyard.results.job import Job

FEWEST_SAMPLES = 10
# The method compares the best tenth with all, and wants at least this many among the best.
_FEWEST_BEST = 5


def importances(job: Job, samples: Sequence[Sample]) -> dict[str, float]:
    """Shares that add up to 1, the largest first. Empty where the samples are too few or all alike."""
    if len(samples) < FEWEST_SAMPLES or len({sample.value for sample in samples}) < 2:
        return {}
    import optuna
    from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution

    ranges: dict[str, BaseDistribution] = {
        parameter.name: CategoricalDistribution(range(len(parameter.values)))
        if parameter.values
        else FloatDistribution(0, 1)
        for parameter in job.spec.parameters
    }
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study()
    for sample in samples:
        coded = {p.name: _code(p, sample.params) for p in job.spec.parameters}
        params = {name: code for name, code in coded.items() if code is not None}
        study.add_trial(
            optuna.trial.create_trial(
                params=params,
                distributions={name: ranges[name] for name in params},
                value=job.cost(sample.value),
            )
        )
    best_share = max(0.1, _FEWEST_BEST / len(samples))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=best_share)
        found = optuna.importance.get_param_importances(study, evaluator=evaluator, normalize=False)
    total = sum(found.values())
    return {name: value / total for name, value in found.items()} if total > 0 else {}


def _code(parameter: Parameter, params: Params) -> float | None:
    if parameter.values and parameter.name in params:
        return choice_index(parameter, params[parameter.name])
    return position(parameter, params)
