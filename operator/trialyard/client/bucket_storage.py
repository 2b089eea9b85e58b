"""A bucket, reached through a short-lived pod that has the trials' image and credentials."""

import secrets
from collections.abc import AsyncGenerator, AsyncIterator, Collection, Iterable
from contextlib import asynccontextmanager
from functools import partial

from trialyard.api.names import short_hash
from trialyard.api.trialgroup import TrialTemplate
from trialyard.client.cluster import Cluster
from trialyard.client.transfer import TransferPod, started
from trialyard.kube.kinds import Kind
from trialyard.manifests.bucket_pods import bucket_command
from trialyard.manifests.layout import CODE_FOLDER, Layout
from trialyard.manifests.transfer_pod import IN_USE_FILE, SCRATCH, bucket_transfer_pod

_ACCOUNT = Kind("v1", "ServiceAccount", "serviceaccounts", namespaced=True)
_ABANDONED_SECONDS = 3600


class Bucket:
    def __init__(self, pod: TransferPod, template: TrialTemplate, prefix: str) -> None:
        assert template.storage
        self._pod, self._command, self.prefix = pod, partial(bucket_command, template), prefix
        self._key = Layout.on(template.storage, "").relative

    async def has_archive(self, name: str, digest: str) -> bool:
        return (await self._pod.run(self._command("digest", f"{CODE_FOLDER}/{name}"))).strip() == digest

    async def put_archive(self, name: str, chunks: Iterable[bytes], size: int, digest: str) -> None:
        await self._pod.run(self._command("put", f"{CODE_FOLDER}/{name}", str(size), digest, SCRATCH), chunks)

    async def remove_archive(self, name: str) -> None:
        await self._pod.run(self._command("delete", f"{CODE_FOLDER}/{name}"))

    async def remove_old_archives(self, but: Collection[str]) -> None:
        found = await self._pod.run(self._command("old", CODE_FOLDER, str(_ABANDONED_SECONDS)))
        for name in found.splitlines():
            if name.startswith(f"{self.prefix}-") and name not in but:
                await self.remove_archive(name)

    def read_archive(self, name: str) -> AsyncGenerator[bytes, None]:
        return self._pod.stream(self._command("cat", f"{CODE_FOLDER}/{name}"))

    def read_file(self, path: str) -> AsyncGenerator[bytes, None]:
        return self._pod.stream(self._command("cat", self._key(path)))

    def read_folder(self, path: str) -> AsyncGenerator[bytes, None]:
        return self._pod.stream(self._command("tar", self._key(path)))

    async def size_of(self, path: str) -> int:
        return int(await self._pod.run(self._command("size", self._key(path))))


@asynccontextmanager
async def open_bucket(cluster: Cluster, template: TrialTemplate, purpose: str) -> AsyncIterator[Bucket]:
    # Several clusters may share a bucket, and this account's UID tells their namespaces apart.
    account = await cluster.find(_ACCOUNT, "default") if purpose == "upload" else None
    prefix = short_hash(account["metadata"]["uid"], 8) if account else secrets.token_hex(4)
    manifest, touch = partial(bucket_transfer_pod, template), bucket_command(template, "touch", IN_USE_FILE)
    async with started(cluster, manifest, touch, patient=purpose != "log") as pod:
        yield Bucket(pod, template, prefix)
