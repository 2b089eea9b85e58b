"""Keeps the values of `env`, which may be secrets, out of what people pass round."""

import copy
import re
from collections.abc import Iterable
from typing import Any

from trialyard.api.base import Json
from trialyard.api.names import TRIAL_CONTAINER
from trialyard.api.trialgroup import TrialTemplate

_REFERENCE = r"\$\{params\.[^{}]*\}|\$\(\w+\)"
_ONLY_REFERENCES = re.compile(rf"({_REFERENCE}|\s)*")
REDACTED = "<redacted>"
# A shorter value, such as `1` or `online`, would match ordinary words and numbers.
_SHORTEST_REDACTED = 8
_FREE_TEXT = ("message", "logTail", "logState", "note")


def declared_env(template: TrialTemplate, bundles: Iterable[int], *, sidecars: bool = False) -> list[Json]:
    pod = (template.pod_template or {}).get("spec") or {}
    containers = [*(pod.get("containers") or ()), *(pod.get("initContainers") or ())]
    given = [each for each in containers if sidecars or each.get("name") == TRIAL_CONTAINER]
    own = [*template.env, *(variable for bundle in bundles for variable in template.bundles[bundle].env)]
    return [*(variable for each in given for variable in each.get("env") or ()), *(v.to_json() for v in own)]


def is_literal(variable: Json) -> bool:
    """Whether it holds any text of the user's own, beside parameters and other variables."""
    return not _ONLY_REFERENCES.fullmatch(str(variable.get("value") or ""))


def without_env_values(template: Json) -> Json:
    """A copy in which only the references are left of each value."""
    template = copy.deepcopy(template)
    pod = (template.get("podTemplate") or {}).get("spec") or {}
    containers = [*(pod.get("containers") or ()), *(pod.get("initContainers") or ())]
    for holder in (template, *template["bundles"], *containers):
        for variable in filter(is_literal, holder.get("env") or ()):
            variable["value"] = REDACTED + "".join(
                re.findall(r"\$\{params\.[^{}]*\}", str(variable["value"]))
            )
    return template


class Redactor:
    """Writes `$NAME` where a message or a log's last lines repeat a value, as a traceback may."""

    def __init__(self, template: TrialTemplate) -> None:
        self._names = {
            part.strip(): variable.get("name")
            for variable in declared_env(template, range(len(template.bundles)), sidecars=True)
            for part in re.split(rf"{_REFERENCE}|\n", str(variable.get("value") or ""))
            if len(part.strip()) >= _SHORTEST_REDACTED
        }
        longest_first = sorted(self._names, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")

    def text(self, text: str) -> str:
        return self._pattern.sub(lambda found: f"${self._names[found[0]]}", text)

    def status(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.status(item) for item in value]
        if not isinstance(value, dict):
            return value
        return {key: self._field(key, item) for key, item in value.items()}

    def _field(self, key: str, item: Any) -> Any:
        if key in _FREE_TEXT and isinstance(item, str):
            return self.text(item)
        return item if key in ("params", "metrics") else self.status(item)
