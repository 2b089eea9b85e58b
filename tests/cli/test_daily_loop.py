"""`run --code`, `logs` after the end and `pull`, for a user who may only edit one namespace."""

import json
import os
import random

import pytest

from tests.cli.commands import one_line_failure, trialyard
from tests.cli.manifests import group, job, template, write
from tests.harness import wait_for
from trialyard.client import claim_storage
from trialyard.client.cluster import in_cluster
from trialyard.client.code_store import code_of
from trialyard.client.submit import Submission
from trialyard.client.target import Target

# Trial 0 spoils its copy of the code. With -S, Python has no SDK but the one that is shipped.
PROGRAM = """
import os, pathlib, trialyard_sdk

def train(trial):
    number, note = int(os.environ["TRIALYARD_TRIAL"].rpartition("-")[2]), pathlib.Path("note")
    print("trial", number, "reads", note.read_text(), "with", trial.params["lr"] > 0)
    if number == 0:
        note.write_text("spoilt")
    data = pathlib.Path("data").read_bytes()
    for step in trial.steps():
        trial.report({"score": number}, save=lambda folder: (folder / "weights").write_bytes(data))

trialyard_sdk.run(train)
"""


@pytest.fixture
def project(cluster, tmp_path, monkeypatch):
    cluster.add_nodes(1)
    cluster.patch(
        "Namespace",
        cluster.namespace,
        {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}},
    )
    cluster.start_operator(forked=True)
    monkeypatch.setenv("KUBECONFIG", str(cluster.user_kubeconfig()))
    folder = tmp_path / "project"
    (folder / "src").mkdir(parents=True)
    (folder / "src/train.py").write_text(PROGRAM)
    (folder / "note").write_text("first")
    monkeypatch.chdir(folder)
    return folder


def manifest(name, **more):
    return job(name, template("python", "-S", "src/train.py", **more), maxTrials=3, maxSteps=1, parallelism=1)


def logs(cluster, name):
    trials = cluster.list("TrialGroup", f"trialyard.dev/job={name}")
    return [trialyard("logs", each["metadata"]["name"]).output.splitlines()[0] for each in trials]


def test_edit_and_run_again_with_no_storage(cluster, project):
    (project / "data").write_bytes(random.Random(0).randbytes(1 << 20))
    run = ("run", write(project / "job.yaml", manifest("loop")), "--code", ".")
    trialyard(*run)
    wait_for(lambda: not cluster.live_pods())
    assert len(cluster.list("Pod")) == 2, "the unspoilt pod is used again, and both stay"
    assert logs(cluster, "loop") == [f"trial {number} reads first with True" for number in range(3)]

    assert "TuningJob loop unchanged" in trialyard(*run).stdout
    refusals = [trialyard(*run, "--set", "spec.maxSteps=2", code=1), trialyard(*run[:2], code=1)]
    (project / "note").write_text("second")
    for refusal in [*refusals, trialyard(*run, code=1)]:
        assert "--new or --name" in refusal.stderr
        assert "score" not in refusal.stdout
    assert len(cluster.list("Secret")) == 2

    assert "TuningJob loop-2 created" in trialyard(*run, "--new", "--set", "spec.maxTrials=1").stdout
    assert logs(cluster, "loop-2") == ["trial 0 reads second with True"]

    async def with_the_first_code(there):
        code = await code_of(there, cluster.get("TuningJob", "loop"))
        await Submission.prepare(group("alone", "cat note"), code=code).apply(there)

    in_cluster(Target(), with_the_first_code)
    for name in ("loop", "loop-2"):
        cluster.delete("TuningJob", name)
    assert trialyard("logs", "alone", "--follow").stdout.strip() == "first"
    cluster.delete("TrialGroup", "alone")
    wait_for(lambda: not cluster.list("Secret") and not cluster.list("Pod"))


