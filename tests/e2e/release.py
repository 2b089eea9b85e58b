"""The operator, installed with Helm."""

import base64
import json
import os

from tests.e2e.cluster import images
from tests.e2e.cluster.tools import ROOT, run
from tests.e2e.namespace import IMAGES
from tests.harness import wait_for
from trialyard.sandbox.binaries import ensure

CHART = ROOT / "charts/trialyard"
CRDS = ("tuningjobs.trialyard.dev", "trialgroups.trialyard.dev")


class Release:
    def __init__(self, home, helm_version):
        self.home = home
        self.account = f"system:serviceaccount:{home.name}:trialyard"
        self._helm = (ensure(f"kubernetes-helm={helm_version}") / "helm", f"--namespace={home.name}")
        self._values = {"placeholders": {"image": os.environ.get("E2E_PAUSE_IMAGE", "")}}

    def upgrade(self, chart=CHART, image=images.OPERATOR, **changes):
        """Installs or upgrades, and returns the notes once the rollout is complete."""
        repository, tag = IMAGES[image].rsplit(":", 1)
        self._values |= {"image": {"repository": repository, "tag": tag}, **changes}
        options = ("--install", "--wait", "--timeout=2m", "--values=-")
        notes = run(*self._helm, "upgrade", "trialyard", chart, *options, input=json.dumps(self._values))
        self.home.kubectl("rollout", "status", "deployment/trialyard", "--timeout=3m")
        return notes

    def uninstall(self):
        run(*self._helm, "uninstall", "trialyard", "--ignore-not-found")
        wait_for(lambda: not self.home.list("pods"), what="the operator's pods to go")
        # The leader lost its permissions before it could resign, and the next need not wait for that.
        self.home.kubectl("delete", "lease", "trialyard", "--ignore-not-found")

    def pods(self):
        pods = self.home.list("pods", "app.kubernetes.io/name=trialyard")
        return {pod["metadata"]["name"]: pod for pod in pods if "deletionTimestamp" not in pod["metadata"]}

    def leader(self):
        def leading():
            holder = self.home.get("lease/trialyard")["spec"].get("holderIdentity", "").partition("_")[0]
            return (pod := self.pods().get(holder)) and _is_ready(pod) and holder

        return wait_for(leading, what="a leader")

    def secret(self, name, key):
        return base64.b64decode(self.home.get(f"secret/{name}")["data"][key]).decode()

    def log(self):
        return self.home.kubectl("logs", "--selector=app.kubernetes.io/name=trialyard", "--tail=-1")

    def check_health(self):
        """No replica has crashed or lacked a permission, and the log is JSON with no token in it."""
        for pod in self.pods().values():
            assert pod["status"]["containerStatuses"][0]["restartCount"] == 0, pod["status"]
        for line in self.log().splitlines():
            assert isinstance(json.loads(line), dict)
            assert self.account not in line, "the API server refused the operator"
            assert "eyJhbGci" not in line, "a token was logged"
            assert "Traceback" not in line


def _is_ready(pod):
    return any(container["ready"] for container in pod["status"].get("containerStatuses", []))
