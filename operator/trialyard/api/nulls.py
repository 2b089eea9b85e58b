"""Puts back the nulls that `kubectl apply` drops from maps. The manifest in its annotation still has them.

Without this, `exclude: [{depth: null, batch: 8}]` would rule out every point of batch 8.
"""

import json
from typing import Any

from trialyard.api.base import Json

_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
# Where a spec holds parameters' values. `[]` is each item of a list, and None a value or a point.
_PLACES: Json = {
    "params": None,
    "parameters": [{"values": [None], "when": {"values": [None]}}],
    "search": {"startWith": [None], "exclude": [None]},
}


def spec_with_nulls(item: Json) -> Json:
    text = (item["metadata"].get("annotations") or {}).get(_APPLIED, "")
    spec: Json = item["spec"]
    if ":null" not in text:
        return spec
    try:
        return dict(_restored(spec, json.loads(text)["spec"], _PLACES))
    except (ValueError, KeyError, TypeError, RecursionError):
        return spec  # kubectl did not write it.


def _restored(stored: Any, applied: Any, places: Any) -> Any:
    match places, stored, applied:
        case None, _, _:
            return applied if _without_nulls(applied) == stored else stored
        case dict(), dict(), dict():
            both = places.keys() & stored.keys() & applied.keys()
            return stored | {key: _restored(stored[key], applied[key], places[key]) for key in both}
        case list(), list(), list():
            return [*map(_restored, stored, applied, places * len(stored)), *stored[len(applied) :]]
    return stored


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    return [_without_nulls(each) for each in value] if isinstance(value, list) else value
