"""A PersistentVolumeClaim, reached by running commands in a short-lived pod that mounts it."""

import os
from collections.abc import AsyncGenerator, AsyncIterator, Collection, Iterable
from contextlib import asynccontextmanager
from functools import partial
from posixpath import basename, join

from trialyard.api.names import short_hash
from trialyard.api.trialgroup import TrialTemplate
from trialyard.client.cluster import Cluster
from trialyard.client.transfer import TransferPod, started
from trialyard.kube.kinds import CLAIM
from trialyard.manifests.definition import Access
from trialyard.manifests.layout import CODE_FOLDER
from trialyard.manifests.transfer_pod import IN_USE_FILE, transfer_pod

IMAGE_VARIABLE = "TRIALYARD_READER_IMAGE"
_HAS = '[ "$(sha256sum <"$1")" = "$2  -" ]'
_PUT = f"""
mkdir -p -m 777 "${{1%/*}}" || exit
head -c "$3" >"$1.partial" && chmod 644 "$1.partial" && mv -f "$1.partial" "$1" && {_HAS} && exit
rm -f "$1.partial" "$1"; echo "it was not written whole; is the volume full?" >&2; exit 1
"""
_READABLE = '[ -r "$1" ] || { echo "it is missing, or user $(id -u) may not read it" >&2; exit 1; }; '


class Claim:
    def __init__(self, pod: TransferPod, mount: str, claim_uid: str) -> None:
        self._pod, self._archives = pod, join(mount, CODE_FOLDER)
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

    async def _run(self, script: str, *arguments: str, stdin: Iterable[bytes] | None = None) -> str:
        return await self._pod.run(["sh", "-c", script, "sh", *arguments], stdin)

    def _stream(self, script: str, *arguments: str) -> AsyncGenerator[bytes, None]:
        return self._pod.stream(["sh", "-c", script, "sh", *arguments])


@asynccontextmanager
async def open_claim(
    cluster: Cluster, template: TrialTemplate, purpose: str, node: str | None, image: str | None
) -> AsyncIterator[Claim]:
    assert template.storage and template.storage.claim_name
    claim = await cluster.get(CLAIM, template.storage.claim_name)
    image = image or os.environ.get(IMAGE_VARIABLE) or Access().helper_image
    manifest = partial(
        transfer_pod, template, image, node, writable=purpose == "upload", as_trial=purpose != "log"
    )
    async with started(cluster, manifest, ["touch", IN_USE_FILE], patient=purpose != "log") as pod:
        yield Claim(pod, template.storage.mount_path, claim["metadata"]["uid"])
