import asyncio
import socket

import pytest
from aiohttp import web

from tests.kube.stand_in import hang, in_loop, served_by
from trialyard.kube import logs
from trialyard.kube.client import ApiError
from trialyard.kube.logs import stream_log


@pytest.mark.parametrize("sent", [[], [b"score=1\n"]], ids=["before the headers", "after a line"])
@in_loop
async def test_a_log_that_goes_silent_is_given_up(tmp_path, monkeypatch, sent):
    async def serve(request):
        response = web.StreamResponse()
        for chunk in sent:
            await response.prepare(request)
            await response.write(chunk)
        await hang()

    monkeypatch.setattr(logs, "_SHORTEST_SILENCE", 1.0)
    chunks = []
    async with served_by(serve, tmp_path) as api:
        with pytest.raises(ApiError) as raised:
            async for chunk in stream_log(api, "team", "pod", follow=True):
                chunks.append(chunk)
    assert chunks == sent
    assert (raised.value.reason, raised.value.transient, api.followed_logs) == ("Silent", True, 0)


@in_loop
async def test_a_reader_that_cannot_reopen_waits_through_a_silence(tmp_path, monkeypatch):
    async def serve(_):
        await asyncio.sleep(0.2)
        return web.Response(body=b"late\n")

    monkeypatch.setattr(logs, "allowed_silence", lambda *_: 0)
    async with served_by(serve, tmp_path) as api:
        chunks = stream_log(api, "team", "pod", follow=True, allow_silence=True)
        assert [chunk async for chunk in chunks] == [b"late\n"]


@pytest.mark.parametrize(
    ("longest_gap", "followed", "seconds"),
    [(None, 5, 20), (300, 5, 20), (0.5, 2000, 20), (60, 2000, 180), (None, 2000, 200), (3600, 2000, 200)],
)
def test_a_busy_log_is_missed_soon_and_thousands_of_quiet_ones_are_reopened_seldom(
    longest_gap, followed, seconds
):
    assert logs.allowed_silence(longest_gap, followed) == seconds


@in_loop
async def test_idle_connections_are_probed(tmp_path):
    async def serve(request):
        await web.StreamResponse().prepare(request)
        await hang()

    async with served_by(serve, tmp_path) as api, api.stream("/") as response:
        connection = response.connection.transport.get_extra_info("socket")
        assert connection.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
        assert connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE) <= 30
