"""Makes a trial's new parameters hold in an optimizer and a schedule that a checkpoint has overwritten."""

from __future__ import annotations

import copy
import warnings
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import Any

from torch import Tensor
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler, ReduceLROnPlateau

from trialyard_sdk._errors import TrialError

__all__ = ["set_rates"]

_GROUP_RATES = ("lr", "initial_lr", "max_lr", "min_lr", "swa_lr")
# torch's schedulers, then GreedyLR of Transformers and those of timm.
_SCHEDULER_RATES = ("base_lrs", "max_lrs", "_last_lr", "_init_lrs", "base_values")
# Named one by one, since some optimizers also keep what they have learned in their groups.
_SETTINGS = (
    *("weight_decay", "momentum", "base_momentum", "max_momentum", "dampening", "nesterov"),
    *("betas", "eps", "alpha", "rho", "lr_decay", "momentum_decay"),
)


def set_rates(
    optimizer: Optimizer,
    scheduler: Any = None,
    *,
    lr: float | Sequence[float] | None = None,
    weight_decay: float | Sequence[float] | None = None,
) -> None:
    """Call it before training: at the first start too, and after loading both states from a checkpoint.

    `lr` is the rate that the schedule starts from or, under OneCycleLR and CyclicLR, its peak. The schedule
    keeps its place. One number is for the group with the largest value, and the others keep their ratio to
    it, so a group without weight decay stays without. A list has a number for each parameter group.
    """
    groups = optimizer.param_groups
    if lr is not None:
        old = [_base_rate(group, number, scheduler) for number, group in enumerate(groups)]
        _rescale(groups, [scheduler], old, _for_each_group("lr", lr, old if any(old) else [1] * len(old)))
    if weight_decay is not None:
        shares = [float(group.get("weight_decay", 0)) for group in groups]
        if not any(shares):
            # Nothing tells which groups were meant to decay. By custom, biases and norms do not.
            matrices = [any(weights.ndim > 1 for weights in group["params"]) for group in groups]
            shares = [float(has or not any(matrices)) for has in matrices]
        for group, value in zip(groups, _for_each_group("weight_decay", weight_decay, shares)):
            group["weight_decay"] = value


class ProgramSettings:
    """An optimizer's and its schedulers' settings as the program made them, noted before a restore."""

    def __init__(self, optimizer: Optimizer, schedulers: Sequence[Any]) -> None:
        self._optimizer, self._schedulers = optimizer, schedulers
        note_base_rates(optimizer)
        self._groups = [
            {key: copy.deepcopy(group[key]) for key in (*_GROUP_RATES, *_SETTINGS) if key in group}
            for group in optimizer.param_groups
        ]
        self._states = [copy.deepcopy(each.state_dict()) for each in schedulers if _counts_steps(each)]

    def put_back(self) -> None:
        """After the restore. A schedule is stepped anew to its place, so its own parameters hold too."""
        groups = self._optimizer.param_groups
        replayable = bool(self._schedulers) and len(self._states) == len(self._schedulers)
        for group, settings in zip(groups, self._groups):
            group.update({key: settings[key] for key in settings if replayable or key in _SETTINGS})
        if not replayable:
            old = [float(group.get("initial_lr", group["lr"])) for group in groups]
            new = [float(settings["initial_lr"]) for settings in self._groups]
            _rescale(groups, self._schedulers, old, new + old[len(new) :])
            return
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message=r".*`optimizer\.step\(\)`")
            for scheduler, state in zip(self._schedulers, self._states):
                taken = _steps_taken(scheduler)
                scheduler.load_state_dict(state)
                for _ in range(taken - _steps_taken(scheduler)):
                    scheduler.step()


def note_base_rates(optimizer: Optimizer) -> None:
    """As most schedulers do. Without it, a checkpoint does not say how far a rate has been lowered."""
    for group in optimizer.param_groups:
        if group.get("lr") is not None:
            group.setdefault("initial_lr", float(group["lr"]))


def _counts_steps(scheduler: Any) -> bool:
    return all(
        isinstance(each, LRScheduler) and not isinstance(each, ReduceLROnPlateau)
        for each in _with_parts(scheduler)
    )


def _steps_taken(scheduler: Any) -> int:
    # ChainedScheduler has no count of its own.
    return int(next(each.last_epoch for each in _with_parts(scheduler) if hasattr(each, "last_epoch")))


def _with_parts(scheduler: Any) -> Iterator[Any]:
    if scheduler is not None:
        # Accelerate wraps a scheduler.
        yield (scheduler := getattr(scheduler, "scheduler", scheduler))
        for part in getattr(scheduler, "_schedulers", ()):
            yield from _with_parts(part)


def _base_rate(group: dict[str, Any], number: int, scheduler: Any) -> float:
    peaks = (each.max_lrs[number] for each in _with_parts(scheduler) if hasattr(each, "step_ratio"))
    return float(next(peaks, group.get("max_lr", group.get("initial_lr", group["lr"]))))


def _floor(scheduler: Any) -> float:
    """What the cosine that is now in force descends to, which does not move with the rate."""
    scheduler = next(_with_parts(scheduler), None)
    if hasattr(scheduler, "_milestones"):
        return _floor(scheduler._schedulers[bisect_right(scheduler._milestones, scheduler.last_epoch)])
    return float(getattr(scheduler, "eta_min", 0))


def _for_each_group(name: str, given: Any, shares: Sequence[float]) -> list[float]:
    if not isinstance(given, (list, tuple)):
        return [float(given) * (share / max(shares)) for share in shares]
    if len(given) != len(shares):
        raise TrialError(f"{name} has {len(given)} values, but the optimizer {len(shares)} parameter groups")
    return [float(value) for value in given]


def _rescale(
    groups: list[dict[str, Any]], schedulers: Sequence[Any], old: Sequence[float], new: Sequence[float]
) -> None:
    def moved(value: Any, number: int, floor: float = 0) -> Any:
        span = old[number] - floor
        result = floor + (new[number] - floor) * ((float(value) - floor) / span if span else 1)
        return value.new_tensor(result) if isinstance(value, Tensor) else result

    floor = max(map(_floor, schedulers), default=0)
    for number, group in enumerate(groups):
        group.setdefault("initial_lr", float(group["lr"]))
        rate = moved(group["lr"], number, floor)
        group.update({key: moved(group[key], number) for key in _GROUP_RATES[1:] if key in group})
        group["lr"] = group["lr"].copy_(rate) if isinstance(rate, Tensor) else rate
    for part in (part for scheduler in schedulers for part in _with_parts(scheduler)):
        for key in _SCHEDULER_RATES:
            if hasattr(part, key):
                under = floor if key == "_last_lr" else 0
                setattr(part, key, [moved(each, n, under) for n, each in enumerate(getattr(part, key))])
