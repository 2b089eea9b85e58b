"""One simulated job with a front, constraints, `confirm` and every kind of value, read in every way."""

import json
import shutil
from dataclasses import replace

import pytest

import trialyard as api
from tests.cli.commands import trialyard
from tests.model.simulation import Simulation
from trialyard.api.names import CONFIRMS_LABEL
from trialyard.cli.console import show
from trialyard.cli.status_screen import job_screen
from trialyard.cli.web.job_view import JobView, Query
from trialyard.cli.web.views import job_summary
from trialyard.client.rerun import _start
from trialyard.client.sandbox_folder import ResultsFolder
from trialyard.manifests.seeds import trial_seed
from trialyard.results.folder import write_results
from trialyard.results.job import Job, Trial
from trialyard.results.report.outcome_charts import confirmed_means

POINTS = [(0.9, None, [1, 2]), (0.6, 8, {"a": None, "b": 1}), (0.599, None, [1, 2]), (0.2, 4, [1, 2])]
PARAMETERS = [
    {"name": "x", "type": "float", "min": 0, "max": 1, "normal": {"mean": 0.5, "stddev": 0.25}},
    {"name": "depth", "type": "choice", "values": [None, 4, 8]},
    {"name": "shape", "type": "choice", "values": [[1, 2], {"a": None, "b": 1}]},
]


@pytest.fixture(scope="module")
def ended():
    """The first point breaks the constraint. The others are on the front, and two are within the noise."""
    objective = {"metric": "score", "mode": "max", "others": [{"metric": "note", "mode": "min"}]}
    code = {"hash": "0" * 64, "digest": "0" * 64, "commit": "abc123", "file": "a.tar.gz"}
    cluster = Simulation(
        objective=objective | {"constraints": [{"metric": "note", "max": 0.8}]},
        parameters=PARAMETERS,
        search={
            "seed": 1,
            "startWith": [dict(zip(("x", "depth", "shape"), each, strict=True)) for each in POINTS],
        },
        confirm={"top": 2, "seeds": 3},
        template={"command": ["train"], "passParams": "hydra", "code": code},
    )
    cluster.score, cluster.measure = lambda x, step: x, lambda x, step: {"note": x}
    luck = {trial_seed(1, 20_000 + number): number / 100 for number in range(3)}
    cluster.luck = lambda x, seed: luck.get(seed, 0)
    cluster.finish()
    job = Job.read(cluster.item)
    for name, group in cluster.groups.items():
        point = job.confirmed_point(name)
        group["metadata"]["ownerReferences"] = [{"uid": job.uid}]
        group["metadata"]["labels"] = {CONFIRMS_LABEL: point.trial} if point and point.trial != name else {}
    return job, [Trial.read(group) for group in cluster.groups.values()], cluster.volume


@pytest.fixture(scope="module")
def folder(ended, tmp_path_factory):
    """Of that job as `kubectl apply` stores it: with no null in a map, but for in its annotation."""
    job, trials, _ = ended
    applied = json.dumps({"spec": job.stored["spec"]}, separators=(",", ":"))
    dropped = json.loads(applied, object_hook=lambda given: {k: v for k, v in given.items() if v is not None})
    annotations = {"kubectl.kubernetes.io/last-applied-configuration": applied}
    stored = job.stored | dropped | {"metadata": job.stored["metadata"] | {"annotations": annotations}}
    path = tmp_path_factory.mktemp("results")
    write_results(path, Job.read(stored), trials, job.created, report=False)
    return path


def numbers(folder, *tests):
    where = (word for test in ("number<4", *tests) for word in ("--where", test))
    return sorted(
        each["number"]
        for each in json.loads(trialyard("trials", "--from", folder, "-o", "json", *where).stdout)
    )


def test_filters_know_null_lists_and_maps(folder):
    assert numbers(folder, "depth>4") == [1]
    assert numbers(folder, "depth=null") == [0, 2]
    assert numbers(folder, "shape=[1, 2]") == [0, 2, 3]
    assert numbers(folder, 'shape={"b": 1, "a": null}') == [1]


