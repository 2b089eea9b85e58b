"""Where a job's code waits for its pods: in Secrets that the job owns or, if it is large, on its storage."""

import asyncio
import base64
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, suppress

from trialyard.api.base import Json
from trialyard.api.code import MAX_SECRETS, Code
from trialyard.api.names import GROUP, JOB_LABEL
from trialyard.api.times import epoch
from trialyard.api.trialgroup import TrialTemplate
from trialyard.client.cluster import Cluster, advice
from trialyard.client.code_archive import Archive, in_words, largest
from trialyard.client.errors import TrialyardError
from trialyard.client.progress import Progress
from trialyard.client.storage import open_storage, template_of
from trialyard.kube.client import ApiError
from trialyard.kube.kinds import SECRET, TRIAL_GROUP, TUNING_JOB
from trialyard.manifests.code import SECRET_KEY

MAX_WITHOUT_STORAGE = 3 * 2**20
# On a Secret until its job exists and owns it.
_UNOWNED_LABEL = f"{GROUP}/unowned-code"
_ABANDONED_SECONDS = 3600
_CHUNK = 256 * 1024


def refuse_too_large(archive: Archive, template: TrialTemplate) -> None:
    if archive.size > MAX_WITHOUT_STORAGE and not template.storage:
        raise TrialyardError(
            f"--code: the folder packs to {in_words(archive.size)}, and the limit for a job with no "
            f"`storage` is {MAX_WITHOUT_STORAGE >> 20} MiB. {largest(archive.sizes)}, or give the job storage"
        )


def new_code(archive: Archive, prefix: str = "0") -> Code:
    """Its names are random, so that the clean-up after a deleted job cannot take a new job's code."""
    code, unique = (
        {"hash": archive.hash, "commit": archive.commit, "digest": archive.digest},
        secrets.token_hex(6),
    )
    if archive.size > MAX_WITHOUT_STORAGE:
        return Code.model_validate(code | {"file": f"{prefix}-{unique}.tar.gz"})
    parts = range(0, archive.size, MAX_WITHOUT_STORAGE // MAX_SECRETS)
    return Code.model_validate(
        code | {"secrets": [f"trialyard-code-{unique}-{n}" for n in range(len(parts))]}
    )


async def ship(
    cluster: Cluster,
    archive: Archive,
    template: TrialTemplate,
    write: Callable[[Code], Awaitable[Json]],
    progress: Progress,
) -> None:
    """Stores the archive, and only then has `write` store the job: no job ever waits for its code.

    Where `template` names code, that is the stored job's. If this archive is the very same, what has been
    lost of it is stored again.
    """
    code = template.code
    try:
        if code and code.digest != archive.digest:
            await write(code)
        elif archive.size > MAX_WITHOUT_STORAGE:
            async with _on_storage(cluster, archive, template, progress) as code:
                await write(code)
        else:
            code = code or new_code(archive)
            await _in_secrets(cluster, archive, code, write)
    except ApiError as error:
        raise TrialyardError(f"cannot ship the code: {advice(error)}") from error


async def code_of(cluster: Cluster, stored: Json) -> Archive | None:
    """What was shipped with this TuningJob or TrialGroup, to ship it with another."""
    template = template_of(stored)
    if (code := template.code) is None:
        return None
    archive = Archive(code.hash, code.commit)
    for name in code.secrets or ():
        secret = await cluster.find(SECRET, name) or {}
        archive.write(base64.b64decode(secret.get("data", {}).get(SECRET_KEY, "")))
    if code.file:
        async with open_storage(cluster, template, "download") as storage:
            async for chunk in storage.read_archive(code.file):
                archive.write(chunk)
    if archive.digest != code.digest:
        raise TrialyardError(
            f"the code that was shipped with {stored['metadata']['name']} is gone or damaged"
        )
    return archive


@asynccontextmanager
async def _on_storage(
    cluster: Cluster, archive: Archive, template: TrialTemplate, progress: Progress
) -> AsyncIterator[Code]:
    def counted() -> Iterator[bytes]:
        for number, chunk in enumerate(archive.chunks(_CHUNK)):
            yield chunk
            progress(number * _CHUNK + len(chunk), archive.size)

    progress(0, archive.size)
    async with open_storage(cluster, template, "upload") as storage:
        code = template.code or new_code(archive, storage.prefix)
        assert code.file
        with suppress(TrialyardError):  # First, since it may make the room that is needed.
            await storage.remove_old_archives(but=await _users(cluster))
        try:
            if not (template.code and await storage.has_archive(code.file, code.digest)):
                try:
                    await storage.put_archive(code.file, counted(), archive.size, code.digest)
                except TrialyardError as error:
                    raise TrialyardError(f"cannot put the code on the job's storage: {error}") from error
            yield code
        except BaseException:
            with suppress(ApiError, TrialyardError):
                # The job may have been stored although no answer came.
                if code.file not in await _users(cluster):
                    await storage.remove_archive(code.file)
            raise


async def _in_secrets(
    cluster: Cluster, archive: Archive, code: Code, write: Callable[[Code], Awaitable[Json]]
) -> None:
    names = code.secrets or []
    try:
        for name, part in zip(names, archive.chunks(MAX_WITHOUT_STORAGE // MAX_SECRETS), strict=True):
            if not await cluster.find(SECRET, name):
                await cluster.api.create(SECRET, cluster.namespace, _secret(name, part))
        job = await write(code)
        await asyncio.gather(*(_give(cluster, name, job) for name in names))
    except BaseException:
        with suppress(ApiError):
            await _settle(cluster, names)
        raise
    with suppress(ApiError):
        unowned = [
            each["metadata"] async for each in cluster.api.list(SECRET, cluster.namespace, _UNOWNED_LABEL)
        ]
        before = time.time() - _ABANDONED_SECONDS
        await _settle(
            cluster, [each["name"] for each in unowned if epoch(each["creationTimestamp"]) < before]
        )


def _secret(name: str, part: bytes) -> Json:
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": name, "labels": {_UNOWNED_LABEL: "true"}},
        "type": f"{GROUP}/code",
        "immutable": True,
        "data": {SECRET_KEY: base64.b64encode(part).decode()},
    }


async def _give(cluster: Cluster, name: str, job: Json) -> None:
    owner = {key: job[key] for key in ("apiVersion", "kind")} | {
        k: job["metadata"][k] for k in ("name", "uid")
    }
    metadata = {"ownerReferences": [owner], "labels": {_UNOWNED_LABEL: None}}
    await cluster.api.patch(SECRET, cluster.namespace, name, {"metadata": metadata})


async def _settle(cluster: Cluster, names: list[str]) -> None:
    """After a run that was cut short: each Secret goes to the job that names it, or goes."""
    users = await _users(cluster) if names else {}
    for name in names:
        if name in users:
            await _give(cluster, name, users[name])
        else:
            await cluster.api.delete(SECRET, cluster.namespace, name)


async def _users(cluster: Cluster) -> dict[str, Json]:
    """The namespace's jobs and lone TrialGroups, by the names of the Secrets or the file that they use."""
    users: dict[str, Json] = {}
    for kind, labels in ((TUNING_JOB, None), (TRIAL_GROUP, f"!{JOB_LABEL}")):
        async for stored in cluster.api.list(kind, cluster.namespace, labels):
            if code := stored["spec"].get("trialTemplate", stored["spec"]).get("code"):
                users |= dict.fromkeys(code.get("secrets") or [code["file"]], stored)
    return users
