"""One container: a process, or on a simulated node only a state."""

import asyncio
import secrets
import signal
from collections.abc import Callable
from pathlib import Path
from weakref import WeakSet

from trialyard.placement.amounts import amount_of
from trialyard.sandbox import processes
from trialyard.sandbox.children import Child
from trialyard.sandbox.kubelet.host import Host
from trialyard.sandbox.kubelet.launch import Launch
from trialyard.sandbox.kubelet.logs import Log
from trialyard.sandbox.kubelet.status import ContainerStatus, Running, Terminated, Waiting, timestamp

_NO_COMMAND = b"The sandbox ignores images and this container has no command, so nothing runs in it.\n"
_EPOCH = "1970-01-01T00:00:00Z"


class Container:
    def __init__(
        self, host: Host, status: ContainerStatus, folder: Path, on_change: Callable[[], None], is_pid_1: bool
    ) -> None:
        self._host = host
        self._folder = folder
        self._on_change = on_change
        self._is_pid_1 = is_pid_1
        self._child: Child | None = None
        self._launch: Launch | None = None
        self._executed: WeakSet[Child] = WeakSet()
        self._idle_exit: asyncio.Future[int] | None = None
        self._out_of_memory = False
        self.status = status
        self.log: Log | None = None
        self.previous_log: Log | None = None

    def enter(self, state: Waiting | Running | Terminated) -> None:
        if isinstance(self.status.state, Terminated):
            self.status.last_state = self.status.state
        self.status.state = state
        self._on_change()

    def start(self, launch: Launch | None) -> None:
        """With no launch, the container is simulated."""
        if self.log:
            self.status.restarts += 1
        self.status.id = f"sandbox://{secrets.token_hex(16)}"
        path = self._folder / f"{self.status.name}.{self.status.restarts % 2}.log"
        self.previous_log, self.log = self.log, Log(path)
        self._launch, self._child, self._out_of_memory = launch, None, False
        if launch and launch.argv:
            try:
                self._spawn(launch, self.log)
            except (OSError, ValueError) as error:
                self.log.close()
                self.enter(
                    Terminated(128, "StartError", _EPOCH, timestamp(), _start_error(launch.argv[0], error))
                )
                return
        else:
            self._idle_exit = asyncio.get_running_loop().create_future()
            if launch:
                self.log.append(_NO_COMMAND)
            if self.status.runs_to_completion:
                self._idle_exit.set_result(0)
        self.enter(Running(timestamp()))

    def _spawn(self, launch: Launch, log: Log) -> None:
        with open(log.open_pipe(), "wb") as out, open(log.open_pipe(), "wb") as err:
            self._child = self._host.children.start(
                launch.argv, cwd=launch.cwd, env=launch.env, stdout=out.fileno(), stderr=err.fileno()
            )
        limits = self.status.spec.get("resources", {}).get("limits", {})
        if limit := amount_of("memory", limits.get("memory", 0)):
            self._host.memory.watch(self._child.pid, limit, self._kill_for_memory)

    @property
    def can_execute(self) -> bool:
        return self._launch is not None and isinstance(self.status.state, Running)

    def execute(self, argv: list[str], stdin: int, stdout: int, stderr: int) -> Child:
        """A further process, which ends with the container at the latest."""
        launch = self._launch
        assert launch
        words = [launch.localize(word) for word in argv]
        child = self._host.children.start(
            words, cwd=launch.cwd, env=launch.env, stdin=stdin, stdout=stdout, stderr=stderr
        )
        self._executed.add(child)
        return child

    def _kill_for_memory(self) -> None:
        self._out_of_memory = True
        self.send(signal.SIGKILL)

    def send(self, number: signal.Signals) -> None:
        """Only the first process gets the signal; the others are killed when it ends."""
        if self._child:
            # The kernel drops a signal that PID 1 of a container has no handler for.
            if number is signal.SIGKILL or not self._is_pid_1 or processes.handles(self._child.pid, number):
                self._child.send(number)
        elif self._idle_exit and not self._idle_exit.done():
            self._idle_exit.set_result(128 + number)

    async def wait(self) -> None:
        """Returns when the container has ended and its log is whole."""
        running = self.status.state
        if not isinstance(running, Running):
            return
        assert self.log
        if self._child:
            code = await self._child.wait()
            self._host.memory.forget(self._child.pid)
        else:
            assert self._idle_exit
            code = await self._idle_exit
        for child in self._executed:
            child.send(signal.SIGKILL)
        await self.log.finish()
        reason = "Completed" if code == 0 else "OOMKilled" if self._out_of_memory else "Error"
        self.enter(Terminated(code, reason, running.started_at, timestamp()))


def _start_error(program: str, error: Exception) -> str:
    """In runc's words."""
    if isinstance(error, FileNotFoundError) and "/" not in program:
        cause = "executable file not found in $PATH"
    elif isinstance(error, FileNotFoundError):
        cause = f"stat {program}: no such file or directory"
    else:
        cause = (getattr(error, "strerror", None) or str(error)).lower()
    return f'unable to start container process: exec: "{program}": {cause}'
