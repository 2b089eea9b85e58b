"""A bucket as a trial's storage. The program sees only folders on the pod's disk, which go once used."""

from __future__ import annotations

import fcntl
import math
import os
import shutil
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from trialyard_sdk import _checkpoints
from trialyard_sdk._bucket import NAME, Bucket, BucketError, Missing, inside
from trialyard_sdk._errors import StorageError, TrialError, warn
from trialyard_sdk._protocol import Assignment
from trialyard_sdk._rank_connections import RankConnections
from trialyard_sdk._trial import Save

# Between two uploads of the trial's folder within a turn: this long, and ten times what the last one took.
_SYNC_SECONDS, _SYNC_FACTOR = 30.0, 10
_SAVING, _UPLOADING, _RESTORED, _RANK_ZERO = ".saving", ".uploading", ".restored", ".rank-zero"


@contextmanager
def _failing_as(reason: str) -> Iterator[None]:
    try:
        yield
    except (BucketError, OSError) as error:
        message = str(error) if isinstance(error, BucketError) else f"the pod's own disk failed: {error}"
        raise (StorageError(message) if reason == "StorageError" else TrialError(message, reason)) from None


def local_files(folder: Path, *, linked_folders: bool) -> dict[str, Path]:
    """A store has no links, so a link stands for what it points to, unless it leads back up."""

    def walk(here: Path, above: tuple[Path, ...]) -> Iterator[Path]:
        for path in here.iterdir():
            if path.is_file():
                yield path
            elif path.is_dir() and (linked_folders or not path.is_symlink()):
                real = path.resolve()
                if not any(each.is_relative_to(real) for each in above):
                    yield from walk(path, (*above, real))

    return {path.relative_to(folder).as_posix(): path for path in walk(folder, (folder.resolve(),))}


def _remove_all(folder: Path, but: str = "") -> None:
    for entry in folder.glob("*"):
        if entry.name != but:
            shutil.rmtree(entry, ignore_errors=True)


