"""The clean-up's script, run on a folder."""

import json
import subprocess

import pytest

from tests.manifests.test_commands import SHELLS
from trialyard.api.trialgroup import TrialTemplate
from trialyard.manifests.definition import Definition
from trialyard.manifests.expansion import expand
from trialyard.manifests.volume_pods import Removal, cleanup_pod

pytestmark = pytest.mark.parametrize("shell", [each for each in SHELLS if each != ["zsh"]], ids=" ".join)


def job_on(volume):
    fields = {"image": "i", "bundles": [{"cpu": 1}], "storage": {"claimName": "c", "mountPath": str(volume)}}
    workload = Definition("TuningJob", "team", "job", "uid", "id", TrialTemplate.model_validate(fields))
    return workload, volume / workload.stem


def command_of(shell, workload, *removals, **options):
    command = cleanup_pod(workload, "cleanup", removals, None, **options)["spec"]["containers"][0]["command"]
    return [*shell, *(expand(word, {"HOME": "expanded"}) for word in command[1:])]


def test_only_checkpoints_are_removed(shell, tmp_path):
    workload, job = job_on(tmp_path / "a $volume")
    ours = ["a1-t0-0", "a1-t2-30.partial", "a2-t0-1"]
    others = [
        "a2-t0-2",
        "a10-t0-0",
        "a1-t0-0.bak",
        "a1-tuned-2",
        "a1-t0-",
        "a1-t-0",
        "a1-t0-0-1",
        "a-t0-0",
        "a1-t0:1-0",
    ]
    trial = job / "checkpoints/trial"
    for folder in (
        *(trial / name for name in ours + others),
        job / "checkpoints/other/a1-t0-0",
        tmp_path / "mine/a1-t0-0",
    ):
        (folder / "weights").mkdir(parents=True)
    (trial / "a1-t0-5").write_text("a file")
    (trial / "a1-t0-6").symlink_to(tmp_path / "mine")
    (job / "checkpoints/linked").symlink_to(tmp_path / "mine")
    removals = [Removal(name, 2, ["a2-t0-2"]) for name in ("trial", "linked", "absent")]
    subprocess.run(command_of(shell, workload, *removals), check=True)
    assert {path.name for path in trial.iterdir()} == {*others, "a1-t0-5", "a1-t0-6"}
    assert (job / "checkpoints/other/a1-t0-0").exists() and (tmp_path / "mine/a1-t0-0/weights").exists()
    assert [path.name for path in job.iterdir()] == ["checkpoints"]


def test_the_result_stays_text_and_a_deleted_job_owns_no_pod(shell, tmp_path):
    workload, job = job_on(tmp_path)
    job.mkdir()
    result = json.dumps({"x": "it's $(HOME) $$ `date` %s \\ é\n" * 10_000}, ensure_ascii=False)
    subprocess.run(command_of(shell, workload, result=result), check=True)
    assert {path.name: path.read_text() for path in job.iterdir()} == {"result.json": result}
    owners = [
        cleanup_pod(workload, "c", [], None, owned=each)["metadata"]["ownerReferences"]
        for each in (True, False)
    ]
    assert owners == [[workload.reference()], []]


def test_a_volume_that_takes_no_byte_is_cleaned_and_keeps_its_last_result(shell, tmp_path):
    workload, job = job_on(tmp_path)
    (job / "checkpoints/trial/a1-t0-0").mkdir(parents=True)
    (job / "result.json").write_text("earlier")
    command = command_of(shell, workload, Removal("trial", 1, []), result="{}")
    full = ["sh", "-c", "trap '' XFSZ; ulimit -f 0; exec \"$@\"", "sh"]
    ran = subprocess.run([*full, *command], check=True, capture_output=True, text=True)
    assert "result.json was not written" in ran.stderr
    assert sorted(path.name for path in job.rglob("*")) == ["checkpoints", "result.json", "trial"]
    assert (job / "result.json").read_text() == "earlier"
