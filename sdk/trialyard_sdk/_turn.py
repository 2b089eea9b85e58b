"""Rank 0's reporter for one turn: when to save, when to wait for a decision, and when to stop."""

from __future__ import annotations

import math
import os
from collections import deque
from time import monotonic

from trialyard_sdk import _checkpoints
from trialyard_sdk._environment import seconds_variable
from trialyard_sdk._errors import TrialError, warn
from trialyard_sdk._protocol import PAUSE, STOP, Answer, Assignment, Objective
from trialyard_sdk._rank_connections import RankConnections
from trialyard_sdk._report_sender import ReportSender
from trialyard_sdk._sigterm import Termination
from trialyard_sdk._trial import Save

_CHECKPOINT_SECONDS = 300.0


def is_new_best(objective: Objective, value: float, best: float | None) -> bool:
    if objective.summary != "best" or not math.isfinite(value):
        return False
    if best is None or not math.isfinite(best):
        return True
    return value > best if objective.mode == "max" else value < best


class Turn:
    def __init__(
        self,
        assignment: Assignment,
        sender: ReportSender,
        ranks: RankConnections,
        cleaner: _checkpoints.CheckpointCleaner,
        termination: Termination,
    ) -> None:
        self.assignment = assignment
        self._sender, self._ranks, self._cleaner, self._termination = sender, ranks, cleaner, termination
        self._best = assignment.best
        self._save_every = seconds_variable("CHECKPOINT_SECONDS", _CHECKPOINT_SECONDS)
        self._saved_at = monotonic()
        self._program_saves = False
        #: Stopping now would lose a reported step that the program could have saved.
        self._unsaved = False
        self._stopped = False
        self._unstored_saves: deque[int] = deque()
        self._kept: frozenset[str] | None = None
        self.delivery = sender.open(assignment, self._clean_up)

    @property
    def interrupted(self) -> bool:
        # An elastic trial outlives a rank other than 0.
        return self._termination.requested or (bool(self._ranks.leaving) and not self.assignment.elastic)

    def should_stop(self) -> bool:
        # Several processes may change their mind only together, in `report`.
        if not self._stopped and self._may_stop() and not self._ranks.expected:
            self._stopped = True
        return self._stopped

    def report(self, step: float, metrics: dict[str, float], save: Save | None) -> None:
        if self._stopped:
            return
        self._ranks.await_all()
        leaving = self._ranks.leaving
        if self.delivery.action != STOP:
            self._record(step, metrics, save, someone_leaves=bool(leaving))
        self._stopped = self._may_stop()
        if self._ranks.joined:
            # When torchrun re-forms an elastic group, a worker that exited 0 would end it for good.
            alone = self.assignment.elastic and self.delivery.action not in (PAUSE, STOP)
            everyone = self._stopped and not alone
            interrupted = everyone and self.interrupted
            self._ranks.send_decision(step, everyone, interrupted, frozenset() if self._unsaved else leaving)

    def _may_stop(self) -> bool:
        action = self.delivery.action
        return action == STOP or ((action == PAUSE or self.interrupted) and not self._unsaved)

    def _record(
        self, step: float, metrics: dict[str, float], save: Save | None, someone_leaves: bool
    ) -> None:
        assignment, decide_at = self.assignment, self.delivery.decide_at
        new_best = self._note_objective(metrics)
        decide = decide_at is not None and step >= decide_at
        checkpoint = None
        if assignment.checkpoint_dir:
            required = decide and assignment.save_at_decision
            if required and save is None:
                raise TrialError(
                    f"the scheduler needs a checkpoint at step {step}, but report was given no save: "
                    "call report(metrics, save=lambda folder: ...), and load trial.restore_dir at the start",
                    "NoCheckpoint",
                )
            wanted = self._ranks.all_present and (new_best or someone_leaves or self._checkpoint_due(step))
            if save and (required or wanted):
                checkpoint = self._save(step, save)
            self._program_saves = self._program_saves or save is not None
            self._unsaved = self._program_saves and self._ranks.all_present and checkpoint is None
        self._sender.send(self.delivery, step, metrics, checkpoint, decide)

    def _note_objective(self, metrics: dict[str, float]) -> bool:
        objective = self.assignment.objective
        if objective is None:
            return False
        if objective.metric not in metrics:
            raise TrialError(
                f"a report lacks the objective {objective.metric!r}; it holds "
                f"{', '.join(list(metrics)[:20]) or 'nothing'}. Add it to every report, "
                "or change objective.metric",
                "NoMetric",
            )
        if not is_new_best(objective, metrics[objective.metric], self._best):
            return False
        self._best = metrics[objective.metric]
        return True

    def _checkpoint_due(self, step: float) -> bool:
        assignment = self.assignment
        return (
            self.delivery.action == PAUSE
            or self.interrupted
            or (assignment.save_last and step >= (assignment.max_steps or math.inf))
            or monotonic() - self._saved_at >= self._save_every
        )

    def _save(self, step: float, save: Save) -> str:
        assignment, seq = self.assignment, self._sender.next_seq(self.delivery)
        assert assignment.checkpoint_dir is not None
        name = _checkpoints.checkpoint_name((assignment.attempt, assignment.turn, seq))
        partial = assignment.checkpoint_dir / (name + _checkpoints.PARTIAL)
        _checkpoints.begin(partial)
        try:
            self._ranks.order_save(step, partial.name)
            _checkpoints.fill(partial, save)
            self._ranks.await_saves()
            if not os.listdir(partial):
                warn(f"save wrote nothing into {partial}, so there will be nothing to restore")
            _checkpoints.complete(partial)
        except Exception:
            _checkpoints.discard(partial)
            raise
        self._saved_at = monotonic()
        self._unstored_saves.append(seq)
        return name

    def _clean_up(self, answer: Answer) -> None:
        """Lists the folder only when the answer can have made something in it obsolete."""
        assignment = self.assignment
        if answer.keep is None or assignment.checkpoint_dir is None:
            return
        changed, self._kept = answer.keep != self._kept, answer.keep
        while self._unstored_saves and self._unstored_saves[0] <= answer.stored:
            self._unstored_saves.popleft()
            changed = True
        if changed:
            last_stored = (assignment.attempt, assignment.turn, answer.stored)
            self._cleaner.clean_up(assignment.checkpoint_dir, answer.keep, last_stored)
