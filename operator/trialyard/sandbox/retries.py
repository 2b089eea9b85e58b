"""API calls that outlast an outage of the API server, as a kubelet's do."""

import asyncio
import logging

from trialyard.api.base import Json
from trialyard.kube.client import Api, ApiError

logger = logging.getLogger(__name__)


class RetryingApi:
    def __init__(self, api: Api) -> None:
        self.api = api

    async def request(self, method: str, path: str, body: Json | None = None) -> Json:
        kind = "strategic-merge-patch+json" if method == "PATCH" else "json"
        while True:
            try:
                return await self.api.request(method, path, body, content_type=f"application/{kind}")
            except ApiError as error:
                if not error.transient or error.status == 409:
                    raise
            await asyncio.sleep(0.25)

    async def attempt(self, method: str, path: str, body: Json | None = None) -> Json | None:
        """None if it is refused: the object is gone, say, or has another UID or version than the body."""
        try:
            return await self.request(method, path, body)
        except ApiError as error:
            if error.status not in (404, 409):
                logger.warning("%s %s: %s", method, path, error)
            return None
