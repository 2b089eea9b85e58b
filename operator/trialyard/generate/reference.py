"""The API reference, as Markdown."""

import json
from collections.abc import Iterator

from trialyard.api import limits
from trialyard.api.base import Json
from trialyard.api.config import Config
from trialyard.api.fields import (
    MAX_BUNDLES,
    MAX_CHOICES,
    MAX_COUNT,
    MAX_NAME,
    MAX_PARAMETERS,
    MAX_PODS,
    MAX_START_VALUES,
    MAX_TRIALS,
)
from trialyard.api.names import API_VERSION
from trialyard.api.rules import VALIDATIONS
from trialyard.api.schema import schema_of
from trialyard.api.trialgroup import TrialGroup, TrialGroupSpec
from trialyard.api.tuningjob import TuningJob, TuningJobSpec
from trialyard.api.units import DURATION_PATTERN

_MEMORY = (
    "the operator's memory for a namespace's specs, finished ones too, beyond "
    f"{limits.ORDINARY_MEMORY // limits.KIB} KiB each; a value counts as {limits.MEMORY_PER_VALUE} bytes"
)
_INTRODUCTION = f"""\
# API reference

Every field of [TuningJob](#tuningjob) and [TrialGroup](#trialgroup) (`{API_VERSION}`), and of the
operator's [configuration](#configuration). `kubectl explain tj.spec` shows the same descriptions, and
[Checking manifests](validation.md) says where each mistake is caught.

| type | written as |
| --- | --- |
| duration | a number and `ms`, `s`, `m`, `h` or `d`: `90s`, `1h30m`, `7d` |
| quantity | as in Kubernetes: `2`, `0.5`, `500m`, `4Gi` |
| value | a string, a number, a boolean, a list, a map or null |

| limit | |
| --- | --- |
| characters in the name of a TuningJob or TrialGroup | {MAX_NAME} |
| trials a job | {MAX_TRIALS:,} |
| parameters | {MAX_PARAMETERS} |
| values a choice | {MAX_CHOICES:,} |
| bundles a trial | {MAX_BUNDLES} |
| pods a trial | {MAX_PODS:,} |
| points of `startWith` times parameters | {MAX_START_VALUES:,} |
| points of `startWith` times the values of all `when` | {limits.MAX_START_CONDITIONS:,} |
| a trial's parameters as JSON, each at its longest | {limits.MAX_PARAMS_BYTES // limits.KIB} KiB |
| a spec as JSON, plus {limits.PARAMS_COPIES} times that | {limits.MAX_OBJECT_BYTES // limits.KIB:,} KiB |
| a pod, with the longest values put in | {limits.MAX_OBJECT_BYTES // limits.KIB:,} KiB |
| one pod of each bundle, together | {limits.MAX_BUNDLES_BYTES // limits.MIB} MiB |
| their words, variables, placeholders and values of `podTemplate` | {limits.MAX_BUNDLES_ITEMS:,} |
| {_MEMORY} | {limits.MAX_NAMESPACE_MEMORY // limits.MIB} MiB |
"""


def reference() -> str:
    parts = [_INTRODUCTION]
    for model, spec in ((TuningJob, TuningJobSpec), (TrialGroup, TrialGroupSpec)):
        schema = schema_of(model)
        changeable = ", ".join(f"`{name}`" for name in spec.changeable or ())
        parts.append(
            f"## {model.__name__}\n\n{schema['description']}\n\nOnce applied, only {changeable} can change.\n"
        )
        for part in ("spec", "status"):
            parts += _sections(f"{model.__name__} ", part, schema["properties"][part], {})
    config = schema_of(Config)
    parts.append(f"## Configuration\n\n{config['description']}\n\n{_table(config, with_defaults=True)}")
    for name, child in config["properties"].items():
        parts += _sections("Configuration ", name, child, {})
    return "\n".join(parts)


def _sections(owner: str, path: str, node: Json, shown: dict[str, str]) -> Iterator[str]:
    """A table for this object and each one under it. One that was already `shown` gets a pointer."""
    if "items" in node:
        yield from _sections(owner, f"{path}[]", node["items"], shown)
    elif isinstance(node.get("additionalProperties"), dict):
        yield from _sections(owner, f"{path}.NAME", node["additionalProperties"], shown)
    elif "properties" in node:
        heading = f"### {owner}`{path}`\n\n"
        if path == "spec.trialTemplate":
            yield f"{heading}A [TrialGroup's spec](#trialgroup-spec), without `params` and `stop`.\n"
            return
        table = _table(node, with_defaults=not path.startswith("status"))
        if shown.setdefault(table, path) != path:
            yield f"{heading}As `{shown[table]}`.\n"
            return
        yield heading + table + _rules(node)
        for name, child in node["properties"].items():
            yield from _sections(owner, f"{path}.{name}", child, shown)


def _table(node: Json, *, with_defaults: bool) -> str:
    header = ["field", "type", *(["default"] if with_defaults else []), "meaning"]
    rows = [header, ["---"] * len(header)]
    for name, child in node["properties"].items():
        default = "required" if name in node.get("required", ()) else _default(child)
        rows.append([f"`{name}`", _type(child), *([default] if with_defaults else []), child["description"]])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _default(node: Json) -> str:
    default = node.get("default", {})
    return "" if default == {} else f"`{default if isinstance(default, str) else json.dumps(default)}`"


def _type(node: Json) -> str:
    if "enum" in node:
        return ", ".join(f"`{word}`" for word in node["enum"] if not word.isupper())
    if isinstance(node["type"], list):
        return "value" if "boolean" in node["type"] else "quantity"
    if node.get("pattern") == DURATION_PATTERN:
        return "duration"
    if "items" in node:
        return f"list of {_type(node['items'])}"
    if isinstance(node.get("additionalProperties"), dict):
        return f"map of {_type(node['additionalProperties'])}"
    return f"{node['type']}{_range(node)}"


def _range(node: Json) -> str:
    """Leaves out the bounds that only keep a number from overflowing."""
    words = {"minimum": "from", "exclusiveMinimum": "above", "maximum": "up to"}
    bounds = [
        f" {word} {node[key]:,g}" for key, word in words.items() if abs(node.get(key, MAX_COUNT)) < MAX_COUNT
    ]
    return "".join(bounds)


def _rules(node: Json) -> str:
    """The API server's messages, less the one for each field that cannot change."""
    lines = [
        "- "
        + (f"`{rule['fieldPath'][1:]}`: " if "fieldPath" in rule else "")
        + rule["message"].replace("<", "\\<")
        + "\n"
        for rule in node.get(VALIDATIONS, ())
        if "oldSelf" not in rule["rule"]
    ]
    return f"\nRefused when applied, with these messages:\n\n{''.join(lines)}" if lines else ""
