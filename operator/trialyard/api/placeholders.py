"""`${params.NAME}` in a trial's command, args, env and files."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from typing import TYPE_CHECKING

from trialyard.api.base import Value
from trialyard.api.rules import FieldPath

if TYPE_CHECKING:
    from trialyard.api.trialgroup import Bundle, TrialTemplate

PLACEHOLDER = re.compile(r"\$\{params\.([^{})]{0,253})\}")
# A `$` that the kubelet would join with the start of a value, or an escaped one, which it would not.
_DOLLARS = rf"{PLACEHOLDER.pattern}|\$(?={PLACEHOLDER.pattern})|\$\$"
_UP_TO_LAST_BRACKET = re.compile(rf"{_DOLLARS}|\$\([^)]*\)")
_AFTER_LAST_BRACKET = re.compile(rf"{_DOLLARS}|\$\(")


def format_value(value: Value) -> str:
    """A parameter's value as the program sees it: a string as it is, and all else as JSON."""
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def parameters_named(text: str) -> list[str]:
    return list(dict.fromkeys(PLACEHOLDER.findall(text)))


def substitute(text: str, params: Mapping[str, Value]) -> str | None:
    """`text` with its values, written so that the kubelet's `$(NAME)` expansion leaves them unchanged.

    None if it names a parameter that `params` lacks: an inactive one.
    """
    names = parameters_named(text)
    if not names:
        return text
    if any(name not in params for name in names):
        return None

    def rewrite(token: re.Match[str]) -> str:
        filled, count = PLACEHOLDER.subn(lambda found: format_value(params[found[1]]), token[0])
        # The kubelet unescapes nothing inside `$(...)`, so brackets around a value are escaped with it.
        return filled.replace("$", "$$") if count or filled in ("$", "$(") else filled

    end = text.rfind(")") + 1
    return _UP_TO_LAST_BRACKET.sub(rewrite, text[:end]) + _AFTER_LAST_BRACKET.sub(rewrite, text[end:])


def unknown_parameters(template: "TrialTemplate", names: Collection[str]) -> list[tuple[FieldPath, str]]:
    """Each placeholder that names none of `names`, with its field."""
    return [
        (path, name) for path, text in texts(template) for name in parameters_named(text) if name not in names
    ]


def texts(template: "TrialTemplate") -> Iterator[tuple[FieldPath, str]]:
    """Every text in which placeholders are replaced."""
    programs: list[tuple[FieldPath, TrialTemplate | Bundle]] = [((), template)]
    programs += [(("bundles", i), bundle) for i, bundle in enumerate(template.bundles)]
    yield from ((("files", path), text) for path, text in template.files.items())
    for at, program in programs:
        yield from (((*at, "command", i), text) for i, text in enumerate(program.command or ()))
        yield from (((*at, "args", i), text) for i, text in enumerate(program.args or ()))
        yield from (((*at, "env", i, "value"), each.value or "") for i, each in enumerate(program.env))
