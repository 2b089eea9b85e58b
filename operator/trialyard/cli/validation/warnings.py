"""What a valid manifest says that its author can hardly have meant."""

import re
from collections.abc import Iterator

from trialyard.api.documents import Document
from trialyard.api.placeholders import parameters_named, texts
from trialyard.api.problems import Problem, dotted
from trialyard.api.rules import FieldPath, Violation
from trialyard.api.trialgroup import TrialGroupSpec, TrialTemplate
from trialyard.api.tuningjob import TuningJobSpec
from trialyard.api.units import parse_quantity
from trialyard.client.manifest import LARGEST_OBJECT, is_ours, parse, stored_bytes
from trialyard.manifests.commands import dangling_options
from trialyard.manifests.definition import trial_container

_LARGEST_ANNOTATION = 256 * 1024
_LEAST_MEMORY = 2**20
# As Katib, Argo and Tekton write it, or mistyped.
_LIKE_A_PLACEHOLDER = re.compile(
    r"(?:\$\{\{?|\{\{|\$\() ?(?:trial)?param(?:eter)?s?\.([\w.-]{1,253}) ?[})]{1,2}", re.IGNORECASE
)


def warnings(document: Document) -> list[Problem]:
    found = [Problem(each.line, "", each.message) for each in document.warnings]
    if is_ours(document):
        spec = parse(document)
        mistakes = [
            *_dropped_fields(document.body.get("spec")),
            *(() if isinstance(spec, list) else _likely_mistakes(spec)),
        ]
        found += [Problem(document.line_of(path), dotted(path), message) for path, message in mistakes]
        if _LARGEST_ANNOTATION < stored_bytes(document) <= LARGEST_OBJECT:
            advice = "it is too large for a plain `kubectl apply`; add --server-side"
            found.append(Problem(document.line, "", advice))
    return sorted(found, key=lambda problem: problem.line)


def _dropped_fields(spec: object) -> Iterator[Violation]:
    """Fields with no value, where the API server's dropping them changes what runs."""
    rules = spec.get("scheduler") if isinstance(spec, dict) else None
    for name, value in rules.items() if isinstance(rules, dict) else ():
        if value is None:
            yield ("spec", "scheduler", name), "has no value, so it is left out; write {} for the defaults"


def _likely_mistakes(spec: TuningJobSpec | TrialGroupSpec) -> Iterator[Violation]:
    if isinstance(spec, TuningJobSpec):
        yield from _idle_scheduler(spec)
        yield from dangling_options(spec)
        yield from _template_mistakes(spec.trial_template, ("spec", "trialTemplate"))
    else:
        yield from _template_mistakes(spec, ("spec",))


def _template_mistakes(template: TrialTemplate, path: FieldPath) -> Iterator[Violation]:
    yield from _memory_in_bytes(template, path)
    yield from _restarts(template, path)
    for field, text in texts(template):
        for miss in _LIKE_A_PLACEHOLDER.finditer(text):
            if not parameters_named(miss[0]):
                yield (*path, *field), f"{miss[0]} is passed on as it stands; write ${{params.{miss[1]}}}"


def _restarts(template: TrialTemplate, path: FieldPath) -> Iterator[Violation]:
    spec = (template.pod_template or {}).get("spec")
    for given in (spec, trial_container(template)) if isinstance(spec, dict) else ():
        if given.get("restartPolicy") not in (None, "Never") or given.get("restartPolicyRules"):
            message = "its restartPolicy is ignored: set `retries` to have a failed trial run again"
            yield (*path, "podTemplate", "spec"), message
            return


def _idle_scheduler(spec: TuningJobSpec) -> Iterator[Violation]:
    rules = spec.scheduler
    first_decisions = {
        ("asha", "graceSteps"): rules.asha.grace_steps if rules.asha else None,
        ("median", "graceSteps"): rules.median.grace_steps if rules.median else None,
        ("pbt", "interval"): rules.pbt.interval if rules.pbt else None,
    }
    for path, step in first_decisions.items():
        if step and spec.max_steps and step >= spec.max_steps:
            message = f"{step} is not below maxSteps ({spec.max_steps}), so the scheduler never acts"
            yield ("spec", "scheduler", *path), message


def _memory_in_bytes(template: TrialTemplate, path: FieldPath) -> Iterator[Violation]:
    for index, bundle in enumerate(template.bundles):
        if bundle.memory is not None and 0 < parse_quantity(bundle.memory) < _LEAST_MEMORY:
            message = f"{bundle.memory} is less than 1Mi: without a unit such as Mi or Gi, it counts bytes"
            yield (*path, "bundles", index, "memory"), message
