"""A Weights & Biases sweep."""

import math
import re
import unicodedata
from collections.abc import Iterator
from typing import Any, Literal

from pydantic import Field

from trialyard.api.base import Json
from trialyard.api.fields import MAX_COUNT, MAX_NAME, Number, is_number
from trialyard.convert.base import Conversion, Foreign, Refused, given

_TRIALS_WITHOUT_CAP, _PARALLELISM = 100, 4
# A normal distribution has no bounds there. Fewer than one draw in 10,000 lies beyond this many deviations.
_DEVIATIONS = 4
_VARIABLE = re.compile(r"\$\{envvar:(\w+)\}")
_DEFAULT_COMMAND = ["${env}", "${interpreter}", "${program}", "${args}"]
_PREFIXES = {
    "${args}": "--",
    "${args_no_hyphens}": "",
    "${args_append_hydra}": "+",
    "${args_override_hydra}": "++",
}
_WORDS = {
    "${env}": [],
    "${interpreter}": ["python"],
    "${args_json}": ["$(TRIALYARD_PARAMS)"],
    "${args_json_file}": ["$(TRIALYARD_PARAMS_FILE)"],
}


class _Metric(Foreign):
    name: str
    goal: Literal["minimize", "maximize"] = "minimize"
    target: float | None = None


class _EarlyTerminate(Foreign):
    type: Literal["hyperband"]
    min_iter: int | None = Field(default=None, ge=1)
    max_iter: int | None = Field(default=None, ge=1)
    s: int | None = Field(default=None, ge=1, le=64)
    eta: float = Field(default=3, gt=1, le=1000)
    strict: bool = False


class _Parameter(Foreign):
    distribution: str | None = None
    value: Any = None
    values: list[Any] | None = None
    min: Number | None = None
    max: Number | None = None
    q: Number = Field(default=1, gt=0)
    mu: float = 0
    sigma: float = Field(default=1, gt=0)
    parameters: Json | None = None


class _Sweep(Foreign):
    method: Literal["grid", "random", "bayes"]
    metric: _Metric
    parameters: Json
    program: str | None = None
    command: list[str] = Field(default_factory=_DEFAULT_COMMAND.copy)
    early_terminate: _EarlyTerminate | None = None
    run_cap: int | None = None
    name: str | None = None
    description: str | None = None
    project: str | None = None
    entity: str | None = None


def convert_sweep(body: Json, image: str, default_name: str) -> Conversion:
    out = Conversion()
    sweep = out.read(_Sweep, body)
    letters = unicodedata.normalize("NFKD", sweep.name or default_name).encode("ascii", "ignore").decode()
    name = re.sub(r"[^a-z0-9]+", "-", letters.lower())[:MAX_NAME].strip("-")
    out.metadata = {"name": name or "sweep"}
    out.spec["objective"] = given(
        metric=sweep.metric.name, mode=sweep.metric.goal[:3], goal=sweep.metric.target
    )
    out.spec["parameters"] = list(_parameters(out, sweep.parameters, ("parameters",)))
    algorithm = {"bayes": "tpe" if sweep.early_terminate else "auto"}.get(sweep.method, sweep.method)
    out.spec["search"] = {"algorithm": algorithm}
    if sweep.early_terminate:
        out.spec |= _asha(out, sweep.early_terminate)
    most = sweep.run_cap
    if most is None and algorithm != "grid":
        most = _TRIALS_WITHOUT_CAP
        out.note("run_cap", f"is not set, so maxTrials is {most}; raising it later reopens the job")
    out.spec |= given(maxTrials=most, parallelism=_PARALLELISM if algorithm == "tpe" else None)
    out.spec["trialTemplate"] = {"image": image, **_program(out, sweep), "bundles": [{"cpu": 1}]}
    out.note(
        "metric", f"wandb.log is not read: the program must print a line such as {sweep.metric.name}=0.9"
    )
    out.note(
        "parameters", "wandb.config is not filled: the program reads its arguments, or $TRIALYARD_PARAMS_FILE"
    )
    out.note("program", "a sweep names no resources, so a trial gets 1 CPU; edit `bundles`")
    return out


def _parameters(out: Conversion, parameters: Json, path: tuple[str, ...]) -> Iterator[Json]:
    for name, fields in parameters.items():
        parameter, at = out.read(_Parameter, fields, *path, name), (*path, name)
        if parameter.parameters is None:
            try:
                yield {"name": ".".join(at[1::2]), **_space(out, parameter, ".".join(at))}
            except OverflowError as error:
                raise Refused(
                    ".".join(at), "is too large: these are exponents, unlike in *_values"
                ) from error
        else:
            out.change(".".join(at), f"nested parameters get flat names, as in --{name}.NAME=VALUE")
            yield from _parameters(out, parameter.parameters, (*at, "parameters"))