class BucketStore:
    """An assignment's paths lie under `disk`, and each stands for the key of the same name."""

    def __init__(self, url: str, disk: Path) -> None:
        self._url, self._disk = url, disk
        self._opened: Bucket | None = None
        self._checked = False
        self._trial_dir: Path | None = None
        self._attempt = 0
        #: The size and time of each file of the trial's folder, as the bucket has it.
        self._synced: dict[str, tuple[int, int]] = {}
        self._sync_due = math.inf

    @property
    def _bucket(self) -> Bucket:
        self._opened = self._opened or Bucket(self._url)
        return self._opened

    def _key(self, path: Path) -> str:
        return path.relative_to(self._disk).as_posix()

    def locate(self, assignment: Assignment) -> Assignment:
        path = assignment.restore_dir
        return assignment._replace(restore_dir=path and self._copy_of(path))

    def open(self, assignment: Assignment, rank_zero: bool) -> None:
        if not self._checked:
            with _failing_as("StoreUnusable"):
                self._check(assignment, rank_zero)
        with _failing_as("StorageError"):
            if rank_zero:
                (self._disk / _RANK_ZERO).touch()
                self._fetch_trial_dir(assignment)
            elif assignment.trial_dir:
                assignment.trial_dir.mkdir(parents=True, exist_ok=True)
                # Rank 0 uploads what is written in its own pod.
                self._trial_dir = None if (self._disk / _RANK_ZERO).exists() else assignment.trial_dir
                self._attempt = assignment.attempt
            self._fetch_checkpoint(assignment.restore_dir)

    def close(self) -> None:
        """The trial's value counts without its folder."""
        if self._trial_dir is None:
            return
        began = time.monotonic()
        try:
            files = local_files(self._trial_dir, linked_folders=False)
            states = {name: _state(path) for name, path in files.items()}
            changed = {name: path for name, path in files.items() if states[name] != self._synced.get(name)}
            self._bucket.upload(changed, self._key(self._trial_dir), self._attempt)
            for name in self._synced.keys() - files.keys():
                self._bucket.delete(self._key(self._trial_dir / name))
            self._synced = states
        except (BucketError, OSError) as error:
            warn(f"the trial's folder was not stored: {error}")
        now = time.monotonic()
        self._sync_due = now + max(_SYNC_SECONDS, _SYNC_FACTOR * (now - began))

    def write(self, checkpoint: Path, step: float, save: Save, ranks: RankConnections) -> None:
        """All ranks save at one path, each on its pod's disk. Only then does one process a pod upload it."""
        # The random part keeps out what a process that was restarted has left.
        draft = f"{checkpoint.name}.{os.urandom(4).hex()}"
        try:
            with _failing_as("StorageError"):
                if checkpoint.name in self._names(checkpoint.parent):
                    self._bucket.remove(self._key(checkpoint))
            ranks.order_save(step, draft)
            self.follow(checkpoint.parent, draft, save)
            ranks.await_saves()
            local = self._disk / _SAVING / draft
            empty = [os.path.relpath(path, local) for path, *held in os.walk(local) if not any(held)]
            ranks.order_save(step, draft + _UPLOADING)
            self.follow(checkpoint.parent, draft + _UPLOADING, None)
            ranks.await_saves()
        finally:
            _remove_all(self._disk / _SAVING)
        with _failing_as("StorageError"):
            if not self._bucket.complete(self._key(checkpoint), (name for name in empty if name != ".")):
                warn(f"save wrote no file into {local}, so there will be nothing to restore")
        if time.monotonic() >= self._sync_due:
            self.close()

    def follow(self, folder: Path, order: str, save: Save | None) -> None:
        local = self._disk / _SAVING / order
        if order.endswith(_UPLOADING):
            try:
                local.with_suffix("").rename(local)
            except FileNotFoundError:
                return  # Another process of this pod has taken it, or none has saved.
            try:
                with _failing_as("StorageError"):
                    self._bucket.upload(
                        local_files(local, linked_folders=True), self._key(folder / order.partition(".")[0])
                    )
            finally:
                shutil.rmtree(local, ignore_errors=True)
        elif save:
            _remove_all(local.parent, but=order)
            with _failing_as("StorageError"):
                local.mkdir(parents=True, exist_ok=True)
            try:
                _checkpoints.run_save(local, save)
            except StorageError as error:
                advice = "it holds one restored and one new checkpoint; mount a larger volume there"
                raise StorageError(f"cannot write to {self._disk} ({error.__cause__}): {advice}") from error

    def discard(self, checkpoint: Path) -> None:
        # What stays is no checkpoint, or none that is referred to, and a later clean-up takes it.
        with suppress(BucketError):
            self._bucket.remove(self._key(checkpoint))

    def names(self, folder: Path) -> Collection[str]:
        with suppress(BucketError):
            return self._names(folder)
        return ()

    def _names(self, folder: Path) -> set[str]:
        found = map(NAME.fullmatch, self._bucket.names(self._key(folder)))
        return {match[1] for match in found if match}

    def _check(self, assignment: Assignment, rank_zero: bool) -> None:
        assert assignment.checkpoint_dir
        bucket, folder = self._bucket, self._key(assignment.checkpoint_dir)
        if rank_zero:
            bucket.check(f"{folder}/a{assignment.attempt}-t0-0")
        self._checked = True

    def _fetch_trial_dir(self, assignment: Assignment) -> None:
        folder, attempt = assignment.trial_dir, assignment.attempt
        if folder is None or (folder, attempt) == (self._trial_dir, self._attempt):
            return
        self._trial_dir = None
        _remove_all(folder.parent)
        folder.mkdir(parents=True, exist_ok=True)
        self._bucket.download(self._key(folder), self._bucket.sizes(self._key(folder)), folder)
        self._synced = {
            name: _state(path) for name, path in local_files(folder, linked_folders=False).items()
        }
        self._trial_dir, self._attempt, self._sync_due = folder, attempt, time.monotonic() + _SYNC_SECONDS

    def _copy_of(self, checkpoint: Path) -> Path:
        return self._disk / _RESTORED / f"{checkpoint.parent.name}-{checkpoint.name}"

    def _fetch_checkpoint(self, checkpoint: Path | None) -> None:
        """The first of a pod's processes downloads it."""
        with open(self._disk / f"{_RESTORED}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            _remove_all(self._disk / _RESTORED, but=self._copy_of(checkpoint).name if checkpoint else "")
            if checkpoint is None or self._copy_of(checkpoint).is_dir():
                return
            key, draft = self._key(checkpoint), self._disk / _RESTORED / "partial"
            try:
                files, folders = self._bucket.contents(key)
                for name in (".", *folders):
                    inside(draft, name).mkdir(parents=True, exist_ok=True)
                self._bucket.download(key, files, draft)
            except Missing as error:
                message = f"the checkpoint {self._url}/{key} is missing or incomplete: {error}"
                raise TrialError(message, "CheckpointMissing") from None
            draft.rename(self._copy_of(checkpoint))


def _state(path: Path) -> tuple[int, int]:
    stat = path.stat()
    return stat.st_size, stat.st_mtime_ns
