"""JSON over aiohttp: a write costs a third of the CPU that the official client's typed calls take."""

import asyncio
import json
import os
import re
import secrets
import socket
import sys
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any

import aiohttp
import orjson
from yarl import URL

from trialyard.api.base import Json
from trialyard.kube.credentials import Credentials, NoCluster
from trialyard.kube.kinds import Kind
from trialyard.kube.limits import RequestLimits

__all__ = ["Api", "ApiError", "NoCluster", "connect"]

_PAGE = 250
_NAMESPACE = re.compile(r"/namespaces/([^/]+)/")
_TRIES_WHEN_ASKED_TO_WAIT = 5
_LONGEST_RETRY_AFTER = 60
_TOKEN_CHECK_SECONDS = 30
_CALL_TIMEOUT = aiohttp.ClientTimeout(total=60, sock_connect=10)
_STREAM_TIMEOUT = aiohttp.ClientTimeout(sock_connect=10)


class ApiError(Exception):
    """The server's refusal. Status 0 means that no answer came, and a write may have taken effect."""

    def __init__(self, status: int, reason: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.reason = reason
        self.message = message

    @property
    def transient(self) -> bool:
        return self.status in (0, 401, 408, 429) or self.status >= 500 or self.reason == "Conflict"

    @classmethod
    def from_answer(cls, status: int, body: bytes) -> "ApiError":
        try:
            answer = orjson.loads(body)
            return cls(status, answer.get("reason", ""), answer["message"])
        except (ValueError, KeyError, AttributeError):
            return cls(status, "", body[:500].decode(errors="replace").strip() or f"HTTP {status}")


class Api:
    def __init__(self, credentials: Credentials, session: aiohttp.ClientSession) -> None:
        self.credentials = credentials
        self.namespace: str = credentials.namespace
        self.server = credentials.server
        # Raises to forbid a write: a leader that has lost its Lease must make none.
        self.before_write: Callable[[], None] = lambda: None
        # Tells this process's writes of a status from those of any other.
        self.field_manager = f"trialyard-{secrets.token_hex(4)}"
        self.followed_logs = 0
        self._session = session
        self._limits = RequestLimits()
        self._authorization: str | None = None
        self._check_token_at = 0.0

    async def authorization(self) -> dict[str, str]:
        """The header, if there is a token."""
        if time.monotonic() > self._check_token_at:
            try:
                self._authorization = await asyncio.to_thread(self.credentials.authorization)
            except NoCluster as error:
                raise ApiError(0, "Unreachable", f"cannot renew the kubeconfig's token: {error}") from error
            self._check_token_at = time.monotonic() + _TOKEN_CHECK_SECONDS
        return {"Authorization": self._authorization} if self._authorization else {}

    def forget_token(self) -> None:
        self._check_token_at = 0.0

    @asynccontextmanager
    async def stream(
        self,
        path: str,
        query: Mapping[str, str] | None = None,
        *,
        method: str = "GET",
        headers: Mapping[str, str] | None = None,
        data: bytes | None = None,
        timeout: aiohttp.ClientTimeout = _STREAM_TIMEOUT,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        try:
            for _ in range(_TRIES_WHEN_ASKED_TO_WAIT):
                sent = {**(headers or {}), **await self.authorization()}
                if method != "GET":
                    self.before_write()
                async with self._session.request(
                    method,
                    URL(self.server + path, encoded=True),
                    params=query,
                    headers=sent,
                    data=data,
                    timeout=timeout,
                    server_hostname=self.credentials.server_name,
                ) as response:
                    if response.status < 400:
                        yield response
                        return
                    refusal = ApiError.from_answer(response.status, await response.read())
                if response.status == 401:
                    self.forget_token()
                wait = response.headers.get("Retry-After", "")
                if not (wait.isdecimal() and refusal.transient):
                    raise refusal
                # After the last try too, so that the caller's own retry does not come too soon.
                await asyncio.sleep(min(int(wait), _LONGEST_RETRY_AFTER))
            raise refusal
        except (aiohttp.ClientError, TimeoutError) as error:
            cause = str(error) or "no answer in time"
            raise ApiError(0, "Unreachable", f"cannot reach {self.server}: {cause}") from error

    @asynccontextmanager
    async def websocket(
        self, path: str, query: Sequence[tuple[str, str]], protocol: str
    ) -> AsyncIterator[aiohttp.ClientWebSocketResponse]:
        try:
            async with self._session.ws_connect(
                URL(self.server + path, encoded=True).with_query(query),
                protocols=[protocol],
                headers=await self.authorization(),
                server_hostname=self.credentials.server_name,
            ) as socket:
                yield socket
        except aiohttp.WSServerHandshakeError as error:
            raise ApiError(error.status, "Refused", f"{path} was refused with HTTP {error.status}") from error
        except aiohttp.ClientError as error:
            raise ApiError(0, "Unreachable", f"cannot reach {self.server}: {error}") from error

    async def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        query: Mapping[str, str] | None = None,
        content_type: str = "application/json",
        accept: str = "application/json",
    ) -> Json:
        headers = {"Content-Type": content_type, "Accept": accept, "Accept-Encoding": "identity"}
        data = None if body is None else orjson.dumps(body)
        namespace = _NAMESPACE.search(path)
        async with (
            self._limits.slot(namespace[1] if namespace else ""),
            self.stream(
                path, query, method=method, headers=headers, data=data, timeout=_CALL_TIMEOUT
            ) as response,
        ):
            return decode(await response.read())

    async def get(self, kind: Kind, namespace: str | None, name: str) -> Json:
        return await self.request("GET", kind.path(namespace, name))

    async def pages(
        self, kind: Kind, namespace: str | None, query: Mapping[str, str], accept: str = "application/json"
    ) -> AsyncIterator[Json]:
        query = {**query, "limit": str(_PAGE)}
        while True:
            page = await self.request("GET", kind.path(namespace), query=query, accept=accept)
            yield page
            if not (token := page["metadata"].get("continue")):
                return
            query["continue"] = token

    async def list(self, kind: Kind, namespace: str | None, labels: str | None = None) -> AsyncIterator[Json]:
        async for page in self.pages(kind, namespace, {"labelSelector": labels} if labels else {}):
            for item in page["items"] or ():
                yield item

    async def create(self, kind: Kind, namespace: str | None, body: Json, dry_run: bool = False) -> Json:
        return await self.request("POST", kind.path(namespace), body, query=_write_query(dry_run))

    async def apply(self, kind: Kind, namespace: str | None, body: Json, dry_run: bool = False) -> Json:
        return await self.request(
            "PATCH",
            kind.path(namespace, body["metadata"]["name"]),
            body,
            query={**_write_query(dry_run), "force": "true"},
            content_type="application/apply-patch+yaml",
        )

    async def replace(self, kind: Kind, namespace: str | None, body: Json) -> Json:
        return await self.request("PUT", kind.path(namespace, body["metadata"]["name"]), body)

    async def patch(
        self,
        kind: Kind,
        namespace: str | None,
        name: str,
        body: Json | Sequence[Json],
        subresource: str | None = None,
    ) -> Json:
        """A mapping is a merge patch, a sequence a JSON patch."""
        style = "merge" if isinstance(body, dict) else "json"
        path = kind.path(namespace, name, subresource)
        return await self.request("PATCH", path, body, content_type=f"application/{style}-patch+json")

    async def delete(
        self, kind: Kind, namespace: str | None, name: str, grace: int | None = None, uid: str | None = None
    ) -> Json | None:
        """Returns None where the object was gone already."""
        options: Json = {"propagationPolicy": "Background"}
        if grace is not None:
            options["gracePeriodSeconds"] = grace
        if uid:
            options["preconditions"] = {"uid": uid}
        try:
            return await self.request("DELETE", kind.path(namespace, name), options)
        except ApiError as error:
            if error.status == 404 or (
                uid and error.status == 409 and "Precondition failed" in error.message
            ):
                return None
            raise


def decode(data: bytes) -> Json:
    """Not orjson: a podTemplate may nest ten times as deep as it reads, which must not stop a watch."""
    try:
        return {**json.loads(data)}
    except (ValueError, TypeError):
        raise ApiError(0, "BadAnswer", f"the answer is not the API server's: {data[:200]!r}") from None


def _write_query(dry_run: bool) -> dict[str, str]:
    query = {"fieldValidation": "Strict", "fieldManager": "trialyard"}
    return {**query, "dryRun": "All"} if dry_run else query


def _keep_alive_socket(address: aiohttp.AddrInfoType) -> socket.socket:
    """Balancers drop idle connections without a word. Probes prevent that, and notice it in 25 seconds."""
    made = socket.socket(*address[:3])
    made.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    if sys.platform == "linux":
        for option, value in ((socket.TCP_KEEPIDLE, 10), (socket.TCP_KEEPINTVL, 5), (socket.TCP_KEEPCNT, 3)):
            made.setsockopt(socket.IPPROTO_TCP, option, value)
    return made


def open_session(
    credentials: Credentials, *middlewares: aiohttp.ClientMiddlewareType
) -> aiohttp.ClientSession:
    # No limit here: every followed log holds a connection. Calls are limited by Api.
    connector = aiohttp.TCPConnector(
        ssl=credentials.tls(), limit=0, keepalive_timeout=60, socket_factory=_keep_alive_socket
    )
    return aiohttp.ClientSession(
        connector=connector,
        headers={"User-Agent": "trialyard"},
        proxy=credentials.proxy,
        middlewares=middlewares,
    )


@asynccontextmanager
async def connect(
    kubeconfig: str | os.PathLike[str] | None = None, context: str | None = None
) -> AsyncIterator[Api]:
    credentials = Credentials(kubeconfig, context)
    async with open_session(credentials) as session:
        yield Api(credentials, session)
