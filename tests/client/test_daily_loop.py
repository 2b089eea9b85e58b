"""Steering jobs on a cluster, from the command line and from Python, and reading them once they are gone."""

import asyncio
import json
import signal
import threading

import pytest

import trialyard as api
from tests.cli.commands import one_line_failure, trialyard
from tests.cli.manifests import job as manifest
from tests.harness import wait_for

SECRET = "a-key-of-forty-characters-0123456789abcd"
PROGRAM = """
import os, pathlib, time
from trialyard_sdk import run

def train(trial):
    x, note, marks = trial.params["x"], trial.params["note"], pathlib.Path(os.environ["DIR"])
    done = int((trial.restore_dir / "step").read_text()) if trial.restore_dir else 0
    first = int(not done)
    if x == 2 and not (marks / "mended").exists():
        raise ValueError("refused: " + os.environ["KEY"])
    for step in trial.steps():
        done += 1
        metrics = {"score": x * done, "loss": 1 / done, "seed": trial.seed, "first": first}
        trial.report(metrics, save=lambda folder: (folder / "step").write_text(str(done)))
        time.sleep(0.05 * (x > 100))

run(train)
"""


def sdk_job(cluster, name, points, **spec):
    env = [{"name": "DIR", "value": str(cluster.dir)}, {"name": "KEY", "value": SECRET}]
    template = {"image": "i", "command": ["python", "train.py"], "env": env, "bundles": [{"cpu": 1}]}
    parameters = [
        {"name": "x", "type": "float", "min": 0, "max": 1000},
        {"name": "note", "type": "choice", "values": ["=1+1", "<b>", None]},
    ]
    search = {"startWith": [{"x": x} for x in points]}
    common = {"parameters": parameters, "search": search, "maxTrials": len(points), "maxSteps": 3}
    return manifest(name, template | {"storage": {"claimName": "shared"}}, **common | spec)


@pytest.fixture
def user(cluster, tmp_path, monkeypatch):
    cluster.add_nodes(1)
    cluster.add_claim()
    operator = cluster.start_operator(forked=True)
    monkeypatch.setenv("KUBECONFIG", str(cluster.user_kubeconfig()))
    (tmp_path / "code").mkdir()
    (tmp_path / "code/train.py").write_text(PROGRAM)
    monkeypatch.chdir(tmp_path)
    return operator


def test_retry_add_rerun_and_the_same_answers_from_the_folder(cluster, user, tmp_path):
    job = api.submit(sdk_job(cluster, "loop", [1, 2, 3], maxFailedTrials=0, parallelism=1), code="code")
    assert job.wait().phase == "Failed"
    assert "only a failed trial" in one_line_failure("retry", "loop", "0")
    assert "must be a quantity" in one_line_failure("retry", "loop", "--memory", "lots")
    assert "nothing to suspend" in one_line_failure("suspend", "loop")
    assert "did you mean" in one_line_failure("add", "loop", "notes=a")
    assert "1000" in one_line_failure("add", "loop", "x=1e4")
    failed = job.pull("failed", checkpoint=False)
    assert [path.name for path in failed.iterdir() if SECRET in path.read_text()] == []
    assert "refused: $KEY" in api.load(failed).trials[-1].message

    (cluster.dir / "mended").touch()
    assert "1 trial" in trialyard("retry", "loop").stdout
    assert (job.wait().phase, job.best.params["x"]) == ("Succeeded", 3)
    trialyard("add", "loop", "x=5", "note==1+1")
    assert [(each.number, each.value) for each in job.wait().trials] == [(3, 15), (2, 9), (1, 6), (0, 3)]
    # The manifest that it began with still leads to it.
    assert (
        api.submit(sdk_job(cluster, "loop", [1, 2, 3], maxFailedTrials=0, parallelism=1), code="code").best
        == job.best
    )

    winner = job.best
    further = json.loads(trialyard("rerun", winner.trial, "--max-steps", 5, "-o", "json").stdout)["best"]
    assert (further["value"], further["params"]) == (25, winner.params)
    assert (further["metrics"]["seed"], further["metrics"]["first"]) == (winner.metrics["seed"], 0)
    job.add(x=6, note=None)
    assert (job.wait().best.value, job.best.params["note"]) == (18, None)
    assert cluster.get("TuningJob", "loop")["spec"]["search"]["startWith"][-1] == {"x": 6, "note": None}
    wait_for(lambda: job.status.swept, what="the clean-up")
    volume = cluster.sandbox.volume_dir(cluster.namespace, "shared")
    assert (volume / winner.checkpoint.path.removeprefix("/mnt/trialyard/") / "step").read_text() == "3"

    commands = [("status", "-o", "json"), ("status",), ("trials", "-o", "csv"), ("best", "-o", "json")]
    commands += [("history",), ("history", "-o", "csv"), ("history", "-o", "json")]
    wait_for(lambda: not job.status.usage.cpu, what="the last pod to be counted")
    folder = job.pull("out")
    answers = [trialyard(*words, "loop").stdout for words in commands]
    cluster.delete("TuningJob", "loop")
    assert [trialyard(*words, "--from", folder).stdout for words in commands] == answers
    assert answers[-2].splitlines()[2].split(",")[2:6] == ["2", "2.0", "1.0", "0.5"]
    assert "of loop, 2 trials of loop" in trialyard("report", "--from", folder, "--from", failed).stdout
    assert job.best == api.load(folder).status.best
    assert "'=1+1" in answers[2]


