"""A container's log, as bytes."""

import asyncio
import contextlib
import time
from collections.abc import AsyncGenerator

from trialyard.api.names import TRIAL_CONTAINER
from trialyard.kube.client import Api, ApiError
from trialyard.kube.kinds import POD

_CHUNK = 8 * 1024
_SHORTEST_SILENCE = 20.0
_REOPENINGS_PER_SECOND = 10
# What arrives this soon was written before the stream opened, and says nothing of the program's pace.
_BACKLOG_SECONDS = 1.0


class LogSilent(ApiError):
    """The program is quiet or the stream is dead, and only opening it again tells which."""


def allowed_silence(longest_gap: float | None, followed_logs: int) -> float:
    """A log that has kept a pace is missed soon. The others wait longer the more there are to reopen."""
    longest = followed_logs / _REOPENINGS_PER_SECOND
    return max(_SHORTEST_SILENCE, longest if longest_gap is None else min(3 * longest_gap, longest))


async def stream_log(
    api: Api,
    namespace: str,
    pod: str,
    *,
    follow: bool = False,
    since: str | None = None,
    timestamps: bool = False,
    tail: int | None = None,
    container: str = TRIAL_CONTAINER,
    allow_silence: bool = False,
) -> AsyncGenerator[bytes, None]:
    """Raises LogSilent after a silence: keep-alive does not see a break behind a proxy or the API server."""
    query = {"container": container, "follow": str(follow).lower(), "timestamps": str(timestamps).lower()}
    if since:
        query["sinceTime"] = since
    if tail is not None:
        query["tailLines"] = str(tail)
    longest_gap: float | None = None

    def deadline() -> asyncio.Timeout:
        return asyncio.timeout(None if allow_silence else allowed_silence(longest_gap, api.followed_logs))

    async with contextlib.AsyncExitStack() as stack:
        api.followed_logs += follow
        try:
            async with deadline():
                response = await stack.enter_async_context(api.stream(POD.path(namespace, pod, "log"), query))
            opened = time.monotonic()
            while not response.content.at_eof():
                asked = time.monotonic()
                async with deadline():
                    chunk = await response.content.read(_CHUNK)
                if (now := time.monotonic()) > opened + _BACKLOG_SECONDS:
                    longest_gap = max(longest_gap or 0, now - asked)
                if chunk:
                    yield chunk
        except TimeoutError:
            raise LogSilent(0, "Silent", f"nothing comes from the log of {pod}") from None
        finally:
            api.followed_logs -= follow
