"""Quantities and durations as users write them."""

import re
from fractions import Fraction

_DECIMAL = r"([0-9]+(\.[0-9]*)?|\.[0-9]+)"
_SUFFIX = r"([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?"
# Both patterns also go into the CRDs, so they keep to what Go and Python read alike.
QUANTITY_PATTERN = f"^{_DECIMAL}{_SUFFIX}$"
DURATION_PATTERN = r"^([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h|d)){1,4}$"

_QUANTITY = re.compile(f"(?P<number>[+-]?{_DECIMAL})(?P<suffix>{_SUFFIX})")
_MULTIPLES = {
    "": Fraction(1),
    **{letter: Fraction(1, 1000**power) for power, letter in enumerate("mun", 1)},
    **{letter: Fraction(1000**power) for power, letter in enumerate("kMGTPE", 1)},
    **{f"{letter}i": Fraction(1024**power) for power, letter in enumerate("KMGTPE", 1)},
}
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}


def parse_quantity(quantity: int | float | str) -> Fraction:
    """The exact amount of a Kubernetes quantity such as `2`, `0.5`, `500m` or `1Gi`."""
    if not isinstance(quantity, str):
        # Through its text, so that 0.1 is a tenth and not the nearest binary fraction.
        return Fraction(str(quantity))
    match = _QUANTITY.fullmatch(quantity)
    if match is None:
        raise ValueError(f"{quantity!r} is not a quantity such as 2, 0.5, 500m or 1Gi")
    suffix = match["suffix"]
    multiple = _MULTIPLES[suffix] if suffix in _MULTIPLES else Fraction(10) ** int(suffix[1:])
    return Fraction(match["number"]) * multiple


def seconds(duration: str) -> float:
    """The length of a duration such as `90s`, `1h30m` or `7d`."""
    if not re.fullmatch(DURATION_PATTERN, duration):
        raise ValueError(f"{duration!r} is not a duration such as 90s, 10m, 1h30m or 7d")
    return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(r"([\d.]+)([a-z]+)", duration))
