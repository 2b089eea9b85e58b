"""Checkpoint folders: written under another name, renamed when whole, and renamed again before removal."""

from __future__ import annotations

import errno
import os
import queue
import re
import shutil
import threading
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from trialyard_sdk._errors import StorageError
from trialyard_sdk._trial import Save

if TYPE_CHECKING:
    from trialyard_sdk._store import Store

PARTIAL = ".partial"
_NAME = re.compile(r"a(\d+)-t(\d+)-(\d+)(?:\.partial)?")
_FULL = "is full: enlarge the claim, remove old jobs' folders from it, or save less"
_ADVICE = {
    errno.ENOSPC: _FULL,
    errno.EDQUOT: _FULL,
    errno.EROFS: "is read-only: storage.claimName must name a claim that pods can write to",
    errno.EACCES: "may not be written by this user: set securityContext.fsGroup in podTemplate",
    errno.EIO: "gave an I/O error: check its server or disk",
    errno.ESTALE: "gave a stale file handle: check its server",
}
_NEARLY_FULL_BYTES = 64 << 10

#: Attempt, turn and report: the order in which checkpoints were made.
Age = tuple[int, int, int]


def checkpoint_name(age: Age) -> str:
    return "a{}-t{}-{}".format(*age)


def obsolete(entries: Iterable[str], keep: Collection[str], last_stored: Age) -> list[str]:
    """Of checkpoints past `last_stored` the operator knows nothing yet, so `keep` cannot speak for them."""
    matches = (_NAME.fullmatch(entry) for entry in entries if entry not in keep)
    return [match[0] for match in matches if match and tuple(map(int, match.groups())) <= last_stored]


def storage_error(path: Path, code: int | None) -> StorageError:
    advice = _ADVICE.get(code or 0) or f"failed: {os.strerror(code or errno.EIO)}"
    return StorageError(f"cannot write {path}: the volume {advice}")


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise storage_error(path, error.errno) from error


def make_trial_dir(path: Path) -> None:
    """On a full volume the trial still runs: it may have nothing to write there, and its value counts."""
    with writing_to(path):
        try:
            path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            if _ADVICE.get(error.errno or 0) is not _FULL:
                raise


def begin(partial: Path) -> None:
    # A worker that torchrun restarted before its first report was heard goes on in the same turn.
    shutil.rmtree(partial, ignore_errors=True)
    discard(partial.with_suffix(""))
    with writing_to(partial):
        partial.mkdir(parents=True)


def run_save(partial: Path, save: Save) -> None:
    try:
        save(partial)
    except Exception as error:
        if isinstance(error, OSError) and error.errno in _ADVICE:
            raise storage_error(Path(str(error.filename or partial)), error.errno) from error
        # torch.save and others turn a full disk into an error of their own.
        if _nearly_full(partial):
            raise storage_error(partial, errno.ENOSPC) from error
        raise


def fill(partial: Path, save: Save) -> None:
    """Runs this process's `save`, and returns when what it wrote is on disk."""
    run_save(partial, save)
    with writing_to(partial):
        for folder, _, files in os.walk(partial):
            for path in (*(os.path.join(folder, name) for name in files), folder):
                _sync(path)


def complete(partial: Path) -> None:
    with writing_to(partial):
        partial.rename(partial.with_suffix(""))
        _sync(str(partial.parent))


def discard(path: Path) -> None:
    partial = path.with_suffix(PARTIAL)
    with suppress(OSError):
        path.rename(partial)
    shutil.rmtree(partial, ignore_errors=True)


def _nearly_full(path: Path) -> bool:
    try:
        return shutil.disk_usage(path).free < _NEARLY_FULL_BYTES
    except OSError:
        return False


def _sync(path: str) -> None:
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except FileNotFoundError:
        return  # Another rank's temporary file; that rank syncs its final one.
    try:
        os.fsync(descriptor)
    except OSError as error:
        # Some network file systems cannot sync a folder.
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):
            raise
    finally:
        os.close(descriptor)


class CheckpointCleaner:
    """Removes the checkpoints that nothing refers to, off the training thread."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._orders: queue.SimpleQueue[tuple[Path, Collection[str], Age]] = queue.SimpleQueue()
        threading.Thread(target=self._clean_forever, name="trialyard-cleaner", daemon=True).start()

    def clean_up(self, folder: Path, keep: Collection[str], last_stored: Age) -> None:
        self._orders.put((folder, keep, last_stored))

    def _clean_forever(self) -> None:
        while True:
            folder, keep, last_stored = self._orders.get()
            with suppress(OSError):
                for entry in obsolete(self._store.names(folder), keep, last_stored):
                    self._store.discard(folder / entry)
