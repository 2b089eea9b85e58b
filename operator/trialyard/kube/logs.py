"""A container's log, as bytes."""

from collections.abc import AsyncGenerator

from trialyard.api.names import TRIAL_CONTAINER
from trialyard.kube.client import Api
from trialyard.kube.kinds import POD

_CHUNK = 8 * 1024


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
) -> AsyncGenerator[bytes, None]:
    query = {"container": container, "follow": str(follow).lower(), "timestamps": str(timestamps).lower()}
    if since:
        query["sinceTime"] = since
    if tail is not None:
        query["tailLines"] = str(tail)
    async with api.stream(POD.path(namespace, pod, "log"), query) as response:
        async for chunk in response.content.iter_chunked(_CHUNK):
            yield chunk
