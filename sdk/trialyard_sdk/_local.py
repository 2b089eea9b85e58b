"""Reporters for a process that has no operator to report to."""

from __future__ import annotations

from trialyard_sdk._environment import is_first_rank
from trialyard_sdk._errors import TrialError
from trialyard_sdk._trial import Save


class PrintingReporter:
    """Outside a cluster."""

    def report(self, step: float, metrics: dict[str, float], save: Save | None) -> None:
        if is_first_rank():
            print(f"step={step}", *(f"{name}={value}" for name, value in metrics.items()), flush=True)

    def save_last(self, save: Save, *, own_loop: bool) -> None:
        pass

    def should_stop(self) -> bool:
        return False


class ChildReporter:
    """In a child of a rank: it may read the trial, and nothing more."""

    def report(self, step: float, metrics: dict[str, float], save: Save | None) -> None:
        raise TrialError(
            "report was called in a child of the process that holds the trial. Report from that "
            "process, or start the ranks with torchrun and let each take the trial itself"
        )

    def save_last(self, save: Save, *, own_loop: bool) -> None:
        pass

    def should_stop(self) -> bool:
        return False
