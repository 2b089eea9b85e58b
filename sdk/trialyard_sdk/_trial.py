"""The object that a training function is given."""

from __future__ import annotations

import math
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn, Protocol, SupportsFloat

from trialyard_sdk._environment import path_variable
from trialyard_sdk._errors import SKIPPED, Skip, TrialError, warn
from trialyard_sdk._numbers import plain_metrics, plain_step
from trialyard_sdk._params import Params
from trialyard_sdk._protocol import Assignment

Save = Callable[[Path], object]


class Reporter(Protocol):
    """Where a trial's reports go, which depends on the process's role."""

    def report(self, step: float, metrics: dict[str, float], save: Save | None) -> None: ...

    def save_last(self, save: Save, *, own_loop: bool) -> None:
        """Training has ended at the last reported step. Saves it, if that is wanted and not yet done."""

    def should_stop(self) -> bool: ...


class Trial:
    """One run of the program with one set of parameters. `run` and `current` make it."""

    def __init__(
        self,
        assignment: Assignment,
        reporter: Reporter,
        defaults: Mapping[str, Any] | None = None,
        loop_steps: int | None = None,
    ) -> None:
        self.name: str = assignment.trial
        self.seed: int = assignment.seed
        self._params = Params({**(defaults or {}), **assignment.params})
        #: Whether the checkpoint in `restore_dir` was made under other parameters.
        self.params_changed: bool = assignment.params_changed
        self._restore_dir = assignment.restore_dir
        #: A folder of the trial's own that lasts across attempts; None without storage.
        self.trial_dir: Path | None = assignment.trial_dir
        #: `conf/` on the shared volume; None without storage.
        self.conf_dir: Path | None = path_variable("CONF_DIR")
        self.max_steps: int | None = assignment.max_steps
        #: The step in progress under `steps()`, else the last one reported or restored.
        self.step: float = assignment.start_step
        self._reporter = reporter
        self._loop_steps = self.max_steps or loop_steps or math.inf
        self._last_step = self.max_steps or math.inf
        self._reported = assignment.start_step
        self._counted_by_loop = False
        self._failure: TrialError | None = None
        self._objective = assignment.objective and assignment.objective.metric
        self._further_metrics = set(assignment.objective.further_metrics if assignment.objective else ())
        #: What can still save the last reported step, and whether that step's objective has come.
        self._save: Save | None = None
        self._has_objective = False

    @cached_property
    def params(self) -> dict[str, Any]:
        # OmegaConf refuses a subclass of dict. The copy counts as reading every parameter.
        return dict(self._params) if "omegaconf" in sys.modules else self._params

    @cached_property
    def restore_dir(self) -> Path | None:
        """The checkpoint to go on from, if any. Other trials may read it too: never write there."""
        return self._restore_dir

    def _restores(self) -> bool:
        return "restore_dir" in vars(self)

    @property
    def should_stop(self) -> bool:
        """True once the trial is stopped, paused, replaced or at `maxSteps`, and what is needed is saved."""
        return self._reported >= self._last_step or self._reporter.should_stop()

    def steps(self) -> Iterator[int]:
        """Counts from the step after the restored one, until `maxSteps` or `should_stop`."""
        self._counted_by_loop = True
        thread = threading.get_ident()
        try:
            while self.step < self._loop_steps and not self.should_stop:
                self._save = None  # The model moves on.
                self.step = step = int(self.step) + 1
                yield step
        finally:
            # At a `break` or `return`, before the program changes its model or closes its process group.
            # The garbage collector can get here too, on any thread.
            if threading.get_ident() == thread:
                self._save_last()

    def report(
        self,
        metrics: Mapping[str, SupportsFloat],
        save: Save | None = None,
        *,
        step: SupportsFloat | None = None,
    ) -> None:
        """Records `metrics` at `step`: by default the step of `steps()`, else one after the last.

        `save(folder)` is called only if a checkpoint is needed: before this returns or, if this turns out
        to be the last report, when the loop is left.
        """
        try:
            if step is not None:
                at = plain_step(step)
            else:
                at = self.step if self._counted_by_loop else self.step + 1
            if self._reported >= self._last_step and at > self._reported:
                if self._objective in metrics or self._further_metrics.isdisjoint(metrics):
                    self._save = None
                    return
                # Measured once training is over, so it belongs to the last step.
                at = self._reported
            numbers = plain_metrics(metrics)
            if at != self._reported:
                self._save, self._has_objective = None, False
            earlier, self._save = self._save, None
            if self._objective in numbers and not self._has_objective:
                # One step's metrics may come in several reports, and `save` with any of them.
                save, self._has_objective = save or earlier, True
            elif self._objective not in numbers and not self._further_metrics.isdisjoint(numbers):
                # A constraint that is kept may make this step the best.
                save = save or earlier
            self._reporter.report(at, numbers, save)
        except TrialError as error:
            # Kept, so that the status has the cause even if a framework wraps or swallows it.
            self._failure = self._failure or error
            raise
        self._reported, self._save = at, save or earlier
        if not self._counted_by_loop:
            self.step = at

    def skip(self, why: str) -> NoReturn:
        """Ends the trial as Stopped, reason Skipped: no failure, and never the best. All ranks call it."""
        warn(f"{self.name} is skipped: {why}")
        self._failure = self._failure or TrialError(str(why), SKIPPED)
        raise Skip

    def _save_last(self, *, just_reported: bool = False) -> None:
        save, self._save = self._save, None
        if save and not self._failure:
            own_loop = not just_reported and (not self._counted_by_loop or self.step != self._reported)
            try:
                self._reporter.save_last(save, own_loop=own_loop)
            except TrialError as error:
                self._failure = error

    def __repr__(self) -> str:
        return f"Trial(name={self.name!r}, step={self.step}, params={self._params})"
