"""`--set FIELD=VALUE`: changes one field of a manifest."""

import re
from typing import Any

from trialyard.api.base import Json
from trialyard.api.documents import DocumentError, read_documents
from trialyard.api.problems import dotted, unknown_field
from trialyard.api.rules import FieldPath
from trialyard.api.suggestions import did_you_mean
from trialyard.client.errors import TrialyardError

_KEY = re.compile(r"(?:^|\.)((?:\\.|[^.\[\]\\])+)|\[(\d{1,9})\]")


def override(body: Json, schema: Json, setting: str) -> None:
    """An item of a list goes by its position or its `name`. The value is YAML, and null removes the field."""
    field, has_value, text = setting.partition("=")
    keys = list(_KEY.finditer(field))
    if not (has_value and keys) or "".join(key[0] for key in keys) != field:
        raise TrialyardError(f"--set {setting}: write it as FIELD=VALUE, such as spec.maxTrials=8")
    try:
        _set(body, schema, [key[2] or re.sub(r"\\(.)", r"\1", key[1]) for key in keys], text)
    except ValueError as error:
        raise TrialyardError(f"--set {field}: {error}") from None


def _set(body: Json, root: Json, words: list[str], text: str) -> None:
    parent: Any = body
    path: FieldPath = ()
    schema = root
    for word, following in zip(words, [*words[1:], None], strict=True):
        key: str | int
        if isinstance(parent, list):
            key, schema = _position(parent, word, path), schema.get("items", {})
            parent += [None] * (key == len(parent))
        elif isinstance(parent, dict):
            key = word
            others = next(
                iter(schema.get("patternProperties", {}).values()), schema.get("additionalProperties")
            )
            if others is False and word not in schema["properties"]:
                raise ValueError(
                    f"{dotted((*path, word))} is an unknown field; {unknown_field((*path, word), root)}"
                )
            schema = schema.get("properties", {}).get(word, others if isinstance(others, dict) else {})
            parent.setdefault(key, None)
        else:
            raise ValueError(f"{dotted(path)} is a single value, with no field {word}")
        path = (*path, key)
        if following is None:
            parent[key] = _value(text, schema)
            if parent[key] is None and "values" not in path[-2:-1]:
                del parent[key]
            return
        if parent[key] is None:
            is_list = schema.get("type") == "array" if "type" in schema else following.isdecimal()
            parent[key] = [] if is_list else {}
        parent = parent[key]


def _position(items: list[Any], word: str, path: FieldPath) -> int:
    """One past the end adds an item."""
    names = [str(item.get("name", "")) if isinstance(item, dict) else "" for item in items]
    if word in names:
        return names.index(word)
    if not word.isdecimal():
        hint = did_you_mean(word, filter(None, names)) or f"; write {dotted((*path, 0))} for its first"
        raise ValueError(f"the list {dotted(path)} has no item named {word}{hint}")
    if int(word) > len(items):
        raise ValueError(f"the list {dotted(path)} has only {len(items)} items")
    return int(word)


def _value(text: str, schema: Json) -> Any:
    # A field of text takes `1.10`, `no` or `a: b` as it was typed.
    if not text or (
        schema.get("type") == "string" and text != "null" and not re.fullmatch(r"(['\"]).*\1", text)
    ):
        return text
    try:
        documents = read_documents(f"value: {text}".encode(errors="surrogateescape"))
    except DocumentError as error:
        raise ValueError(error.cause) from None
    return documents[0].body["value"]
