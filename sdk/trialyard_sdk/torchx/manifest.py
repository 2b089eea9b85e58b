"""The TrialGroup or TuningJob that runs a TorchX app."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

import yaml
from torchx.specs import AppDef

from trialyard_sdk._protocol import Json
from trialyard_sdk.torchx.roles import trial_template

GROUP, VERSION = "trialyard.dev", "v1"
TRIAL_GROUP, TUNING_JOB = "TrialGroup", "TuningJob"
LAUNCHED_BY = ("app.kubernetes.io/created-by", "torchx")
#: The roles' own names, in the order of the bundles, whose names are DNS labels.
ROLES_ANNOTATION = f"{GROUP}/torchx-roles"

# `torchx log` reads the pods' logs, also after the end.
_KEEP_PODS = {f"{GROUP}/keep-after-exit": "true"}
_FROM_COMPONENT = ("bundles", "image", "command", "args")
_SHELLS = ("sh", "bash")


class _Loader(yaml.SafeLoader):
    """Reads `1e-4` as a number, as kubectl does."""


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), list("-+.0123456789")
)


def read_base(path: str) -> Json:
    """A TuningJob or TrialGroup that lacks only the program."""
    try:
        base = yaml.load(Path(path).read_bytes(), _Loader)
    except (OSError, yaml.YAMLError) as error:
        raise ValueError(f"manifest={path}: {error}") from None
    if not isinstance(base, dict) or base.get("kind") not in (TUNING_JOB, TRIAL_GROUP):
        raise ValueError(f"manifest={path} must hold one {TUNING_JOB} or {TRIAL_GROUP}")
    if taken := [field for field in _FROM_COMPONENT if field in template_of(base)]:
        raise ValueError(f"manifest={path} sets {', '.join(taken)}, which the component provides")
    return base


def template_of(manifest: Json) -> Json:
    spec = manifest.get("spec") or {}
    template: Json = spec.get("trialTemplate") or {} if manifest["kind"] == TUNING_JOB else spec
    return template


def app_manifest(app: AppDef, app_id: str, settings: Json, base: Json | None = None) -> Json:
    """`settings` are further fields of the trial template. They and the app are laid over `base`."""
    base = base or {"kind": TRIAL_GROUP}
    template = _merge(trial_template(app, app_id), settings)
    if base["kind"] == TRIAL_GROUP:
        template = _merge(template, {"podTemplate": {"metadata": {"annotations": _KEEP_PODS}}})
    ours = {
        "apiVersion": f"{GROUP}/{VERSION}",
        "metadata": {
            "name": app_id,
            "labels": dict([LAUNCHED_BY]),
            "annotations": {**app.metadata, ROLES_ANNOTATION: json.dumps([role.name for role in app.roles])},
        },
        "spec": {"trialTemplate": template} if base["kind"] == TUNING_JOB else template,
    }
    manifest: Json = _merge(base, ours)
    for parameter in manifest["spec"].get("parameters") or []:
        _check_shell_use(parameter, template["bundles"])
    return manifest


def _check_shell_use(parameter: Json, bundles: list[Json]) -> None:
    """Components such as dist.ddp quote their arguments into one shell line before any value is known."""
    name = parameter.get("name")
    in_shell_line = any(
        f"${{params.{name}}}" in arg
        for bundle in bundles
        if Path(bundle.get("command", [""])[0]).name in _SHELLS
        for arg in bundle.get("args", [])
    )
    advice = "pass it in an environment variable, or read TRIALYARD_PARAMS"
    if in_shell_line and parameter.get("when"):
        raise ValueError(
            f"parameter {name!r} is conditional, and cannot be left out of a shell line: {advice}"
        )
    if in_shell_line and any("'" in str(value) for value in parameter.get("values") or []):
        raise ValueError(f"parameter {name!r} has a value with a quote, which a shell would read: {advice}")


def _merge(under: Any, over: Any) -> Any:
    """Mappings merge by key, and lists by their items' names."""
    if isinstance(under, dict) and isinstance(over, dict):
        return {**under, **{key: _merge(under.get(key), value) for key, value in over.items()}}
    if isinstance(under, list) and isinstance(over, list):
        merged = {item.get("name", id(item)): item for item in under}
        for item in over:
            key = item.get("name", id(item))
            merged[key] = _merge(merged.get(key), item)
        return list(merged.values())
    return over
