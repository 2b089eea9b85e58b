"""A short-lived pod that reaches a job's storage, and runs a client's commands."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Sequence
from contextlib import aclosing, asynccontextmanager, suppress

from trialyard.api.base import Json
from trialyard.api.names import ROLE_LABEL
from trialyard.client.cluster import Cluster
from trialyard.client.errors import TrialyardError
from trialyard.kube.client import ApiError
from trialyard.kube.exec import CommandFailed, execute
from trialyard.kube.kinds import POD
from trialyard.manifests.transfer_pod import IN_USE_SECONDS, ROLE
from trialyard.results.watch import watching

# A volume or a node may have to be made first. A log has its last lines to fall back on, and waits less.
_START_SECONDS, _START_SECONDS_FOR_LOG = 600, 60
_CANNOT_START = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "CreateContainerConfigError")


class TransferPod:
    def __init__(self, cluster: Cluster, name: str) -> None:
        self._cluster, self._name = cluster, name

    async def run(self, command: Sequence[str], stdin: Iterable[bytes] | None = None) -> str:
        return b"".join([chunk async for chunk in self.stream(command, stdin)]).decode(errors="replace")

    async def stream(
        self, command: Sequence[str], stdin: Iterable[bytes] | None = None
    ) -> AsyncGenerator[bytes, None]:
        api, namespace = self._cluster.api, self._cluster.namespace
        try:
            async with aclosing(execute(api, namespace, self._name, command, stdin)) as output:
                async for chunk in output:
                    yield chunk
        except CommandFailed as error:
            raise TrialyardError(str(error)) from error
        except ApiError as error:
            no_right = f"you may not exec into pods in namespace {namespace!r}, as the `edit` role may"
            raise TrialyardError(no_right if error.status == 403 else error.message) from error


@asynccontextmanager
async def started(
    cluster: Cluster, manifest: Callable[..., Json], keep_in_use: Sequence[str], *, patient: bool
) -> AsyncIterator[TransferPod]:
    """`manifest` takes `sized`. The pod ends by itself unless the command `keep_in_use` runs now and then."""
    try:
        pod = await cluster.api.create(POD, cluster.namespace, manifest(sized=True))
    except ApiError as error:
        if error.status != 403:
            raise
        # A LimitRange may refuse so small a container, and then has defaults.
        pod = await cluster.api.create(POD, cluster.namespace, manifest(sized=False))
    name = pod["metadata"]["name"]
    transfer = TransferPod(cluster, name)

    async def keep() -> None:
        while True:
            await asyncio.sleep(IN_USE_SECONDS / 4)
            with suppress(TrialyardError):
                await transfer.run(keep_in_use)

    keeping = asyncio.create_task(keep())
    try:
        await _remove_abandoned(cluster)
        await _until_running(cluster, pod, patient=patient)
        yield transfer
    finally:
        keeping.cancel()
        with suppress(ApiError):  # It ends by itself.
            # Not by force: a kubelet can crash on a pod that vanishes just after its start.
            await cluster.api.delete(POD, cluster.namespace, name)


async def _remove_abandoned(cluster: Cluster) -> None:
    """Those of clients that were killed."""
    async for pod in cluster.api.list(POD, cluster.namespace, f"{ROLE_LABEL}={ROLE}"):
        if pod["status"]["phase"] == "Succeeded":
            await cluster.api.delete(POD, cluster.namespace, pod["metadata"]["name"])


async def _until_running(cluster: Cluster, pod: Json, *, patient: bool) -> None:
    async with watching(cluster.api, POD, pod) as watched:
        with suppress(TimeoutError):
            async with asyncio.timeout(_START_SECONDS if patient else _START_SECONDS_FOR_LOG):
                await watched.until(lambda: _is_settled(watched.stored["status"], patient))
    status = watched.stored["status"]
    if status["phase"] != "Running":
        ends = _states(status, "terminated")
        causes = [*_states(status, "waiting"), *ends, *status.get("conditions", []), status]
        cause = next((each["message"] for each in causes if each.get("message")), f"it is {status['phase']}")
        raise TrialyardError(f"the pod that reaches the job's storage did not start: {cause}")


def _states(status: Json, name: str) -> list[Json]:
    states = (container.get("state", {}) for container in status.get("containerStatuses", []))
    return [state[name] for state in states if name in state]


def _is_settled(status: Json, patient: bool) -> bool:
    unplaceable = any(each.get("reason") == "Unschedulable" for each in status.get("conditions", []))
    cannot_start = any(wait.get("reason") in _CANNOT_START for wait in _states(status, "waiting"))
    return status["phase"] != "Pending" or cannot_start or (unplaceable and not patient)
