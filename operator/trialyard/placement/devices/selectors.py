"""DRA's selectors, which are CEL. Quantities and versions go through it as bytes that say which they are."""

import json
import re
from collections.abc import Callable
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any

from trialyard.api.base import Json
from trialyard.api.units import parse_quantity

_VERSION = re.compile(r"(\d+)\.(\d+)\.(\d+)(?:-([-.\w]+))?(?:\+[-.\w]+)?")
_INDEX = re.compile(r"""(?:attributes|capacity)\s*(?:\[\s*['"]([^'"]+)['"]\s*\]|\.(\w+))""")


class NoSuchField(Exception):
    """kube-scheduler gives up the allocation for this, and does not just pass over the device."""


def describe(driver: str, device: Json) -> str:
    """All that a selector sees of a device in a ResourceSlice, as text that keys a cache."""
    seen = {key: device.get(key) for key in ("attributes", "capacity", "allowMultipleAllocations")}
    return json.dumps({"driver": driver, **seen}, sort_keys=True)


@lru_cache(maxsize=2**17)
def _verdict(expression: str, description: str) -> bool | str:
    if (program := _compiled(expression)) is None:
        return True
    try:
        result = program.eval(data={"device": _device(expression, json.loads(description))}).value()
    except RuntimeError:
        return True
    if isinstance(result, str) and result.startswith("NOT_FOUND"):
        return result.rpartition(":")[2].strip()
    return result is not False


def selects(expression: str, description: str) -> bool:
    """An expression that this runtime cannot evaluate selects every device: kube-scheduler then decides."""
    verdict = _verdict(expression, description)
    if isinstance(verdict, str):
        raise NoSuchField(verdict)
    return verdict


def _device(expression: str, described: Json) -> Json:
    # A domain that a device lacks reads as empty, though `in` says that it is not there.
    named = {index or field for index, field in _INDEX.findall(expression)}
    domains = [each for each in named if not re.search(rf"""{re.escape(each)}['"]\s+in\s""", expression)]
    device = {
        "driver": described["driver"],
        "allowMultipleAllocations": bool(described["allowMultipleAllocations"]),
    }
    for part in ("attributes", "capacity"):
        device[part] = {domain: {} for domain in domains}
        for key, typed in (described[part] or {}).items():
            domain, _, name = key.rpartition("/")
            device[part].setdefault(domain or described["driver"], {})[name] = _value(typed)
    return device


def _value(typed: Json) -> object:
    if "value" in typed:
        return _quantity(parse_quantity(typed["value"]))
    return _version(typed["version"]) if "version" in typed else next(iter(typed.values()), None)


def _quantity(amount: Fraction) -> bytes:
    return f"q{amount}".encode()


def _version(text: str) -> bytes:
    if not _VERSION.fullmatch(text):
        raise ValueError(f"{text} is not a version")
    return f"v{text.partition('+')[0]}".encode()


def _read(value: bytes) -> Any:
    """In a form that orders as Kubernetes orders it."""
    text = value[1:].decode()
    if value.startswith(b"q"):
        return Fraction(text)
    numbers, _, preview = text.partition("-")
    words = [(0, int(each), "") if each.isdigit() else (1, 0, each) for each in preview.split(".")]
    return *map(int, numbers.split(".")), not preview, words


def _is_quantity(text: str) -> bool:
    try:
        parse_quantity(text)
    except ValueError:
        return False
    return True


# Kubernetes' additions to CEL, by their signatures. A leading dot makes one a method.
_FUNCTIONS: dict[str, Callable[..., object]] = {
    "quantity STRING BYTES": lambda text: _quantity(parse_quantity(text)),
    "isQuantity STRING BOOL": _is_quantity,
    "semver STRING BYTES": _version,
    "isSemver STRING BOOL": lambda text: bool(_VERSION.fullmatch(text)),
    ".compareTo BYTES BYTES INT": lambda a, b: (_read(a) > _read(b)) - (_read(a) < _read(b)),
    ".isGreaterThan BYTES BYTES BOOL": lambda a, b: _read(a) > _read(b),
    ".isLessThan BYTES BYTES BOOL": lambda a, b: _read(a) < _read(b),
    ".add BYTES BYTES BYTES": lambda a, b: _quantity(_read(a) + _read(b)),
    ".sub BYTES BYTES BYTES": lambda a, b: _quantity(_read(a) - _read(b)),
    ".isInteger BYTES BOOL": lambda a: _read(a).denominator == 1,
    ".asInteger BYTES INT": lambda a: int(_read(a)),
    ".asApproximateFloat BYTES DOUBLE": lambda a: float(_read(a)),
    ".major BYTES INT": lambda a: _read(a)[0],
    ".minor BYTES INT": lambda a: _read(a)[1],
    ".patch BYTES INT": lambda a: _read(a)[2],
}


@lru_cache(maxsize=1024)
def _compiled(expression: str) -> Any:
    try:
        return _environment().compile(expression)
    except RuntimeError:
        return None


@cache
def _environment() -> Any:
    # A cluster without DRA never loads it.
    from cel_expr_python import cel
    from cel_expr_python.ext import ext_bindings, ext_lists, ext_optional, ext_strings

    functions = []
    for signature, body in _FUNCTIONS.items():
        name, *types = signature.split()
        *parameters, result = (getattr(cel.Type, each) for each in types)
        overload = cel.Overload(signature, result, parameters, is_member=name.startswith("."), impl=body)
        functions.append(cel.FunctionDecl(name.removeprefix("."), [overload]))
    extensions = [
        ext_bindings.ExtBindings(),
        ext_lists.ExtLists(),
        ext_optional.ExtOptional(),
        ext_strings.ExtStrings(),
    ]
    return cel.NewEnv(variables={"device": cel.Type.DYN}, extensions=extensions, functions=functions)
