"""The life of one pod on its node: admission, volumes, containers, status and deletion."""

import asyncio
import contextlib
import logging
import shutil
import signal
from collections.abc import Iterable

from trialyard.api.base import Json
from trialyard.kube.kinds import EVENT, POD
from trialyard.sandbox.kubelet import launch, status
from trialyard.sandbox.kubelet.addresses import pod_address
from trialyard.sandbox.kubelet.container import Container
from trialyard.sandbox.kubelet.host import Host
from trialyard.sandbox.kubelet.nodes import Node
from trialyard.sandbox.kubelet.sources import Missing
from trialyard.sandbox.kubelet.status import TERMINAL_PHASES, Failure, Running, Waiting
from trialyard.sandbox.kubelet.volumes import Volumes

logger = logging.getLogger(__name__)

_RETRY_SECONDS = 1
_SHORTEST_GRACE_SECONDS = 2
_FIRST_BACKOFF_SECONDS, _LONGEST_BACKOFF_SECONDS = 10, 300
_DEADLINE_EXCEEDED = Failure(
    "DeadlineExceeded", "Pod was active on the node longer than the specified deadline"
)


class Pod:
    def __init__(self, host: Host, node: Node, manifest: Json) -> None:
        self._host = host
        self._node = node
        self._manifest = manifest
        self.name: str = manifest["metadata"]["name"]
        self._namespace: str = manifest["metadata"]["namespace"]
        self._uid: str = manifest["metadata"]["uid"]
        self._path = POD.path(self._namespace, self.name)
        self._folder = host.layout.pods / self._uid
        self._volumes = Volumes(host, self._folder / "volumes", lambda: self._manifest, node.allocatable)

        spec = manifest["spec"]
        waiting = Waiting("PodInitializing" if spec.get("initContainers") else "ContainerCreating")
        self.containers = [
            Container(
                host,
                status.ContainerStatus(container, field == "initContainers", waiting),
                self._folder,
                self._changed,
                is_pid_1=not (spec.get("shareProcessNamespace") or spec.get("hostPID")),
            )
            for field in ("initContainers", "containers")
            for container in spec.get(field, [])
        ]
        self._start_time: str = manifest["status"].get("startTime") or status.timestamp()
        self.failure: Failure | None = None
        self._mounted = self._initialized = self._ended = False
        self._warned: set[str] = set()

        self._stopping = asyncio.Event()
        self._kill_timer: asyncio.TimerHandle | None = None
        self._removable = asyncio.Event()
        self._gone = asyncio.Event()
        # Set once the status is not ours to write: the pod or its node is gone, or someone else ended it.
        self._silenced = False
        self._published: Json = {}
        self._unpublished = False
        self._publisher: asyncio.Task[None] | None = None
        self.update(manifest)

    def update(self, manifest: Json) -> None:
        self._manifest = manifest
        if manifest["status"].get("phase") in TERMINAL_PHASES and not self._ended:
            self._abandon()
        if "deletionTimestamp" in manifest["metadata"]:
            self._removable.set()
            self._stop(manifest["metadata"].get("deletionGracePeriodSeconds", 0))

    def remove(self) -> None:
        """The pod or its node no longer exists."""
        self._abandon()
        self._gone.set()
        self._removable.set()

    def _abandon(self) -> None:
        self._silenced = True
        self._stopping.set()
        self._node.release(self._uid)
        _send(self.containers, signal.SIGKILL)

    def _stop(self, grace: float | None = None) -> None:
        """Starts the grace period, or shortens it. Sidecars are told when the others have ended."""
        if grace is None:
            grace = self._manifest["spec"]["terminationGracePeriodSeconds"]
        if not self._stopping.is_set():
            self._stopping.set()
            _send((each for each in self.containers if not _is_sidecar(each)), signal.SIGTERM)
        loop = asyncio.get_running_loop()
        deadline = loop.time() + max(grace, _SHORTEST_GRACE_SECONDS)
        if self._ended or (self._kill_timer and self._kill_timer.when() <= deadline):
            return
        if self._kill_timer:
            self._kill_timer.cancel()
        self._kill_timer = loop.call_at(deadline, _send, self.containers, signal.SIGKILL)

    async def run(self) -> None:
        try:
            await self._live()
        except Exception as error:  # one pod must not take the sandbox down
            logger.exception("The pod %s/%s failed in the sandbox", self._namespace, self.name)
            self.failure = Failure("SandboxError", repr(error))
            _send(self.containers, signal.SIGKILL)
            await asyncio.gather(*(container.wait() for container in self.containers))
        self._ended = True
        if self._kill_timer:
            self._kill_timer.cancel()
        for container in self.containers:
            if isinstance(container.status.state, Waiting) and self._removable.is_set():
                container.enter(status.NEVER_FOUND)
        # Before the scheduler hears that the room is free.
        self._node.release(self._uid)
        self._changed()
        assert self._publisher
        await self._publisher

        await self._removable.wait()
        if not self._gone.is_set():
            await self._host.client.attempt(
                "DELETE", self._path, {"gracePeriodSeconds": 0, "preconditions": {"uid": self._uid}}
            )
        await self._gone.wait()
        shutil.rmtree(self._folder, ignore_errors=True)

    async def _live(self) -> None:
        if self._manifest["status"].get("containerStatuses") and not self._node.simulated:
            # It ran on an earlier Node of this name, and its processes died with that one.
            for container in self.containers:
                container.enter(status.NEVER_FOUND)
            return
        await self._node.joined.wait()
        if self._stopping.is_set():
            return
        self.failure = await self._node.admit(self._uid, self._manifest["spec"])
        if self.failure:
            return
        tasks = []
        if deadline := self._manifest["spec"].get("activeDeadlineSeconds"):
            tasks.append(asyncio.create_task(self._fail_after(deadline)))
        try:
            if not self._node.simulated:
                await self._mount()
                tasks.append(asyncio.create_task(self._volumes.keep_fresh()))
            self._mounted = not self._stopping.is_set()
            await self._run_containers()
        finally:
            for task in tasks:
                task.cancel()

    async def _fail_after(self, seconds: float) -> None:
        await asyncio.sleep(seconds)
        self.failure = _DEADLINE_EXCEEDED
        self._stop()

    async def _mount(self) -> None:
        while not self._stopping.is_set():
            try:
                return await self._volumes.set_up()
            except Missing as missing:
                await self._warn_and_wait("FailedMount", str(missing))
        return None

    async def _run_containers(self) -> None:
        policy = self._manifest["spec"]["restartPolicy"]
        sidecars = []
        for container in (each for each in self.containers if each.status.is_init):
            await self._start(container)
            if _is_sidecar(container):
                sidecars.append(asyncio.create_task(self._run_to_end(container, "Always")))
                continue
            await self._run_to_end(container, "Never" if policy == "Never" else "OnFailure")
            if not container.status.succeeded:
                break
        else:
            self._initialized = not self._stopping.is_set()
            await asyncio.gather(
                *(self._run_main(each, policy) for each in self.containers if not each.status.is_init)
            )
        if sidecars:
            self._stop()
            _send(self.containers, signal.SIGTERM)
            await asyncio.gather(*sidecars)

    async def _run_main(self, container: Container, policy: str) -> None:
        await self._start(container)
        await self._run_to_end(container, policy)

    async def _start(self, container: Container) -> None:
        """Tries until the container has started, or the pod is stopping."""
        spec = container.status.spec
        while not self._stopping.is_set():
            try:
                prepared = None
                if not self._node.simulated:
                    mounts = self._volumes.mounts_of(spec)
                    prepared = await launch.prepare(
                        self._host, self._manifest, spec, mounts, self._node.allocatable
                    )
            except Missing as missing:
                container.enter(Waiting("CreateContainerConfigError", str(missing)))
                await self._warn_and_wait("Failed", f"Error: {missing}")
                continue
            if not self._stopping.is_set():
                container.start(prepared)
            return

    async def _run_to_end(self, container: Container, policy: str) -> None:
        """Returns when the container has ended for good. The first restart is at once."""
        backoff = 0
        while True:
            await container.wait()
            if (
                self._stopping.is_set()
                or policy == "Never"
                or (policy == "OnFailure" and container.status.succeeded)
            ):
                return
            if backoff:
                message = (
                    f"back-off {backoff}s restarting failed container={container.status.name} pod={self.name}"
                )
                container.enter(Waiting("CrashLoopBackOff", message))
                await self._pause(backoff)
            backoff = min(2 * backoff or _FIRST_BACKOFF_SECONDS, _LONGEST_BACKOFF_SECONDS)
            await self._start(container)

    async def _pause(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._stopping.wait(), seconds)

    async def _warn_and_wait(self, reason: str, message: str) -> None:
        """Shows why the pod cannot go on, in an Event as the kubelet does, and waits before the next try."""
        self._changed()
        if message not in self._warned:
            self._warned.add(message)
            now = status.timestamp()
            subject = {"apiVersion": "v1", "kind": "Pod", "namespace": self._namespace, "name": self.name}
            event = {
                "metadata": {"generateName": f"{self._uid}-"},
                "involvedObject": {**subject, "uid": self._uid},
                "source": {"component": "kubelet", "host": self._node.name},
                "type": "Warning",
                "reason": reason,
                "message": message,
                "firstTimestamp": now,
                "lastTimestamp": now,
                "count": 1,
            }
            await self._host.client.attempt("POST", EVENT.path(self._namespace), event)
        await self._pause(_RETRY_SECONDS)

    def _changed(self) -> None:
        self._unpublished = True
        if self._publisher is None or self._publisher.done():
            self._publisher = asyncio.create_task(self._publish())

    async def _publish(self) -> None:
        """One write at a time, of the latest state."""
        while self._unpublished and not self._silenced:
            self._unpublished = False
            if self._is_about_to_end():
                return
            current = self._status()
            if current != self._published:
                self._published = current
                await self._host.client.attempt(
                    "PATCH", f"{self._path}/status", {"metadata": {"uid": self._uid}, "status": current}
                )

    def _is_about_to_end(self) -> bool:
        """The last container's exit and the pod's final phase go out in one write, as the kubelet's do."""
        states = [container.status.state for container in self.containers]
        if self._ended or any(isinstance(state, Running) for state in states):
            return False
        final = self._stopping.is_set() or self._manifest["spec"]["restartPolicy"] == "Never"
        return final and all(isinstance(state, status.Terminated) for state in states)

    def _status(self) -> Json:
        failure = {"reason": self.failure.reason, "message": self.failure.message} if self.failure else {}
        if failure and not self._published and not self._mounted:
            return {"phase": "Failed", "startTime": self._start_time, **failure}
        containers = [container.status for container in self.containers]
        phase = status.phase_of(containers, ended=self._ended, failure=self.failure)
        earlier = self._published or self._manifest["status"]
        current = status.pod_status(
            containers,
            phase,
            address=pod_address(self._manifest),
            start_time=self._start_time,
            mounted=self._mounted,
            initialized=self._initialized,
            earlier=earlier,
        )
        return current | failure if self._ended else current


def _is_sidecar(container: Container) -> bool:
    return container.status.is_init and not container.status.runs_to_completion


def _send(containers: Iterable[Container], number: signal.Signals) -> None:
    for container in containers:
        container.send(number)
