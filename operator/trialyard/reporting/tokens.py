"""Who is calling, and what they may do. The API server is asked, and its answers are cached."""

import asyncio
import hashlib
import time
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass
from typing import Generic, TypeVar
from weakref import WeakValueDictionary

from trialyard.api.base import Json
from trialyard.api.names import TOKEN_AUDIENCE
from trialyard.kube.client import Api, ApiError
from trialyard.kube.kinds import POD, SUBJECT_ACCESS_REVIEW, TOKEN_REVIEW
from trialyard.reporting.protocol import Refused

_ACCOUNT = "system:serviceaccount:"
_POD = "authentication.kubernetes.io/pod-"
_LONGEST_TOKEN = 8192
# A pod's token is good only while the pod holds a trial, which is checked on every request.
_POD_SECONDS = 600
# How long a scraper can go on after its right is taken away.
_SCRAPER_SECONDS = 60
_REFUSED_SECONDS = 2
_MOST_CACHED = 50_000
# So that a stream of made-up tokens holds up neither other pods nor the operator's own calls.
_REVIEWS_AT_ONCE, _REVIEWS_PER_PEER = 12, 3

Answer = TypeVar("Answer")


@dataclass(frozen=True, slots=True)
class Caller:
    namespace: str
    pod: str
    uid: str


class _Cache(Generic[Answer]):
    """A false answer is a refusal, and is kept briefly. A true one stands while the API server is away."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._answers: dict[Hashable, tuple[Answer | None, float]] = {}

    async def get(self, key: Hashable, ask: Callable[[], Awaitable[Answer | None]]) -> Answer | None:
        answer, good_until = self._answers.get(key, (None, 0.0))
        if good_until < time.monotonic():
            try:
                answer = await ask()
            except ApiError as error:
                if not answer:
                    raise Refused(503, "the API server cannot check the token now; try again") from error
            self._answers.pop(key, None)
            self._answers[key] = answer, time.monotonic() + (self._seconds if answer else _REFUSED_SECONDS)
            oldest = next(iter(self._answers))
            if len(self._answers) > _MOST_CACHED or self._answers[oldest][1] < time.monotonic():
                del self._answers[oldest]
        return answer


class TokenChecker:
    """`peer` is the address that a request comes from."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._callers = _Cache[Caller](_POD_SECONDS)
        self._plain_callers = _Cache[bool](_POD_SECONDS)
        self._scrapers = _Cache[bool](_SCRAPER_SECONDS)
        self._reviews = asyncio.Semaphore(_REVIEWS_AT_ONCE)
        self._peer_limits: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    async def caller(self, authorization: str, peer: str) -> Caller:
        token, key = _bearer(authorization, "the pod's token")
        caller = await self._callers.get(key, lambda: self._pod_of(token, peer))
        if caller is None:
            raise Refused(401, f"the token is not a pod's token for the audience {TOKEN_AUDIENCE}")
        return caller

    async def check_plain_http(self, caller: Caller) -> None:
        if not await self._plain_callers.get(caller, lambda: self._was_given_http(caller)):
            raise Refused(
                403, "use https: plain HTTP is only for a pod that was started with an http address"
            )

    async def check_scraper(self, authorization: str, peer: str) -> None:
        token, key = _bearer(authorization, "a token that may get /metrics")
        allowed = await self._scrapers.get(key, lambda: self._may_scrape(token, peer))
        if allowed is None:
            raise Refused(401, "the API server does not accept the token")
        if not allowed:
            raise Refused(403, "the token's user may not get /metrics")

    async def _pod_of(self, token: str, peer: str) -> Caller | None:
        status = await self._review({"token": token, "audiences": [TOKEN_AUDIENCE]}, peer)
        user = status.get("user", {})
        name, extra = user.get("username", ""), user.get("extra", {})
        ours = status.get("authenticated") and TOKEN_AUDIENCE in status.get("audiences", ())
        if not (ours and name.startswith(_ACCOUNT) and f"{_POD}uid" in extra):
            return None
        return Caller(
            name.removeprefix(_ACCOUNT).partition(":")[0], extra[f"{_POD}name"][0], extra[f"{_POD}uid"][0]
        )

    async def _was_given_http(self, caller: Caller) -> bool:
        # A list of one, since the operator may list pods but not get them.
        query = {"fieldSelector": f"metadata.name={caller.pod}"}
        pods = (await self._api.request("GET", POD.path(caller.namespace), query=query))["items"]
        return any(
            variable["name"] == "TRIALYARD_URL" and variable.get("value", "").startswith("http://")
            for pod in pods
            if pod["metadata"]["uid"] == caller.uid
            for container in pod["spec"]["containers"]
            for variable in container.get("env", ())
        )

    async def _may_scrape(self, token: str, peer: str) -> bool | None:
        """None where the token is nobody's."""
        status = await self._review({"token": token}, peer)
        if not status.get("authenticated"):
            return None
        user = status["user"]
        asked = {field: user.get(field) for field in ("uid", "groups", "extra")}
        asked |= {"user": user["username"], "nonResourceAttributes": {"verb": "get", "path": "/metrics"}}
        return bool(
            (await self._api.create(SUBJECT_ACCESS_REVIEW, None, {"spec": asked}))["status"]["allowed"]
        )

    async def _review(self, spec: Json, peer: str) -> Json:
        peer_limit = self._peer_limits.setdefault(peer, asyncio.Semaphore(_REVIEWS_PER_PEER))
        async with peer_limit, self._reviews:
            status: Json = (await self._api.create(TOKEN_REVIEW, None, {"spec": spec})).get("status", {})
        return status


def _bearer(authorization: str, wanted: str) -> tuple[str, bytes]:
    """The token, and the digest that it is cached under."""
    scheme, _, token = authorization.partition(" ")
    if scheme != "Bearer" or not token.isascii() or not 0 < len(token) <= _LONGEST_TOKEN:
        raise Refused(401, f"send {wanted} as `Authorization: Bearer`")
    return token, hashlib.sha256(token.encode()).digest()
