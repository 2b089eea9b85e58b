"""Results folders: the first release's, and those that are incomplete or not ours."""

import json
import shutil
from pathlib import Path

import pytest

import trialyard as api
from tests.cli.commands import one_line_failure, trialyard
from trialyard.client.pull import _put_in_place
from trialyard.results.folder import write_results
from trialyard.results.job import Job, Trial
from trialyard.results.saved import UNFINISHED

RELEASE = Path(__file__).parents[1] / "results/release_folder"


@pytest.fixture
def folder(tmp_path):
    """Of a job with every kind of parameter, whose highest value is that of a trial that was stopped."""
    parameters = [
        {"name": "lr", "type": "float", "min": 0.1, "max": 1, "step": 0.3},
        {"name": "hidden", "type": "choice", "values": [[1, 2], None]},
        {"name": "n", "type": "int", "min": 1, "max": 9, "log": True},
    ]
    template = {"image": "i", "bundles": [{"cpu": 1}]}
    spec = {"objective": {"metric": "m", "mode": "max"}, "parameters": parameters, "maxTrials": 3}
    metadata = {
        "name": "j",
        "namespace": "n",
        "uid": "u",
        "generation": 1,
        "creationTimestamp": "2026-01-01T00:00:00Z",
    }
    trials = []
    for number, (phase, value) in enumerate([("Succeeded", 1), ("Stopped", 2), ("Failed", 3)]):
        params = {"lr": 0.25, "hidden": [[1, 2], None][number % 2], "n": 3}
        status = {
            "phase": phase,
            "value": value,
            "step": 0.5,
            "history": [{"step": 0.5, "value": value}],
            "thinned": number == 1,
        }
        group = {"name": f"j-abcde-{number}", "ownerReferences": [{"uid": "u"}]}
        trials.append(Trial.read({"metadata": group, "spec": {"params": params}, "status": status}))
    job = Job.read({"metadata": metadata, "spec": spec | {"trialTemplate": template}})
    write_results(tmp_path, job, trials, 0, report=False)
    return tmp_path


def test_a_study_and_frames(folder):
    job = api.load(folder)
    study = job.to_optuna()
    assert [each.state.name for each in study.trials] == ["COMPLETE", "PRUNED", "FAIL"]
    assert study.best_params | {"hidden": json.loads(study.best_params["hidden"])} == job.trials[0].params
    assert list(job.dataframe()["value"]) == [1, 2, 3]
    assert list(job.history()["thinned"]) == [False, True, False]
    assert "j-abcde-1 were thinned" in trialyard("history", "--from", folder).stderr
    with pytest.raises(api.TrialyardError, match="was loaded from"):
        job.stop()


def test_a_folder_of_the_first_release_opens(tmp_path):
    def answer(*words):
        return trialyard(*words, "--from", RELEASE).stdout

    assert json.loads(answer("status", "-o", "json")) == json.loads((RELEASE / "status.json").read_text())
    best, recorded = json.loads(answer("best", "-o", "json")), json.loads((RELEASE / "best.json").read_text())
    assert all(best[key] == value for key, value in recorded.items() if key != "programs")
    assert best["programs"][0]["line"].endswith("TRIALYARD_SEED=312396423 python train.py")
    assert [(each["number"], each["value"]) for each in json.loads(answer("trials", "-o", "json"))] == [
        (1, 3),
        (0, 1.5),
        (2, None),
    ]
    assert "Succeeded" in answer("status") and len(answer("history").splitlines()) == 3
    assert "small-f5344-2" in answer("report", "--out", "-")


def test_a_folder_of_the_first_release_keeps_its_schedule_and_makes_up_no_ranges(tmp_path):
    folder = shutil.copytree(RELEASE, tmp_path / "pbt")
    schedule = [{"afterStep": 0, "untilStep": 3, "trial": "small-f5344-0", "params": {"rate": 0.5}}]
    best = json.loads((folder / "best.json").read_text()) | {"schedule": schedule, "scheduleComplete": True}
    (folder / "best.json").write_text(json.dumps(best))

    assert json.loads(trialyard("best", "--from", folder, "-o", "json").stdout)["schedule"] == schedule
    assert "The search space" not in trialyard("report", "--from", folder, "--out", "-").stdout


@pytest.mark.parametrize(
    ("file", "change", "said"),
    [
        ("trials.jsonl", None, "incomplete"),
        ("job.json", None, "incomplete"),
        ("trials.jsonl", lambda text: text.partition("\n")[2], "holds 2 of the job's 3 trials"),
        ("trials.jsonl", lambda text: text[:-20], "damaged"),
        ("trials.jsonl", lambda text: text.replace('"u"', '"other"'), "is not a trial of j"),
        ("job.json", lambda text: "[1]", "not a Trialyard results folder"),
    ],
)
def test_a_folder_that_is_not_whole_is_named_as_such(folder, file, change, said):
    path = folder / file
    path.write_text(change(path.read_text())) if change else path.unlink()
    assert said in one_line_failure("trials", "--from", folder)


def test_other_folders(folder, tmp_path_factory):
    parent = tmp_path_factory.mktemp("results")
    assert "not a Trialyard results folder" in one_line_failure("best", "--from", parent)
    assert "there is no folder" in one_line_failure("best", "--from", parent / "j")
    shutil.copytree(folder, parent / "j")
    assert f"did you mean {parent / 'j'}" in one_line_failure("best", "--from", parent)
    assert "results of j, not of k" in one_line_failure("trials", "k", "--from", folder)
    (folder / "UNFINISHED.txt").touch()
    assert "is incomplete" in trialyard("trials", "--from", folder).stderr


def test_a_second_pull_takes_no_name_that_a_job_could_have(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def pulled(name):
        (draft := Path("trialyard-results/.draft")).mkdir(parents=True)
        (draft / UNFINISHED).touch()
        return _put_in_place(draft, None, name).name

    assert [pulled(name) for name in ("j", "j", "j-2")] == ["j", "j_2", "j-2"]


@pytest.mark.parametrize("command", ["best", "report"])
def test_a_folder_in_place_of_a_job_suggests_from(folder, command):
    assert f"--from {folder}" in one_line_failure(command, folder, "--kubeconfig", folder / "none")
