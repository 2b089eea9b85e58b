"""The daily loop with storage.url, against a real S3-compatible server."""

import contextlib
import json
import random
import subprocess
import sys

import pytest
import yaml

import trialyard
from tests.harness import wait_for
from tests.harness.object_store import BUCKET, PASSWORD, ObjectStore

PROGRAM = """
import pathlib, trialyard_sdk

def train(trial):
    start = int((trial.restore_dir / "step").read_text()) if trial.restore_dir else 0
    print("starts after", start)
    def save(folder):
        (folder / "step").write_text(str(trial.step))
        (folder / "weights").write_bytes(pathlib.Path("data").read_bytes())
    for _ in trial.steps():
        trial.report({"score": trial.params["x"] + start}, save=save)

trialyard_sdk.run(train)
"""
OLD_SDK = """
import trialyard_sdk._rank_zero as zero, trialyard_sdk
zero.next_request = lambda *_: b'{"reusable":false,"finished":null}'
trialyard_sdk.run(print)
"""


@pytest.fixture
def store(tmp_path_factory):
    with contextlib.closing(ObjectStore(tmp_path_factory.mktemp("store"))) as store:
        yield store


def manifests(store, name, command, **fields):
    secret = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "store"},
        "stringData": store.variables,
    }
    container = {"name": "trial", "envFrom": [{"secretRef": {"name": "store"}}]}
    spec = {
        "objective": {"metric": "score", "mode": "max"},
        "parameters": [{"name": "x", "type": "choice", "values": [1, 2]}],
        "search": {"algorithm": "grid"},
        "parallelism": 1,
        "maxSteps": 2,
        "trialTemplate": {
            "image": "example",
            "command": command,
            "bundles": [{"cpu": "100m"}],
            "storage": {"url": f"s3://{BUCKET}/team/"},
            "podTemplate": {"spec": {"containers": [container]}},
        },
    }
    job = {"apiVersion": "trialyard.dev/v1", "kind": "TuningJob", "metadata": {"name": name}}
    return [secret, job | {"spec": spec | fields}]


def project(folder, store, size):
    (folder / "train.py").write_text(PROGRAM)
    (folder / "data").write_bytes(data := random.Random(0).randbytes(size))
    (folder / "job.yaml").write_text(yaml.safe_dump_all(manifests(store, "loop", ["python", "train.py"])))
    return data


def best_key(status):
    return status["best"]["checkpoint"]["path"].removeprefix(f"s3://{BUCKET}/team/")


def test_run_logs_pull_and_rerun(cluster, store, tmp_path_factory):
    cluster.add_nodes(1, cpu=4)
    cluster.start_operator(forked=True)
    folder, out = tmp_path_factory.mktemp("project"), tmp_path_factory.mktemp("out")
    data = project(folder, store, 4 << 20)
    job = trialyard.submit(folder / "job.yaml", code=folder, kubeconfig=cluster.kubeconfig)
    for name, command in (
        ("plain", ["sh", "-c", "echo score=1; sleep 600"]),
        ("old", ["python", "-c", OLD_SDK]),
    ):
        cluster.apply(manifests(store, name, command, maxTrials=1)[1])

    wait_for(lambda: cluster.get("TuningJob", "loop").get("status", {}).get("swept"), 180)
    status = cluster.get("TuningJob", "loop")["status"]
    best, keys = best_key(status), store.keys("team")
    assert [key for key in keys if "/checkpoints/" in key] == [
        f"{best}.complete",
        f"{best}/step",
        f"{best}/weights",
    ]
    assert json.loads(store.read(f"team/{best.split('/')[0]}/result.json"))["best"]["value"] == 2
    assert len(store.keys("team/.code")) == 1

    assert "starts after 0" in cluster.trialyard("logs", status["best"]["trial"]).stdout
    job.pull(out)
    assert (out / "checkpoint/weights").read_bytes() == data

    assert job.rerun(max_steps=3).wait(quiet=True).best.value == 4

    for name, said in (("plain", "storage.url needs the SDK"), ("old", "too old")):
        wait_for(lambda name=name: cluster.get("TuningJob", name)["status"]["phase"] == "Failed")
        assert said in str(cluster.get("TuningJob", name)["status"]["conditions"])
    assert PASSWORD not in json.dumps([cluster.list(kind) for kind in ("TuningJob", "TrialGroup", "Pod")])


def test_a_run_on_a_sandbox_of_its_own_brings_the_results_home(store, tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    data = project(folder, store, 100)
    run = ["run", "job.yaml", "--sandbox", "--set", "spec.maxTrials=1"]
    subprocess.run([sys.executable, "-m", "trialyard", *run], cwd=folder, check=True)
    results = folder / "trialyard-results/loop"
    assert (results / "checkpoint/weights").read_bytes() == data
    assert ["starts after 0" in log.read_text() for log in results.glob("trials/*/output.log")] == [True]
    assert any(key.endswith("result.json") for key in store.keys("team"))
