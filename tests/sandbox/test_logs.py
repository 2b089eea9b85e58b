import asyncio
import http.client
import re
import ssl
from pathlib import Path

import pytest

from tests.sandbox.pods import pod, reaches, shell
from trialyard.sandbox.kubelet import logs
from trialyard.sandbox.kubelet.logs import Log, LogQuery

STAMP = rb"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{9}Z "


def raw(cluster, name, **query):
    with cluster.open_log(name, **query) as stream:
        return stream.read()


def test_options_and_odd_bytes(cluster):
    cluster.add_nodes(1)
    script = r"printf 'one\r\n\377\rtwo\n'; head -c 100000 /dev/zero | tr '\0' x; printf '\nlast'"
    cluster.apply(pod("talker", shell(script), shell("echo other >&2", "second")))
    reaches(cluster, "talker", "Succeeded")
    lines = [b"one\n", b"\xff\rtwo\n", b"x" * 100_000 + b"\n", b"last"]

    def main(**query):
        return raw(cluster, "talker", container="main", **query)

    assert main() == main(follow="true") == main(sinceSeconds=1000) == b"".join(lines)
    assert re.split(STAMP, main(timestamps="true")) == [b"", *lines]
    assert main(tailLines=1) == b"".join(lines[2:])
    assert main(limitBytes=5) == b"one\n\xff"
    assert main(sinceTime="2200-01-01T00:00:00Z") == b""
    second = main(timestamps="true")[:19].decode() + "Z"
    assert main(sinceTime=second) == b"".join(lines)
    assert cluster.kubectl("logs", "talker", "-c", "second").stdout == "other\n"


def test_a_followed_log_is_live_and_ends_with_the_container_in_flat_memory(cluster):
    def peak_mib():
        status = Path(f"/proc/{cluster.sandbox.pid('supervisor')}/status").read_bytes()
        return int(re.search(rb"VmHWM:\s+(\d+)", status)[1]) / 1024

    cluster.add_nodes(1)
    go = cluster.dir / "go"
    script = f"echo ready; until [ -e {go} ]; do sleep 0.05; done; yes {'y' * 99} | head -c 100000000"
    cluster.apply(pod("flood", shell(script)))
    reaches(cluster, "flood", "Running")
    before = peak_mib()
    with cluster.open_log("flood", follow="true") as stream:
        assert stream.readline() == b"ready\n"
        go.touch()
        assert sum(map(len, iter(lambda: stream.read(2**20), b""))) == 100_000_000
    assert raw(cluster, "flood", tailLines=2) == (b"y" * 99 + b"\n") * 2
    assert peak_mib() - before < 25


def test_only_the_api_server_may_call_the_log_endpoint(cluster):
    [node] = cluster.add_nodes(1)
    cluster.apply(pod("private", shell("echo secret")))
    reaches(cluster, "private", "Succeeded")
    port = cluster.get("Node", node)["status"]["daemonEndpoints"]["kubeletEndpoint"]["Port"]
    context = ssl.create_default_context(cafile=cluster.sandbox.authority)

    def call():
        connection = http.client.HTTPSConnection("127.0.0.1", port, context=context)
        connection.request("GET", f"/containerLogs/{cluster.namespace}/private/main")
        return connection.getresponse().read()

    with pytest.raises(OSError):
        call()
    context.load_cert_chain(cluster.sandbox.authority.with_name("client.pem"))
    assert call() == b"secret\n"


def test_rotation_keeps_a_follower_whole_and_serves_others_the_newest_file(tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "_ROTATE_AT", 100)
    lines = [b"%050d\n" % number for number in range(3)]

    async def scenario():
        log = Log(tmp_path / "log")
        follower = log.read(LogQuery(follow=True))
        log.append(lines[0])
        followed = [await anext(follower)]
        log.append(lines[1])
        log.append(lines[2])
        log.close()
        return followed + [chunk async for chunk in follower], [chunk async for chunk in log.read(LogQuery())]

    assert asyncio.run(scenario()) == (lines, lines[2:])