def test_suspend_resume_and_stop_from_a_notebook(cluster, user):
    async def cell():
        job = api.submit(
            sdk_job(cluster, "long", [101, 102], maxSteps=10**6, maxTrials=50, parallelism=1), code="code"
        )
        wait_for(lambda: job.status.best, what="a report")
        threading.Timer(0.5, signal.pthread_kill, [threading.main_thread().ident, signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            job.wait()
        with pytest.raises(TimeoutError):
            job.wait(0.1)
        job.suspend()
        wait_for(lambda: job.phase == "Suspended", what="the suspension")
        step = job.best.step
        trialyard("resume", "long")
        wait_for(lambda: job.best.step > step, what="a later report")
        trialyard("stop", job.best.trial)
        wait_for(lambda: job.status.trials.stopped and job.status.trials.running, what="the next trial")
        job.stop()
        return job.wait()

    # Unlike asyncio.run, a notebook's loop leaves Ctrl-C to raise.
    loop = asyncio.new_event_loop()
    job = loop.run_until_complete(cell())
    loop.close()

    assert (job.phase, job.status.trials.stopped) == ("Succeeded", 2)
    assert (job.pull("out") / "checkpoint/step").read_text() == str(job.best.step)
    assert "<b>long Succeeded" in job._repr_html_() and "<td><b>" not in job._repr_html_()


def test_trials_that_run_out_of_memory_get_more_beside_those_that_do_not(cluster, user):
    script = "import sys, time; x = int(sys.argv[1]); held = b'1' * (x << 20)\n"
    script += "time.sleep(2 * bool(x)); print(f'score={x}')"
    template = {
        "image": "i",
        "command": ["python", "-S", "-c", script, "${params.x}"],
        "bundles": [{"cpu": 1, "memory": "32Mi"}],
        "growMemory": {"factor": 3, "max": "96Mi"},
    }
    parameters = [{"name": "x", "type": "choice", "values": [0, 48, 128]}]
    job = api.submit(
        manifest("big", template, parameters=parameters, search={"algorithm": "grid"}, maxTrials=3)
    )
    [failed] = [each for each in job.wait().trials if each.phase == "Failed"]
    assert (job.best.value, failed.reason) == (48, "OOMKilled")

    job.retry(failed, memory="64Ti")
    wait_for(lambda: job.status.waiting and job.status.waiting.reason == "NeverFits", what="the reason")
    trialyard("retry", "big", failed.name, "--memory", "256Mi")

    assert job.wait().best.value == 128
    groups = sorted(cluster.list("TrialGroup"), key=lambda each: each["metadata"]["name"])
    assert [each["status"].get("memory", {}).get("bundle-0") for each in groups] == [None, "96Mi", "256Mi"]
