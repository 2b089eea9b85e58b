"""What a sandbox keeps in its folder, and the settings that it was started with."""

import contextlib
import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import BinaryIO, Self

# Every process of a sandbox carries its id in this variable, so that `down` finds any stray one.
ID_VARIABLE = "SANDBOX_CLUSTER_ID"
# What the supervisor tells `up` on success, and what `up` answers to let it live on alone.
READY, DETACH = b"ready", b"detach"


class Layout:
    def __init__(self, root: Path, is_first_version: bool = False) -> None:
        self.root = root
        self.is_first_version = is_first_version
        # Locked for as long as the sandbox runs. It stays, to mark the folder and say which logs are ours.
        self.lock = root / "sandbox.lock"
        self.kubeconfig = root / "kubeconfig"
        self.addresses = root / "sandbox.json"
        self.bin = root / "bin"
        self.kubectl = self.bin / "kubectl"
        self.state = root / ("state" if is_first_version else "sandbox.state")
        self.pods = self.state / "pods"
        self.logs = root / "logs"
        self.volumes = root / "volumes"
        self.settings = self.state / "settings.json"
        # Exists if `bin` was there before the sandbox.
        self.users_bin = self.state / "users-bin"

    @classmethod
    def find(cls, directory: Path | str) -> Self:
        """Of the sandbox that is in the folder now, which version 0.1.0 may have started."""
        first = cls(Path(directory).resolve(), is_first_version=True)
        with contextlib.suppress(OSError, ValueError, TypeError):
            if Settings.load(first) and not cls(first.root).state.exists():
                return first
        return cls(first.root)

    def log(self, component: str) -> Path:
        return self.logs / f"{component}.log"

    def open_log(self, component: str) -> BinaryIO:
        return open(self.log(component), "ab", opener=lambda path, flags: os.open(path, flags, 0o600))

    def pid(self, component: str) -> Path:
        return self.state / f"{component}.pid"

    def hold(self, component: str) -> Path:
        """While this file exists, the component is not started again."""
        return self.state / f"{component}.hold"

    def volume(self, namespace: str, claim: str) -> Path:
        return self.volumes / namespace / claim

    def log_tail(self, component: str, lines: int = 12) -> str:
        with self.log(component).open("rb") as log:
            log.seek(max(0, log.seek(0, 2) - 4096))
            return "\n".join(log.read().decode(errors="replace").splitlines()[-lines:])


@dataclass(frozen=True)
class Settings:
    id: str
    binaries: str
    nodes: int
    cpus: float
    gpus: int
    gpu_replicas: int
    simulated: bool
    config: str | None
    operator: bool
    scheduler_qps: int | None

    def save(self, layout: Layout) -> None:
        layout.settings.write_text(json.dumps(asdict(self)))

    @classmethod
    def load(cls, layout: Layout) -> Self:
        return cls(**json.loads(layout.settings.read_text()))
