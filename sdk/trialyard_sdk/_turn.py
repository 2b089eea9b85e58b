"""Rank 0's reporter for one turn: it saves, sends the report, and learns whether to stop."""

from __future__ import annotations

import math
from collections.abc import Callable
from time import monotonic

from trialyard_sdk._checkpoint_writer import CheckpointWriter
from trialyard_sdk._checkpoints import CheckpointCleaner
from trialyard_sdk._environment import seconds_variable
from trialyard_sdk._errors import StorageError, TrialError, describe, warn
from trialyard_sdk._protocol import PAUSE, STOP, Assignment
from trialyard_sdk._rank_connections import RankConnections
from trialyard_sdk._report_sender import ReportSender
from trialyard_sdk._save_policy import SavePolicy
from trialyard_sdk._sigterm import Termination
from trialyard_sdk._store import Store
from trialyard_sdk._trial import Save

_CHECKPOINT_SECONDS = 300.0


class Turn:
    def __init__(
        self,
        assignment: Assignment,
        sender: ReportSender,
        store: Store,
        ranks: RankConnections,
        cleaner: CheckpointCleaner,
        termination: Termination,
    ) -> None:
        self.assignment = assignment
        self._sender, self._ranks, self._termination = sender, ranks, termination
        save_every = seconds_variable("CHECKPOINT_SECONDS", _CHECKPOINT_SECONDS)
        self._policy = SavePolicy(assignment, save_every, monotonic())
        folder = assignment.checkpoint_dir
        self._writer = CheckpointWriter(assignment, folder, store, ranks, cleaner) if folder else None
        self._program_saves = False
        #: Whether the program has looked for a checkpoint to go on from.
        self.restores: Callable[[], bool] = lambda: False
        #: Stopping now would lose a reported step that the program could have saved.
        self._unsaved = False
        self._stopped = False
        #: The last reported step.
        self._step: float | None = None
        #: The checkpoint of that step, if it has one.
        self._checkpoint: str | None = None
        #: The same, if it was saved after the report, so that the operator has yet to hear of it.
        self.late_checkpoint: str | None = None
        self.delivery = sender.open(
            assignment, self._writer.clean_up if self._writer else lambda answer: None
        )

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
            if step == self._step and self.delivery.action != STOP:
                # A resumed trial starts after this step, so these metrics would never come.
                self._sender.send(self.delivery, step, metrics, None, decide=False)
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
            decision = {"interrupted": everyone and self.interrupted, "unsaved": self.last_save_due}
            self._ranks.send_decision(step, everyone, frozenset() if self._unsaved else leaving, decision)
        self._policy.note_training_resumed(monotonic())

    def save_last(self, save: Save, *, own_loop: bool) -> None:
        if not (self._writer and self._step is not None and self.last_save_due):
            return
        if own_loop and self._policy.may_have_trained_on(monotonic()):
            return
        with self._ranks.offers_to_save(self._step) as all_offered:
            try:
                if not all_offered:
                    raise TrialError("not all of the trial's processes have ended at it")
                name = self._writer.write(self._sender.next_seq(self.delivery), self._step, save)
                self._checkpoint = self.late_checkpoint = name
                self._unsaved = False
            except StorageError:
                raise
            except Exception as error:
                # The program may have closed what `save` needs. Its result stands all the same.
                warn(f"step {self._step} could not be saved after its report: {describe(error)}")

    @property
    def last_save_due(self) -> bool:
        return self.assignment.save_last and self._unsaved and self._ranks.all_present and not self._stopped

    def _may_stop(self) -> bool:
        action = self.delivery.action
        return action == STOP or ((action == PAUSE or self.interrupted) and not self._unsaved)

    def _record(
        self, step: float, metrics: dict[str, float], save: Save | None, someone_leaves: bool
    ) -> None:
        policy, decide_at = self._policy, self.delivery.decide_at
        policy.note_report(step, metrics, monotonic())
        decide = policy.is_result and decide_at is not None and step >= decide_at
        required = decide and self.assignment.save_at_decision
        if self._writer and required and save is None:
            raise TrialError(
                f"the scheduler needs a checkpoint at step {step}, but report was given no save: "
                "call report(metrics, save=lambda folder: ...), and load trial.restore_dir at the start",
                "NoCheckpoint",
            )
        # A program that could not go on from here is not offered for a pause, and can only be stopped.
        can_resume = save is not None and self._ranks.all_present and self.restores()
        offered, began = decide and self.assignment.may_pause and can_resume, monotonic()
        required = required or offered
        self._settle_checkpoint(step, replaced=policy.is_result and save is not None)
        if self._writer:
            try:
                if save and not self._checkpoint:
                    self._checkpoint = self._save_if_due(self._writer, step, save, required, someone_leaves)
            except Exception:
                # The value counts all the same.
                self._sender.send(self.delivery, step, metrics, None, decide=False)
                raise
            self._program_saves = self._program_saves or save is not None
            self._unsaved = self._program_saves and self._ranks.all_present and not self._checkpoint
        took = monotonic() - began if offered and self._checkpoint else None
        self._sender.send(self.delivery, step, metrics, self._checkpoint, decide or policy.at_goal, took)

    def _settle_checkpoint(self, step: float, replaced: bool) -> None:
        """It serves further reports of its step, unless a new value comes with a `save` of its own."""
        late, self.late_checkpoint = self.late_checkpoint, None
        if late and self._writer and self._step is not None:
            # The program reports again after its loop.
            if step != self._step:
                self._sender.send(self.delivery, self._step, {}, late, decide=False)
            elif replaced:
                self._writer.discard(late)
        if step != self._step or replaced:
            self._step, self._checkpoint = step, None

    def _save_if_due(
        self, writer: CheckpointWriter, step: float, save: Save, required: bool, someone_leaves: bool
    ) -> str | None:
        policy, began = self._policy, monotonic()
        if not (required or self._ranks.all_present):
            return None
        leaves = someone_leaves or self.delivery.action == PAUSE or self.interrupted
        if required or leaves or policy.save_due(began):
            name = writer.write(self._sender.next_seq(self.delivery), step, save)
        elif policy.spare_save_due(began):
            try:
                name = writer.write(self._sender.next_seq(self.delivery), step, save, retry=False)
            except StorageError as error:
                if self._ranks.joined:
                    raise
                # The volume may yet have room for the checkpoint that is needed.
                warn(f"{error}; training goes on")
                policy.note_spare_save(math.inf)
                return None
            policy.note_spare_save(monotonic() - began)
        else:
            return None
        policy.note_save(monotonic())
        return name
