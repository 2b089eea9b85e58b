"""Numbers as programs print them."""

import re

from trialyard.api.status import Step

# What may stand between a name's `=` and its digits: `'0.9'`, `np.float32(0.9)`, `tensor([0.9])`.
_NUMBER = re.compile(
    r"""\s*+(?:\\?["'])?
    (?:(?i:(?:[a-z]{1,10}\.)?(?:float|u?int|bfloat)\d{0,3}|(?:tf\.)?tensor|(?:device|np\.)?array|decimal)\('?)?
    (?P<list>\[{1,2}\s?)?
    (?P<sign>[-+\u2212]?)
    (?:
        (?P<word>(?i:nan|inf(?:inity)?))(?![\w-])
      | (?P<digits>[0-9]++(?:[.,_'\u2019\u00a0\u202f][0-9]++)*+(?:\.(?=[eE][-+]?[0-9]))?|\.[0-9]++)
        (?P<exponent>[eEdD][-+]?[0-9]++)?
    )""",
    re.VERBOSE | re.ASCII,
)
# Most numbers are written so, and need none of the checks below.
_USUAL = re.compile(r"[0-9]++(?:\.[0-9]++)?(?=,? (?![0-9])|,?$)")
_END_OF_LIST = re.compile(r"\.?\s?\]")
_OUT_OF = re.compile(r"/([0-9]{1,18})(?![0-9]|[./][0-9])")
# The digits were only the start of something: 1.2k, 0x1f, 1m30s, 12:30, 2024-05-01, 0.5/0.6, 1e-.
_GOES_ON = re.compile(r"[kKMBGT](?!\w)|[a-zA-Z]{1,2}[0-9]|[-:/][0-9]|[eE](?![a-zA-Z])")
_SPACED_GROUP = re.compile(r" [0-9]{3}(?![\w/%])")
_UNIT = re.compile(r"[a-zA-Z%]")
_PERCENT = re.compile(r" ?%")

_PLAIN = re.compile(r"[0-9]*+\.?[0-9]*+")
_LOOKS_GROUPED = re.compile(r"[1-9][0-9]{0,2},[0-9]{3}")
_DECIMAL_COMMA = re.compile(r"([0-9]+),([0-9]+)")
_GROUPED = re.compile(r"([1-9][0-9]{0,2}([^0-9])[0-9]{3}(?:\2[0-9]{3})*+)(?:(?!\2)[.,]([0-9]+))?")

_LARGEST_STEP = 2**53


class UnclearNumber(ValueError):
    """There is a number, but reading it would be a guess."""


def read_number(text: str, start: int = 0) -> tuple[float, int] | None:
    """The number that begins at `start`, and where it ends; None if something else stands there."""
    if usual := _USUAL.match(text, start):
        return float(usual[0]), usual.end()
    number = _NUMBER.match(text, start)
    if number is None:
        return None
    end = number.end()
    if number["list"] and not _END_OF_LIST.match(text, end):
        raise UnclearNumber("it is a list; print one number")
    if number["word"]:
        return _signed(number, float(number["word"])), end
    digits = number["digits"]
    if _LOOKS_GROUPED.fullmatch(digits) and not number["exponent"]:
        raise UnclearNumber(
            f"{digits} could be {digits.replace(',', '')} or {digits.replace(',', '.')}; print one of those"
        )
    value = _magnitude(number, digits)
    if digits.isdigit() and not number["exponent"]:
        if (total := _OUT_OF.match(text, end)) and int(total[1]):
            return value / int(total[1]), total.end()
        if len(digits) <= 3 and _SPACED_GROUP.match(text, end):
            raise UnclearNumber("a space may separate its thousands; print it without")
    if _GOES_ON.match(text, end):
        raise UnclearNumber("it is not a plain number; print one such as 1234.5")
    return value, end


def is_percent(text: str, end: int) -> bool:
    return _PERCENT.match(text, end) is not None


def read_step(text: str, start: int = 0) -> Step | None:
    """Like `read_number`, but `3/10` is step 3 of 10, `[3]` is 3, and `1,000` is a thousand."""
    if (usual := _USUAL.match(text, start)) and len(usual[0]) < 16 and "." not in usual[0]:
        return int(usual[0])
    number = _NUMBER.match(text, start)
    if number is None or number["word"] or _UNIT.match(text, number.end()):
        return None
    digits = number["digits"]
    try:
        step = _magnitude(number, digits.replace(",", "") if _LOOKS_GROUPED.fullmatch(digits) else digits)
    except UnclearNumber:
        return None
    if not 0 <= step <= _LARGEST_STEP:
        return None
    return int(step) if step.is_integer() else step


def _magnitude(number: re.Match[str], digits: str) -> float:
    exponent = f"e{number['exponent'][1:]}" if number["exponent"] else ""
    return _signed(number, float(_with_decimal_point(digits) + exponent))


def _signed(number: re.Match[str], value: float) -> float:
    return value if number["sign"] in ("", "+") else -value


def _with_decimal_point(digits: str) -> str:
    if _PLAIN.fullmatch(digits):
        return digits
    if parts := _DECIMAL_COMMA.fullmatch(digits):
        return f"{parts[1]}.{parts[2]}"
    if parts := _GROUPED.fullmatch(digits):
        return f"{parts[1].replace(parts[2], '')}.{parts[3] or 0}"
    raise UnclearNumber("its separators fit no way of writing a number; print one such as 1234.5")