def _space(out: Conversion, parameter: _Parameter, where: str) -> Json:
    if parameter.values is not None or "value" in parameter.model_fields_set:
        return {
            "type": "choice",
            "values": [parameter.value] if parameter.values is None else parameter.values,
        }
    low, high, q = parameter.min, parameter.max, parameter.q
    kind = parameter.distribution or ("int_uniform" if type(low) is type(high) is int else "uniform")
    shape = kind.removeprefix("q_").removesuffix("_values")
    log, normal = "log_" in shape, None
    if shape in ("normal", "log_normal"):
        low, high = (parameter.mu + side * _DEVIATIONS * parameter.sigma for side in (-1, 1))
        mean, stddev = (
            (math.exp(parameter.mu), parameter.sigma / math.log(10))
            if log
            else (parameter.mu, parameter.sigma)
        )
        normal = {"mean": _short(mean), "stddev": _short(stddev)}
        out.note(where, f"is cut off at {_DEVIATIONS} standard deviations")
    elif shape not in ("uniform", "int_uniform", "log_uniform", "inv_log_uniform"):
        raise Refused(f"{where}.distribution", f"{kind} has no counterpart")
    if low is None or high is None:
        raise Refused(where, "needs value, values, or min and max")
    if log and not kind.endswith("_values"):
        low, high = (
            (math.exp(-high), math.exp(-low)) if shape.startswith("inv_") else (math.exp(low), math.exp(high))
        )
    if kind.startswith("q_"):
        low, high = (max(round(bound / q), 1 if log else -math.inf) * q for bound in (low, high))
    whole = shape == "int_uniform" or (kind.startswith("q_") and not q % 1)
    low, high = (int(bound) if whole else _short(bound) for bound in (low, high))
    step = (int(q) if whole else q) if kind.startswith("q_") and q != 1 else None
    return given(
        type="int" if whole else "float", min=low, max=high, step=step, log=log or None, normal=normal
    )


def _short(number: float) -> float:
    return float(f"{number:.12g}")


def _asha(out: Conversion, rule: _EarlyTerminate) -> Json:
    factor = max(2, round(rule.eta))
    if factor != rule.eta:
        out.change("early_terminate.eta", f"must be a whole number here, so it is {factor}")
    if rule.min_iter:
        grace = rule.min_iter
    elif rule.max_iter and rule.s:
        grace = max(1, int(rule.max_iter / rule.eta**rule.s))
    else:
        raise Refused("early_terminate", "needs min_iter, or max_iter and s")
    if rule.max_iter is None:
        out.note(
            "early_terminate",
            f"has no max_iter, so maxSteps is {MAX_COUNT:,}, which sets no limit; set it to a run's length",
        )
    out.note("early_terminate", "ASHA counts the step or epoch that the program prints, and else its reports")
    asha = {"graceSteps": grace, "reductionFactor": factor}
    return {"scheduler": {"asha": asha}, "maxSteps": rule.max_iter or MAX_COUNT}


def _program(out: Conversion, sweep: _Sweep) -> Json:
    parameters = out.spec["parameters"]
    words: list[str] = []
    values = [value for each in parameters for value in each.get("values", ())]
    for index, word in enumerate(sweep.command):
        if style := _style(word, values) if index == len(sweep.command) - 1 else None:
            return {"command": words, "passParams": style}
        if word in _PREFIXES:
            _spell_as_python(out, parameters)
            words += [f"{_PREFIXES[word]}{each['name']}=${{params.{each['name']}}}" for each in parameters]
        elif word == "${args_no_equals}":
            _spell_as_python(out, parameters)
            words += [
                part for each in parameters for part in (f"--{each['name']}", f"${{params.{each['name']}}}")
            ]
        elif word == "${program}":
            if sweep.program is None:
                raise Refused("program", "is required")
            words.append(sweep.program)
        elif word.startswith("${args") and word not in _WORDS:
            raise Refused(
                f"command[{index}]", f"{word} converts only as the last word, and with no lists or null"
            )
        else:
            for variable in _VARIABLE.findall(word):
                out.note(f"command[{index}]", f"{variable} has a value only once trialTemplate.env sets it")
            words += _WORDS.get(word, [_VARIABLE.sub(r"$(\1)", word)])
    return {"command": words}


def _style(word: str, values: list[Any]) -> str | None:
    """The `passParams` that gives the program what the macro would."""
    if word == "${args_no_hyphens}":
        return "hydra"
    allowed = {"${args}": str, "${args_no_boolean_flags}": str | bool}.get(word)
    return (
        "flags" if allowed and all(is_number(each) or isinstance(each, allowed) for each in values) else None
    )


def _spell_as_python(out: Conversion, parameters: list[Json]) -> None:
    for parameter in parameters:
        values = parameter.get("values", ())
        if not all(is_number(each) or isinstance(each, str) for each in values):
            parameter["values"] = [each if is_number(each) else str(each) for each in values]
            out.note(
                f"parameters.{parameter['name']}",
                "its values become the text that W&B passes, such as 'True'",
            )
