"""What a manifest may expand to. Each limit is checked by counting, before anything is expanded."""

import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain

from trialyard.api.base import Json, Value
from trialyard.api.fields import MAX_FILES_BYTES, is_number
from trialyard.api.placeholders import PLACEHOLDER
from trialyard.api.rules import FieldPath, Violation
from trialyard.api.trialgroup import Bundle, TrialGroupSpec, TrialTemplate
from trialyard.api.tuningjob import TuningJobSpec

KIB, MIB = 2**10, 2**20
# Linux starts no program with a longer variable, and TRIALYARD_PARAMS holds them all.
MAX_PARAMS_BYTES = 128 * KIB
# etcd stores 1.5 MiB. The rest is for a status.
MAX_OBJECT_BYTES = 1280 * KIB
# In a TrialGroup's spec, status and peak; or in a job's `best`, `top` and the annotation of its result.
PARAMS_COPIES = 3
MAX_BUNDLES_BYTES = 4 * MIB
MAX_BUNDLES_ITEMS = 50_000
MAX_START_CONDITIONS = 1_000_000
MAX_NAMESPACE_MEMORY = 96 * MIB
# What an ordinary manifest takes. Only a ResourceQuota limits their number.
ORDINARY_MEMORY = 128 * KIB
MEMORY_PER_VALUE = 200
_LONGEST_NUMBER = len("-1.2345678901234567e-300")


def exceeded(spec: TuningJobSpec | TrialGroupSpec) -> Violation | None:
    """The first limit that it passes, with a path from `spec` on."""
    return next(_exceeded(spec), None)


def extra_memory(spec: Json) -> int:
    """Roughly what the operator needs to hold this spec, beyond an ordinary one."""
    text = json.dumps(spec)
    starts = len(spec.get("search", {}).get("startWith", ())) * len(spec.get("parameters", ()))
    return max(len(text) + MEMORY_PER_VALUE * (text.count(",") + starts) - ORDINARY_MEMORY, 0)


def _exceeded(spec: TuningJobSpec | TrialGroupSpec) -> Iterator[Violation]:
    for rule in spec.rules_if_new:
        yield from ((("spec", *path), message) for path, message in rule.violations(spec))
    at: FieldPath
    template: TrialTemplate
    if isinstance(spec, TuningJobSpec):
        at, template, field = ("spec", "trialTemplate"), spec.trial_template, "parameters"
        lengths = {each.name: _longest(each.values or ()) for each in spec.parameters}
        conditions = sum(len(each.when.values) for each in spec.parameters if each.when)
        if (count := len(spec.search.start_with) * conditions) > MAX_START_CONDITIONS:
            said = (
                f"its points times the values of all `when` are {count:,}, and the limit is "
                f"{MAX_START_CONDITIONS:,}"
            )
            yield ("spec", "search", "startWith"), said
    else:
        at, template, field = ("spec",), spec, "params"
        lengths = {name: _longest([value]) for name, value in spec.params.items()}

    params = sum(len(f'"{name}": , ') + length for name, length in lengths.items())
    if params > MAX_PARAMS_BYTES:
        said = _over("a trial's parameters can take", params, MAX_PARAMS_BYTES)
        yield ("spec", field), f"{said}; put long values in files, and pass their names"
    copies = PARAMS_COPIES + (spec.confirm.top if isinstance(spec, TuningJobSpec) and spec.confirm else 0)
    stored = len(spec.model_dump_json(exclude_defaults=True).encode()) + copies * params
    if stored > MAX_OBJECT_BYTES:
        subject = f"with {copies} copies of a trial's parameters for the status, it takes"
        yield ("spec",), _over(subject, stored, MAX_OBJECT_BYTES)
    files = sum(
        len(text.encode()) + sum(lengths.get(name, 0) for name in PLACEHOLDER.findall(text))
        for text in template.files.values()
    )
    if files > MAX_FILES_BYTES:
        yield (
            (*at, "files"),
            _over("with the parameters' values put in, they can take", files, MAX_FILES_BYTES),
        )
    yield from _of_pods(template, at, lengths, files + params * (2 if template.pass_params else 1))


def _of_pods(
    template: TrialTemplate, at: FieldPath, lengths: Mapping[str, int], params: int
) -> Iterator[Violation]:
    pod_template = json.dumps(template.pod_template or {}, separators=(",", ":"), ensure_ascii=False)
    own_items, own_bytes = _count(template.pod_template), len(pod_template.encode()) + params
    items = total = 0
    for index, bundle in enumerate(template.bundles):
        if bundle.is_empty:
            yield (
                (*at, "bundles", index),
                "it asks for nothing, so any number would fit a node; give it some cpu",
            )
        texts = list(_texts(template, bundle))
        named = [name for text in texts for name in PLACEHOLDER.findall(text)]
        size = (
            own_bytes
            + sum(len(text.encode()) for text in texts)
            + sum(lengths.get(name, 0) for name in named)
        )
        items, total = items + own_items + len(texts) + len(named), total + size
        if size > MAX_OBJECT_BYTES:
            subject = "with the parameters' values put in, its pod can take"
            yield (*at, "bundles", index), _over(subject, size, MAX_OBJECT_BYTES)
        if total > MAX_BUNDLES_BYTES:
            subject = f"with the parameters' values put in, one pod of each of the first {index + 1} can take"
            yield (*at, "bundles"), _over(subject, total, MAX_BUNDLES_BYTES)
        if items > MAX_BUNDLES_ITEMS:
            counted = "words, variables, placeholders and values of podTemplate"
            yield (*at, "bundles"), f"one pod of each has over {MAX_BUNDLES_ITEMS:,} {counted} in all"


def _texts(template: TrialTemplate, bundle: Bundle) -> Iterator[str]:
    inherited_args = None if bundle.command else template.args
    yield from bundle.command or template.command or ()
    yield from (inherited_args if bundle.args is None else bundle.args) or ()
    yield from (each.name + (each.value or "") for each in chain(template.env, bundle.env))


def _longest(values: Iterable[Value]) -> int:
    return max((len(json.dumps(each)) for each in values if not is_number(each)), default=_LONGEST_NUMBER)


def _over(subject: str, size: int, limit: int) -> str:
    return f"{subject} {-(-size // KIB):,} KiB, and the limit is {limit // KIB:,} KiB"


def _count(value: object) -> int:
    """The values in some JSON, at any depth."""
    found = [value]
    for each in found:
        found += each.values() if isinstance(each, dict) else each if isinstance(each, list) else ()
    return len(found)
