"""A namespace, used as its users use it: through kubectl."""

import json
import os

import yaml

from tests.e2e.cluster import images
from tests.e2e.cluster.settings import CONTROL_PLANE
from tests.e2e.cluster.tools import ROOT, run
from tests.harness import wait_for

# A cluster that pulls from a registry needs other names.
IMAGES = {
    images.OPERATOR: os.environ.get("E2E_OPERATOR_IMAGE", images.OPERATOR),
    images.RELEASED_OPERATOR: os.environ.get("E2E_RELEASED_IMAGE", images.RELEASED_OPERATOR),
    images.EXAMPLES: os.environ.get("E2E_EXAMPLES_IMAGE", images.EXAMPLES),
    images.PYTHON: os.environ.get("E2E_PYTHON_IMAGE", images.PYTHON),
    images.SHELL: os.environ.get("E2E_SHELL_IMAGE", images.SHELL),
}


def in_private_cluster():
    return f" {CONTROL_PLANE}/" in run("ip", "-oneline", "address")


def example(path):
    """An example's objects, with the images and the storage class of this cluster."""
    text = (ROOT / "examples" / path).read_text()
    for name, here in IMAGES.items():
        text = text.replace(f"image: {name}", f"image: {here}")
    objects = list(yaml.safe_load_all(text))
    for obj in objects:
        if obj["kind"] == "PersistentVolumeClaim" and "E2E_STORAGE_CLASS" in os.environ:
            obj["spec"]["storageClassName"] = os.environ["E2E_STORAGE_CLASS"]
    return objects


def template(command, image=images.SHELL, **fields):
    """A small trial that the restricted profile admits."""
    restricted = example("groups/strict-spread.yaml")[0]["spec"]["podTemplate"]
    command = ["sh", "-ec", command] if isinstance(command, str) else command
    bundles = [{"cpu": "50m", "memory": "128Mi"}]
    return {
        "image": IMAGES[image],
        "command": command,
        "bundles": bundles,
        "podTemplate": restricted,
    } | fields


def group(name, spec):
    return {"apiVersion": "trialyard.dev/v1", "kind": "TrialGroup", "metadata": {"name": name}, "spec": spec}


def job(name, trial_template, **fields):
    spec = {
        "objective": {"metric": "score", "mode": "max"},
        "parameters": [{"name": "x", "type": "float", "min": 0, "max": 1}],
        "trialTemplate": trial_template,
    }
    return group(name, spec | fields) | {"kind": "TuningJob"}


def sdk_template(body):
    """A trial whose `train(trial)` has this body."""
    lines = ["import os, time, trialyard_sdk", "def train(trial):"]
    lines += [f"    {line}" for line in body.strip().splitlines()]
    return template(["python", "-c", "\n".join([*lines, "trialyard_sdk.run(train)"])], images.EXAMPLES)


class Namespace:
    def __init__(self, name):
        self.name = name

    @classmethod
    def create(cls, prefix):
        """Makes a namespace that enforces the restricted profile."""
        metadata = {
            "generateName": f"{prefix}-",
            "labels": {"pod-security.kubernetes.io/enforce": "restricted"},
        }
        manifest = json.dumps({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
        made = cls(run("kubectl", "create", "-f-", "--output=jsonpath={.metadata.name}", input=manifest))
        wait_for(lambda: made.list("serviceaccounts"), what="the default ServiceAccount")
        return made

    def remove(self):
        run("kubectl", "delete", "namespace", self.name, "--wait=false")

    def kubectl(self, *arguments, **options):
        return run("kubectl", f"--namespace={self.name}", *arguments, **options)

    def apply(self, *objects):
        self.kubectl("apply", "--filename=-", input=yaml.safe_dump_all(objects))

    def patch(self, name, patch, *options):
        self.kubectl("patch", name, "--type=merge", f"--patch={json.dumps(patch)}", *options)

    def get(self, name):
        return json.loads(self.kubectl("get", name, "--output=json"))

    def list(self, kind, labels=""):
        return json.loads(self.kubectl("get", kind, f"--selector={labels}", "--output=json"))["items"]

    def status(self, name):
        return self.get(name).get("status", {})

    def trials(self, job_name):
        """The status of each of a job's trials, by name."""
        groups = self.list("trialgroups", f"trialyard.dev/job={job_name}")
        return {each["metadata"]["name"]: each.get("status", {}) for each in groups}

    def wait(self, name, timeout=180, **wanted):
        """Returns the object's status once it has these fields, and gives up if it has ended without them."""

        def reached():
            status = self.status(name)
            if wanted.items() <= status.items():
                return status
            assert status.get("phase") not in ("Succeeded", "Stopped", "Failed"), status
            return None

        return wait_for(reached, timeout, what=f"{name} to have {wanted}")

    def describe(self):
        return self.kubectl("get", "tuningjobs,trialgroups,pods,events", "--output=wide")
