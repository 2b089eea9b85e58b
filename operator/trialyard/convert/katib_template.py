"""A Katib trial's Job or PyTorchJob as a trialTemplate."""

import copy
import json
import re
from typing import Any, NamedTuple

from trialyard.api.base import Json
from trialyard.api.names import TRIAL_CONTAINER
from trialyard.api.placeholders import format_value
from trialyard.convert.base import Conversion, Refused, given
from trialyard.convert.katib_schema import TrialTemplate

_WHERE = "spec.trialTemplate.trialSpec"
_PLACEHOLDER = re.compile(r"\$\{trialParameters\.([^}]*)\}")
_REFERENCE = re.compile(r"\$\{trialSpec\.(\w+)(?:\[(.*)\])?\}")
_KUBERNETES_VARIABLE = re.compile(r"\$\(\w+\)")
_SHELL_SYNTAX = re.compile(r"""[\s;&|<>$`'"\\*?~]""")
_PROGRAM = ("image", "command", "args", "env")
_GPU = "nvidia.com/gpu"
# These concern only the object that Katib creates.
_WITHOUT_EFFECT = ("ttlSecondsAfterFinished", "cleanPodPolicy", "completionMode", "suspend")


class _Pods(NamedTuple):
    bundle: Json
    program: Json
    pod_template: Json


def trial_template(out: Conversion, template: TrialTemplate) -> Json:
    if template.trial_spec is None:
        raise Refused("spec.trialTemplate.configMap", "has no counterpart; put its text under trialSpec")
    kind = template.trial_spec.get("kind")
    if kind not in ("Job", "PyTorchJob"):
        raise Refused(f"{_WHERE}.kind", f"{kind} has no counterpart; a Job or a PyTorchJob converts")
    for field, condition, usual in (
        ("successCondition", template.success_condition, ("Complete", "Succeeded")),
        ("failureCondition", template.failure_condition, ("Failed",)),
    ):
        if condition and not any(f'type=="{word}"' in condition for word in usual):
            out.change(f"spec.trialTemplate.{field}", "has no counterpart: a trial ends by its exit code")
    if template.trial_spec.get("metadata"):
        out.note(f"{_WHERE}.metadata", f"is left out, since there is no {kind}; that of its pods stays")
    if template.retain:
        out.note(
            "spec.trialTemplate.retain", "only the pods of the best trials and of the latest failures stay"
        )
    try:
        spec = _replaced(copy.deepcopy(template.trial_spec["spec"]), _references(out, template))
        converted = (_from_job if kind == "Job" else _from_pytorch_job)(
            out, spec, template.primary_container_name
        )
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise Refused(_WHERE, f"is not shaped like a {kind}: {error!r}") from error
    seconds = spec.pop("activeDeadlineSeconds", None)
    converted |= given(retries=spec.pop("backoffLimit", None) or None, timeout=seconds and f"{seconds}s")
    for field in spec:
        (out.note if field in _WITHOUT_EFFECT else out.change)(f"{_WHERE}.spec.{field}", "has no counterpart")
    return converted


def _references(out: Conversion, template: TrialTemplate) -> dict[str, str]:
    trial = template.trial_spec or {}
    metadata = trial.get("metadata") or {}
    known = {
        "Name": "$(TRIALYARD_TRIAL)",
        "Namespace": out.metadata.get("namespace"),
        "Kind": trial["kind"],
        "APIVersion": trial.get("apiVersion"),
    }
    values = {}
    for index, each in enumerate(template.trial_parameters):
        value: str | None = f"${{params.{each.reference}}}"
        if found := _REFERENCE.fullmatch(each.reference):
            value = (metadata.get(found[1].lower()) or {}).get(found[2]) if found[2] else known.get(found[1])
        if value is None:
            raise Refused(
                f"spec.trialTemplate.trialParameters[{index}]", f"{each.reference} has no value here"
            )
        values[each.name] = value
    return values


def _replaced(value: Any, references: dict[str, str]) -> Any:
    def reference(found: re.Match[str]) -> str:
        if found[1] not in references:
            raise Refused(_WHERE, f"{found[0]} is not in trialParameters")
        return references[found[1]]

    if isinstance(value, dict):
        return {key: _replaced(each, references) for key, each in value.items()}
    if isinstance(value, list):
        return [_replaced(each, references) for each in value]
    return _PLACEHOLDER.sub(reference, value) if isinstance(value, str) else value


def _from_job(out: Conversion, spec: Json, primary: str) -> Json:
    for field in ("parallelism", "completions"):
        if spec.pop(field, 1) != 1:
            raise Refused(f"{_WHERE}.spec.{field}", "a Job of several pods has no counterpart")
    pods = _pods(out, spec.pop("template"), primary, f"{_WHERE}.spec.template")
    return pods.program | {"bundles": [pods.bundle]} | given(podTemplate=pods.pod_template)


