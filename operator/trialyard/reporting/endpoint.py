"""The HTTP side of the SDK's protocol. A standby passes requests on to the leader."""

from collections.abc import Callable
from typing import Protocol, TypeVar

import aiohttp
from aiohttp import web
from pydantic import ValidationError

from trialyard.reporting.protocol import (
    LONG_POLL_SECONDS,
    MAX_BODY_BYTES,
    Assignment,
    Batch,
    Idle,
    Message,
    NextRequest,
    Receipt,
    Refused,
)
from trialyard.reporting.tls import Tls
from trialyard.reporting.tokens import Caller, TokenChecker

# Its value is the scheme by which the request reached the standby.
_FORWARDED = "X-Trialyard-Forwarded"
_FORWARD_TIMEOUT = aiohttp.ClientTimeout(total=LONG_POLL_SECONDS + 10, sock_connect=2)
Request = TypeVar("Request", bound=Message)


class SdkSessions(Protocol):
    async def report(self, caller: Caller, batch: Batch) -> Receipt: ...

    async def next(self, caller: Caller, request: NextRequest) -> Assignment | Idle: ...


def parse_message(model: type[Request], body: bytes) -> Request:
    try:
        return model.model_validate_json(body)
    except ValidationError as error:
        first = error.errors(include_input=False, include_url=False)[0]
        field = ".".join(map(str, first["loc"]))[:200] or "body"
        raise Refused(400, f"{field}: {first['msg']}") from error


class Endpoint:
    def __init__(
        self, tokens: TokenChecker, leader_address: Callable[[], str | None], tls: Tls | None
    ) -> None:
        # Set once this replica leads and knows its trials.
        self.sessions: SdkSessions | None = None
        self._tokens = tokens
        self._leader_address = leader_address
        self._tls = tls
        self._session: aiohttp.ClientSession | None = None

    def application(self) -> web.Application:
        app = web.Application(client_max_size=MAX_BODY_BYTES + 1)
        app.add_routes([web.post("/v1/{call:next|report}", self._handle)])
        app.on_cleanup.append(self._close)
        return app

    async def _handle(self, request: web.Request) -> web.Response:
        try:
            if self.sessions is None:
                return await self._forward(request)
            caller = await self._tokens.caller(request.headers.get("Authorization", ""), request.remote or "")
            if self._tls and "http" in (request.scheme, request.headers.get(_FORWARDED)):
                await self._tokens.check_plain_http(caller)
            body = await _read(request)
            answer: Message
            if request.match_info["call"] == "report":
                answer = await self.sessions.report(caller, parse_message(Batch, body))
            else:
                answer = await self.sessions.next(caller, parse_message(NextRequest, body))
            return web.json_response(text=answer.model_dump_json())
        except Refused as refusal:
            return web.json_response({"error": str(refusal)}, status=refusal.status)

    async def _forward(self, request: web.Request) -> web.Response:
        leader = self._leader_address()
        if leader is None or _FORWARDED in request.headers:
            raise Refused(503, "no replica leads yet; try again")
        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=self._tls.client if self._tls else True),
            timeout=_FORWARD_TIMEOUT,
        )
        headers = {"Authorization": request.headers.get("Authorization", ""), _FORWARDED: request.scheme}
        try:
            async with self._session.post(
                leader + request.path,
                data=await _read(request),
                headers=headers,
                server_hostname=self._tls.host if self._tls else None,
            ) as answer:
                return web.json_response(body=await answer.read(), status=answer.status)
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            raise Refused(503, "the leader does not answer; try again") from error

    async def _close(self, _: web.Application) -> None:
        if self._session:
            await self._session.close()


async def _read(request: web.Request) -> bytes:
    too_large = Refused(413, f"the body is over the limit of {MAX_BODY_BYTES} bytes")
    if (request.content_length or 0) > MAX_BODY_BYTES:
        raise too_large
    try:
        return await request.read()
    except web.HTTPRequestEntityTooLarge:
        raise too_large from None
    except ConnectionError:
        raise Refused(503, "the connection was lost") from None
