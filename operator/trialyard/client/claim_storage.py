"""A PersistentVolumeClaim, reached by running commands in a short-lived pod that mounts it."""

import asyncio
import os
from collections.abc import AsyncGenerator, AsyncIterator, Collection, Iterable
from contextlib import aclosing, asynccontextmanager, suppress
from functools import partial
from posixpath import basename, join

from trialyard.api.base import Json
from trialyard.api.names import ROLE_LABEL, short_hash
from trialyard.api.trialgroup import TrialTemplate
from trialyard.client.cluster import Cluster
from trialyard.client.errors import TrialyardError
from trialyard.kube.client import ApiError
from trialyard.kube.exec import CommandFailed, execute
from trialyard.kube.kinds import CLAIM, POD
from trialyard.manifests.definition import Access
from trialyard.manifests.layout import CODE_FOLDER
from trialyard.manifests.transfer_pod import IN_USE_FILE, IN_USE_SECONDS, ROLE, transfer_pod
from trialyard.results.watch import watching

IMAGE_VARIABLE = "TRIALYARD_READER_IMAGE"
# A volume or a node may have to be made first. A log has its last lines to fall back on, and waits less.
_START_SECONDS, _START_SECONDS_FOR_LOG = 600, 60
_CANNOT_START = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "CreateContainerConfigError")
_HAS = '[ "$(sha256sum <"$1")" = "$2  -" ]'
_PUT = f"""
mkdir -p -m 777 "${{1%/*}}" || exit
head -c "$3" >"$1.partial" && chmod 644 "$1.partial" && mv -f "$1.partial" "$1" && {_HAS} && exit
rm -f "$1.partial" "$1"; echo "it was not written whole; is the volume full?" >&2; exit 1
"""
_READABLE = '[ -r "$1" ] || { echo "it is missing, or user $(id -u) may not read it" >&2; exit 1; }; '


class Claim:
    def __init__(self, cluster: Cluster, pod: str, mount: str, claim_uid: str) -> None:
        self._cluster, self._pod, self._archives = cluster, pod, join(mount, CODE_FOLDER)
        self.prefix = short_hash(claim_uid, 8)

    async def has_archive(self, name: str, digest: str) -> bool:
        return bool(await self._run(f"if {_HAS}; then echo yes; fi", join(self._archives, name), digest))

    async def put_archive(self, name: str, chunks: Iterable[bytes], size: int, digest: str) -> None:
        await self._run(_PUT, join(self._archives, name), digest, str(size), stdin=chunks)

    async def remove_archive(self, name: str) -> None:
        await self._run('rm -f "$1" "$1.partial"', join(self._archives, name))

    async def remove_old_archives(self, but: Collection[str]) -> None:
        found = await self._run(
            '[ ! -d "$1" ] || find "$1" -name "$2-*" -mmin +60', self._archives, self.prefix
        )
        for name in map(basename, found.splitlines()):
            if name not in but:
                await self.remove_archive(name)

    def read_archive(self, name: str) -> AsyncGenerator[bytes, None]:
        return self.read_file(join(self._archives, name))

    def read_file(self, path: str) -> AsyncGenerator[bytes, None]:
        return self._stream(_READABLE + 'exec cat "$1"', path)

    def read_folder(self, path: str) -> AsyncGenerator[bytes, None]:
        return self._stream(_READABLE + 'cd "$1" && exec tar -cf - .', path)

    async def size_of(self, path: str) -> int:
        return 1024 * int((await self._run(_READABLE + 'cd "$1" && du -sk .', path)).split()[0])

    async def keep_in_use(self) -> None:
        while True:
            await asyncio.sleep(IN_USE_SECONDS / 4)
            with suppress(TrialyardError):
                await self._run('touch "$1"', IN_USE_FILE)

    async def _run(self, script: str, *arguments: str, stdin: Iterable[bytes] | None = None) -> str:
        chunks = [chunk async for chunk in self._stream(script, *arguments, stdin=stdin)]
        return b"".join(chunks).decode(errors="replace")

    async def _stream(
        self, script: str, *arguments: str, stdin: Iterable[bytes] | None = None
    ) -> AsyncGenerator[bytes, None]:
        api, namespace, command = self._cluster.api, self._cluster.namespace, ["sh", "-c", script, "sh"]
        try:
            async with aclosing(execute(api, namespace, self._pod, [*command, *arguments], stdin)) as output:
                async for chunk in output:
                    yield chunk
        except CommandFailed as error:
            raise TrialyardError(str(error)) from error
        except ApiError as error:
            no_right = f"you may not exec into pods in namespace {namespace!r}, as the `edit` role may"
            raise TrialyardError(no_right if error.status == 403 else error.message) from error


@asynccontextmanager
async def open_claim(
    cluster: Cluster, template: TrialTemplate, purpose: str, node: str | None, image: str | None
) -> AsyncIterator[Claim]:
    assert template.storage
    claim = await cluster.get(CLAIM, template.storage.claim_name)
    image = image or os.environ.get(IMAGE_VARIABLE) or Access().helper_image
    manifest = partial(
        transfer_pod, template, image, node, writable=purpose == "upload", as_trial=purpose != "log"
    )
    try:
        pod = await cluster.api.create(POD, cluster.namespace, manifest(sized=True))
    except ApiError as error:
        if error.status != 403:
            raise
        # A LimitRange may refuse so small a container, and then has defaults.
        pod = await cluster.api.create(POD, cluster.namespace, manifest(sized=False))
    name = pod["metadata"]["name"]
    storage = Claim(cluster, name, template.storage.mount_path, claim["metadata"]["uid"])
    keeping = asyncio.create_task(storage.keep_in_use())
    try:
        await _remove_abandoned(cluster)
        await _until_running(cluster, pod, patient=purpose != "log")
        yield storage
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
        raise TrialyardError(f"the pod that mounts the volume did not start: {cause}")


def _states(status: Json, name: str) -> list[Json]:
    states = (container.get("state", {}) for container in status.get("containerStatuses", []))
    return [state[name] for state in states if name in state]


def _is_settled(status: Json, patient: bool) -> bool:
    unplaceable = any(each.get("reason") == "Unschedulable" for each in status.get("conditions", []))
    cannot_start = any(wait.get("reason") in _CANNOT_START for wait in _states(status, "waiting"))
    return status["phase"] != "Pending" or cannot_start or (unplaceable and not patient)
