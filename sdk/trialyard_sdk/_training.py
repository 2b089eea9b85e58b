"""What the frameworks' callbacks share: one run of a framework's loop, as the trial sees it."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from trialyard_sdk import _run
from trialyard_sdk._environment import is_first_rank
from trialyard_sdk._errors import TrialError, warn
from trialyard_sdk._numbers import plain_metrics
from trialyard_sdk._sigterm import Terminated
from trialyard_sdk._trial import Save

EPOCH, GLOBAL_STEP = "epoch", "global_step"


def checked_unit(step: str) -> str:
    if step not in (EPOCH, GLOBAL_STEP):
        raise TrialError(f"step must be {EPOCH!r} or {GLOBAL_STEP!r}, not {step!r}")
    return step


class Training:
    """Every process makes the same calls, whatever metrics it holds."""

    def __init__(self) -> None:
        self.trial = _run.current()
        self.in_cluster = _run._session is not None
        #: How far the model is. None until this process has trained it.
        self.step: float | None = None
        self._reported_step: float | None = None
        self._reported_names: set[str] = set()
        self._on_sigterm = signal.getsignal(signal.SIGTERM)

    @property
    def at_last_step(self) -> bool:
        return self.step is not None and self.step >= self.trial._last_step

    @property
    def reported(self) -> bool:
        return self.step == self._reported_step

    def take_back_sigterm(self) -> None:
        """A framework's own handler leaves with nothing saved where the trial would find it."""
        if self.in_cluster and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, self._on_sigterm)

    def check_resumed(self, resumed: bool, argument: str) -> None:
        if resumed or not self.trial._restore_dir:
            return
        advice = f"pass {argument}=callback.restore_path"
        if self.trial.params_changed:
            self.trial._failure = TrialError(
                f"the trial was given another's checkpoint, and did not load it: {advice}", "NoCheckpoint"
            )
            raise self.trial._failure
        warn(f"training starts again from the beginning; to go on from step {self.trial.step}, {advice}")

    def move_to(self, step: float) -> None:
        self.trial._save = None  # The reported model is gone.
        self.step = min(round(step, 6), self.trial._last_step)

    def report(self, metrics: Mapping[str, Any], save: Save | None = None) -> bool:
        """Returns whether to stop. A metric's first value at a step stands: a later one may be of another
        model or other data."""
        if self.step is None:
            return False
        first = self._reported_step is None
        if not self.reported:
            self._reported_step, self._reported_names = self.step, set()
        numbers: dict[str, float] = {}
        for name, value in metrics.items():
            with suppress(TrialError):  # Frameworks also log text and lists.
                numbers |= {} if name in self._reported_names else plain_metrics({name: value})
        self._reported_names.update(numbers)
        objective = self.trial._objective
        if first and objective and numbers and objective not in numbers and is_first_rank():
            warn(f"the objective {objective!r} is not logged so far; these are: {', '.join(numbers)}")
        if numbers or self.in_cluster:
            self.trial.report(numbers, save, step=self.step)
        if self.trial.should_stop and _interrupted():
            # What follows training in the program is for a model that has finished.
            raise Terminated
        return self.trial.should_stop

    def leave_if_interrupted(self, in_any_process: Callable[[bool], bool], save: Save) -> None:
        """After SIGTERM there is no time to wait for the next evaluation."""
        if self.in_cluster and in_any_process(_interrupted()):
            self.report({}, save)

    def end(self) -> None:
        """Before the framework loads other weights or closes its process group."""
        self.trial._save_last(just_reported=True)


def _interrupted() -> bool:
    return _run._session is not None and _run._session.interrupted
