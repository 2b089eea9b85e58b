"""Runs a command with KUBECONFIG naming a cluster of real kubelets, and kubectl and helm on PATH.

The cluster is the one that --kubeconfig names. Without that option one is made for the command and removed
after it: kind where a Docker engine runs, else kubelets and containerd in private namespaces. It holds the
images built from this repository's Dockerfiles, and serves ReadWriteMany claims.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.e2e.cluster import kind, private
from tests.e2e.cluster.tools import ClusterError, succeeds
from trialyard.sandbox.binaries import control_plane, ensure
from trialyard.sandbox.errors import SandboxError


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.e2e.cluster", description=__doc__)
    parser.add_argument("--kubeconfig", type=Path, help="use this cluster instead of making one")
    parser.add_argument("--nodes", type=int, default=2, choices=range(1, 10), metavar="1..9")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a new folder in which to keep the logs")
    parser.add_argument("command", nargs="+", help="the command, after --")
    options = parser.parse_args()
    if options.kubeconfig and not options.kubeconfig.is_file():
        parser.error(f"--kubeconfig: there is no file {options.kubeconfig}")
    if options.keep and options.keep.exists():
        parser.error(f"--keep: {options.keep} exists already")
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    for package in ("kubernetes-helm=3", "minio-server"):
        ensure(package)  # Some tests use it, and nothing can be downloaded in a private cluster.
    path = [Path(sys.executable).parent, ensure("kubernetes-helm=4"), os.environ["PATH"]]
    if sys.platform == "linux":
        path.insert(0, control_plane())
    environment = os.environ | {"PATH": os.pathsep.join(map(str, path)), "E2E_CLUSTER": "ready"}
    if options.kubeconfig:
        environment["KUBECONFIG"] = str(options.kubeconfig.absolute())
        return subprocess.run(options.command, env=environment).returncode

    provider = kind if succeeds("docker", "info") else private
    if options.keep:
        options.keep.mkdir(mode=0o700, parents=True)
        return provider.run_in_cluster(options.command, options.keep.absolute(), options.nodes, environment)
    with tempfile.TemporaryDirectory(prefix="trialyard-e2e-", ignore_cleanup_errors=True) as folder:
        return provider.run_in_cluster(options.command, Path(folder), options.nodes, environment)


try:
    sys.exit(main())
except (ClusterError, SandboxError) as error:
    sys.exit(str(error))
except KeyboardInterrupt:
    sys.exit(130)
