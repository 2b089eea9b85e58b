import json
import subprocess

import pytest
import yaml

from charts.generate import CHART
from trialyard.sandbox.binaries import ensure


class Helm:
    def __init__(self, major):
        self._program = ensure(f"kubernetes-helm={major}") / "helm"

    def run(self, *arguments, values=None, chart=CHART):
        command = [self._program, *arguments, chart, "--values=-"]
        return subprocess.run(command, input=json.dumps(values or {}), capture_output=True, text=True)

    def render(self, values=None, namespace="system", release="trialyard"):
        """The chart's objects. The CRDs are left out unless asked for, since they are slow to parse."""
        values = {"crds": {"install": False}, **(values or {})}
        done = self.run("template", release, f"--namespace={namespace}", values=values)
        assert done.returncode == 0, done.stderr
        return [obj for obj in yaml.load_all(done.stdout, yaml.CSafeLoader) if obj]


@pytest.fixture(scope="session")
def helm():
    return Helm(4)


@pytest.fixture(scope="session")
def helm3():
    return Helm(3)
