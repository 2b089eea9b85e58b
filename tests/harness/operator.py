"""The operator as a process of its own, as users run it."""

import http.client
import json
import signal
import subprocess
import sys

from prometheus_client.parser import text_string_to_metric_families

from tests.harness.forked import ForkedProcess
from tests.harness.waiting import wait_for
from trialyard.sandbox.ports import LOOPBACK, Ports
from trialyard.sandbox.processes import signal_when_parent_dies


class Operator:
    def __init__(self, folder, kubeconfig, config, args, forked=False):
        folder.mkdir()
        self._forked = forked
        self._ports = Ports()
        self.metrics_port, self.report_port = self._ports.reserve(), self._ports.reserve()
        self.metrics_url = f"http://{LOOPBACK}:{self.metrics_port}/metrics"
        self.report_url = f"http://{LOOPBACK}:{self.report_port}"
        self.config_file = folder / "config.yaml"
        self.config_file.write_text(json.dumps(config or {}))
        self._log_file = folder / "operator.log"
        self._log_file.touch()
        self._arguments = [
            "operator",
            *("--kubeconfig", kubeconfig, "--config", self.config_file),
            *("--metrics-port", self.metrics_port, "--report-port", self.report_port),
            *args,
        ]
        self.process = None

    @property
    def pid(self):
        return self.process.pid

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    def start(self, wait=True, prelude=None):
        """The process dies with the calling thread, so call this from one that lasts.

        `prelude` is Python code that runs in it first.
        """
        assert not self.running
        arguments = list(map(str, self._arguments))
        if self._forked and not prelude:
            self.process = ForkedProcess(arguments, self._log_file)
        else:
            self.process = self._spawn(arguments, prelude)
        if wait:
            wait_for(self.ready, 120, "the operator to be ready")
        return self

    def _spawn(self, arguments, prelude):
        entry = ("-c", f"{prelude}\nimport trialyard.__main__") if prelude else ("-m", "trialyard")
        with self._log_file.open("ab") as log:
            return subprocess.Popen(
                [sys.executable, *entry, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                preexec_fn=lambda: signal_when_parent_dies(signal.SIGKILL),
            )

    def ready(self):
        assert self.running, f"The operator exited with code {self.process.returncode}:\n{self.log()[-4000:]}"
        try:
            return self._get("/readyz")[0] == 200
        except (OSError, http.client.HTTPException):
            return False

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def stop(self):
        """Sends SIGTERM and returns the exit code."""
        self.process.terminate()
        return self.process.wait(60)

    def close(self):
        self.kill()
        self._ports.close()

    def log(self):
        return self._log_file.read_text(errors="replace")

    def metrics(self):
        status, text = self._get("/metrics")
        assert status == 200, text
        return {
            (sample.name, frozenset(sample.labels.items())): sample.value
            for family in text_string_to_metric_families(text)
            for sample in family.samples
        }

    def metric(self, name, /, **labels):
        """The sum of the series that have these labels."""
        wanted = set(labels.items())
        return sum(value for (found, has), value in self.metrics().items() if found == name and wanted <= has)

    def _get(self, path):
        connection = http.client.HTTPConnection(LOOPBACK, self.metrics_port, timeout=30)
        try:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()
