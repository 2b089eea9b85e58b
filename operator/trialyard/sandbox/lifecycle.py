"""`up` and `down`, and the handle on a running sandbox."""

import contextlib
import http.client
import json
import math
import os
import secrets
import signal
import ssl
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO
from urllib.parse import urlsplit

from trialyard.sandbox import binaries, folder, processes
from trialyard.sandbox.components import API_SERVER, CONTROL_PLANE, CONTROLLER_MANAGER, SCHEDULER
from trialyard.sandbox.errors import SandboxError
from trialyard.sandbox.layout import DETACH, ID_VARIABLE, READY, Layout, Settings

DEFAULT_NODES = 3
MOST_NODES = 5000

# The write ends of the pipes whose closing, at this process's death, ends a tied sandbox.
_lifelines: dict[Path, int] = {}


class Sandbox:
    """A running sandbox."""

    def __init__(self, directory: Path | str) -> None:
        self._layout = Layout.find(directory)
        self.directory = self._layout.root
        self.kubeconfig = self._layout.kubeconfig
        self.kubectl = self._layout.kubectl
        try:
            addresses = json.loads(self._layout.addresses.read_text())
        except OSError:
            raise SandboxError(f"No sandbox is running in {self.directory}.") from None
        self.metrics_url: str | None = addresses["metrics"]
        self.server: str = addresses["server"]
        self.authority = self._layout.state / "ca.crt"
        self.token: str = json.loads(self.kubeconfig.read_text())["users"][0]["user"]["token"]

    def volume_dir(self, namespace: str, claim: str) -> Path:
        return self._layout.volume(namespace, claim)

    def pid(self, component: str) -> int | None:
        """Of a control plane program, `operator`, `supervisor` or `guardian`; None while it is down."""
        return _read_pid(self._layout, component)

    @contextlib.contextmanager
    def outage(self, *components: str) -> Iterator[None]:
        """Kills control plane programs, keeps them down within the block, then waits for the API server."""
        if unknown := set(components) - set(CONTROL_PLANE):
            raise SandboxError(f"{', '.join(unknown)} is not one of {', '.join(CONTROL_PLANE)}.")
        if API_SERVER in components:
            # Left running, their watches would back off further at each outage, up to a minute.
            components = tuple(dict.fromkeys([*components, SCHEDULER, CONTROLLER_MANAGER]))
        names = " and ".join(components)
        try:
            for component in components:
                self._layout.hold(component).touch()
                if pid := self.pid(component):
                    processes.send(pid, signal.SIGKILL)
            _wait(f"{names} to end", lambda: not any(map(self.pid, components)))
            yield
        finally:
            for component in components:
                self._layout.hold(component).unlink(missing_ok=True)
            _wait(f"{names} to start", lambda: all(map(self.pid, components)) and self._ready())

    def restart(self, *components: str) -> None:
        with self.outage(*components):
            pass

    def connect(self, timeout: float) -> http.client.HTTPSConnection:
        context = ssl.create_default_context(cafile=self.authority)
        return http.client.HTTPSConnection(urlsplit(self.server).netloc, timeout=timeout, context=context)

    def _ready(self) -> bool:
        # /readyz caches its look at etcd, so also read something that is stored there.
        with (
            contextlib.suppress(OSError, http.client.HTTPException),
            contextlib.closing(self.connect(5)) as link,
        ):
            for path in ("/readyz", "/api/v1/namespaces/default"):
                link.request("GET", path, headers={"Authorization": f"Bearer {self.token}"})
                response = link.getresponse()
                response.read()
                if response.status != 200:
                    return False
            return True
        return False


