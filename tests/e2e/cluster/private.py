"""A cluster inside private namespaces, for a machine with no Docker. It ends with the command it runs."""

import contextlib
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

from tests.e2e.cluster import images
from tests.e2e.cluster.tools import ROOT, ClusterError, require
from trialyard.sandbox.binaries import ensure, kubernetes_version

_UNSHARE = "unshare --net --mount --pid --cgroup --ipc --uts --fork --mount-proc --kill-child".split()  # noqa: SIM905


def run_in_cluster(command, folder, nodes, environment):
    if sys.platform != "linux" or os.geteuid() != 0:
        raise ClusterError("With no Docker engine, a cluster can be made only by root on Linux.")
    require("buildah", "busybox", "catatonit", "containerd", "ip", "iptables", "mmdebstrap", "runc")
    images.build_archives(folder)
    programs = [ensure(f"kubernetes-node={kubernetes_version()}"), ensure("coredns=1.8")]
    environment = environment | {
        "PATH": os.pathsep.join([*map(str, programs), environment["PATH"]]),
        "PYTHONPATH": str(ROOT),
        "E2E_PAUSE_IMAGE": images.PAUSE,
        "E2E_RESTART_KUBELET": f'kill "$(cat {shlex.quote(str(folder))}/"$NODE"/kubelet.pid)"',
    }
    isolate = [*_UNSHARE, Path(__file__).with_name("isolate.sh"), folder, str(nodes)]
    inside = [sys.executable, "-m", "tests.e2e.cluster.inside", folder, str(nodes)]
    with subprocess.Popen([*isolate, *inside, *command], env=environment) as namespaces:
        try:
            return namespaces.wait()
        finally:
            namespaces.kill()
            namespaces.wait()
            _remove_cgroups(folder)


def _remove_cgroups(folder):
    """The containers die with the namespaces, before their runtime can tidy up."""
    containers = [task.name for task in folder.glob("node-*/state/*.task/k8s.io/*")]
    deadline = time.monotonic() + 10
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, own = line.split(":", 2)
        parent = Path("/sys/fs/cgroup", controllers.removeprefix("name="), own.lstrip("/"), "k8s.io")
        for cgroup in (parent / container for container in containers):
            while _stays(cgroup) and time.monotonic() < deadline:
                time.sleep(0.1)
        _stays(parent)


def _stays(cgroup):
    """Tries to remove it, which the kernel refuses while it holds a process or another cgroup."""
    with contextlib.suppress(OSError):
        cgroup.rmdir()
    return cgroup.exists()
