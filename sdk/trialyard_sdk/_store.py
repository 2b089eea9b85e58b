"""Where a trial's checkpoints and its own folder are kept: a shared volume, or a bucket."""

from __future__ import annotations

import os
from collections.abc import Collection
from pathlib import Path
from typing import Protocol

from trialyard_sdk import _checkpoints
from trialyard_sdk._environment import path_variable, variable
from trialyard_sdk._errors import TrialError, warn
from trialyard_sdk._protocol import Assignment
from trialyard_sdk._rank_connections import RankConnections
from trialyard_sdk._trial import Save


class Store(Protocol):
    def locate(self, assignment: Assignment) -> Assignment:
        """The assignment with the paths that the program is to see."""

    def open(self, assignment: Assignment, rank_zero: bool) -> None:
        """A turn begins: those paths come to exist."""

    def close(self) -> None:
        """The turn has ended."""

    def write(self, checkpoint: Path, step: float, save: Save, ranks: RankConnections) -> None:
        """Rank 0 makes a checkpoint, with the others."""

    def follow(self, folder: Path, order: str, save: Save | None) -> None:
        """Another rank does what `write` orders."""

    def discard(self, checkpoint: Path) -> None: ...

    def names(self, folder: Path) -> Collection[str]: ...


def store_from_variables() -> Store:
    url, disk = variable("STORAGE_URL"), path_variable("STORAGE_DIR")
    if not (url and disk):
        return VolumeStore()
    from trialyard_sdk._bucket_store import BucketStore

    return BucketStore(url, disk)


class VolumeStore:
    def locate(self, assignment: Assignment) -> Assignment:
        return assignment

    def open(self, assignment: Assignment, rank_zero: bool) -> None:
        if rank_zero and assignment.trial_dir:
            _checkpoints.make_trial_dir(assignment.trial_dir)
        if rank_zero and assignment.restore_dir and not assignment.restore_dir.is_dir():
            raise TrialError(
                f"the checkpoint {assignment.restore_dir} is missing: it was removed, "
                "or the claim is not one volume shared by all nodes",
                "CheckpointMissing",
            )

    def close(self) -> None:
        pass

    def write(self, checkpoint: Path, step: float, save: Save, ranks: RankConnections) -> None:
        partial = checkpoint.with_suffix(_checkpoints.PARTIAL)
        _checkpoints.begin(partial)
        ranks.order_save(step, partial.name)
        _checkpoints.fill(partial, save)
        ranks.await_saves()
        with _checkpoints.writing_to(partial):
            if not os.listdir(partial):
                warn(f"save wrote nothing into {partial}, so there will be nothing to restore")
        _checkpoints.complete(partial)

    def follow(self, folder: Path, order: str, save: Save | None) -> None:
        if save:
            _checkpoints.fill(folder / order, save)

    def discard(self, checkpoint: Path) -> None:
        _checkpoints.discard(checkpoint)

    def names(self, folder: Path) -> Collection[str]:
        return os.listdir(folder)
