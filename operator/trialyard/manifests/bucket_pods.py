"""Containers that reach a bucket as the trial does: with its image, interpreter, variables and volumes."""

import copy
import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from posixpath import basename, dirname, join

from trialyard.api import names
from trialyard.api.base import Json
from trialyard.api.bundles import Bundle
from trialyard.api.placeholders import parameters_named
from trialyard.api.trialgroup import TrialTemplate
from trialyard.manifests.definition import AMENDABLE, trial_container

_PROGRAM, _INTERPRETER = "TRIALYARD_BUCKET_PROGRAM", "TRIALYARD_PYTHON"
_PYTHON = re.compile(r"python[\d.]*")
_PYTHON_PATH = re.compile(r"(?<![\w.$}])/[\w./+-]*/python[\d.]*(?![\w./-])")
_ACTIVATED = re.compile(r"(?<![\w.$}])(/[\w./+-]*)/activate\b")
# These choose an environment, and run the rest of their arguments in it.
_WRAPPERS = frozenset({"env", "uv", "poetry", "pdm", "pipenv", "pixi", "conda", "mamba", "micromamba"})
_FIRST_WITH_FSSPEC = (
    'for each in $0; do "$each" -c "import fsspec" 2>/dev/null && exec "$each" "$@"; done; '
    f'echo "none of $0 has fsspec: add it to the image, or name your Python in {_INTERPRETER}" >&2; exit 1'
)
_LIKE_TRIAL = ("imagePullPolicy", "securityContext", "envFrom", "volumeMounts", "workingDir")
# What places or sizes a trial, and would only hold a short pod back.
_NOT_INHERITED = ("resourceClaims", "resources", "topologySpreadConstraints", "affinity", "readinessGates")
_LIMITS = {"cpu": "1", "memory": "512Mi"}


@cache
def _program() -> str:
    bucket, commands = (
        files("trialyard_sdk").joinpath(name).read_text() for name in ("_bucket.py", "_bucket_commands.py")
    )
    return (
        "import sys, types\n"
        "for name, source in "
        f"{[('trialyard_sdk._bucket', bucket), ('trialyard_sdk._bucket_commands', commands)]!r}:\n"
        "    module = sys.modules[name] = types.ModuleType(name)\n"
        "    exec(compile(source, name, 'exec'), vars(module))\n"
        "sys.exit(module.main(*sys.argv[1:]))"
    )


def _bundle(template: TrialTemplate) -> Bundle:
    return next(bundle for bundle in template.bundles if not bundle.service)


def _variables(template: TrialTemplate) -> list[Json]:
    given = [each.to_json() for each in (*template.env, *_bundle(template).env)]
    fixed = (each for each in given if not parameters_named(each.get("value") or ""))
    return list(
        {each.get("name"): each for each in (*(trial_container(template).get("env") or ()), *fixed)}.values()
    )


def interpreter(template: TrialTemplate) -> list[str]:
    """The words that start the Python which the trial's own command starts."""
    if named := next(
        (each.get("value") for each in _variables(template) if each["name"] == _INTERPRETER), None
    ):
        return [named]
    bundle, given = _bundle(template), trial_container(template)
    command = bundle.command or template.command or given.get("command") or []
    words = [*command, *(bundle.args or template.args or given.get("args") or ())]
    at = next((at for at, word in enumerate(words) if _PYTHON.fullmatch(basename(word))), None)
    if command and at is not None and (at == 0 or basename(words[0]) in _WRAPPERS):
        return [word for word in words[: at + 1] if not parameters_named(word)]
    if command and basename(words[0]) in _WRAPPERS and words[1:2] == ["run"]:
        return [*words[:2], "python"]
    text = " ".join(words)
    beside = [dirname(words[0])] if words and re.fullmatch(r"/[\w./+-]+", words[0]) else []
    folders = [*_ACTIVATED.findall(text), *(each for each in beside if each not in ("/bin", "/usr/bin"))]
    candidates = [
        *_PYTHON_PATH.findall(text),
        *(join(each, "python") for each in folders),
        "python",
        "python3",
    ]
    return ["sh", "-c", _FIRST_WITH_FSSPEC, " ".join(candidates)]


def bucket_command(template: TrialTemplate, *arguments: str) -> list[str]:
    """Runs a function of the SDK's _bucket_commands.py, in a `bucket_container`."""
    assert template.storage and template.storage.url
    start = f"import os; exec(os.environ['{_PROGRAM}'])"
    return [*interpreter(template), "-c", start, template.storage.url, *arguments]


def bucket_container(template: TrialTemplate, name: str, arguments: Sequence[str]) -> Json:
    given = copy.deepcopy(trial_container(template))
    if template.code:
        given.pop("workingDir", None)  # It lies in the shipped folder.
    return {
        **{key: given[key] for key in _LIKE_TRIAL if key in given},
        "name": name,
        "image": _bundle(template).image or template.image,
        # `$$` is how a `$` gets past the kubelet.
        "command": [word.replace("$", "$$") for word in bucket_command(template, *arguments)],
        "env": [*_variables(template), {"name": _PROGRAM, "value": _program().replace("$", "$$")}],
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }


def bucket_pod(template: TrialTemplate, metadata: Json, arguments: Sequence[str], *, sized: bool) -> Json:
    """It has podTemplate's labels and annotations too, since a cloud may give out credentials by them."""
    pod: Json = copy.deepcopy(template.pod_template or {})
    given, theirs = pod.get("spec") or {}, pod.get("metadata") or {}
    spec = {key: value for key, value in given.items() if key not in _NOT_INHERITED}
    if nodes := (given.get("affinity") or {}).get("nodeAffinity"):
        spec["affinity"] = {"nodeAffinity": nodes}
    container = bucket_container(template, names.TRIAL_CONTAINER, arguments)
    # No request, so that a full node takes it; limits, since a quota may insist on them.
    container["resources"] = {"requests": dict.fromkeys(_LIMITS, "0"), "limits": _LIMITS} if sized else {}
    # An init container may fetch the credentials.
    inits = [each for each in spec.get("initContainers") or () if each.get("name") not in AMENDABLE]
    for each in inits:
        (each.get("resources") or {}).pop("claims", None)
    mounted = {mount.get("name") for each in (container, *inits) for mount in each.get("volumeMounts") or ()}
    labels = {key: value for key, value in (theirs.get("labels") or {}).items() if key != names.QUEUE_LABEL}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            **metadata,
            "labels": labels | metadata["labels"],
            "annotations": theirs.get("annotations") or {},
        },
        "spec": {
            **spec,
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 1,
            "initContainers": inits,
            "containers": [container],
            "volumes": [each for each in spec.get("volumes") or () if each.get("name") in mounted],
        },
    }
