"""The limits, and the kinds of value that several models share, each with its check and its schema."""

import json
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, TypeGuard

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    WithJsonSchema,
)
from pydantic_core import CoreSchema, PydanticCustomError, core_schema

from trialyard.api.base import JSON_TYPES, Json, Value
from trialyard.api.rules import OPERATOR_ONLY, VALIDATIONS
from trialyard.api.units import DURATION_PATTERN, QUANTITY_PATTERN

MAX_TRIALS = 20_000
MAX_SEEDS = 50
MAX_PARAMETERS = 256
MAX_CHOICES = 1_000
MAX_START_VALUES = 100_000
MAX_BUNDLES = 32
MAX_PODS = 1_024
MAX_GPUS = 1_024
MAX_NAME = 63
MAX_COUNT = 1_000_000_000
MAX_VALUE_LENGTH = 4_096
MAX_VALUE_DEPTH = 16
# They travel in a pod's annotations, which may take 256 KiB, beside its parameters.
MAX_FILES_BYTES = 100 * 1024
# Past this, JSON tools that hold every number as a double change an integer.
MAX_EXACT = 2**53 - 1

DNS_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
DNS_SUBDOMAIN = rf"{DNS_LABEL}(\.{DNS_LABEL})*"
LABEL_NAME = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"


@dataclass(frozen=True)
class Matches:
    """A pattern for a string, with what to tell a person who misses it."""

    pattern: str
    message: str
    in_cel: bool = False
    """The API server then shows the message and not the pattern, for a little more work on each write."""

    def check(self, text: str) -> str:
        if not re.fullmatch(self.pattern, text):
            raise ValueError(self.message)
        return text

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_after_validator_function(self.check, handler(source))

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> Json:
        rule = {VALIDATIONS: [{"rule": f"self.matches(r'{self.pattern}')", "message": self.message}]}
        return handler(schema) | {"pattern": self.pattern} | (rule if self.in_cel else {})


@dataclass(frozen=True, eq=False)
class Spellings:
    """An enum that takes more than one spelling of a member."""

    members: Mapping[str, object]

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_after_validator_function(
            self.members.__getitem__,
            core_schema.literal_schema(list(self.members)),
            serialization=core_schema.to_string_ser_schema(when_used="json"),
        )


@dataclass(frozen=True)
class ShapedLike:
    """JSON that is checked and described by a model, but kept as the user wrote it."""

    model: type[BaseModel]

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        def check(value: Json, validate: Callable[[Json], object]) -> Json:
            validate(value)
            return value

        return core_schema.no_info_wrap_validator_function(
            check,
            handler.generate_schema(self.model),
            serialization=core_schema.plain_serializer_function_ser_schema(dict),
        )


def is_number(value: object) -> TypeGuard[int | float]:
    return type(value) is int or (isinstance(value, float) and math.isfinite(value))


def _number(value: object) -> object:
    if not is_number(value):
        raise ValueError("must be a number" + ("; leave out the quotes" if looks_numeric(value) else ""))
    return value


def looks_numeric(value: object) -> bool:
    return isinstance(value, str) and re.fullmatch(r"[-+]?[\d.]+([eE][-+]?\d+)?", value) is not None


def _value(value: object) -> object:
    _check_json(value, MAX_VALUE_DEPTH)
    if isinstance(value, str) and len(value) > MAX_VALUE_LENGTH:
        raise ValueError(f"must have at most {MAX_VALUE_LENGTH} characters")
    if isinstance(value, list | dict) and len(json.dumps(value)) > MAX_VALUE_LENGTH:
        raise PydanticCustomError(
            OPERATOR_ONLY, "must take at most {n} characters as JSON", {"n": MAX_VALUE_LENGTH}
        )
    return value


def _check_json(value: object, depth: int) -> None:
    if isinstance(value, list | dict):
        if not depth:
            raise PydanticCustomError(
                OPERATOR_ONLY, "is nested more than {n} levels deep", {"n": MAX_VALUE_DEPTH}
            )
        if isinstance(value, dict) and not all(isinstance(key, str) for key in value):
            raise ValueError("must have strings as its keys")
        for each in value.values() if isinstance(value, dict) else value:
            _check_json(each, depth - 1)
    elif not (value is None or isinstance(value, bool | str) or is_number(value)):
        raise ValueError("must be a string, a finite number, a boolean, a list, a map or null")


def _quantity(pattern: str, examples: str) -> BeforeValidator:
    def check(value: Any) -> object:
        if isinstance(value, str) and len(value) <= 32 and re.fullmatch(pattern, value):
            return value
        if is_number(value) and value >= 0:
            return value
        negative = is_number(value) or str(value).startswith("-")
        raise ValueError("must not be negative" if negative else f"must be a quantity such as {examples}")

    return BeforeValidator(check)


def _quantity_schema(pattern: str) -> WithJsonSchema:
    return WithJsonSchema({"type": ["number", "string"], "minimum": 0, "maxLength": 32, "pattern": pattern})


# Unlike `float`, a Number keeps an integer an integer.
Number = Annotated[int | float, BeforeValidator(_number)]
Steps = Annotated[int, Field(ge=1, le=MAX_COUNT)]
FractionalSteps = Annotated[Number, Field(ge=0.001, le=MAX_COUNT)]
Trials = Annotated[int, Field(ge=1, le=MAX_TRIALS)]
CheckedValue = Annotated[
    Value, BeforeValidator(_value), WithJsonSchema({"type": JSON_TYPES, "maxLength": MAX_VALUE_LENGTH})
]
Values = Annotated[list[CheckedValue], Field(min_length=1, max_length=MAX_CHOICES)]
Point = Annotated[dict[str, CheckedValue], Field(max_length=MAX_PARAMETERS)]

Quantity = int | float | str
Cpu = Annotated[Quantity, _quantity(QUANTITY_PATTERN, "2, 0.5 or 500m"), _quantity_schema(QUANTITY_PATTERN)]
# Without the suffixes below one: 512m is half a byte, and always a slip for 512Mi.
_MEMORY_PATTERN = QUANTITY_PATTERN.replace("[numk", "[k")
Memory = Annotated[
    Quantity, _quantity(_MEMORY_PATTERN, "512Mi, 4Gi or 2G"), _quantity_schema(_MEMORY_PATTERN)
]

_DURATION = "must be a duration such as 90s, 10m, 1h30m or 7d"


def _duration(value: object) -> object:
    if not isinstance(value, str):
        raise ValueError(_DURATION)
    return value


Duration = Annotated[
    str, Field(max_length=64), Matches(DURATION_PATTERN, _DURATION, in_cel=True), BeforeValidator(_duration)
]

IS_DNS_LABEL = Matches(
    f"^{DNS_LABEL}$", "must be lower-case letters, digits and '-', and start and end with no '-'"
)
Name = Annotated[str, Field(max_length=MAX_NAME), IS_DNS_LABEL]
ObjectName = Annotated[
    str,
    Field(max_length=253),
    Matches(
        f"^{DNS_SUBDOMAIN}$",
        "must be lower-case letters, digits, '-' and '.', with a letter or digit at each end",
    ),
]
LabelKey = Annotated[
    str,
    Field(max_length=317),
    Matches(
        f"^({DNS_SUBDOMAIN}/)?{LABEL_NAME}$", "must be a label's key, such as topology.kubernetes.io/zone"
    ),
]
LabelValue = Annotated[
    str,
    Matches(
        f"^({LABEL_NAME})?$",
        "must be at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end",
    ),
]
