"""Rank 0 makes one turn's checkpoints, with the other ranks, and has those removed that are let go."""

from __future__ import annotations

import time
from collections import deque
from pathlib import Path

from trialyard_sdk import _checkpoints
from trialyard_sdk._errors import StorageError, warn
from trialyard_sdk._protocol import Answer, Assignment
from trialyard_sdk._rank_connections import RankConnections
from trialyard_sdk._store import Store
from trialyard_sdk._trial import Save

# Time for a network volume to come back, or for old checkpoints to be removed from a full one.
_RETRY_SECONDS = (0.2, 1.0)


class CheckpointWriter:
    def __init__(
        self,
        assignment: Assignment,
        folder: Path,
        store: Store,
        ranks: RankConnections,
        cleaner: _checkpoints.CheckpointCleaner,
    ) -> None:
        self._turn = assignment.attempt, assignment.turn
        self._folder, self._store, self._ranks, self._cleaner = folder, store, ranks, cleaner
        self._unstored: deque[int] = deque()
        self._kept: frozenset[str] | None = None

    def write(self, seq: int, step: float, save: Save, retry: bool = True) -> str:
        """Returns the checkpoint's name. Nothing is left of one that fails."""
        name = _checkpoints.checkpoint_name((*self._turn, seq))
        # Other ranks may still wait inside the `save` that failed here.
        for delay in _RETRY_SECONDS if retry and not self._ranks.joined else ():
            try:
                return self._write_once(name, seq, step, save)
            except StorageError as error:
                warn(f"{error}; trying again")
                time.sleep(delay)
        return self._write_once(name, seq, step, save)

    def discard(self, name: str) -> None:
        self._store.discard(self._folder / name)

    def clean_up(self, answer: Answer) -> None:
        """Lists the folder only when the answer can have made something in it obsolete."""
        if answer.keep is None:
            return
        changed, self._kept = answer.keep != self._kept, answer.keep
        while self._unstored and self._unstored[0] <= answer.stored:
            self._unstored.popleft()
            changed = True
        if changed:
            self._cleaner.clean_up(self._folder, answer.keep, (*self._turn, answer.stored))

    def _write_once(self, name: str, seq: int, step: float, save: Save) -> str:
        try:
            self._store.write(self._folder / name, step, save, self._ranks)
        except Exception:
            self.discard(name)
            raise
        self._unstored.append(seq)
        return name
