"""Parameters as a program's own arguments: `passParams`, and an option's value as a word of its own."""

import re
from decimal import Decimal
from typing import Literal

from trialyard.api.base import Params, Value
from trialyard.api.placeholders import PLACEHOLDER, format_value

Style = Literal["flags", "hydra"]

_OPTION = re.compile(r"--?[A-Za-z][\w.-]*")
_NEGATIVE_NUMBER = re.compile(r"-\d*\.?\d+")
_HYDRA_WORD = re.compile(r"(?i)(?!(?:true|false|null|inf|nan)$)[a-z_][\w./-]*", re.ASCII)
_HYDRA_KEY = re.compile(r"[\w./+-]+", re.ASCII)


def passed(style: Style, params: Params) -> list[str]:
    if style == "hydra":
        return [f"{name}={_for_hydra(value)}" for name, value in params.items()]
    words = []
    for name, value in params.items():
        if isinstance(value, list):
            words += [f"--{name}", *map(own_word, value)]
        elif value is not None and value is not False:
            words.append(f"--{name}" if value is True else f"--{name}={format_value(value)}")
    return words


def why_not_passed(style: Style, value: Value) -> str | None:
    if style == "flags":
        words = map(own_word, value) if isinstance(value, list) else ()
        odd = next(
            (word for word in words if word.startswith("-") and not _NEGATIVE_NUMBER.fullmatch(word)), None
        )
        return odd and f"{odd[:80]!r} in a list would be read as an option"
    if isinstance(value, dict) and (keys := [key for key in value if not _HYDRA_KEY.fullmatch(key)]):
        return f"Hydra cannot read the key {keys[0][:80]!r}"
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return next(filter(None, (why_not_passed(style, each) for each in inner)), None)


def own_word(value: Value) -> str:
    """argparse takes -2e-05 for an option, and -0.00002 for a number."""
    if not (isinstance(value, float) and value < 0):
        return format_value(value)
    digits = f"{Decimal(str(value)):f}"
    return digits if "." in digits else f"{digits}.0"


def option_of(option: str, word: str) -> tuple[str, bool] | None:
    """For `--momentum ${params.momentum}`: the parameter, and whether the option is named after it."""
    if not (_OPTION.fullmatch(option) and (found := PLACEHOLDER.fullmatch(word))):
        return None
    short, long = sorted((re.sub(r"[^a-z0-9]", "", each.lower()) for each in (option, found[1])), key=len)
    return found[1], long.startswith(short) or (len(short) > 1 and long.endswith(short))


def _for_hydra(value: Value) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_for_hydra, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{_for_hydra(each)}" for key, each in value.items()) + "}"
    if not isinstance(value, str) or _HYDRA_WORD.fullmatch(value):
        return format_value(value)
    # Backslashes are doubled only before what is escaped: `${` for OmegaConf, then a quote for Hydra.
    text = re.sub(r"(\\*)(\$\{)?", lambda m: f"{m[1] * 2}\\{m[2]}" if m[2] else m[0], value)
    return "'" + re.sub(r"(\\*)('|\Z)?", _before_quote, text) + "'"


def _before_quote(found: re.Match[str]) -> str:
    return found[0] if found[2] is None else found[1] * 2 + (found[2] and "\\'")
