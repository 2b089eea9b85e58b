"""One replica of the operator: its servers, its turn as leader, and its configuration."""

import asyncio
import contextlib
import logging
import secrets
import socket
import ssl
from urllib.parse import urlsplit

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST

from trialyard.api.base import Json
from trialyard.api.config import Config, ConfigError, load_config
from trialyard.controllers.leader import Leader
from trialyard.controllers.options import Options
from trialyard.kube.client import Api
from trialyard.kube.lease import Election
from trialyard.manifests.workload import Access
from trialyard.metrics import Metrics
from trialyard.reporting.endpoint import Endpoint, Peer, SdkSessions
from trialyard.reporting.tokens import TokenChecker

logger = logging.getLogger(__name__)

_RELOAD_SECONDS = 1.0


class Replica:
    def __init__(self, api: Api, lease_api: Api, options: Options, config: Config) -> None:
        self._api, self._options, self._config = api, options, config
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
        self._tls = _server_tls(options)
        self._endpoint = Endpoint(TokenChecker(api), self._leader_address, _peer(options))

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
            for app, port, tls in (
                (status_app, options.metrics_port, None),
                (self._endpoint.application(), options.report_port, self._tls),
            ):
                runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.2)
                await runner.setup()
                stack.push_async_callback(runner.cleanup)
                await web.TCPSite(runner, options.address, port, ssl_context=tls, backlog=1024).start()
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._reload())
                if self._election:
                    await self._election.win()
                    self._api.before_write = self._election.check
                    tasks.create_task(self._election.hold())
                await self._lead()

    async def _lead(self) -> None:
        options = self._options
        authority = options.tls_ca.read_text() if options.tls_ca else None
        access = Access(options.report_url or options.url_at("127.0.0.1"), authority, options.helper_image)
        leader = self._leader = Leader(self._api, options, self._config, access, self._metrics)
        while self._jobs:
            leader.jobs.job_changed(self._jobs.popitem()[1])
        self._metrics.leader.set(1)
        await leader.run(self._accept_reports)

    def _accept_reports(self, sessions: SdkSessions) -> None:
        self._endpoint.sessions = sessions

    def _leader_address(self) -> str | None:
        return self._election.leader_address if self._election else None

    async def _serve_metrics(self, _: web.Request) -> web.Response:
        return web.Response(body=self._metrics.render(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def _serve_ready(self, _: web.Request) -> web.Response:
        ready = self._endpoint.sessions is not None or self._leader_address() is not None
        return web.Response(status=200 if ready else 503, text="ready\n" if ready else "starting\n")

    async def _reload(self) -> None:
        """Compares contents, since a mounted ConfigMap or Secret changes by a swap of links."""
        options = self._options
        seen: dict[str, bytes | None] = {}
        while options.config or options.tls_cert:
            for name, path, take in (
                ("configuration", options.config, self._take_config),
                ("certificate", options.tls_cert, self._take_certificate),
            ):
                if path is None:
                    continue
                content = None
                try:
                    content = path.read_bytes()
                    if content != seen.get(name):
                        take(content)
                except (OSError, ConfigError) as error:
                    if content != seen.get(name):
                        logger.error("the last good %s stays, since %s cannot be used: %s", name, path, error)
                seen[name] = content
            await asyncio.sleep(_RELOAD_SECONDS)

    def _take_config(self, content: bytes) -> None:
        config = load_config(content)
        if config != self._config:
            self._config = config
            logger.info("the configuration was reloaded")
            if self._leader:
                self._leader.configure(config)

    def _take_certificate(self, _: bytes) -> None:
        assert self._tls and self._options.tls_cert
        self._tls.load_cert_chain(self._options.tls_cert, self._options.tls_key)


def _server_tls(options: Options) -> ssl.SSLContext | None:
    if options.tls_cert is None:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(options.tls_cert, options.tls_key)
    return context


def _peer(options: Options) -> Peer | None:
    """The leader is reached by its address, but its certificate is for the Service's name."""
    if options.tls_cert is None:
        return None
    return Peer(
        ssl.create_default_context(cafile=options.tls_ca), urlsplit(options.report_url or "").hostname
    )
