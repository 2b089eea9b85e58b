"""`python -m trialyard_sdk.call MODULE:FUNCTION [FILE [ARGUMENTS]]`: the trials of `trialyard.tune`."""

from __future__ import annotations

import importlib.util
import json
import os
import sys
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any

from trialyard_sdk import run


class _StartsJob(BaseException):
    """A script with no `if __name__ == '__main__':` has got as far as the call that started this job."""


class _StandIn(ModuleType):
    """For `trialyard`, which the image need not have, and through which no trial must start a job."""

    def __getattr__(self, name: str) -> Any:
        if name in ("tune", "submit", "get", "load"):
            return _stop
        if name.startswith("__"):
            raise AttributeError(name)
        # Good for `Float(...)`, an annotation and an `except` clause alike.
        return type(name, (Exception,), {"__init__": lambda *_, **__: None})


def _stop(*_: object, **__: object) -> None:
    raise _StartsJob


def main(target: str, file: str | None = None, arguments: str = "[]") -> None:
    name, _, function = target.partition(":")
    sys.modules["trialyard"] = _StandIn("trialyard")
    sys.argv = [file or name, *json.loads(arguments)]
    if file:
        path = os.path.abspath(file)
        spec = importlib.util.spec_from_file_location(name, path, loader=SourceFileLoader(name, path))
    else:
        spec = importlib.util.find_spec(name)
    if spec is None or spec.loader is None:
        raise SystemExit(f"this image has no module {name}")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    with suppress(_StartsJob):
        spec.loader.exec_module(module)
    if not hasattr(module, function):
        raise SystemExit(
            f"importing {name} does not define {function}: "
            "put the script's calls of trialyard under `if __name__ == '__main__':`"
        )
    run(getattr(module, function))


if __name__ == "__main__":
    main(*sys.argv[1:])