def test_every_reader_gives_the_same_winner(ended, folder):
    job, best = api.load(folder), ended[0].status.best
    assert job.best == best and job.trials[0].name == best.trial
    assert job.dataframe()["confirms"].notna().sum() == 6
    states = [each.state.name for each in job.to_optuna().trials]
    assert states == ["PRUNED", "COMPLETE", "COMPLETE", "COMPLETE"]
    assert " null " in trialyard("status", "--from", folder).stdout
    assert "shipped (commit abc123)" in trialyard("best", "--from", folder).stdout


def test_reports_name_the_prior_and_the_runner_up(folder):
    for more in ([], ["--from", f"{folder}/../{folder.name}"]):
        page = trialyard("report", "--from", folder, *more, "--out", "-").stdout
        assert "is within the noise" in page and "normal around 0.5 with a deviation of 0.25" in page


def test_a_rerun_that_stands_for_its_point_has_that_points_seeds_drawn(ended):
    job, trials, _ = ended
    rerun = next(each for each in trials if each.confirms == job.status.best.trial)
    best = job.status.best.model_copy(update={"trial": rerun.name})
    seeds, in_search, _ = confirmed_means(
        replace(job, status=job.status.model_copy(update={"best": best, "top": []}))
    )["data"]
    assert len(seeds["x"]) == 3 and in_search["x"] == [job.status.best.value]


def test_the_checkpoints_of_the_front_outlast_a_sandbox_and_can_be_trained_on(ended, tmp_path):
    job, trials, volume = ended
    for path in (*volume, f"{next(iter(volume)).rpartition('/')[0]}/a9-t9-9"):
        (tmp_path / "volumes/n/c" / path / "deep").mkdir(parents=True)
        (tmp_path / "volumes/n/c" / path / "deep/weights").write_text(path)
    results = ResultsFolder(tmp_path, job.stored, tmp_path / "volumes")
    results.copy_checkpoint()
    results.copy_trial_files()

    kept = sorted(f"/mnt/trialyard/{each.read_text()}" for each in results.path.rglob("weights"))
    assert kept == sorted(each.checkpoint.path for each in job.status.front) and len(kept) == 3
    last = job.status.front[-1]
    assert _start(job, next(each for each in trials if each.name == last.trial), 9)[0] == last.checkpoint


def test_a_broken_constraint_is_named_wherever_its_trial_is_listed(ended, folder):
    job, trials, _ = ended
    broken = "note is 0.9, above 0.8"
    forms = [("trials", "-o", form) for form in ("text", "wide", "csv", "json")]
    for words in (*forms, ("status",), ("report", "--out", "-")):
        assert broken in trialyard(*words, "--from", folder).stdout, words
    page, header = JobView(job, trials, 0).answer(Query()), job_summary(job, trials, 0)
    assert [row["name"][-2:] for row in page["rows"] if broken in row["cells"]] == ["-0"]
    assert "Breaks a constraint (1)" in [trace.get("name") for trace in page["curves"]["data"]]
    assert header["constraints"].startswith("note at most 0.8") and "over 3 seeds" in header["confirmed"]


def test_the_screen_before_the_best_trial_leaves_the_front_and_the_caveats_to_it(ended, capsys):
    for before_best in (True, False):
        show(job_screen(*ended[:2], 0, before_best=before_best))
        said = capsys.readouterr().out
        assert ["Front:" in said, "runner-up" in said] == [not before_best] * 2


def test_a_folder_gives_its_own_checkpoint_and_the_json_of_the_cluster(ended, folder, tmp_path):
    whole = shutil.copytree(folder, tmp_path / "whole")
    (copy := whole / "checkpoint").mkdir()

    assert api.load(folder).best.checkpoint == ended[0].status.best.checkpoint
    assert api.load(whole).best.checkpoint.path == str(copy)
    assert f"  {copy}\n" in trialyard("best", "--from", whole).stdout
    assert trialyard("best", "--from", whole, "-o", "json").stdout == (folder / "best.json").read_text()
