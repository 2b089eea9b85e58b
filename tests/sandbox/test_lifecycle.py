import json
import os
import platform
import re
import signal
import subprocess
import sys
import urllib.request

import psutil
import pytest

from tests.harness import Cluster, wait_for
from tests.harness.api import Api
from tests.sandbox.pods import ESCAPING, alive, pod, printed, shell
from trialyard import sandbox
from trialyard.sandbox import binaries, processes
from trialyard.sandbox.layout import ID_VARIABLE, Layout, Settings

COMMAND = [sys.executable, "-m", "trialyard", "sandbox"]


def trialyard_sandbox(*args, **options):
    return subprocess.run([*COMMAND, *args], capture_output=True, text=True, **options)


@pytest.fixture
def folder(tmp_path):
    """Too long for a socket's address, and awkward for shells and for flags that take lists."""
    folder = tmp_path / ("it's a $box, é=" + "x" * 120)
    yield folder
    sandbox.down(folder)


def census(folder):
    """A function that lists the live processes of the sandbox now in the folder."""
    sandbox_id = Settings.load(Layout(folder)).id
    return lambda: processes.carrying(ID_VARIABLE, sandbox_id)


def listening_addresses(pids):
    sockets = (each for pid in pids for each in psutil.Process(pid).net_connections("tcp"))
    return [each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN]


def test_up_gives_a_private_working_cluster_and_down_removes_it(folder, tmp_path):
    env = {**os.environ, "KUBECONFIG": str(folder / "kubeconfig")}
    started = trialyard_sandbox(
        "up", "--dir", folder, "--nodes=2", "--cpus=1.5", "--gpus=2", cwd=tmp_path, env=env
    )
    assert started.returncode == 0, started.stderr
    running, members = sandbox.Sandbox(folder), census(folder)
    cluster = Cluster(running, Api(running), tmp_path)

    assert folder.stat().st_mode & 0o777 == 0o700
    # The API server, the log endpoint and the operator's two ports. etcd has none.
    assert listening_addresses(members()) == ["127.0.0.1"] * 4
    with urllib.request.urlopen(json.loads((folder / "sandbox.json").read_text())["metrics"]) as metrics:
        assert b"trialyard_" in metrics.read()
    with pytest.raises(Exception, match="Unauthorized"):
        cluster.api.request("GET", "/api/v1/nodes", headers={"Authorization": ""})
    nodes = json.loads(cluster.kubectl("get", "nodes", "-o", "json").stdout)["items"]
    offered = [
        (node["status"]["allocatable"]["cpu"], node["status"]["allocatable"]["nvidia.com/gpu"])
        for node in nodes
    ]
    assert offered == [("1500m", "4")] * 2
    assert nodes[0]["metadata"]["labels"]["nvidia.com/gpu.sharing-strategy"] == "time-slicing"

    again = trialyard_sandbox("up", "--dir", folder)
    assert again.returncode == 1
    assert "already running" in again.stderr

    os.kill(running.pid("operator"), signal.SIGKILL)
    shared = cluster.add_claim()
    container = shell(
        f"{{ pwd; env; }} > /mnt/seen; {ESCAPING}", volumeMounts=[{"name": "v", "mountPath": "/mnt"}]
    )
    cluster.apply(
        pod("worker", container, volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "shared"}}])
    )
    pids = printed(cluster, "worker", 2)
    assert running.pid("operator") is None

    assert trialyard_sandbox("down", "--dir", folder).stdout == "The sandbox is down.\n"
    assert not members()
    assert not any(map(alive, pids))
    assert not running.kubeconfig.exists()
    seen = (shared / "seen").read_text()
    assert seen.startswith(f"{tmp_path}\n")
    assert "KUBECONFIG" not in seen
    assert running.token not in seen
    again = trialyard_sandbox("down", "--dir", folder)
    assert again.returncode == 0
    assert "No sandbox is running" in again.stdout


def test_killing_the_sandboxs_own_processes_leaves_none_and_the_folder_usable(folder, tmp_path):
    for victims in (["supervisor"], ["guardian", "supervisor"]):
        running = sandbox.up(folder, nodes=1, operator=False, tied=True)
        cluster, members = Cluster(running, Api(running), tmp_path), census(folder)
        cluster.apply(pod("worker", shell(ESCAPING)))
        pids = printed(cluster, "worker", 2)
        # A process shows no variables while it is in exec.
        wait_for(lambda pids=pids, members=members: set(map(int, pids)) < set(members()))
        doomed = [running.pid(victim) for victim in victims]
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for pid in reversed(doomed):
                os.kill(pid, number)
        if len(victims) == 2:  # nobody is left to clean up
            sandbox.down(folder)
        wait_for(lambda members=members: not members())


@pytest.mark.parametrize(
    ("victim", "number"), [("up", signal.SIGTERM), ("up", signal.SIGKILL), ("guardian", signal.SIGKILL)]
)
def test_an_interrupted_start_leaves_no_process(folder, victim, number):
    layout = Layout(folder)
    with subprocess.Popen(
        [*COMMAND, "up", "--dir", folder, "--no-operator"], stderr=subprocess.DEVNULL
    ) as up:
        wait_for(layout.pid("etcd").exists)
        members = census(folder)
        assert members()
        os.kill(up.pid if victim == "up" else int(layout.pid(victim).read_text()), number)
    assert up.returncode != 0
    wait_for(lambda: not members())


def test_a_failed_start_shows_the_programs_last_words(folder, tmp_path, monkeypatch):
    (tmp_path / "etcd").symlink_to(binaries.control_plane() / "etcd")
    (tmp_path / "kube-apiserver").write_text(f"#!/bin/sh\necho no room for ${ID_VARIABLE}; exit 9\n")
    (tmp_path / "kube-apiserver").chmod(0o700)
    monkeypatch.setattr(binaries, "control_plane", lambda: tmp_path)
    with pytest.raises(sandbox.SandboxError, match="kube-apiserver exited with code 9") as failure:
        sandbox.up(folder)
    assert not processes.carrying(ID_VARIABLE, re.search(r"no room for (\w+)", str(failure.value))[1])


def test_bad_settings_are_refused_before_anything_starts(folder, tmp_path, monkeypatch):
    config = tmp_path / "config.yaml"
    config.write_text("pools: [{name: a, polcy: fifo}]")
    for settings, message in [
        ({"nodes": -1}, "nodes must"),
        ({"cpus": float("nan")}, "cpus must"),
        ({"config": config}, "polcy"),
    ]:
        with pytest.raises(sandbox.SandboxError, match=message):
            sandbox.up(folder, **settings)
    monkeypatch.setenv(binaries.VERSION_VARIABLE, "latest")
    with pytest.raises(sandbox.SandboxError, match=binaries.VERSION_VARIABLE):
        sandbox.up(folder)
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    with pytest.raises(sandbox.SandboxError, match=r"Darwin\. Use kind"):
        sandbox.up(folder)
    assert not folder.exists()
