"""The models as JSON Schema: one self-contained tree for each, from which all that is generated comes."""

from collections.abc import Callable

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import core_schema

from trialyard.api.base import Json

# pydantic leaves the bounds of a union under its own names.
_BOUNDS = {"ge": "minimum", "le": "maximum", "gt": "exclusiveMinimum"}
_JSON_TYPES = {"integer": "number"}


class _Generator(GenerateJsonSchema):
    def nullable_schema(self, schema: core_schema.NullableSchema) -> Json:
        """To Kubernetes, null is the same as absent."""
        return self.generate_inner(schema["schema"])

    def get_default_value(self, schema: core_schema.WithDefaultSchema) -> object:
        """A section that is left out is an empty one, whose own defaults then apply."""
        factory = schema.get("default_factory")
        if isinstance(factory, type) and issubclass(factory, BaseModel):
            return {}
        return super().get_default_value(schema)

    def sort(self, value: Json, parent_key: str | None = None) -> Json:
        return value


def with_children(node: Json, change: Callable[[Json], Json]) -> Json:
    """A copy of a schema in which `change` was applied to each schema directly under it."""
    changed = dict(node)
    if "properties" in node:
        changed["properties"] = {name: change(child) for name, child in node["properties"].items()}
    for key in ("items", "additionalProperties"):
        if isinstance(node.get(key), dict):
            changed[key] = change(node[key])
    return changed


def schema_of(model: type[BaseModel]) -> Json:
    """With no references and no anyOf: a field that takes several types lists them under `type`."""
    schema = model.model_json_schema(schema_generator=_Generator)
    definitions = schema.pop("$defs", {})

    def tidy(node: Json) -> Json:
        if "$ref" in node:
            node = definitions[node["$ref"].rpartition("/")[2]] | node
        node = {
            _BOUNDS.get(key, key): value
            for key, value in node.items()
            if key not in ("$ref", "title") and value is not None
        }
        if "anyOf" in node:
            types = sorted({_JSON_TYPES.get(option["type"], option["type"]) for option in node.pop("anyOf")})
            node["type"] = types[0] if len(types) == 1 else types
        if "description" in node:
            node["description"] = " ".join(node["description"].split())
        return with_children(node, tidy)

    return tidy(schema)
