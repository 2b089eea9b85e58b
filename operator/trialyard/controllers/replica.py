"""One replica of the operator: its servers, its turn as leader, and its configuration."""

import asyncio
import contextlib
import logging
import secrets
import socket
from pathlib import Path

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST

from trialyard.api.base import Json
from trialyard.api.config import Config, ConfigError, load_config
from trialyard.controllers.leader import Leader
from trialyard.controllers.options import Options
from trialyard.kube.client import Api
from trialyard.kube.lease import Election
from trialyard.manifests.definition import Access
from trialyard.metrics import Metrics
from trialyard.reporting.endpoint import Endpoint, SdkSessions
from trialyard.reporting.listener import listening
from trialyard.reporting.protocol import Refused
from trialyard.reporting.tls import Tls
from trialyard.reporting.tokens import TokenChecker

logger = logging.getLogger(__name__)

_RELOAD_SECONDS = 1.0


class Replica:
    def __init__(self, api: Api, lease_api: Api, options: Options, config: Config, tls: Tls | None) -> None:
        self._api, self._options, self._config, self._tls = api, options, config, tls
        self._metrics = Metrics()
        self._leader: Leader | None = None
        # The latest of each TuningJob, for the day that this replica takes over.
        self._jobs: dict[str, Json] = {}
        self._election: Election | None = None
        if options.leader_elect:
            identity = f"{socket.gethostname()}_{secrets.token_hex(4)}"
            address = options.url_at(options.advertise_address or "127.0.0.1")
            namespace = options.lease_namespace or api.namespace
            self._election = Election(lease_api, namespace, options.lease_name, identity, address)
        self._tokens = TokenChecker(api)
        self._endpoint = Endpoint(self._tokens, self._leader_address, tls)

    @property
    def stuck(self) -> bool:
        return self._leader is not None and self._leader.planner.stuck

    def job_event(self, item: Json, deleted: bool) -> None:
        uid = item["metadata"]["uid"]
        if self._leader is None:
            self._jobs[uid] = item
            if deleted:
                del self._jobs[uid]
        elif deleted:
            self._leader.jobs.job_withdrawn(uid)
        else:
            self._leader.jobs.job_changed(item)

    async def run(self) -> None:
        options = self._options
        status_app = web.Application()
        status_app.add_routes(
            [web.get("/metrics", self._serve_metrics), web.get("/readyz", self._serve_ready)]
        )
        async with contextlib.AsyncExitStack() as stack:
            if self._election:
                stack.push_async_callback(self._election.resign)
            tls = self._tls.server if self._tls else None
            for app, port in (
                (status_app, options.metrics_port),
                (self._endpoint.application(), options.report_port),
            ):
                await stack.enter_async_context(listening(app, options.address, port, tls))
            async with asyncio.TaskGroup() as tasks:
                if options.config:
                    tasks.create_task(self._reload(options.config))
                if self._tls:
                    tasks.create_task(self._tls.maintain())
                if self._election:
                    await self._election.win()
                    self._api.before_write = self._election.check
                    tasks.create_task(self._election.hold())
                await self._lead()

    async def _lead(self) -> None:
        options = self._options
        access = Access(
            options.url_for_pods,
            self._tls.authority if self._tls else None,
            options.helper_image,
            options.sidecar_image,
        )
        leader = self._leader = Leader(self._api, options, self._config, access, self._metrics)
        while self._jobs:
            leader.jobs.job_changed(self._jobs.popitem()[1])
        self._metrics.leader.set(1)
        await leader.run(self._accept_reports)

    def _accept_reports(self, sessions: SdkSessions) -> None:
        self._endpoint.sessions = sessions

    def _leader_address(self) -> str | None:
        return self._election.leader_address if self._election else None

    async def _serve_metrics(self, request: web.Request) -> web.Response:
        if self._options.metrics_auth:
            try:
                if self._tls and not request.secure:
                    raise Refused(403, "use https, with a token that may get /metrics")
                await self._tokens.check_scraper(
                    request.headers.get("Authorization", ""), request.remote or ""
                )
            except Refused as refusal:
                return web.Response(status=refusal.status, text=f"{refusal}\n")
        return web.Response(body=self._metrics.render(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def _serve_ready(self, _: web.Request) -> web.Response:
        ready = self._endpoint.sessions is not None or self._leader_address() is not None
        return web.Response(status=200 if ready else 503, text="ready\n" if ready else "starting\n")

    async def _reload(self, path: Path) -> None:
        """Compares contents, since a mounted ConfigMap changes by a swap of links."""
        seen = None
        while True:
            content = None
            try:
                content = path.read_bytes()
                if content != seen:
                    self._take_config(content)
            except (OSError, ConfigError) as error:
                if content != seen:
                    logger.error(
                        "the last good configuration stays, since %s cannot be used: %s", path, error
                    )
            seen = content
            await asyncio.sleep(_RELOAD_SECONDS)

    def _take_config(self, content: bytes) -> None:
        config = load_config(content)
        if config != self._config:
            self._config = config
            logger.info("the configuration was reloaded")
            if self._leader:
                self._leader.configure(config)
