"""Turns what a program reports into plain numbers."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from trialyard_sdk._errors import TrialError


def _number(value: Any, what: str) -> float:
    try:
        # NumPy's and torch's scalars, also tensors on a GPU or with a gradient.
        plain = value.item() if hasattr(value, "item") else value
        if not isinstance(plain, (str, bytes)):
            return float(plain)
    except (TypeError, ValueError, RuntimeError, OverflowError):
        pass
    raise TrialError(f"{what} must be one number, not {type(value).__name__} {repr(value)[:80]}")


def plain_metrics(metrics: object) -> dict[str, float]:
    if not isinstance(metrics, Mapping):
        raise TrialError(f'report takes a mapping such as {{"accuracy": 0.9}}, not {type(metrics).__name__}')
    return {
        str(name): value if type(value) is float else _number(value, f"metric {name!r}")
        for name, value in metrics.items()
    }


def plain_step(step: object) -> float:
    number = _number(step, "step")
    if not math.isfinite(number) or number < 0:
        raise TrialError(f"step must be finite and not negative, not {number}")
    return int(number) if number.is_integer() else number
