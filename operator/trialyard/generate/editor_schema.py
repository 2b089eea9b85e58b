"""The JSON Schema that editors use."""

from pydantic import BaseModel

from trialyard.api.base import Json
from trialyard.api.fields import DNS_SUBDOMAIN, MAX_NAME
from trialyard.api.names import API_VERSION
from trialyard.api.rules import VALIDATIONS
from trialyard.api.schema import schema_of, with_children
from trialyard.generate.crds import KINDS


def editor_schema() -> Json:
    """For completion and checks while typing. Rules between fields are left to `trialyard validate`."""

    def without_rules(node: Json) -> Json:
        return with_children({key: value for key, value in node.items() if key != VALIDATIONS}, without_rules)

    def manifest(model: type[BaseModel]) -> Json:
        schema = without_rules(schema_of(model))
        name = {"type": "string", "maxLength": MAX_NAME, "pattern": f"^{DNS_SUBDOMAIN}$"}
        schema["properties"] |= {
            "metadata": {"type": "object", "properties": {"name": name}},
            "status": {"type": "object"},
        }
        return schema

    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": f"{' and '.join(KINDS)} ({API_VERSION})",
        "type": "object",
        "required": ["apiVersion", "kind"],
        "properties": {"apiVersion": {"examples": [API_VERSION]}, "kind": {"examples": list(KINDS)}},
        # Other kinds may share the file.
        "allOf": [
            {"if": {"properties": {"kind": {"const": kind}}, "required": ["kind"]}, "then": manifest(model)}
            for kind, model in KINDS.items()
        ],
    }
