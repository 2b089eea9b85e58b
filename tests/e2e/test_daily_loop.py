"""Edit, run, mend and take the results home: with a stock Python image, and only the role `edit`."""

import json
import os
import random
import subprocess

import pytest
import yaml

from tests.e2e.cluster import images
from tests.e2e.cluster.tools import run
from tests.e2e.namespace import IMAGES, example, job, template
from tests.harness import wait_for

PROGRAM = """
import json, os, pathlib

VERSION = 1
x = json.loads(os.environ["TRIALYARD_PARAMS"])["x"]
if x == "crash":
    print(*range(2000), sep="\\n")
    raise SystemExit(1)
ballast = b"x" * (160 << 20 if x == "hungry" else 0)

import trialyard_sdk

def train(trial):
    assert not pathlib.Path(".env").exists()
    pathlib.Path("scratch").write_text("the working directory can be written to")
    data = pathlib.Path("data").read_bytes()
    for _ in trial.steps():
        score = VERSION * 10 + (trial.params["x"] == "hungry")
        trial.report({"score": score}, save=lambda folder: (folder / "weights").write_bytes(data))

trialyard_sdk.run(train)
"""


@pytest.fixture(scope="module")
def values():
    return {"replicas": 1}


def editor(team, folder):
    """Runs `trialyard` in the folder, as an account that has the role `edit` in one namespace."""
    team.kubectl("create", "serviceaccount", "editor")
    team.kubectl(
        "create", "rolebinding", "editor", "--clusterrole=edit", f"--serviceaccount={team.name}:editor"
    )
    config = json.loads(run("kubectl", "config", "view", "--minify", "--flatten", "--output=json"))
    config["users"][0]["user"] = {"token": team.kubectl("create", "token", "editor").strip()}
    config["contexts"][0]["context"]["namespace"] = team.name
    (path := folder.with_name("kubeconfig")).write_text(json.dumps(config))
    env = os.environ | {"KUBECONFIG": str(path), "TRIALYARD_READER_IMAGE": IMAGES[images.SHELL]}

    def trialyard(*words, code=0):
        done = subprocess.run(["trialyard", *words], cwd=folder, env=env, capture_output=True, text=True)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout + done.stderr

    return trialyard


def test_the_daily_loop(team, tmp_path):
    folder = tmp_path / "project"
    (folder / "src").mkdir(parents=True)
    trialyard, (claim, _) = editor(team, folder), example("shell/pbt.yaml")
    trial = template(["python", "src/train.py"], images.PYTHON, storage={"claimName": "shared"})
    space = [{"name": "x", "type": "choice", "values": ["plain", "hungry", "crash"]}]
    manifest = job("loop", trial, parameters=space, search={"algorithm": "grid"}, maxSteps=1)
    (folder / "job.yaml").write_text(yaml.safe_dump_all([claim, manifest]))
    (folder / "src/train.py").write_text(PROGRAM)
    (folder / ".env").write_text("TOKEN=secret")
    (folder / "data").write_bytes(b"small enough for a Secret")

    trialyard("run", "job.yaml", "--code", ".", "--set", "spec.maxTrials=1")
    assert team.status("tuningjob/loop")["best"]["value"] == 10

    (folder / "src/train.py").write_text(PROGRAM.replace("VERSION = 1", "VERSION = 2"))
    (folder / "data").write_bytes(data := random.Random(0).randbytes(8 << 20))
    assert "--new" in trialyard("run", "job.yaml", "--code", ".", code=1)
    trialyard("run", "job.yaml", "--code", ".", "--new")
    assert team.status("tuningjob/loop-2")["best"]["value"] == 20
    failed = {
        each["reason"]: name for name, each in team.trials("loop-2").items() if each["phase"] == "Failed"
    }

    assert trialyard("logs", failed["Error"]).split() == [str(number) for number in range(2000)]

    trialyard("retry", "loop-2", failed["OOMKilled"], "--memory", "512Mi")

    def has_won():
        status = team.status("tuningjob/loop-2")
        return status["phase"] == "Succeeded" and status["best"]["trial"] == failed["OOMKilled"]

    wait_for(has_won, 180)
    trialyard("pull", "loop-2", "--out", "won")
    assert (folder / "won/checkpoint/weights").read_bytes() == data
    assert json.loads((folder / "won/best.json").read_text())["value"] == 21
