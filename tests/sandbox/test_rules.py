"""The kubelet's rules that need no cluster."""

import asyncio
import itertools
import time
from types import SimpleNamespace

import pytest

from tests.sandbox.pods import pod, shell, state
from trialyard.manifests.expansion import expand
from trialyard.sandbox import objects
from trialyard.sandbox.kubelet import status
from trialyard.sandbox.kubelet.addresses import host_address
from trialyard.sandbox.kubelet.launch import localizer
from trialyard.sandbox.kubelet.nodes import Node
from trialyard.sandbox.kubelet.pod import Pod


@pytest.mark.parametrize(
    ("text", "expanded"),
    [
        ("$(A)-$(A)", "$(B)-$(B)"),
        ("$$(A)", "$(A)"),
        ("$$$(A)", "$$(B)"),
        ("$(NONE$$)", "$(NONE$$)"),
        ("$(A $$", "$(A $"),
        ("$A ${A} $", "$A ${A} $"),
    ],
)
def test_expansion(text, expanded):
    assert expand(text, {"A": "$(B)", "B": "b"}) == expanded


@pytest.mark.parametrize(
    ("text", "local"),
    [
        ("--out=/data/x:/data", "--out=/D/x:/D"),
        ("/data/in/x '/data'", "/IN/x '/D'"),
        ("file:///data/x ${OUT:-/data}", "file:///D/x ${OUT:-/D}"),
        ("/database /data.csv /my/data ./data ~/data ${HOME}/data", None),
        ("tcp://a-0.job.team.svc:1,b-1.job.team.svc.cluster.local", "tcp://127.0.0.1:1,127.0.0.2"),
        ("a-300.job.team.svc db.job.team.svc", "127.0.1.45 127.0.0.1"),
        ("db.team.svc a-0.job.other.svc", None),
    ],
)
def test_mount_paths_and_pod_names_are_rewritten_only_whole(text, local):
    assert localizer({"/data": "/D", "/data/in": "/IN"}, "team")(text) == (local or text)


def test_the_first_pods_address_sorts_first_as_its_name_does():
    first, *others = addresses = [host_address(f"trainer-{index}") for index in range(1024)]
    assert first < min(others) and len(set(addresses)) == 1024


def test_a_pod_starts_before_its_container_however_late_its_status_is_written(tmp_path, monkeypatch):
    seconds = itertools.count()
    clock = SimpleNamespace(strftime=time.strftime, gmtime=lambda: time.gmtime(next(seconds)))
    monkeypatch.setattr(status, "time", clock)
    manifest = pod("late", shell("true")) | {"status": {}}
    manifest["metadata"] |= {"namespace": "team", "uid": "1"}

    async def first_status():
        written = asyncio.Queue()
        client = SimpleNamespace(attempt=lambda method, path, body: written.put(body["status"]))
        host = SimpleNamespace(client=client, layout=SimpleNamespace(pods=tmp_path))
        node = Node(client, objects.node("node", {}, {}, simulated=True))
        node.joined.set()
        running = asyncio.create_task(Pod(host, node, manifest).run())
        first = await written.get()
        running.cancel()
        return first

    first = asyncio.run(first_status())
    assert first["startTime"] <= state(first, "running")["startedAt"]
