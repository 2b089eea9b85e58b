"""The sandbox's own small API client.

`trialyard.kube` would add a second of imports to every start, and threads to a process that forks.
"""

import asyncio
import json
import logging
import ssl
from collections.abc import Callable
from pathlib import Path

import aiohttp
import orjson

from trialyard.api.base import Json

logger = logging.getLogger(__name__)

_RETRY_SECONDS = 0.25
_STRATEGIC_MERGE = "application/strategic-merge-patch+json"


class Refused(Exception):
    """The API server answered, and asking again would not help."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def path_of(plural: str, namespace: str | None, name: str = "") -> str:
    scope = f"/namespaces/{namespace}" if namespace else ""
    return f"/api/v1{scope}/{plural}/{name}".rstrip("/")


class Client:
    """Every call outlasts an outage of the API server."""

    def __init__(self, server: str, authority: Path, token: str) -> None:
        self._session = aiohttp.ClientSession(
            server,
            connector=aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=authority), limit=24),
            headers={"Authorization": f"Bearer {token}", "Accept-Encoding": "identity"},
            timeout=aiohttp.ClientTimeout(total=None),
        )

    async def close(self) -> None:
        await self._session.close()

    async def ready(self) -> bool:
        try:
            async with self._session.get("/readyz") as response:
                return response.ok
        except aiohttp.ClientError:
            return False

    async def get(self, path: str) -> Json | None:
        try:
            return await self._request("GET", path)
        except Refused as refusal:
            if refusal.status == 404:
                return None
            raise

    async def create(self, path: str, body: Json) -> Json:
        return await self._request("POST", path, body)

    async def patch(self, path: str, body: Json) -> bool:
        """False if the object is gone, or no longer has the UID or version that the body names."""
        return await self._change("PATCH", path, body)

    async def delete(self, path: str, options: Json) -> bool:
        return await self._change("DELETE", path, options)

    async def _change(self, method: str, path: str, body: Json) -> bool:
        try:
            await self._request(method, path, body)
        except Refused as refusal:
            if refusal.status not in (404, 409):
                logger.warning("%s %s: %s", method, path, refusal)
            return False
        return True

    async def _request(self, method: str, path: str, body: Json | None = None, **query: str) -> Json:
        headers = {"Content-Type": _STRATEGIC_MERGE if method == "PATCH" else "application/json"}
        data = None if body is None else json.dumps(body).encode()
        while True:
            try:
                async with self._session.request(
                    method, path, params=query, data=data, headers=headers
                ) as response:
                    if response.status < 500 and response.status != 429:
                        answer: Json = orjson.loads(await response.read())
                        if response.ok:
                            return answer
                        raise Refused(response.status, answer.get("message", ""))
            except (aiohttp.ClientError, orjson.JSONDecodeError):
                pass
            await asyncio.sleep(_RETRY_SECONDS)

    async def follow(
        self, plural: str, on_change: Callable[[Json], None], on_delete: Callable[[Json], None], **query: str
    ) -> None:
        """Reports every object and every change for ever. Missed deletions come before what replaced them."""
        path = path_of(plural, None)
        known: dict[str, Json] = {}

        def deliver(event: str, item: Json) -> None:
            item["metadata"].pop("managedFields", None)
            if event == "DELETED":
                known.pop(item["metadata"]["uid"], None)
                on_delete(item)
            else:
                known[item["metadata"]["uid"]] = item
                on_change(item)

        while True:
            try:
                listing = await self._request("GET", path, None, **query)
            except Refused as refusal:
                logger.warning("Listing %s: %s", plural, refusal)
            else:
                for uid in known.keys() - {item["metadata"]["uid"] for item in listing["items"]}:
                    deliver("DELETED", known[uid])
                version = listing["metadata"]["resourceVersion"]
                for item in listing.pop("items"):
                    deliver("MODIFIED", item)
                await self._watch(path, version, deliver, query)
            await asyncio.sleep(_RETRY_SECONDS)

    async def _watch(
        self, path: str, version: str, deliver: Callable[[str, Json], None], query: dict[str, str]
    ) -> None:
        """Returns when only a new list can catch up."""
        while True:
            params = {**query, "watch": "true", "allowWatchBookmarks": "true", "resourceVersion": version}
            try:
                async with self._session.get(path, params=params) as response:
                    if not response.ok:
                        return
                    rest = b""
                    async for chunk in response.content.iter_any():
                        *lines, rest = (rest + chunk).split(b"\n")
                        for event in map(orjson.loads, lines):
                            if event["type"] == "ERROR":
                                return
                            version = event["object"]["metadata"]["resourceVersion"]
                            if event["type"] != "BOOKMARK":
                                deliver(event["type"], event["object"])
            except aiohttp.ClientError:
                return
            await asyncio.sleep(_RETRY_SECONDS)
