"""What the environment says: where the operator is, and which of a trial's processes this is."""

from __future__ import annotations

import json
import os
import sys
from enum import Enum
from functools import cache
from pathlib import Path
from typing import Any

from trialyard_sdk._errors import TrialError
from trialyard_sdk._protocol import MARKER, Assignment

# Left for child processes, so that one that is not a rank of its own can tell.
_HOLDER = "SDK_HOLDER"


class Role(Enum):
    LOCAL = "not in a cluster"
    RANK_ZERO = "rank 0, which talks to the operator"
    OTHER_RANK = "another rank"
    CHILD = "a child of a rank, such as a data loader's worker"


def variable(name: str) -> str | None:
    return os.environ.get(f"TRIALYARD_{name}") or None


def set_variable(name: str, value: object) -> None:
    if value is None:
        os.environ.pop(f"TRIALYARD_{name}", None)
    else:
        os.environ[f"TRIALYARD_{name}"] = str(value)


def path_variable(name: str) -> Path | None:
    value = variable(name)
    return Path(value) if value else None


def seconds_variable(name: str, default: float) -> float:
    value = variable(name)
    try:
        return default if value is None else float(value)
    except ValueError:
        raise TrialError(f"TRIALYARD_{name} must be a number of seconds, not {value!r}") from None


def step_variable(name: str) -> float | None:
    value = variable(name)
    try:
        return None if value is None else float(value)
    except ValueError:
        raise TrialError(f"TRIALYARD_{name} must be a number of steps, not {value!r}") from None


def announce() -> None:
    if variable("URL") and not variable(_HOLDER):
        print(MARKER, flush=True)


def _process_group() -> Any:
    """torch.distributed, if the program has set it up: then it knows better than the variables."""
    module: Any = sys.modules.get("torch.distributed")
    return module if hasattr(module, "is_initialized") and module.is_initialized() else None


def _integer(*names: str, default: int) -> int:
    for name in names:
        if value := os.environ.get(name):
            try:
                return int(value)
            except ValueError:
                raise TrialError(f"{name} must be a whole number, not {value!r}") from None
    return default


def _position() -> tuple[int, int]:
    # Lightning's children inherit their pod's RANK, and differ from it in LOCAL_RANK alone.
    return _integer("RANK", "NODE_RANK", default=0), max(0, _integer("LOCAL_RANK", default=0))


def is_first_rank() -> bool:
    group = _process_group()
    return bool(group.get_rank() == 0) if group else _position() == (0, 0)


def world_size() -> int:
    """Read anew each time: Lightning starts the other processes after the first has its trial."""
    group = _process_group()
    return int(group.get_world_size()) if group else _integer("WORLD_SIZE", default=1)


def all_in_one_pod() -> bool:
    return _integer("LOCAL_WORLD_SIZE", default=0) == world_size() or not os.environ.get("MASTER_ADDR")


def claim_role() -> Role:
    if not variable("URL"):
        return Role.LOCAL
    pid, position = str(os.getpid()), str(_position())
    holder_pid, _, holder_position = (variable(_HOLDER) or "").partition(" ")
    if holder_position == position and holder_pid != pid:
        return Role.CHILD
    set_variable(_HOLDER, f"{pid} {position}")
    return Role.RANK_ZERO if is_first_rank() else Role.OTHER_RANK


def export(assignment: Assignment) -> None:
    """A warm pod's variables are its first trial's until they are replaced here."""
    params = assignment.variables.get("TRIALYARD_PARAMS")
    if params and variable("PARAMS_FILE") and params != variable("PARAMS"):
        set_variable("PARAMS_FILE", _as_file(params))
    os.environ.update(assignment.variables)
    set_variable("TRIAL_DIR", assignment.trial_dir)
    set_variable("RESTORE_DIR", assignment.restore_dir)
    set_variable("START_STEP", assignment.start_step)
    # These two steer programs that have no SDK.
    set_variable("CHECKPOINT_DIR", None)
    set_variable("UNTIL_STEP", None)


def _as_file(text: str) -> str:
    """The container may have no folder to write to."""
    descriptor = _memory_file()
    os.ftruncate(descriptor, 0)
    os.pwrite(descriptor, text.encode(), 0)
    return f"/proc/{os.getpid()}/fd/{descriptor}"


@cache
def _memory_file() -> int:
    return os.memfd_create("params.json")


def assignment_from_variables() -> Assignment:
    """For a process that hears from no operator."""
    return Assignment(
        trial=variable("TRIAL") or "local",
        params=json.loads(variable("PARAMS") or "{}"),
        seed=int(variable("SEED") or 0),
        variables={},
        start_step=json.loads(variable("START_STEP") or "0"),
        restore_dir=path_variable("RESTORE_DIR"),
        trial_dir=path_variable("TRIAL_DIR"),
    )
