"""A Katib Experiment's space, objective, search and budget."""

import json
import math
import re
from contextlib import suppress

from trialyard.api.base import Json
from trialyard.api.fields import MAX_TRIALS, is_number
from trialyard.api.parameters import Parameter as OurParameter
from trialyard.api.placeholders import format_value
from trialyard.convert.base import Conversion, Refused, given
from trialyard.convert.katib_schema import Algorithm, ExperimentSpec, Parameter
from trialyard.convert.katib_template import trial_template

_SEARCHES = {name: name for name in ("random", "grid", "sobol", "cmaes", "tpe")} | {
    "multivariate-tpe": "tpe",
    "bayesianoptimization": "auto",
    "hyperband": "random",
}
_SOURCES = {
    "File": ("file", "/var/log/katib/metrics.log"),
    "TensorFlowEvent": ("tensorboard", "/var/log/katib/tfevent"),
}
_REGEX_PART = re.compile(r"\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]\\])*\]|\((?:\?P?<\w+>|\?)?|.", re.DOTALL)


def convert_experiment(body: Json) -> Conversion:
    out = Conversion()
    spec, metadata = out.read(ExperimentSpec, body.get("spec"), "spec"), body.get("metadata")
    if not isinstance(metadata, dict):
        raise Refused("metadata", "is required")
    if spec.nas_config:
        raise Refused("spec.nasConfig", "neural architecture search has no counterpart")
    out.metadata = {
        key: metadata[key] for key in ("name", "generateName", "namespace", "labels") if key in metadata
    }
    if metadata.get("annotations"):
        out.note("metadata.annotations", "are left out")
    out.spec["objective"] = _objective(out, spec)
    out.spec["parameters"] = [_parameter(each, index) for index, each in enumerate(spec.parameters)]
    out.spec["search"] = _search(out, spec)
    if spec.early_stopping:
        out.spec["scheduler"] = _median_rule(out, spec.early_stopping)
    most, failures = spec.max_trial_count, spec.max_failed_trial_count
    if most is None and spec.algorithm.algorithm_name != "grid":
        most = MAX_TRIALS
        out.note("spec.maxTrialCount", f"is not set, and a job has at most {MAX_TRIALS:,} trials")
    # Katib fails on reaching its count, and a job on passing it.
    failures = None if failures is None else max(failures - 1, 0)
    out.spec |= given(maxTrials=most, parallelism=spec.parallel_trial_count, maxFailedTrials=failures)
    out.spec["trialTemplate"] = trial_template(out, spec.trial_template)
    return out


def _objective(out: Conversion, spec: ExperimentSpec) -> Json:
    name, mode = spec.objective.objective_metric_name, spec.objective.type[:3]
    strategy = next((each.value for each in spec.objective.metric_strategies if each.name == name), mode)
    if strategy not in (mode, "latest"):
        out.change(
            "spec.objective.metricStrategies", f"a trial's worst {name} cannot stand for it; its last does"
        )
    objective = given(
        metric=name, mode=mode, goal=spec.objective.goal, summary="best" if strategy == mode else "last"
    )
    kind, source = spec.metrics_collector_spec.collector.kind, spec.metrics_collector_spec.source
    if kind in _SOURCES:
        field, default = _SOURCES[kind]
        objective["source"] = {field: source.file_system_path.path or default}
    elif kind != "StdOut":
        advice = "print the metrics, write them to a file, or use the SDK"
        raise Refused("spec.metricsCollectorSpec.collector.kind", f"{kind} has no counterpart; {advice}")
    if formats := source.filter.metrics_format:
        patterns = [pattern for each in formats if (pattern := _pattern(each, name))]
        where = "spec.metricsCollectorSpec.source.filter.metricsFormat"
        if not patterns:
            raise Refused(where, f"no expression has a first group that matches {name!r}, and a second")
        if len(patterns) > 1:
            out.change(where, f"several expressions match {name!r}, and only the first is used")
        objective["pattern"] = patterns[0]
    return objective


