"""Values as people read them, and users' text made harmless for a terminal."""

import re
from collections.abc import Mapping

from trialyard.api.base import Value
from trialyard.api.placeholders import format_value

# C0 and C1 controls less tab and newline, line separators, and the marks that reorder text.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(text: str) -> str:
    """Spells out control characters, so that text cannot move the cursor or retitle the window."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    return visible(re.sub(r"\s*[\n\t]\s*", " ", text.strip()))


def number(value: float | None, digits: int = 5) -> str:
    if value is None:
        return "-"
    if abs(value) < 1e15 and (value == int(value) or abs(value) >= 10**digits):
        return str(round(value))
    return f"{value:.{digits}g}"


def scalar(value: Value, digits: int = 4) -> str:
    """A parameter's value, shortened for a table."""
    if value is None or isinstance(value, bool | list | dict):
        return visible(format_value(value))
    if isinstance(value, str):
        return visible(value).replace("\n", "\\n").replace("\t", "\\t") or '""'
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return repr(value)
    return number(value, digits)


def assignments(params: Mapping[str, Value]) -> str:
    return " ".join(f"{name}={scalar(value)}" for name, value in params.items())


def duration(seconds: float) -> str:
    minutes, rest = divmod(max(0, round(seconds)), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return f"{days}d{hours}h"
    if hours:
        return f"{hours}h{minutes:02}m"
    return f"{minutes}m{rest:02}s" if minutes else f"{rest}s"


def plural(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}" + ("" if count == 1 else "s")
