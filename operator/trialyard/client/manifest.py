"""What is wrong with a manifest, found with no cluster."""

import json
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal

from pydantic import Field

from trialyard.api.base import Json
from trialyard.api.documents import Document
from trialyard.api.fields import (
    DNS_SUBDOMAIN,
    LABEL_NAME,
    MAX_NAME,
    LabelKey,
    LabelValue,
    Matches,
    Name,
    ObjectName,
)
from trialyard.api.limits import exceeded
from trialyard.api.names import GROUP
from trialyard.api.placeholders import unknown_parameters
from trialyard.api.problems import Problem, check, dotted
from trialyard.api.rules import Checked, FieldPath, Rule
from trialyard.api.schema import schema_of
from trialyard.api.suggestions import closest, did_you_mean
from trialyard.api.trialgroup import TrialGroupSpec, TrialTemplate
from trialyard.api.tuningjob import TuningJobSpec
from trialyard.client.errors import TrialyardError
from trialyard.manifests.commands import BadCommand, check_commands
from trialyard.reporting.parser import PatternError, ReportParser
from trialyard.tuning.search import SpaceError, make_search
from trialyard.tuning.search.base import ParameterError, StartError

LARGEST_OBJECT = 1536 * 1024

_AnnotationKey = Annotated[
    str, Matches(f"(?i)({DNS_SUBDOMAIN}/)?{LABEL_NAME}", "must be a key such as example.com/owner")
]


class _Metadata(Checked):
    name: Annotated[ObjectName, Field(max_length=MAX_NAME)] | None = None
    generate_name: Annotated[str, Matches(f"{DNS_SUBDOMAIN}-*", "must be the start of a name")] | None = None
    namespace: Name | None = None
    labels: dict[LabelKey, LabelValue] | None = None
    annotations: dict[_AnnotationKey, str] | None = None
    finalizers: list[str] | None = None
    owner_references: list[Json] | None = None
    # What `kubectl get -o yaml` adds.
    uid: str | None = None
    resource_version: str | None = None
    generation: int | None = None
    creation_timestamp: str | None = None
    deletion_timestamp: str | None = None
    deletion_grace_period_seconds: int | None = None
    managed_fields: list[Json] | None = None
    self_link: str | None = None

    rules = (Rule("name", "is required", cel="has(self.name)", holds=lambda m: m.name or m.generate_name),)


class _Manifest(Checked):
    api_version: Literal["trialyard.dev/v1"]
    kind: Literal["TuningJob", "TrialGroup"]
    metadata: _Metadata
    status: Json | None = None


class _JobManifest(_Manifest):
    spec: TuningJobSpec


class _GroupManifest(_Manifest):
    spec: TrialGroupSpec


_MANIFESTS: dict[str, type[_JobManifest] | type[_GroupManifest]] = {
    "TuningJob": _JobManifest,
    "TrialGroup": _GroupManifest,
}


def is_ours(document: Document) -> bool:
    """Whether it is meant for Trialyard, also with its kind or its apiVersion misspelled."""
    kind, version = document.body.get("kind"), str(document.body.get("apiVersion"))
    return kind in tuple(_MANIFESTS) or version.lower().startswith(GROUP.partition(".")[0])


def schema_for(document: Document) -> Json | None:
    model = _MANIFESTS.get(str(document.body.get("kind")))
    return schema_of(model) if model else None


def problems(document: Document) -> list[Problem]:
    """All that would keep it from running. An object of another kind has none."""
    parsed = parse(document)
    return parsed if isinstance(parsed, list) else []


