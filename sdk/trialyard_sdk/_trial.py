"""The object that a training function is given."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol, SupportsFloat

from trialyard_sdk._environment import path_variable
from trialyard_sdk._errors import TrialError
from trialyard_sdk._numbers import plain_metrics, plain_step
from trialyard_sdk._protocol import Assignment

Save = Callable[[Path], object]


class Reporter(Protocol):
    """Where a trial's reports go, which depends on the process's role."""

    def report(self, step: float, metrics: dict[str, float], save: Save | None) -> None: ...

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
        self.params: dict[str, Any] = {**(defaults or {}), **assignment.params}
        #: Whether the checkpoint in `restore_dir` was made under other parameters.
        self.params_changed: bool = assignment.params_changed
        #: The checkpoint to go on from, if any. Other trials may read it too: never write there.
        self.restore_dir: Path | None = assignment.restore_dir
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

    @property
    def should_stop(self) -> bool:
        """True once the trial is stopped, paused, replaced or at `maxSteps`, and what is needed is saved."""
        return self._reported >= self._last_step or self._reporter.should_stop()

    def steps(self) -> Iterator[int]:
        """Counts from the step after the restored one, until `maxSteps` or `should_stop`."""
        self._counted_by_loop = True
        while self.step < self._loop_steps and not self.should_stop:
            self.step = step = int(self.step) + 1
            yield step

    def report(
        self,
        metrics: Mapping[str, SupportsFloat],
        save: Save | None = None,
        *,
        step: SupportsFloat | None = None,
    ) -> None:
        """Records `metrics` at `step`: by default the step of `steps()`, else one after the last.

        `save(folder)` is called before this returns, and only if a checkpoint is needed.
        """
        try:
            if step is not None:
                at = plain_step(step)
            else:
                at = self.step if self._counted_by_loop else self.step + 1
            if self._reported >= self._last_step and at > self._reported:
                return
            self._reporter.report(at, plain_metrics(metrics), save)
        except TrialError as error:
            # Kept, so that the status has the cause even if a framework wraps or swallows it.
            self._failure = self._failure or error
            raise
        self._reported = at
        if not self._counted_by_loop:
            self.step = at

    def __repr__(self) -> str:
        return f"Trial(name={self.name!r}, step={self.step}, params={self.params})"
