"""What every API model shares."""

from collections.abc import Hashable
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, WithJsonSchema
from pydantic.alias_generators import to_camel

Json = dict[str, Any]
Scalar = bool | int | float | str
JSON_TYPES = ["string", "number", "boolean", "array", "object", "null"]
# Of a parameter. An inactive one is absent, and None is a value.
Value = Annotated[Scalar | list[Any] | dict[str, Any] | None, WithJsonSchema({"type": JSON_TYPES})]
Params = dict[str, Value]


def value_key(value: Value) -> Hashable:
    """Tells true from 1, as Python does not, but not 1 from 1.0, as stored JSON does not."""
    if isinstance(value, list):
        return list, tuple(map(value_key, value))
    if isinstance(value, dict):
        return dict, frozenset((key, value_key(each)) for key, each in value.items())
    return isinstance(value, bool), value


class Model(BaseModel):
    """snake_case in Python, camelCase on the wire. An attribute's docstring is its description."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
        extra="forbid",
    )

    def to_json(self) -> Json:
        return self.model_dump(mode="json", exclude_none=True)


class StatusModel(Model):
    """Ignores what it does not know, so that it opens what a later release wrote."""

    model_config = ConfigDict(extra="ignore")
