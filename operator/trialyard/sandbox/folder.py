"""A sandbox's folder may hold the user's files too. Only what a sandbox made is removed or overwritten."""

import contextlib
import fcntl
import hashlib
import json
import os
import shutil
import stat
from pathlib import Path
from typing import BinaryIO

from trialyard.sandbox.components import CONTROL_PLANE
from trialyard.sandbox.errors import SandboxError
from trialyard.sandbox.layout import Layout, Settings

_LOGGERS = (*CONTROL_PLANE, "supervisor", "operator")
# What version 0.1.0 made, under names that a user's files may have too.
_FIRST_VERSIONS_FILES = (
    *(f"state/{name}.{kind}" for name in (*_LOGGERS, "guardian") for kind in ("pid", "hold")),
    *(
        f"state/{name}.{kind}"
        for name in ("ca", "server", "client", "service-accounts")
        for kind in ("crt", "key")
    ),
    *(f"state/{name}" for name in ("etcd", "etcd:[01]", "volume-plugins", "tokens.csv", "settings.json")),
    "state/tmp????????",
    "pods/????????-????-????-????-????????????",
    "pods/bin",
)


def lock(layout: Layout) -> BinaryIO:
    """Makes the folder a sandbox's, unless one is running there."""
    root = layout.root
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    details = root.stat()
    if details.st_uid != os.geteuid() or details.st_mode & stat.S_ISVTX:
        raise SandboxError(f"{root} is shared or belongs to another user; choose a folder of your own.")
    if not is_sandbox(layout):
        _refuse(
            layout, [*_files(layout), *map(layout.log, _LOGGERS), layout.lock, layout.state, layout.volumes]
        )
        # A folder with other files stays readable: all that is secret has a mode of its own.
        root.chmod(stat.S_IMODE(details.st_mode) & ~0o022 if any(root.iterdir()) else 0o700)
    file = layout.lock.open("ab")
    if not try_lock(file):
        file.close()
        raise SandboxError(f"A sandbox is already running in {root}. End it with `trialyard sandbox down`.")
    return file


def try_lock(file: BinaryIO) -> bool:
    with contextlib.suppress(BlockingIOError):
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


def is_sandbox(layout: Layout) -> bool:
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        _recorded_logs(layout)
        return True
    return False


def prepare(layout: Layout, settings: Settings) -> None:
    """For a locked folder that has been cleared."""
    recorded, logs = _recorded_logs(layout), [log for log in map(layout.log, _LOGGERS) if log.is_file()]
    ours = [log for log in logs if recorded is None or recorded.get(log.name) == _digest(log)]
    _refuse(layout, [*_files(layout), *(log for log in map(layout.log, _LOGGERS) if log not in ours)])
    for log in ours:
        log.unlink()
    _record_logs(layout)
    layout.state.mkdir(mode=0o700)
    settings.save(layout)
    if layout.bin.exists():
        layout.users_bin.touch()
    for folder in (layout.bin, layout.pods, layout.logs, layout.volumes):
        folder.mkdir(mode=0o700, exist_ok=True)
    layout.kubectl.symlink_to(Path(settings.binaries) / "kubectl")


def clear(layout: Layout) -> None:
    """Removes what a sandbox left, if one has run since the last time. Volumes and logs stay."""
    if not layout.state.is_dir():
        return
    _record_logs(layout)
    # Each file is known by its content, since the user may have replaced it.
    with contextlib.suppress(OSError):
        if (layout.state / "tokens.csv").read_bytes().partition(b",")[0] in layout.kubeconfig.read_bytes():
            layout.kubeconfig.unlink()
    with contextlib.suppress(OSError, ValueError, TypeError):
        if set(json.loads(layout.addresses.read_text())) == {"metrics", "server"}:
            layout.addresses.unlink()
    with contextlib.suppress(OSError, ValueError):
        if layout.kubectl.readlink() == Path(Settings.load(layout).binaries) / "kubectl":
            layout.kubectl.unlink()
            if not layout.users_bin.exists():
                layout.bin.rmdir()
    if not layout.is_first_version:
        shutil.rmtree(layout.state, ignore_errors=True)
        return
    for path in [path for pattern in _FIRST_VERSIONS_FILES for path in layout.root.glob(pattern)]:
        shutil.rmtree(path, ignore_errors=True) if path.is_dir() else path.unlink()
    for folder in (layout.state, layout.root / "pods"):
        with contextlib.suppress(OSError):
            folder.rmdir()


def _files(layout: Layout) -> list[Path]:
    return [layout.kubeconfig, layout.addresses, layout.kubectl]


def _refuse(layout: Layout, paths: list[Path]) -> None:
    if taken := [str(path.relative_to(layout.root)) for path in paths if os.path.lexists(path)]:
        raise SandboxError(
            f"{layout.root} already holds {', '.join(taken)}, which a sandbox would overwrite; "
            "move that away, or choose another folder."
        )


def _recorded_logs(layout: Layout) -> dict[str, str] | None:
    """The digest of each log that the last sandbox left. Version 0.1.0 recorded none."""
    text = layout.lock.read_text()
    return dict(json.loads(text)["logs"]) if text else None


def _record_logs(layout: Layout) -> None:
    logs = {log.name: _digest(log) for log in map(layout.log, _LOGGERS) if log.is_file()}
    layout.lock.write_text(json.dumps({"logs": logs}))


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
