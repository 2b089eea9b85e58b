"""What every API model shares."""

from typing import Any

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

Json = dict[str, Any]
Scalar = bool | int | float | str
Params = dict[str, Scalar]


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
