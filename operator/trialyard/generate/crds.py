"""The CustomResourceDefinitions, built from the models."""

from trialyard.api.base import JSON_TYPES, Json
from trialyard.api.fields import MAX_NAME
from trialyard.api.names import GROUP, VERSION
from trialyard.api.rules import VALIDATIONS
from trialyard.api.schema import schema_of, with_children
from trialyard.api.trialgroup import TrialGroup
from trialyard.api.tuningjob import TuningJob

KINDS: dict[str, type[TuningJob] | type[TrialGroup]] = {"TuningJob": TuningJob, "TrialGroup": TrialGroup}

_PRESERVE = "x-kubernetes-preserve-unknown-fields"
# A field with no type would take a list or an object too, were it not for bounds that none can meet.
_NUMBER_OR_STRING = {
    "minItems": 1,
    "maxItems": 0,
    "minProperties": 1,
    "maxProperties": 0,
    "not": {"enum": [True, False]},
}


def _column(name: str, kind: str, path: str, *, wide: bool = False) -> Json:
    return {"name": name, "type": kind, "jsonPath": path} | ({"priority": 1} if wide else {})


_AGE = _column("Age", "date", ".metadata.creationTimestamp")
_SHORT_NAMES = {"TuningJob": "tj", "TrialGroup": "tg"}
_COLUMNS = {
    "TuningJob": [
        _column("Phase", "string", ".status.phase"),
        _column("Running", "integer", ".status.trials.running"),
        _column("Pending", "integer", ".status.trials.pending"),
        _column("Done", "integer", ".status.done"),
        _column("Best", "number", ".status.best.value"),
        _column("Waiting", "string", ".status.waiting.reason"),
        _AGE,
        _column("Best Trial", "string", ".status.best.trial", wide=True),
        _column("Message", "string", ".status.waiting.message", wide=True),
    ],
    "TrialGroup": [
        _column("Phase", "string", ".status.phase"),
        _column("Step", "number", ".status.step"),
        _column("Value", "number", ".status.value"),
        _column("Node", "string", ".status.nodes[0]"),
        _column("Reason", "string", ".status.reason"),
        _AGE,
        _column("Attempt", "integer", ".status.attempt", wide=True),
        _column("Message", "string", ".status.message", wide=True),
    ],
}


def crds() -> list[Json]:
    return [_crd(kind) for kind in KINDS]


def _crd(kind: str) -> Json:
    plural = f"{kind.lower()}s"
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{GROUP}"},
        "spec": {
            "group": GROUP,
            "names": {
                "kind": kind,
                "listKind": f"{kind}List",
                "plural": plural,
                "singular": kind.lower(),
                "shortNames": [_SHORT_NAMES[kind]],
                "categories": ["trialyard"],
            },
            "scope": "Namespaced",
            "versions": [
                {
                    "name": VERSION,
                    "served": True,
                    "storage": True,
                    "subresources": {"status": {}},
                    "additionalPrinterColumns": [dict(column) for column in _COLUMNS[kind]],
                    "schema": {"openAPIV3Schema": _root(schema_of(KINDS[kind]))},
                }
            ],
        },
    }


def _root(schema: Json) -> Json:
    return {
        "description": schema["description"],
        "type": "object",
        "required": ["spec"],
        "properties": {
            "apiVersion": {"type": "string"},
            "kind": {"type": "string"},
            # The name becomes a label's value.
            "metadata": {"type": "object", "properties": {"name": {"type": "string", "maxLength": MAX_NAME}}},
            "spec": _spec(schema["properties"]["spec"]),
            # It is only ever replaced whole, so the server need not track who wrote each of its fields.
            "status": _status(schema["properties"]["status"]) | {"x-kubernetes-map-type": "atomic"},
        },
    }


def _structural(node: Json) -> Json:
    """One node of JSON Schema in the dialect that a CRD takes."""
    node = dict(node)
    if isinstance(node.get("additionalProperties"), bool) and node.pop("additionalProperties"):
        node[_PRESERVE] = True
    if isinstance(node["type"], list):
        if "null" in node.pop("type"):
            node["nullable"] = True
        node[_PRESERVE] = True
    if "exclusiveMinimum" in node:
        node |= {"minimum": node["exclusiveMinimum"], "exclusiveMinimum": True}
    return node


def _spec(node: Json) -> Json:
    converted = with_children(_structural(node), _spec)
    if isinstance(node["type"], list) and node["type"] != JSON_TYPES:
        converted |= _NUMBER_OR_STRING
    if VALIDATIONS in node:
        # The rule checks the same pattern, and has a message.
        converted.pop("pattern", None)
    return converted


def _status(node: Json) -> Json:
    """Types and descriptions alone: a status is written thousands of times, and only by the operator."""
    kept = {key: value for key, value in node.items() if key not in ("default", "required")}
    return with_children(_structural(kept), _status)
