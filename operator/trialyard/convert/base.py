"""What a conversion gives, and how it reads another tool's fields."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from trialyard.api.base import Json
from trialyard.api.names import API_VERSION
from trialyard.api.problems import dotted, wrong_type
from trialyard.api.rules import FieldPath


class Refused(Exception):
    """No job would do the same, even roughly."""

    def __init__(self, where: str, cause: str) -> None:
        super().__init__(f"{where}: {cause}")


class Note(NamedTuple):
    where: str
    text: str
    changes_meaning: bool


class Foreign(BaseModel):
    """Keeps the fields that it does not know, so that each can be named."""

    model_config = ConfigDict(extra="allow", allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _without_empty_fields(cls, fields: object) -> object:
        """`description:` with nothing after it is as good as left out. A `value` may be null."""
        if not isinstance(fields, dict):
            return fields
        return {name: each for name, each in fields.items() if each is not None or name == "value"}


F = TypeVar("F", bound=Foreign)


@dataclass
class Conversion:
    metadata: Json = field(default_factory=dict)
    spec: Json = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)

    def note(self, where: str, text: str) -> None:
        self.notes.append(Note(where, text, changes_meaning=False))

    def change(self, where: str, text: str) -> None:
        self.notes.append(Note(where, text, changes_meaning=True))

    def read(self, model: type[F], value: object, *path: str | int) -> F:
        try:
            found = model.model_validate(value)
        except ValidationError as error:
            first = error.errors()[0]
            cause = wrong_type(first) or first["msg"]
            where = dotted((*path, *first["loc"])) or "the file"
            raise Refused(where, cause.removeprefix("Value error, ")) from error
        for unknown in _unknown_fields(found, path):
            self.change(dotted(unknown), "has no counterpart")
        return found

    @property
    def manifest(self) -> Json:
        return {"apiVersion": API_VERSION, "kind": "TuningJob", "metadata": self.metadata, "spec": self.spec}


def given(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value not in (None, {}, [])}


def _unknown_fields(value: object, path: FieldPath) -> Iterator[FieldPath]:
    if isinstance(value, Foreign):
        yield from ((*path, name) for name in value.model_extra or ())
        for name, info in type(value).model_fields.items():
            yield from _unknown_fields(getattr(value, name), (*path, info.alias or name))
    elif isinstance(value, list):
        for index, each in enumerate(value):
            yield from _unknown_fields(each, (*path, index))
