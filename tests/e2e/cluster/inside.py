"""Starts the cluster in the namespaces that isolate.sh furnished, then runs the command."""

import os
import subprocess
import sys
import time
from pathlib import Path

from tests.e2e.cluster import settings, volumes
from tests.e2e.cluster.tools import ClusterError, run, say, succeeds


class Daemons:
    """Nothing here stops them: the kernel does, when the first process of the namespace ends."""

    def __init__(self, folder):
        self._folder = folder
        self._started = {}

    def start(self, name, command):
        path = self._folder / f"{name}.log"
        with path.open("w") as log:
            self._started[path] = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )

    def wait_until(self, ready, what):
        deadline = time.monotonic() + 600
        while not ready():
            for log, process in self._started.items():
                if process.poll() is not None:
                    raise ClusterError(f"{log.stem} ended:\n{log.read_text()[-3000:]}")
            if time.monotonic() > deadline:
                raise ClusterError(f"Gave up waiting for {what}. --keep DIR keeps the logs.")
            time.sleep(0.5)


def start_cluster(folder, nodes):
    kubeconfig = folder / "kubeconfig"
    settings.write_credentials(folder)
    os.environ["KUBECONFIG"] = str(kubeconfig)
    daemons = Daemons(folder)
    daemons.start("etcd", settings.etcd())
    daemons.start("kube-apiserver", settings.api_server(folder))
    for number in range(1, nodes + 1):
        node = settings.write_node(folder, number)
        enter = ["nsenter", f"--net=/run/netns/{node.name}", "unshare", "--mount", "--uts"]
        script = [Path(__file__).with_name("node.sh"), node.name, node, kubeconfig, *folder.glob("*.tar")]
        daemons.start(node.name, [*enter, *script])
    daemons.wait_until(lambda: succeeds("kubectl", "get", "--raw=/readyz"), "the API server")
    for command in settings.api_clients(folder):
        daemons.start(command[0], command)
    volumes.provide(folder / "volumes", folder / "volumes", os.environ)
    daemons.wait_until(lambda: _schedulable_nodes() == nodes, "the nodes")


def _schedulable_nodes():
    taints = run("kubectl", "get", "nodes", "--output=jsonpath={range .items[*]}[{.spec.taints}] {end}")
    return taints.split().count("[]")


if __name__ == "__main__":
    folder, nodes, *command = sys.argv[1:]
    say(f"Starting {nodes} kubelets in private namespaces")
    try:
        start_cluster(Path(folder), int(nodes))
    except ClusterError as error:
        sys.exit(str(error))
    say("The cluster is ready")
    os.execvp(command[0], command)
