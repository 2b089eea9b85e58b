"""A proxy's replies, to our own watches and to kopf's."""

import json
import time

import aiohttp
import pytest
from aiohttp import web

from tests.kube.stand_in import hang, in_loop, running, served_by, until
from trialyard.kube.kinds import POD
from trialyard.kube.kopf_session import kopf_session
from trialyard.kube.watch import Watch

LIST = {"metadata": {"resourceVersion": "1"}, "items": []}
ADDED = {"type": "ADDED", "object": {"metadata": {"name": "new", "uid": "u", "resourceVersion": "2"}}}


@pytest.mark.parametrize("page", ["<html>\nBad gateway\n</html>\n", '{"error": "busy"}\n', "[]\n"])
@in_loop
async def test_a_watch_outlives_answers_that_are_not_the_api_servers(tmp_path, page):
    answers = iter([page, json.dumps(LIST), page, json.dumps(ADDED) + "\n"])

    async def serve(_):
        return web.Response(text=next(answers, None) or await hang())

    seen = []
    async with served_by(serve, tmp_path) as api, running(Watch(api, POD, seen.append, print).run()) as task:
        await until(lambda: seen or task.done())
    assert seen == [ADDED["object"]]


@in_loop
async def test_a_watch_that_ends_at_once_is_reopened_ever_later(tmp_path):
    times = []

    async def serve(request):
        times.append(time.monotonic())
        return web.Response() if "watch" in request.query else web.json_response(LIST)

    async with served_by(serve, tmp_path) as api, running(Watch(api, POD, print, print).run()):
        await until(lambda: len(times) >= 7)
    assert times[6] - times[5] >= 0.8


@in_loop
async def test_kopf_reopens_a_watch_once_a_second_and_takes_an_error_page_for_an_outage(tmp_path):
    times = []

    async def serve(request):
        assert request.headers["Authorization"] == "Bearer secret"
        times.append(time.monotonic())
        return web.json_response(text="") if "watch" in request.query else web.Response(text="<html>")

    async with served_by(serve, tmp_path) as api, kopf_session(api) as session:
        began = time.monotonic()
        for _ in range(2):
            (await session.get(f"{api.server}/jobs?watch=true")).release()
        with pytest.raises(aiohttp.ClientConnectionError):
            await session.get(f"{api.server}/jobs")
    assert times[1] - began >= 0.99


@pytest.mark.parametrize(("status", "why"), [(404, "the cluster has no pods"), (403, "no permission")])
@in_loop
async def test_an_optional_kind_counts_as_empty_until_it_can_be_read(tmp_path, status, why):
    refusals = [web.Response(status=status)]

    async def serve(request):
        if refusals:
            return refusals.pop()
        return (
            await hang()
            if "watch" in request.query
            else web.json_response(LIST | {"items": [ADDED["object"]]})
        )

    seen, states = [], []
    async with served_by(serve, tmp_path) as api:
        watch = Watch(
            api,
            POD,
            seen.append,
            print,
            optional=True,
            on_missing_change=lambda: states.append((watch.synced.is_set(), watch.missing, len(seen))),
        )
        async with running(watch.run()):
            await until(lambda: len(states) == 2)
    assert states[0][0] and why in states[0][1]
    assert states[1] == (True, "", 1)