def up(
    directory: Path | str,
    nodes: int | None = None,
    cpus: float | None = None,
    gpus: int = 0,
    config: Path | str | None = None,
    operator: bool = True,
    *,
    gpu_replicas: int = 2,
    simulated: bool = False,
    scheduler_qps: int | None = None,
    tied: bool = False,
) -> Sandbox:
    """Starts a cluster and returns when it is ready. A `tied` one ends when this process does."""
    nodes = DEFAULT_NODES if nodes is None else nodes
    if cpus is None:
        cpus = max(2, math.ceil((os.cpu_count() or 1) / max(nodes, 1)))
    _require("nodes", nodes, 0, MOST_NODES)
    _require("cpus", cpus, 0.001, 100_000)
    _require("gpus", gpus, 0, 1024)
    _require("gpu replicas", gpu_replicas, 1, 1024)
    settings = Settings(
        id=secrets.token_hex(8),
        config=None if config is None else _checked_config(Path(config)),
        binaries=str(binaries.control_plane()),
        nodes=nodes,
        cpus=round(cpus, 3),
        gpus=gpus,
        gpu_replicas=gpu_replicas,
        simulated=simulated,
        operator=operator,
        scheduler_qps=scheduler_qps,
    )
    layout = Layout(Path(directory).resolve())
    try:
        lock = folder.lock(layout)
    except OSError as error:
        raise SandboxError(f"Cannot use {layout.root} for a sandbox: {error}") from error
    try:
        with lock:
            _clear(Layout.find(layout.root))
            folder.prepare(layout, settings)
            answer = _launch(layout, settings, lock)
        if answer != READY:
            cause = answer.decode(errors="replace") or layout.log_tail("supervisor")
            raise SandboxError(f"The sandbox did not start; its logs are in {layout.logs}.\n{cause}")
        if not tied:
            os.write(_lifelines[layout.root], DETACH)
            os.close(_lifelines.pop(layout.root))
        return Sandbox(layout.root)
    except BaseException as error:
        down(layout.root)
        if isinstance(error, OSError):
            raise SandboxError(f"Cannot start a sandbox in {layout.root}: {error}") from error
        raise


def down(directory: Path | str) -> bool:
    """Ends every process and removes the cluster; volumes and logs stay. Says whether one was running."""
    layout = Layout.find(directory)
    if (lifeline := _lifelines.pop(layout.root, None)) is not None:
        os.close(lifeline)
    if not folder.is_sandbox(layout):
        return False

    def stopped() -> bool:
        if folder.try_lock(lock):
            return True
        if guardian := _read_pid(layout, "guardian"):
            processes.send(guardian, signal.SIGTERM)
        return False

    try:
        with layout.lock.open("rb") as lock:
            was_running = not folder.try_lock(lock)
            _wait("the sandbox to stop", stopped)
            _clear(layout)
    except OSError as error:
        raise SandboxError(f"Cannot take down the sandbox in {layout.root}: {error}") from error
    return was_running


def _require(what: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        raise SandboxError(f"{what} must be between {least} and {most}, not {value}.")


def _checked_config(path: Path) -> str:
    from trialyard.api.config import ConfigError, load_config

    try:
        load_config(path.read_text())
    except (OSError, UnicodeError, ConfigError) as error:
        raise SandboxError(f"{path}: {error}") from error
    return str(path.absolute())


def _launch(layout: Layout, settings: Settings, lock: BinaryIO) -> bytes:
    listening, _lifelines[layout.root] = os.pipe()
    with layout.open_log("supervisor") as log, open(listening, "rb") as lifeline:
        return subprocess.run(
            [sys.executable, "-P", "-m", "trialyard.sandbox", str(layout.root)],
            env={**os.environ, ID_VARIABLE: settings.id},
            stdin=lifeline,
            stdout=subprocess.PIPE,
            stderr=log,
            pass_fds=[lock.fileno()],
            start_new_session=True,
        ).stdout


def _clear(layout: Layout) -> None:
    """Removes what an earlier sandbox left: also processes, if guardian and supervisor died together."""

    def no_strays(sandbox_id: str) -> bool:
        strays = processes.carrying(ID_VARIABLE, sandbox_id)
        for pid in strays:
            processes.send(pid, signal.SIGKILL)
        return not strays

    with contextlib.suppress(FileNotFoundError, ValueError):
        earlier = json.loads(layout.settings.read_text())["id"]
        _wait("the sandbox's processes to end", lambda: no_strays(earlier))
    folder.clear(layout)


def _read_pid(layout: Layout, component: str) -> int | None:
    """None unless that id still belongs to a process of this sandbox."""
    try:
        pid = int(layout.pid(component).read_text())
        return pid if processes.carries(pid, ID_VARIABLE, Settings.load(layout).id) else None
    except (FileNotFoundError, ValueError):
        return None


def _wait(what: str, reached: Callable[[], bool], seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while not reached():
        if time.monotonic() > deadline:
            raise SandboxError(f"Gave up waiting for {what} after {seconds} s.")
        time.sleep(0.05)
