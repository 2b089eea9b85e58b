"""A document checked against a model as strictly as the API server would, with errors a person can act on."""

import functools
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from trialyard.api.base import JSON_TYPES, Json
from trialyard.api.documents import Document
from trialyard.api.fields import looks_numeric
from trialyard.api.rules import OPERATOR_ONLY, FieldPath
from trialyard.api.schema import schema_of
from trialyard.api.suggestions import closest, did_you_mean

M = TypeVar("M", bound=BaseModel)

_schema_of = functools.cache(schema_of)

_MESSAGES = {
    "missing": "is required",
    "greater_than": "must be above {gt}",
    "greater_than_equal": "must be at least {ge}",
    "less_than_equal": "must be at most {le}",
    "too_short": "must not be empty",
    "string_too_short": "must not be empty",
    "too_long": "has {actual_length} entries, and the limit is {max_length}",
    "string_too_long": "must have at most {max_length} characters",
    "value_error": "{error}",
}
_TYPES = {
    "int_type": "a whole number",
    "float_type": "a number",
    "bool_type": "true or false",
    "string_type": "a string",
    "list_type": "a list",
    "dict_type": "a mapping",
    "model_type": "a mapping",
}


@dataclass(frozen=True)
class Problem:
    line: int
    field: str
    """Such as `spec.parameters[0].min`; empty for the document as a whole."""
    message: str
    refused_on_apply: bool = True
    """False where the API server would take the manifest, and the operator would then fail it."""

    def __str__(self) -> str:
        return f"{self.field}: {self.message}" if self.field else self.message


def dotted(path: FieldPath) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path).removeprefix(".")


def check(model: type[M], document: Document) -> M | list[Problem]:
    """The parsed document, or what is wrong with it in the order of its lines."""
    schema = _schema_of(model)
    try:
        # No quoted number and no snake_case: the models take those from Python alone.
        return model.model_validate(_without_nulls(document.body, schema), strict=True, by_name=False)
    except ValidationError as error:
        found = [
            Problem(document.line_of(path), dotted(path), message, kind != OPERATOR_ONLY)
            for path, message, kind in _explained(error, schema)
        ]
        return sorted(found, key=lambda problem: problem.line)


def explain(error: ValidationError, model: type[BaseModel], prefix: FieldPath = ()) -> str:
    """The first few causes of a model's refusal, on one line."""
    causes = [
        f"{dotted(prefix + path)}: {message}" for path, message, _ in _explained(error, _schema_of(model))
    ]
    return "; ".join(causes[:3]) + (f"; and {len(causes) - 3} more" if len(causes) > 3 else "")


def _child(schema: Json, key: str | int) -> Json | None:
    if isinstance(key, int):
        return schema.get("items")
    child = schema.get("properties", {}).get(key, schema.get("additionalProperties"))
    return child if isinstance(child, dict) else None


def _at(schema: Json, path: FieldPath) -> Json:
    return functools.reduce(lambda node, key: _child(node, key) or {}, path, schema)


def _without_nulls(value: Any, schema: Json | None) -> Any:
    """The API server drops a known field that is null before it checks anything."""
    if schema is not None and isinstance(value, list):
        return [_without_nulls(item, schema.get("items")) for item in value]
    if schema is not None and isinstance(value, dict):
        children = ((key, item, _child(schema, key)) for key, item in value.items())
        return {
            key: _without_nulls(item, child)
            for key, item, child in children
            if item is not None or child is None or child["type"] == JSON_TYPES
        }
    return value


def _explained(error: ValidationError, schema: Json) -> Iterator[tuple[FieldPath, str, str]]:
    details = error.errors()[:100]
    meant = {d["loc"]: _meant(d["loc"], schema) for d in details if d["type"] == "extra_forbidden"}
    for detail in details:
        path = tuple(key for key in detail["loc"] if key != "[key]")
        if path in meant:
            yield path, f"unknown field; {_advice_on_unknown(path, meant[path], schema)}", "unknown"
        elif not (detail["type"] == "missing" and path in meant.values()):
            yield path, _message(detail, _at(schema, path)), detail["type"]


def unknown_field(path: FieldPath, schema: Json) -> str:
    """Advice on a field that the schema lacks."""
    guess = _meant(path, schema)
    if guess is None and len(path) == 1:
        guess = _meant(("spec", *path), schema)
    return _advice_on_unknown(path, guess, schema)


def _advice_on_unknown(path: FieldPath, guess: FieldPath | None, schema: Json) -> str:
    if guess:
        return f"did you mean {guess[-1] if guess[:-1] == path[:-1] else dotted(guess)}?"
    if looks_numeric(path[-1]):
        return "inside { } a comma ends a number, so write 0.001 or 1000 without one"
    return f"known here: {', '.join(_at(schema, path[:-1]).get('properties', ()))}"


def _meant(path: FieldPath, schema: Json) -> FieldPath | None:
    """The field that an unknown one is a misspelling of, or the place where it belongs."""
    name, siblings = str(path[-1]), _at(schema, path[:-1]).get("properties", {})
    # The nearest first: a wrong indentation moves a field by a level.
    for length in range(len(path) - 1, 0, -1):
        if places := [
            place for place in _places(_at(schema, path[:length]), path[:length]) if place[-1] == name
        ]:
            return min(places, key=len)
    sibling = closest(name, siblings)
    return None if sibling is None else (*path[:-1], sibling)


def _places(schema: Json, path: FieldPath) -> Iterator[FieldPath]:
    if "items" in schema:
        yield from _places(schema["items"], (*path, 0))
    for name, child in schema.get("properties", {}).items():
        yield (*path, name)
        yield from _places(child, (*path, name))


def _message(detail: ErrorDetails, schema: Json) -> str:
    kind, value = detail["type"], detail["input"]
    if kind == "literal_error":
        allowed = schema.get("enum") or [schema.get("const")]
        return f"must be {_either(allowed)}, not {_shown(value)}{did_you_mean(str(value), allowed)}"
    if message := wrong_type(detail):
        return message
    return _MESSAGES[kind].format(**detail.get("ctx", {})) if kind in _MESSAGES else detail["msg"]


def wrong_type(detail: ErrorDetails) -> str | None:
    """In words, if the error is that a value has the wrong type."""
    kind, value = detail["type"], detail["input"]
    return (
        f"must be {_TYPES[kind]}, not {_shown(value)}{_quoting_hint(kind, value)}" if kind in _TYPES else None
    )


def _either(words: list[str]) -> str:
    return " or ".join(filter(None, (", ".join(words[:-1]), words[-1])))


def _shown(value: object) -> str:
    if isinstance(value, dict | list):
        return "a list" if isinstance(value, list) else "a mapping"
    text = json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= 40 else f"{text[:40]}..."


def _quoting_hint(kind: str, value: object) -> str:
    if kind == "string_type" and isinstance(value, bool):
        return "; put it in quotes: YAML also reads y, n, yes, no, on and off as booleans"
    if kind == "string_type" and isinstance(value, int | float):
        return "; put it in quotes"
    if (kind in ("int_type", "float_type") and looks_numeric(value)) or (
        kind == "bool_type" and value in ("true", "false")
    ):
        return "; leave out the quotes"
    return ""