def _from_pytorch_job(out: Conversion, spec: Json, primary: str) -> Json:
    spec |= spec.pop("runPolicy", {})
    replicas, processes = spec.pop("pytorchReplicaSpecs"), spec.pop("nprocPerNode", None)
    roles = {}
    # The master is rank 0, whose reports count.
    for role in sorted(replicas, key=lambda role: role.lower() != "master"):
        where, count = f"{_WHERE}.spec.pytorchReplicaSpecs.{role}", replicas[role].get("replicas", 1)
        if not isinstance(count, int):
            raise Refused(f"{where}.replicas", "must be a number: every trial has the same pods")
        if count:
            pods = roles[where] = _pods(out, replicas[role]["template"], primary, f"{where}.template")
            pods.bundle.update(name=role.lower(), count=count)
            if processes:
                pods.program.setdefault("env", []).append(
                    {"name": "PET_NPROC_PER_NODE", "value": str(processes)}
                )
    first, *others = roles.values()
    for where, pods in roles.items():
        if pods.pod_template != first.pod_template:
            out.change(where, "all pods of a trial share one podTemplate, so its own is left out")
    alike = all(pods.program == first.program for pods in others)
    bundles = [pods.bundle | ({} if alike else pods.program) for pods in roles.values()]
    return (first.program if alike else {}) | {"bundles": bundles} | given(podTemplate=first.pod_template)


def _pods(out: Conversion, template: Json, primary: str, where: str) -> _Pods:
    spec = template["spec"]
    spec.pop("restartPolicy", None)
    containers = spec.pop("containers")
    trial = next(
        (each for each in containers if each.get("name") == primary), None if primary else containers[0]
    )
    if trial is None:
        raise Refused("spec.trialTemplate.primaryContainerName", f"{where} has no container {primary}")
    program = _as_katib_runs(given(**{field: trial.pop(field, None) for field in _PROGRAM}))
    for variable in program.get("env", ()):
        if "value" in variable:
            variable["value"] = "" if variable["value"] is None else format_value(variable["value"])
    bundle = _bundle(out, trial, f"{where}.spec.containers")
    trial["name"] = TRIAL_CONTAINER
    spec |= given(containers=[each for each in containers if each != {"name": TRIAL_CONTAINER}])
    pod_template = given(metadata=template.get("metadata"), spec=spec)
    fixed = json.dumps([program.get("image"), bundle, pod_template])
    if found := re.search(r"\$\{params\.([^}]*)\}", fixed):
        raise Refused(
            where, f"{found[1]} stands outside command, args and env, where alone it can be replaced"
        )
    return _Pods(bundle, program, pod_template)


def _as_katib_runs(program: Json) -> Json:
    """Katib joins the words with spaces and gives them to a shell, so one word may be two, or hold `&&`."""
    words = [str(word) for field in ("command", "args") for word in program.get(field) or ()]
    shell = words[:2] if words[:2] in (["sh", "-c"], ["bash", "-c"]) else []
    own = (re.sub(r"\$\{params\.[^}]*\}", "", _KUBERNETES_VARIABLE.sub("", word)) for word in words)
    if program.get("command") and (len(words) > 3 if shell else any(map(_SHELL_SYNTAX.search, own))):
        program.pop("args", None)
        return program | {"command": [*(shell or ("sh", "-c")), " ".join(words[len(shell) :])]}
    return program | {
        field: [*map(str, program[field])] for field in ("command", "args") if program.get(field)
    }


def _bundle(out: Conversion, container: Json, where: str) -> Json:
    resources = container.pop("resources", None) or {}
    requests, limits = dict(resources.pop("requests", None) or {}), dict(resources.pop("limits", None) or {})
    asked = limits | requests
    # A bundle's memory is both request and limit.
    memory, cpu = limits.get("memory", asked.get("memory")), asked.get("cpu")
    extended = {name: amount for name, amount in asked.items() if "/" in name}
    if tuned := next((name for name, amount in extended.items() if "${params." in str(amount)), None):
        raise Refused(where, f"{tuned} cannot be tuned: every trial has the same pods")
    counts = {name: int(amount) for name, amount in extended.items()}
    if cpu is None:
        out.note(where, "it requests no CPU, and a trial is placed by its requests, so it gets 1")
    taken = {"cpu", "memory", *extended}
    resources |= given(
        requests={name: amount for name, amount in requests.items() if name not in taken},
        limits={name: amount for name, amount in limits.items() if name not in taken},
    )
    if "cpu" in limits:
        out.note(where, "its CPU limit is left out, so a trial may use idle CPUs beyond its request")
    container |= given(resources=resources)
    return given(cpu=1 if cpu is None else cpu, memory=memory, gpu=counts.pop(_GPU, None), resources=counts)
