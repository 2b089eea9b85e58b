"""List and watch, with the two things that planning needs: every deletion, and word of being in sync."""

import asyncio
import logging
import random
import time
from collections.abc import Callable, Coroutine, Iterable, Sequence

import aiohttp

from trialyard.api.base import Json
from trialyard.kube.client import Api, ApiError, decode
from trialyard.kube.kinds import Kind

logger = logging.getLogger(__name__)

_WATCH_SECONDS = 300
# The server ends a watch by itself, so a longer silence means a dead connection.
_WATCH_TIMEOUT = aiohttp.ClientTimeout(sock_connect=10, sock_read=_WATCH_SECONDS + 30)
_METADATA = "application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1"
_LONGEST_PAUSE = 3.0
_VERY_SHORT_SECONDS = 1.0
_LONGEST_PAUSE_WHILE_MISSING = 30.0

_Known = dict[tuple[str, str], str]


async def run_together(works: Iterable[Coroutine[None, None, None]]) -> None:
    """Like a TaskGroup, but the first error is raised as it is."""
    tasks = [asyncio.create_task(work) for work in works]
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()


def why_missing(kind: Kind, error: ApiError) -> str:
    """Empty unless a list failed because the cluster lacks the kind, or the caller may not read it."""
    name = f"{kind.plural} ({kind.api_version})"
    return {404: f"the cluster has no {name}", 403: f"there is no permission to read {name}"}.get(
        error.status, ""
    )


class Watch:
    """Tells its callbacks of every change, and keeps only names and UIDs itself.

    A cluster-scoped object's namespace is "". An `optional` kind is one that the cluster may lack, or
    that the operator may not read. It then counts as synced and empty, and is asked for again now and then.
    """

    def __init__(
        self,
        api: Api,
        kind: Kind,
        on_change: Callable[[Json], object],
        on_delete: Callable[[str, str], object],
        namespaces: Sequence[str] | None = None,
        labels: str | None = None,
        fields: str | None = None,
        metadata_only: bool = False,
        optional: bool = False,
        on_missing_change: Callable[[], object] = lambda: None,
    ) -> None:
        self.synced = asyncio.Event()
        self._api = api
        self._kind = kind
        self._on_change = on_change
        self._on_delete = on_delete
        self._unsynced: set[str | None] = set(namespaces) if namespaces and kind.namespaced else {None}
        selectors = {"labelSelector": labels, "fieldSelector": fields}
        self._query = {key: value for key, value in selectors.items() if value}
        self._accept = _METADATA if metadata_only else "application/json"
        self._optional = optional
        self._on_missing_change = on_missing_change
        self._missing: dict[str | None, str] = {}

    @property
    def missing(self) -> str:
        """Why an optional kind cannot be read at present; empty if it can."""
        return next(iter(self._missing.values()), "")

    async def run(self) -> None:
        """Runs until cancelled. Only a refusal of the first list, such as a missing right, is raised."""
        await run_together(self._follow(namespace) for namespace in self._unsynced)

    async def _follow(self, namespace: str | None) -> None:
        known: _Known = {}
        position = _Position()
        pause = 0.1
        while True:
            try:
                if position.version is None:
                    position.version = await self._list(namespace, known)
                    self._listed(namespace)
                version, began = position.version, time.monotonic()
                await self._watch(namespace, known, position)
                if position.version != version or time.monotonic() - began > _VERY_SHORT_SECONDS:
                    pause = 0.1
                    await asyncio.sleep(0.01)
                    continue
            except (KeyError, TypeError):
                logger.warning("watching %s failed: the answer is not the API server's", self._kind.plural)
            except ApiError as error:
                if error.status == 410 or "Too large resource version" in error.message:
                    position.version = None
                elif self._optional and (why := why_missing(self._kind, error)):
                    position.version = None
                    # A restarting API server can refuse for a moment, so only a 404 means that they are gone.
                    for key in list(known) if error.status == 404 else ():
                        self._deleted(key, known)
                    self._listed(namespace, why)
                    pause = max(pause, 1.0)
                elif namespace in self._unsynced and not error.transient:
                    raise
                else:
                    logger.warning("watching %s failed: %s", self._kind.plural, error)
            await asyncio.sleep(pause * random.uniform(0.5, 1))
            pause = min(pause * 2, _LONGEST_PAUSE_WHILE_MISSING if self._missing else _LONGEST_PAUSE)

    def _listed(self, namespace: str | None, missing: str = "") -> None:
        before = self.missing
        self._missing.pop(namespace, None)
        if missing:
            self._missing[namespace] = missing
        self._unsynced.discard(namespace)
        if not self._unsynced:
            self.synced.set()
        if self.missing != before:
            logger.info("%s", self.missing or f"{self._kind.plural} can be read now")
            self._on_missing_change()

    async def _list(self, namespace: str | None, known: _Known) -> str:
        unseen = set(known)
        version = ""
        async for page in self._api.pages(self._kind, namespace, self._query, self._accept.format("List")):
            version = page["metadata"]["resourceVersion"]
            for item in page["items"] or ():
                unseen.discard(self._changed(item, known))
        for key in unseen:
            self._deleted(key, known)
        return version

    async def _watch(self, namespace: str | None, known: _Known, position: "_Position") -> None:
        query = {
            **self._query,
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": position.version or "",
            "timeoutSeconds": str(_WATCH_SECONDS),
        }
        headers = {"Accept": self._accept.format(""), "Accept-Encoding": "identity"}
        path = self._kind.path(namespace)
        async with self._api.stream(path, query, headers=headers, timeout=_WATCH_TIMEOUT) as response:
            partial = b""
            async for chunk in response.content.iter_any():
                *lines, partial = (partial + chunk).split(b"\n")
                for line in lines:
                    event = decode(line)
                    self._deliver(event["type"], event["object"], known)
                    position.version = event["object"]["metadata"]["resourceVersion"]
                await asyncio.sleep(0)

    def _deliver(self, event_type: str, item: Json, known: _Known) -> None:
        if event_type == "ERROR":
            raise ApiError(item.get("code", 500), item.get("reason", ""), item.get("message", ""))
        if event_type == "DELETED":
            self._deleted(_key(item), known)
        elif event_type != "BOOKMARK":
            self._changed(item, known)

    def _changed(self, item: Json, known: _Known) -> tuple[str, str]:
        key, uid = _key(item), item["metadata"]["uid"]
        if known.get(key, uid) != uid:
            self._deleted(key, known)
        known[key] = uid
        self._call(self._on_change, key, item)
        return key

    def _deleted(self, key: tuple[str, str], known: _Known) -> None:
        if known.pop(key, None):
            self._call(self._on_delete, key, *key)

    def _call(self, callback: Callable[..., object], key: tuple[str, str], *arguments: object) -> None:
        try:
            callback(*arguments)
        except Exception:
            # One tenant's odd object must not blind the operator to everyone else's.
            logger.exception("cannot take in %s %s", self._kind.name, "/".join(key))


class _Position:
    version: str | None = None


def _key(item: Json) -> tuple[str, str]:
    metadata = item["metadata"]
    return metadata.get("namespace", ""), metadata["name"]
