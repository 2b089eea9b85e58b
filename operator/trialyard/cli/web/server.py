"""The HTTP server of `trialyard ui`. The page asks it every second, and it answers from its watches."""

import asyncio
import mimetypes
import secrets
import socket
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import resources
from weakref import WeakKeyDictionary

import orjson
from aiohttp import web
from pydantic import ValidationError

from trialyard.api.base import Json
from trialyard.cli.web import guards, views
from trialyard.cli.web.job_view import JobView, Query
from trialyard.cli.web.live import LiveJobs, LiveTrials, following_jobs
from trialyard.cli.web.log_end import log_end
from trialyard.client import actions
from trialyard.client.cluster import Cluster, advice, watch_errors
from trialyard.client.errors import TrialyardError
from trialyard.kube.client import ApiError
from trialyard.kube.kinds import TRIAL_GROUP
from trialyard.results.job import Job, ReadError, Trial
from trialyard.results.report.document import shared_file
from trialyard.results.trial_table import BadQuery

# A large job shows the trials that have arrived by then, and the rest as they come.
_FIRST_LIST_SECONDS = 0.5


@asynccontextmanager
async def serving(cluster: Cluster, port: int) -> AsyncIterator[str]:
    """Yields the page's address. Port 0 is any free one."""
    token = secrets.token_urlsafe(24)
    with socket.create_server(("127.0.0.1", port)) as listener:
        port = listener.getsockname()[1]
        async with following_jobs(cluster) as live:
            app = web.Application(middlewares=[guards.guard(token, port), _errors_as_text])
            app.on_response_prepare.append(guards.add_headers)
            app.add_routes(_Handlers(live).routes(f"/{token}"))
            runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
            await runner.setup()
            try:
                await web.SockSite(runner, listener).start()
                yield f"http://127.0.0.1:{port}/{token}/"
            finally:
                await runner.cleanup()


@web.middleware
async def _errors_as_text(request: web.Request, handler: guards.Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except (BadQuery, ValidationError) as error:
        raise web.HTTPBadRequest(text=str(error)) from error
    except (TrialyardError, ReadError) as error:
        raise web.HTTPConflict(text=str(error)) from error
    except ApiError as error:
        raise web.HTTPBadGateway(text=advice(error)) from error


class _Handlers:
    def __init__(self, live: LiveJobs) -> None:
        self._live = live
        self._cluster = live.cluster
        self._views: WeakKeyDictionary[LiveTrials, tuple[str, bool, JobView]] = WeakKeyDictionary()
        own = resources.files(__package__).joinpath("static").iterdir()
        self._files = {each.name: each.read_bytes() for each in own}
        self._files |= {name: shared_file(name).encode() for name in ("plotly.js", "charts.js", "theme.css")}

    def routes(self, root: str) -> list[web.RouteDef]:
        job = root + "/api/jobs/{job}"
        return [
            web.get(root, self._add_slash),
            web.get(root + "/{file:[^/]*}", self._file),
            web.get(root + "/api/jobs", self._jobs),
            web.get(job, self._job),
            web.get(job + "/trials/{trial}", self._trial),
            web.get(job + "/trials/{trial}/log", self._log),
            web.post(job + "/{action:suspend|resume|stop|retry}", self._act),
            web.post(job + "/trials/{trial}/{action:stop|retry}", self._act),
        ]

    async def _add_slash(self, request: web.Request) -> web.Response:
        raise web.HTTPFound(f"{request.path}/")

    async def _file(self, request: web.Request) -> web.Response:
        name = request.match_info["file"] or "index.html"
        if name not in self._files:
            raise web.HTTPNotFound
        return web.Response(
            body=self._files[name], content_type=mimetypes.guess_type(name)[0], charset="utf-8"
        )

    def _answer(self, body: Json) -> web.Response:
        body |= {"namespace": self._cluster.namespace, "warning": watch_errors.warning}
        return web.Response(body=orjson.dumps(body), content_type="application/json")

    async def _jobs(self, _request: web.Request) -> web.Response:
        jobs, now = self._live.jobs, time.time()
        readable = sorted(
            (job for job in jobs.values() if isinstance(job, Job)), key=lambda job: -job.created
        )
        rows = [views.job_summary(job, [], now) for job in readable]
        rows += [
            views.unreadable_job(name, str(job)) for name, job in jobs.items() if not isinstance(job, Job)
        ]
        return self._answer({"jobs": rows})

    async def _job(self, request: web.Request) -> web.Response:
        """The trials are left out where the page has this `version` of them."""
        query = Query.model_validate_json(request.query.get("query", "{}"))
        live = self._live.trials_of(request.match_info["job"])
        await live.listed(_FIRST_LIST_SECONDS)
        job, trials, now = live.job, list(live.trials.values()), time.time()
        loading, shown = not live.synced.is_set(), request.query.get("version")
        version = f"{live.version}-{loading}"
        # A new sort or filter comes with no version, and does not wait for a large job's view to be rebuilt.
        if live not in self._views or (shown and self._views[live][0] != version):
            self._views[live] = version, loading, await asyncio.to_thread(JobView, job, trials, now)
        version, loading, view = self._views[live]
        body = {"job": views.job_summary(job, trials, now), "loading": loading, "version": version}
        return self._answer(body if shown == version else body | {"trials": view.answer(query)})

    async def _stored_trial(self, request: web.Request) -> tuple[Job, Json]:
        job, name = self._live.job(request.match_info["job"]), request.match_info["trial"]
        stored = await self._cluster.get(TRIAL_GROUP, name)
        if not job.owns(Trial.read(stored, whole=False)):
            raise TrialyardError(f"{name!r} is no trial of {job.name!r}")
        return job, stored

    async def _trial(self, request: web.Request) -> web.Response:
        job, stored = await self._stored_trial(request)
        others = self._live.trials_of(job.name).trials
        return self._answer(views.trial_details(job, Trial.read(stored), others, time.time()))

    async def _log(self, request: web.Request) -> web.Response:
        job, stored = await self._stored_trial(request)
        return self._answer({"log": await log_end(self._cluster, job, stored)})

    async def _act(self, request: web.Request) -> web.Response:
        job, action = self._live.job(request.match_info["job"]), request.match_info["action"]
        trials = (
            [(await self._stored_trial(request))[1]["metadata"]["name"]]
            if "trial" in request.match_info
            else []
        )
        api, namespace = self._cluster.api, self._cluster.namespace
        if action == "retry":
            await actions.retry(api, namespace, job.name, trials)
        else:
            act = {"suspend": actions.suspend, "resume": actions.resume, "stop": actions.stop}[action]
            await act(api, namespace, trials[0] if trials else job.name)
        return self._answer({})
