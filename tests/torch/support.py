from pathlib import Path

import yaml

from tests.harness import wait_for

ROOT = Path(__file__).parents[2]
TORCH_BIN = ROOT / ".venv-torch/bin"


def example(name, folder="pytorch"):
    """The TuningJob or TrialGroup of an example, without its claim."""
    return list(yaml.safe_load_all((ROOT / "examples" / folder / name).read_text()))[-1]


def status_of(cluster, manifest):
    return cluster.get(manifest["kind"], manifest["metadata"]["name"]).get("status", {})


def succeeded(cluster, manifest):
    wait_for(lambda: status_of(cluster, manifest).get("phase") in ("Succeeded", "Failed"), 240)
    status = status_of(cluster, manifest)
    assert status["phase"] == "Succeeded", [trial["status"] for trial in cluster.list("TrialGroup")]
    return status
