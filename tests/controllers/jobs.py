"""Jobs for the controllers' tests, and ways to look at them."""

import json
from collections import Counter
from pathlib import Path

import yaml

from tests.harness import wait_for

X = {"name": "x", "type": "float", "min": 0, "max": 1}
SHARED = {"claimName": "shared"}
ENDED = ("Succeeded", "Stopped", "Failed")
# Ends when the test creates $DIR/go.
UNTIL_GO = 'while [ ! -e "$DIR/go" ]; do sleep 0.1; done'


def choices(*values):
    return {
        "parameters": [{"name": "x", "type": "choice", "values": list(values)}],
        "search": {"algorithm": "grid"},
    }


def shell(cluster, script, cpu=1, **template):
    """The script sees $X and $DIR. Its `$$` is escaped from the kubelet, so it means what it does to sh."""
    env = [{"name": "X", "value": "${params.x}"}, {"name": "DIR", "value": str(cluster.dir)}]
    command = ["sh", "-c", script.replace("$", "$$")]
    return {"image": "test", "command": command, "env": env, "bundles": [{"cpu": cpu}], **template}


def sdk(cluster, cpu=1, template=None, **behaviour):
    """Runs program.py, which writes down each step that it trains."""
    env = [{"name": "BEHAVIOUR", "value": json.dumps({"dir": str(cluster.dir), **behaviour})}]
    command = ["python", "-S", "-E", str(Path(__file__).with_name("program.py"))]
    return {"image": "test", "command": command, "env": env, "bundles": [{"cpu": cpu}], **(template or {})}


def trained(cluster):
    path = cluster.dir / "steps.jsonl"
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def go(cluster):
    (cluster.dir / "go").touch()


def example(path):
    return list(yaml.safe_load_all((Path(__file__).parents[2] / "examples" / path).read_text()))


class Job:
    def __init__(self, cluster, template=None, name="job", namespace=None, **spec):
        self.cluster, self.name, self.namespace = cluster, name, namespace
        if template:
            spec = {"objective": {"metric": "score", "mode": "max"}, "parameters": [X], **spec}
            metadata = {"name": name}
            body = {"kind": "TuningJob", "metadata": metadata, "spec": {**spec, "trialTemplate": template}}
            cluster.apply({"apiVersion": "trialyard.dev/v1", **body}, namespace)

    @property
    def status(self):
        return self.cluster.get("TuningJob", self.name, self.namespace).get("status", {})

    def patch(self, **spec):
        self.cluster.patch("TuningJob", self.name, {"spec": spec}, self.namespace)

    def groups(self):
        found = self.cluster.list("TrialGroup", {"trialyard.dev/job": self.name}, self.namespace)
        return sorted(found, key=lambda group: int(group["metadata"]["name"].rpartition("-")[2]))

    def trials(self):
        return [{"name": group["metadata"]["name"], **group.get("status", {})} for group in self.groups()]

    def pods(self):
        return self.cluster.live_pods({"trialyard.dev/job": self.name}, self.namespace)

    def succeeded_pod(self):
        pods = self.cluster.list("Pod", {"trialyard.dev/job": self.name}, self.namespace)
        return next((pod for pod in pods if pod["status"]["phase"] == "Succeeded"), None)

    def per_node(self):
        return Counter(pod["spec"].get("nodeName") for pod in self.pods())

    def until(self, condition, timeout=120):
        try:
            return wait_for(lambda: (status := self.status) and condition(status) and status, timeout)
        except (AssertionError, TimeoutError) as error:
            live = [trial for trial in self.trials() if trial.get("phase") not in ENDED][:5]
            raise AssertionError(f"{self.name} is at {self.status}\nwith trials {live}") from error

    def until_counts(self, **counts):
        return self.until(lambda status: counts.items() <= status.get("trials", {}).items())

    def until_waiting(self, reason):
        return self.until(lambda status: status.get("waiting", {}).get("reason") == reason)["waiting"][
            "message"
        ]

    def ended(self, phase="Succeeded", timeout=180):
        status = self.until(lambda status: status["phase"] in ENDED, timeout)
        assert status["phase"] == phase, status
        return status

    def condition(self, kind):
        return next(
            each for each in self.status["conditions"] if each["type"] == kind and each["status"] == "True"
        )

    def events(self, reason):
        return [
            each for each in self.cluster.list("Event", namespace=self.namespace) if each["reason"] == reason
        ]
