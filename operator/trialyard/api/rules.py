"""Rules between fields. Each is written twice, side by side: in CEL for the API server, and in Python.

CEL's type checker cannot see a field that takes several types, so rules reach those through `dyn()`.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, ClassVar, Self

from pydantic import ConfigDict, ValidationError, model_validator
from pydantic.alias_generators import to_snake
from pydantic_core import InitErrorDetails, PydanticCustomError

from trialyard.api.base import Json, Model
from trialyard.api.units import seconds

FieldPath = tuple[str | int, ...]
Violation = tuple[FieldPath, str]

VALIDATIONS = "x-kubernetes-validations"
# The error type of a rule that the API server cannot check.
OPERATOR_ONLY = "operator_only"
# Of one rule. A manifest may hold 100,000 mistakes, and wording each is slow.
_MOST_VIOLATIONS = 20


@dataclass(frozen=True)
class Rule:
    """Something that must hold. `field`, dotted, is where the error points; empty for the whole object."""

    field: str
    message: str
    cel: str
    holds: Callable[[Any], object]

    def violations(self, subject: Any) -> Iterator[Violation]:
        if not self.holds(subject):
            yield tuple(filter(None, self.field.split("."))), self.message

    def validation(self) -> Json:
        """Its entry in a CRD's x-kubernetes-validations."""
        where = {"fieldPath": f".{self.field}"} if self.field else {}
        return {"rule": self.cel, "message": self.message, **where}


@dataclass(frozen=True)
class NoneOf:
    """A list of offenders that must be empty. Each `%s` in the message stands for an offender's name."""

    field: str
    message: str
    cel: str
    offenders: Callable[[Any], Iterable[tuple[FieldPath, str]]]
    """Where each is under `field`, and its name."""

    def violations(self, subject: Any) -> Iterator[Violation]:
        for path, name in self.offenders(subject):
            yield (*self.field.split("."), *path), self.message.replace("%s", name)

    def validation(self) -> Json:
        names = ", ".join(["found[0]"] * self.message.count("%s"))
        return {
            "rule": f"size({self.cel}) == 0",
            "message": self.message.replace("%s", "NAME"),
            "messageExpression": f"[{self.cel}].map(found, '{self.message}'.format([{names}]))[0]",
            "fieldPath": f".{self.field}",
        }


@dataclass(frozen=True)
class PythonOnly:
    """A rule that CEL cannot express. The API server takes a violation, and the operator refuses it."""

    violations: Callable[[Any], Iterable[Violation]]


AnyRule = Rule | NoneOf | PythonOnly


def _add_validations(schema: Json, model: type[Any]) -> None:
    validations = [rule.validation() for rule in model.rules if not isinstance(rule, PythonOnly)]
    validations += [
        {**rule.validation(), "rule": f"oldSelf.hasValue() || {rule.cel}", "optionalOldSelf": True}
        for rule in model.rules_if_new
    ]
    validations += map(_only_grown, model.append_only)
    if model.changeable is not None:
        validations += [
            _unchanged(name, model.changeable)
            for name in schema["properties"]
            if not any(each.partition(".")[0] == name for each in model.changeable)
        ]
    if validations:
        schema[VALIDATIONS] = validations


def _unchanged(field: str, changeable: tuple[str, ...]) -> Json:
    return {
        # `in` a list of one is equality, at a cost that the API server can bound for a dyn() value.
        "rule": f"dyn(self).?{field} in [dyn(oldSelf).?{field}]",
        "message": f"cannot be changed (only {', '.join(changeable)} can); delete it and apply it again",
        "fieldPath": f".{field}",
        "reason": "FieldValueForbidden",
    }


def _only_grown(field: str) -> Json:
    """For a list of at most 1,000. CEL has no slices or ranges in Kubernetes 1.30, so digits count."""
    new, old = (f"dyn({each}).?{field}.orValue([])" for each in ("self", "oldSelf"))
    digits = "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]"
    same = f"[100 * a + 10 * b + c].all(i, i >= size({old}) || {new}[i] in [{old}[i]])"
    return {
        "rule": f"{new} in [{old}] || size({new}) > size({old})"
        f" && {digits}.all(a, {digits}.all(b, {digits}.all(c, {same})))",
        "message": "can only grow: keep the entries that it has, and append new ones",
        "fieldPath": f".{field}",
        "reason": "FieldValueForbidden",
    }


class Checked(Model):
    """A model with rules. It reports the violations of all at once, each at its own field."""

    model_config = ConfigDict(json_schema_extra=_add_validations, allow_inf_nan=False)

    rules: ClassVar[tuple[AnyRule, ...]] = ()
    # Only for a new object, so that one from before the limit still opens. `limits.exceeded` checks them.
    rules_if_new: ClassVar[tuple[Rule, ...]] = ()
    # Where set, the API server refuses an update of any other field. `a.b` leaves that to the model of `a`.
    changeable: ClassVar[tuple[str, ...] | None] = None
    # Those of them that are lists to which an update may only append.
    append_only: ClassVar[tuple[str, ...]] = ()

    @model_validator(mode="after")
    def _check_rules(self) -> Self:
        errors = [
            InitErrorDetails(type=_error(rule, message), loc=path, input=None)
            for rule in self.rules
            for path, message in islice(rule.violations(self), _MOST_VIOLATIONS)
        ]
        if errors:
            raise ValidationError.from_exception_data(type(self).__name__, errors)
        return self


def _error(rule: AnyRule, message: str) -> PydanticCustomError:
    kind = OPERATOR_ONLY if isinstance(rule, PythonOnly) else "rule"
    return PydanticCustomError(kind, "{text}", {"text": message})


def above_zero(field: str) -> Rule:
    """For a duration that makes no sense at 0s."""
    return Rule(
        field,
        "must be longer than 0s",
        cel=f"!has(self.{field}) || self.{field}.matches('[1-9]')",
        holds=lambda model: (duration := getattr(model, to_snake(field))) is None or seconds(duration) > 0,
    )


def repeated(names: Iterable[str | None]) -> Iterator[tuple[FieldPath, str]]:
    """The items of a list that have the `name` of an earlier one."""
    seen = set()
    for index, name in enumerate(names):
        if name is not None and name in seen:
            yield (index, "name"), name
        seen.add(name)
