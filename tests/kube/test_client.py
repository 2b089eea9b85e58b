import asyncio
import json
import sys
import time
from collections import Counter

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from tests.kube.stand_in import hang, in_loop, refusal, running, served_by, until, write_kubeconfig
from trialyard.kube import limits
from trialyard.kube.client import ApiError, NoCluster, connect
from trialyard.kube.kinds import POD


def saying(who):
    async def answer(_):
        return web.json_response({"who": who})

    return answer


@pytest.mark.parametrize(
    ("no_proxy", "in_kubeconfig", "reached"),
    [
        ("other.example", False, "proxy"),
        ("other.example, 127.0.0.1", False, "server"),
        ("127.0.0.0/8", False, "server"),
        ("127.0.0.1", True, "proxy"),
    ],
)
@in_loop
async def test_no_proxy_exempts_as_it_does_for_kubectl(
    tmp_path, monkeypatch, no_proxy, in_kubeconfig, reached
):
    async with RawTestServer(saying("server")) as server, RawTestServer(saying("proxy")) as proxy:
        for name, value in {"http_proxy": str(proxy.make_url("")), "no_proxy": no_proxy}.items():
            monkeypatch.setenv(name, value)
        cluster = {"proxy-url": str(proxy.make_url(""))} if in_kubeconfig else {}
        async with connect(write_kubeconfig(tmp_path, str(server.make_url("")), **cluster)) as api:
            assert await api.request("GET", "/version") == {"who": reached}


@in_loop
async def test_a_request_is_repeated_no_sooner_than_the_server_asks(tmp_path):
    times = []

    async def serve(request):
        times.append(time.monotonic())
        return web.json_response(await request.json()) if times[1:] else refusal(429, **{"Retry-After": "1"})

    async with served_by(serve, tmp_path) as api:
        assert await api.create(POD, "team", {"spec": 1}) == {"spec": 1}
    assert times[1] - times[0] >= 1


def plugin(*command):
    return {
        "exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": command[0], "args": command[1:]}
    }


@pytest.mark.parametrize(
    ("user", "cause"),
    [
        (plugin("no-such-login-plugin"), "no-such-login-plugin"),
        (plugin(sys.executable, "-c", "exit('log in first')"), "log in first"),
    ],
)
@in_loop
async def test_a_failing_exec_plugin_is_named_and_nothing_is_sent_anonymously(tmp_path, user, cause):
    async with RawTestServer(saying("server")) as server:
        with pytest.raises(NoCluster, match=f"exec plugin failed.*{cause}"):
            async with connect(write_kubeconfig(tmp_path, str(server.make_url("")), user)):
                pass


@in_loop
async def test_an_exec_plugin_that_fails_later_is_an_outage(tmp_path):
    status = {"token": "short-lived", "expirationTimestamp": "2001-01-01T00:00:00Z"}
    credential = tmp_path / "credential"
    answer = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status}
    credential.write_text(json.dumps(answer))
    async with (
        RawTestServer(saying("server")) as server,
        connect(write_kubeconfig(tmp_path, str(server.make_url("")), plugin("cat", str(credential)))) as api,
    ):
        credential.unlink()
        with pytest.raises(ApiError, match="exec plugin failed") as raised:
            await api.request("GET", "/version")
    assert raised.value.transient


@in_loop
async def test_namespaces_whose_requests_hang_are_bounded_and_hold_up_no_other(tmp_path):
    hanging = Counter()

    async def serve(request):
        if "/slow-" in request.path:
            hanging[request.path] += 1
            await hang()
        return web.json_response({})

    async def flood():
        await asyncio.gather(*(api.create(POD, f"slow-{number % 3}", {}) for number in range(300)))

    async with served_by(serve, tmp_path) as api, running(flood()):
        await until(lambda: hanging.total() >= 32)
        await asyncio.wait_for(asyncio.gather(*(api.create(POD, "other", {}) for _ in range(100))), 30)
        await until(lambda: list(hanging.values()) == [limits._PER_NAMESPACE] * 3)
