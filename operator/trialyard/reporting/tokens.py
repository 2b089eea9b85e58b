"""Turns a pod's token into the pod that it is bound to, through a cached TokenReview."""

import asyncio
import hashlib
import time
from dataclasses import dataclass
from weakref import WeakValueDictionary

from trialyard.api.names import TOKEN_AUDIENCE
from trialyard.kube.client import Api, ApiError
from trialyard.kube.kinds import TOKEN_REVIEW
from trialyard.reporting.protocol import Refused

_ACCOUNT = "system:serviceaccount:"
_POD = "authentication.kubernetes.io/pod-"
_LONGEST_TOKEN = 8192
# A token is good only while its pod holds a trial, which is checked on every request.
_TRUSTED_SECONDS = 600
_REFUSED_SECONDS = 2
_MOST_CACHED = 50_000
# So that a stream of made-up tokens holds up neither other pods nor the operator's own calls.
_REVIEWS_AT_ONCE, _REVIEWS_PER_PEER = 12, 3


@dataclass(frozen=True, slots=True)
class Caller:
    namespace: str
    pod: str
    uid: str


class TokenChecker:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._cache: dict[bytes, tuple[Caller | None, float]] = {}
        self._reviews = asyncio.Semaphore(_REVIEWS_AT_ONCE)
        self._peer_limits: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    async def caller(self, authorization: str, peer: str) -> Caller:
        scheme, _, token = authorization.partition(" ")
        if scheme != "Bearer" or not token.isascii() or not 0 < len(token) <= _LONGEST_TOKEN:
            raise Refused(401, "send the pod's token as `Authorization: Bearer`")
        key = hashlib.sha256(token.encode()).digest()
        caller, good_until = self._cache.get(key, (None, 0.0))
        if good_until < time.monotonic():
            try:
                caller = await self._review(token, peer)
            except ApiError as error:
                if caller is None:
                    raise Refused(503, "the API server cannot check the token now; try again") from error
            self._cache.pop(key, None)
            self._cache[key] = caller, time.monotonic() + (_TRUSTED_SECONDS if caller else _REFUSED_SECONDS)
            self._drop_oldest()
        if caller is None:
            raise Refused(401, f"the token is not a pod's token for the audience {TOKEN_AUDIENCE}")
        return caller

    def _drop_oldest(self) -> None:
        oldest = next(iter(self._cache))
        if len(self._cache) > _MOST_CACHED or self._cache[oldest][1] < time.monotonic():
            del self._cache[oldest]

    async def _review(self, token: str, peer: str) -> Caller | None:
        review = {"spec": {"token": token, "audiences": [TOKEN_AUDIENCE]}}
        peer_limit = self._peer_limits.setdefault(peer, asyncio.Semaphore(_REVIEWS_PER_PEER))
        async with peer_limit, self._reviews:
            status = (await self._api.create(TOKEN_REVIEW, None, review)).get("status", {})
        user = status.get("user", {})
        name, extra = user.get("username", ""), user.get("extra", {})
        ours = status.get("authenticated") and TOKEN_AUDIENCE in status.get("audiences", ())
        if not (ours and name.startswith(_ACCOUNT) and f"{_POD}uid" in extra):
            return None
        return Caller(
            name.removeprefix(_ACCOUNT).partition(":")[0], extra[f"{_POD}name"][0], extra[f"{_POD}uid"][0]
        )
