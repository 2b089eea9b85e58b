"""However `run --sandbox` ends, its results and checkpoints are kept."""

import contextlib
import csv
import json
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli import manifests
from tests.cli.commands import as_user
from tests.harness import wait_for
from trialyard.api.status import TuningJobStatus
from trialyard.sandbox import down

RELEASE_FOLDER = Path(__file__).parents[1] / "results/release_folder"
SECRET = "a-key-of-forty-characters-0123456789abcd"
PROGRAM = """
import os, pathlib, shutil, time
from trialyard_sdk import run

def train(trial):
    rate = trial.params["rate"]
    assert isinstance(rate, float), rate
    for step in trial.steps():
        %s
        score = rate * step / (trial.max_steps or 1)
        trial.report({"score": score, "loss": 1}, save=lambda to: (to / "step").write_text(f"{rate} {step}"))

run(train)
"""
ENDLESS = "time.sleep(0.05); step >= 20 and pathlib.Path(f'at-20-{rate}').touch()"


def template(home, each_step):
    (home / "small.py").write_text(PROGRAM % each_step)
    env = [{"name": "WANDB_API_KEY", "value": SECRET}]
    return manifests.template("python", "small.py", storage={"claimName": "shared"}, env=env)


def job(home, each_step, rates=(0.5, 1.0), **spec):
    parameters = [{"name": "rate", "type": "choice", "values": rates}]
    grid = {"parameters": parameters, "search": {"algorithm": "grid"}, "maxTrials": len(rates)}
    return manifests.job("small", template(home, each_step), **grid, **spec)


@contextlib.contextmanager
def running(home, *documents):
    file = manifests.write(home / "small.yaml", *documents)
    argv = [sys.executable, "-m", "trialyard", "run", file, "--sandbox", "--nodes=1", "--cpus=4"]
    with (home / "output").open("w") as output:
        run = subprocess.Popen(argv, stdout=output, stderr=output, **as_user(home, sys.executable))
    try:
        yield run
    finally:
        run.kill()
        run.wait()
        print((home / "output").read_text())


def rows(folder):
    with (folder / "trials.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def test_a_finished_run_keeps_all_that_trials_wrote_and_no_secret(home):
    earlier = shutil.copytree(RELEASE_FOLDER, home / "trialyard-results/small")
    each_step = """if rate > 1: raise ValueError("refused: " + os.environ["WANDB_API_KEY"])
        if step == 1 and trial.trial_dir:
            os.mkfifo(trial.trial_dir / "pipe")
            pathlib.Path(os.environ["TRIALYARD_STORAGE_DIR"], "model.pt").write_text("weights")"""
    with running(home, job(home, each_step, (0.5, 1.0, 2), maxSteps=27)) as run:
        assert run.wait(240) == 0

    kept = home / "trialyard-results/small-2"
    best = json.loads((kept / "best.json").read_text())
    assert (kept / "checkpoint/step").read_text() == "1.0 27"
    assert [
        path.relative_to(kept).as_posix() for path in (kept / "volumes").rglob("*") if path.is_file()
    ] == ["volumes/default/shared/model.pt"]
    assert [(row["params.rate"], row["checkpoint"]) for row in rows(kept)] == [
        ("1.0", best["checkpoint"]["path"]),
        ("0.5", ""),
        ("2.0", ""),
    ]
    assert '"rate": 1.0' in (kept / "status.json").read_text()

    assert [path.name for path in (*kept.glob("*.*"), home / "output") if SECRET in path.read_text()] == []
    assert best["programs"][0]["env"]["WANDB_API_KEY"] is None
    assert "refused: $WANDB_API_KEY" in (kept / "failures.log").read_text()
    assert "with WANDB_API_KEY set" in (kept / "report.html").read_text()

    line = ["bash", "-c", best["programs"][0]["line"]]
    repeated = subprocess.check_output(line, text=True, **as_user(home, sys.executable))
    assert repeated.splitlines()[-1].startswith(f"step=27 score={best['value']} ")

    # What reads a folder of the first release reads this one, which was not written over it.
    assert rows(earlier) == rows(RELEASE_FOLDER)
    assert list(rows(kept)[0]) == list(rows(earlier)[0])
    assert {path.name for path in kept.iterdir()} - {path.name for path in earlier.iterdir()} == {
        "job.json",
        "report.html",
        "trials.jsonl",
        "volumes",
    }
    assert json.loads((earlier / "best.json").read_text()).keys() <= best.keys()


def test_the_status_in_a_folder_of_the_first_release_opens_whole():
    stored = json.loads((RELEASE_FOLDER / "status.json").read_text())
    assert TuningJobStatus.model_validate(stored).model_dump(mode="json", exclude_unset=True) == stored


@pytest.mark.parametrize("interrupt", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "SIGTERM"])
def test_an_interrupted_run_lets_its_trials_save(home, interrupt):
    alone = manifests.group("alone", "") | {"spec": template(home, ENDLESS) | {"params": {"rate": 0.25}}}
    with running(home, job(home, ENDLESS), alone) as run:
        wait_for(lambda: len(list(home.glob("at-20-*"))) == 3 or run.poll() is not None, 120)
        run.send_signal(interrupt)
        assert run.wait(120) == 130

    kept = home / "trialyard-results"
    best = json.loads((kept / "small/best.json").read_text())
    assert best["step"] >= 20
    assert (kept / "small/checkpoint/step").read_text() == f"{best['params']['rate']} {best['step']}"
    assert [row["trial"] for row in rows(kept / "small") if row["checkpoint"]] == [best["trial"]]
    step = json.loads((kept / "alone/status.json").read_text())["step"]
    assert (kept / "alone/checkpoint/step").read_text() == f"0.25 {step}"


def test_a_killed_run_leaves_the_trials_that_had_ended(home):
    kept = home / "trialyard-results/small"

    def two_are_kept():
        with contextlib.suppress(FileNotFoundError):
            ended = [row["phase"] for row in rows(kept)].count("Succeeded")
            return ended == 2 and (kept / "checkpoint/step").read_text() == "1.0 3"

    with running(home, job(home, "rate > 1 and time.sleep(600)", (0.5, 1.0, 2), maxSteps=3)) as run:
        wait_for(lambda: two_are_kept() or run.poll() is not None, 120)

    volumes = Path((kept / "UNFINISHED.txt").read_text().partition(" under ")[2].strip())
    down(volumes.parent)
    assert two_are_kept()
    assert json.loads((kept / "best.json").read_text())["value"] == 1
    assert "1.0 3" in [path.read_text() for path in volumes.rglob("step")]
    shutil.rmtree(home.parent / "tmp")
    (home.parent / "tmp").mkdir()


def test_a_checkpoint_that_cannot_be_copied_stays_where_it_is(home):
    # A file takes the place of the results' folder, so nothing can be written there.
    results = home / "trialyard-results"
    each_step = """while os.path.exists("wait"): time.sleep(0.02)"""
    (home / "wait").touch()
    with running(home, job(home, each_step, (0.5,), maxSteps=3)) as run:
        wait_for(lambda: (results / "small/status.json").exists() or run.poll() is not None, 120)
        results.rename(home / "unplugged")
        results.touch()
        (home / "wait").unlink()
        assert run.wait(120) == 1

    said = (home / "output").read_text().splitlines()[-1]
    checkpoint = Path(re.search(r"\(Not a directory\); the best checkpoint is still at (.*?);", said)[1])
    assert (checkpoint / "step").read_text() == "0.5 3"
    shutil.rmtree(*(home.parent / "tmp").glob("trialyard-small-*"))
