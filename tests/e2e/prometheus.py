"""A real Prometheus on loopback, which scrapes the operator's pods as the chart's ServiceMonitor says."""

import contextlib
import json
import re
import subprocess
import time
from urllib.parse import urlencode
from urllib.request import urlopen

from tests.e2e.cluster.tools import ROOT
from tests.harness import wait_for


class Prometheus:
    def __init__(self, address):
        self._address = address
        self._started = time.time()

    def ask(self, path, **parameters):
        with urlopen(f"http://{self._address}/api/v1/{path}?{urlencode(parameters)}", timeout=30) as answer:
            return json.load(answer)["data"]

    def now(self, query):
        return [float(series["value"][1]) for series in self.ask("query", query=query)["result"]]

    def so_far(self, query):
        """Every number that the query has given since the start."""
        found = self.ask("query_range", query=query, start=self._started, end=time.time(), step=1)["result"]
        return [float(value) for series in found for _, value in series["values"] if value != "NaN"]


@contextlib.contextmanager
def _serving(command, announcement, log):
    """Runs a server on a port of its own choice, and yields the address that it announces."""
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            pattern = re.compile(announcement + r"(127\.0\.0\.1:[1-9]\d*)")
            yield wait_for(lambda: pattern.search(log.read_text()), what=f"{command[0]} to listen")[1]
        finally:
            process.kill()


def _scrape_config(release, folder):
    """What the Prometheus Operator makes of the ServiceMonitor."""
    [endpoint] = release.home.get("servicemonitor/trialyard")["spec"]["endpoints"]
    tls = endpoint["tlsConfig"]
    (folder / "ca.crt").write_text(release.secret(**tls["ca"]["secret"]))
    return {
        "job_name": "trialyard",
        "honor_labels": endpoint["honorLabels"],
        "scheme": endpoint["scheme"],
        "authorization": {"credentials": release.secret(**endpoint["authorization"]["credentials"])},
        "tls_config": {"ca_file": str(folder / "ca.crt"), "server_name": tls["serverName"]},
    }


@contextlib.contextmanager
def scraping(release, folder):
    with contextlib.ExitStack() as stack:
        namespace, targets = release.home.name, []
        for pod in release.pods():
            forward = [
                "kubectl",
                "port-forward",
                f"--namespace={namespace}",
                "--address=127.0.0.1",
                pod,
                ":9090",
            ]
            address = stack.enter_context(_serving(forward, "Forwarding from ", folder / f"{pod}.log"))
            # The labels that a ServiceMonitor gives, `namespace` among them.
            targets.append({"targets": [address], "labels": {"pod": pod, "namespace": namespace}})
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(ROOT / "monitoring/alerts.yaml")],
            "scrape_configs": [{**_scrape_config(release, folder), "static_configs": targets}],
        }
        with started(config, folder) as prometheus:
            wait_for(lambda: prometheus.now("sum(up)") == [len(targets)], what="the first scrape")
            yield prometheus


@contextlib.contextmanager
def started(config, folder):
    (folder / "prometheus.yaml").write_text(json.dumps(config))
    command = [
        "prometheus",
        f"--config.file={folder}/prometheus.yaml",
        f"--storage.tsdb.path={folder}/data",
        "--web.listen-address=127.0.0.1:0",
    ]
    log = folder / "prometheus.log"
    with _serving(command, 'msg="Listening on" address=', log) as address:
        wait_for(lambda: "Server is ready" in log.read_text(), what="Prometheus")
        yield Prometheus(address)