def test_a_large_folder_goes_to_the_volume_and_the_winner_comes_home(cluster, project, tmp_path, monkeypatch):
    volume, data = cluster.add_claim(), random.Random(0).randbytes(4 << 20)
    (project / "data").write_bytes(data)
    file = write(tmp_path / "job.yaml", manifest("large", storage={"claimName": "shared"}))
    run = ("run", file, "--code", ".", "--set", "spec.maxTrials=2")

    def interrupt(_self, _size):
        yield b"the start of an archive"
        raise OSError("cut")

    with monkeypatch.context() as patched:
        patched.setattr("trialyard.client.code_archive.Archive.chunks", interrupt)
        assert "cannot put the code" in trialyard(*run, code=1).stderr
    wait_for(lambda: not list(volume.glob(".code/*")) and not cluster.list("Pod"))
    assert cluster.list("TuningJob") == []

    claim = cluster.get("PersistentVolumeClaim", "shared")["metadata"]["uid"]
    abandoned = volume / ".code" / f"{claim_storage.short_hash(claim, 8)}-1.tar.gz.partial"
    others = volume / ".code/0123-of-another-cluster.tar.gz"
    others.parent.mkdir(exist_ok=True)
    for each in (abandoned, others):
        each.touch()
        os.utime(each, (0, 0))
    assert "Uploading the code" in trialyard(*run).stderr
    stored = cluster.get("TuningJob", "large")
    archive = volume / ".code" / stored["spec"]["trialTemplate"]["code"]["file"]
    assert set(volume.glob(".code/*")) == {archive, others}

    assert "Fetching the checkpoint" in trialyard("pull", "large").stderr
    assert "trialyard-results/large_2/" in trialyard("pull", "large", "--no-checkpoint").stdout
    pulled = project / "trialyard-results/large"
    assert (pulled / "checkpoint/weights").read_bytes() == data
    assert json.loads((pulled / "best.json").read_text())["trial"] == stored["status"]["best"]["trial"]
    assert "nothing is overwritten" in one_line_failure("pull", "large", "--out", pulled)
    assert "TuningJob large unchanged" in trialyard(*run).stdout, "pulled results are not code"

    saved = volume / stored["status"]["best"]["checkpoint"]["path"].removeprefix("/mnt/trialyard/")
    saved.rename(volume / "elsewhere")
    (tmp_path / "empty").mkdir()
    assert "it is missing" in one_line_failure("pull", "large", "--out", tmp_path / "empty")
    assert list((tmp_path / "empty").iterdir()) == []
    (volume / "elsewhere").rename(saved)
    trialyard("pull", "large", "--out", tmp_path / "empty")
    assert sorted(os.listdir(tmp_path / "empty")) == sorted(os.listdir(pulled))

    cluster.delete("TuningJob", "large")
    wait_for(lambda: not archive.exists() and not cluster.list("Pod"))


def test_the_pods_of_the_best_and_of_the_latest_failures_stay(cluster, project):
    script = 'n=${TRIALYARD_TRIAL##*-}; seq 300; echo "score=$n"; [ $n -ge 11 ]'
    spec = {"maxTrials": 22, "maxFailedTrials": 22, "parallelism": 1}
    trialyard("run", write(project / "job.yaml", job("kept", template("sh", "-c", script), **spec)))

    def kept():
        return sorted(int(pod["metadata"]["name"].split("-")[-2]) for pod in cluster.list("Pod"))

    wait_for(lambda: kept() == [*range(1, 11), *range(12, 22)])
    cluster.operators[0].close()
    cluster.start_operator(forked=True)
    cluster.patch("TuningJob", "kept", {"spec": {"maxTrials": 23}})
    wait_for(lambda: kept() == [*range(1, 11), *range(13, 23)])

    stem = cluster.get("TuningJob", "kept")["status"]["best"]["trial"].rpartition("-")[0]
    assert trialyard("logs", f"{stem}-1").stdout.split() == [*map(str, range(1, 301)), "score=1"]
    assert "last lines" in trialyard("logs", f"{stem}-0").stderr
    cluster.delete("TrialGroup", f"{stem}-5")
    wait_for(lambda: 5 not in kept())

    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "objects"}}
    cluster.apply(quota | {"spec": {"hard": {"count/pods": 19}}})
    wait_for(lambda: kept() == [], what="ended pods to give way where a quota counts them")