def parse(document: Document) -> TuningJobSpec | TrialGroupSpec | list[Problem]:
    """Its spec, or its problems: none for an object of another kind."""
    if not is_ours(document):
        return [
            Problem(document.line, key, f"is required{_misspelled(key, document.body)}")
            for key in ("apiVersion", "kind")
            if not document.body.get(key)
        ]
    kind = closest(str(document.body.get("kind")), _MANIFESTS)
    if kind is None:
        return [Problem(document.line_of(["kind"]), "kind", f"must be {' or '.join(_MANIFESTS)}")]
    if stored_bytes(document) > LARGEST_OBJECT:
        return [
            Problem(document.line, "", "it is larger than the 1.5 MiB that Kubernetes stores for an object")
        ]
    manifest: Any = check(_MANIFESTS[kind], document)
    if isinstance(manifest, list):
        return manifest
    spec: TuningJobSpec | TrialGroupSpec = manifest.spec
    if over := exceeded(spec):
        path, message = over
        in_cel = any(rule.message == message for rule in spec.rules_if_new)
        return [Problem(document.line_of(path), dotted(path), message, refused_on_apply=in_cel)]
    try:
        check_commands(spec)
    except BadCommand as error:
        return [
            Problem(document.line_of(error.path), dotted(error.path), error.message, refused_on_apply=False)
        ]
    return list(_unknown_placeholders(spec, document)) or spec


def stored_bytes(document: Document) -> int:
    return len(json.dumps(document.body, separators=(",", ":")))


def _misspelled(key: str, body: Json) -> str:
    written = closest(key, body.keys() - {key})
    return "" if written is None else f"; is {written} a misspelling of it?"


def _unknown_placeholders(spec: TuningJobSpec | TrialGroupSpec, document: Document) -> Iterator[Problem]:
    template: TrialTemplate
    prefix: FieldPath
    if isinstance(spec, TuningJobSpec):
        prefix, template, names = (
            ("spec", "trialTemplate"),
            spec.trial_template,
            [p.name for p in spec.parameters],
        )
    elif any(
        owner.get("kind") == "TuningJob" for owner in document.body["metadata"].get("ownerReferences") or ()
    ):
        return  # A job's trial lacks its inactive parameters.
    else:
        prefix, template, names = ("spec",), spec, list(spec.params)
    for field, name in unknown_parameters(template, names):
        path = (*prefix, *field)
        message = f"${{params.{name}}} names no parameter{did_you_mean(name, names)}"
        yield Problem(document.line_of(path), dotted(path), message, refused_on_apply=False)


def refuse_unworkable(file: str, document: Document) -> None:
    """What the API server would take, although it could only fail."""
    found = checked(document)
    if isinstance(found, list) and any(not problem.refused_on_apply for problem in found):
        raise _refusal(file, found)


def refuse_invalid(file: str, document: Document) -> None:
    if found := problems(document):
        raise _refusal(file, found)


def checked(document: Document) -> TuningJobSpec | TrialGroupSpec | list[Problem]:
    """Its spec or its problems, with a job set up as the operator would."""
    spec = parse(document)
    if not isinstance(spec, TuningJobSpec):
        return spec
    path: FieldPath
    try:
        ReportParser(spec.objective)
        make_search(spec, seed=0)
    except PatternError as error:
        path, cause = ("spec", "objective", "pattern"), error.cause
    except ParameterError as error:
        index = [parameter.name for parameter in spec.parameters].index(error.name)
        path, cause = ("spec", "parameters", index), error.cause
    except StartError as error:
        path, cause = ("spec", "search", "startWith", error.index), error.cause
    except SpaceError as error:
        path, cause = ("spec", "parameters"), str(error)
    else:
        return spec
    return [Problem(document.line_of(path), dotted(path), cause, refused_on_apply=False)]


def _refusal(file: str, found: Sequence[Problem]) -> TrialyardError:
    more = f" (`trialyard validate` lists {len(found) - 1} more)" if len(found) > 1 else ""
    return TrialyardError(f"{file}:{found[0].line}: {found[0]}{more}")


def is_addressed(document: Document) -> bool:
    """Whether it has what a request's URL is made of."""
    body, metadata = document.body, document.body.get("metadata")
    name = metadata.get("name", metadata.get("generateName")) if isinstance(metadata, dict) else None
    return all(isinstance(part, str) for part in (body.get("apiVersion"), body.get("kind"), name))
