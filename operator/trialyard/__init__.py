"""Trialyard runs hyperparameter tuning jobs on Kubernetes and places their trials."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from trialyard.api.tuningjob import TuningJob
    from trialyard.client.errors import TrialyardError
    from trialyard.client.job import Job, Trial
    from trialyard.client.jobs import get, load, submit
    from trialyard.client.space import Float, Int
    from trialyard.client.tune import tune

__all__ = ["Float", "Int", "Job", "Trial", "TrialyardError", "TuningJob", "get", "load", "submit", "tune"]

# Each is imported when it is first used, so that the operator and the commands pay for none.
_MODULES = {
    "api.tuningjob": ("TuningJob",),
    "client.errors": ("TrialyardError",),
    "client.job": ("Job", "Trial"),
    "client.jobs": ("get", "load", "submit"),
    "client.space": ("Float", "Int"),
    "client.tune": ("tune",),
}


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names:
                return getattr(importlib.import_module(f"trialyard.{module}"), name)
        raise AttributeError(f"module 'trialyard' has no attribute {name!r}")
