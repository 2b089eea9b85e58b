"""kopf's session. Left alone, kopf dies of a proxy's error page and spins on an empty one."""

import asyncio
import time

import aiohttp

from trialyard.kube.client import Api, ApiError, open_session

_SECONDS_BETWEEN_WATCHES = 1.0


def kopf_session(api: Api) -> aiohttp.ClientSession:
    watched_at: dict[str, float] = {}

    async def send(
        request: aiohttp.ClientRequest, handler: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        if "watch" in request.url.query:
            path = request.url.path
            await asyncio.sleep(watched_at.get(path, 0) + _SECONDS_BETWEEN_WATCHES - time.monotonic())
            watched_at[path] = time.monotonic()
        request.server_hostname = api.credentials.server_name
        # kopf tries again after a connection's error, with a back-off.
        try:
            request.headers.update(await api.authorization())
        except ApiError as error:
            raise aiohttp.ClientConnectionError(error.message) from error
        response = await handler(request)
        if response.status == 401:
            api.forget_token()
        if response.status == 401 or response.content_type != "application/json":
            response.close()
            raise aiohttp.ClientConnectionError(f"HTTP {response.status}, {response.content_type}")
        return response

    return open_session(api.credentials, send)