def _pattern(expression: str, metric: str) -> str | None:
    """Katib's first group is any metric's name, and its second the value."""
    import re2

    parts: list[str] = _REGEX_PART.findall(expression)
    opened: list[int] = []
    groups = []
    for at, part in enumerate(parts):
        if part.startswith("("):
            opened.append(at)
        elif part == ")" and opened and parts[start := opened.pop()] != "(?":
            groups.append((start, at))
    if len(groups) < 2:
        return None
    (name_start, name_end), (value_start, _) = sorted(groups)[:2]
    options = re2.Options()
    options.log_errors = False
    with suppress(re2.error):
        if name_end < value_start and re2.fullmatch(
            "".join(parts[name_start : name_end + 1]), metric, options
        ):
            parts[value_start] = "(?P<value>"
            # Katib's group takes a whole name, so `loss` must not match the end of `val_loss`.
            before = r"(?:^|[^\w-])" if name_start == 0 else ""
            parts[name_start : name_end + 1] = [before + re.sub(r"[^\w /:=-]", r"\\\g<0>", metric)]
            return "".join(parts)
    return None


def _parameter(parameter: Parameter, index: int) -> Json:
    space, name = parameter.feasible_space, parameter.name
    if parameter.parameter_type in ("categorical", "discrete"):
        return {"name": name, "type": "choice", "values": _as_numbers(space.values) or space.values}
    if space.min is None or space.max is None:
        raise Refused(f"spec.parameters[{index}].feasibleSpace", "needs min and max")
    whole, log = parameter.parameter_type == "int", space.distribution.startswith("log")
    low, high, step = (
        int(n) if n is not None and whole and not n % 1 else n for n in (space.min, space.max, space.step)
    )
    converted = given(
        name=name, type="int" if whole else "float", min=low, max=high, step=step, log=log or None
    )
    # As Katib has it: the range spans six standard deviations.
    if space.distribution == "normal" and space.min < space.max:
        converted["normal"] = _normal((space.min + space.max) / 2, (space.max - space.min) / 6)
    elif space.distribution == "logNormal" and 0 < space.min < space.max:
        converted["normal"] = _normal(math.sqrt(space.min * space.max), math.log10(space.max / space.min) / 6)
    return converted


def _normal(mean: float, stddev: float) -> Json:
    return {"mean": float(f"{mean:.10g}"), "stddev": float(f"{stddev:.6g}")}


def _as_numbers(texts: list[str]) -> list[int | float] | None:
    """Searches can use the order of numbers, but the program must get the same text."""
    with suppress(ValueError):
        numbers = [json.loads(text) for text in texts]
        if all(map(is_number, numbers)):
            stored = [int(each) if each == int(each) else each for each in numbers]
            typed = OurParameter(name="x", type="choice", values=stored).values or []
            return numbers if [format_value(each) for each in typed] == texts else None
    return None


def _search(out: Conversion, spec: ExperimentSpec) -> Json:
    name, settings, where = spec.algorithm.algorithm_name, spec.algorithm.settings, "spec.algorithm"
    if name not in _SEARCHES:
        advice = "; a program that saves checkpoints can use scheduler.pbt" if name == "pbt" else ""
        raise Refused(f"{where}.algorithmName", f"{name} has no counterpart{advice}")
    algorithm = _SEARCHES[name]
    if name == "hyperband":
        advice = "set maxSteps and scheduler.asha, and have the program report each step"
        out.change(
            f"{where}.algorithmName", f"hyperband becomes random search with no early stopping; {advice}"
        )
        resource, most = settings.pop("resource_name", None), settings.pop("r_l", None)
        for index, parameter in enumerate(out.spec["parameters"]):
            if parameter["name"] == resource and most:
                out.spec["parameters"][index] = {"name": resource, "type": "choice", "values": [most]}
    elif algorithm == "auto":
        algorithm = "tpe" if spec.early_stopping else algorithm
        out.note(f"{where}.algorithmName", f"{name} becomes {algorithm}, which has a model of its own")
    seed = next(
        (int(settings.pop(key)) for key in ("random_state", "seed") if settings.get(key, "").isdecimal()),
        None,
    )
    for setting in settings:
        out.note(f"{where}.algorithmSettings", f"{setting} is left out")
    return given(algorithm=algorithm, seed=seed)


def _median_rule(out: Conversion, rule: Algorithm) -> Json:
    settings = {"start_step": "4", "min_trials_required": "3"} | rule.settings
    if rule.algorithm_name != "medianstop":
        raise Refused("spec.earlyStopping.algorithmName", f"{rule.algorithm_name} has no counterpart")
    grace, least = settings.pop("start_step"), settings.pop("min_trials_required")
    if not (grace.isdecimal() and least.isdecimal()):
        raise Refused(
            "spec.earlyStopping.algorithmSettings", "start_step and min_trials_required must be whole numbers"
        )
    for setting in settings:
        out.note("spec.earlyStopping.algorithmSettings", f"{setting} is left out")
    return {"median": {"graceSteps": int(grace), "minTrials": int(least)}}
