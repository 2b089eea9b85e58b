"""`trialyard export`, read back from a real MLflow server and with TensorBoard's own reader."""

import json
import math
import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from urllib.parse import urlencode
from urllib.request import Request, urlopen

import pytest
from tensorboard.backend.event_processing.plugin_event_multiplexer import EventMultiplexer
from tensorboard.plugins.hparams.metadata import SESSION_START_INFO_TAG, parse_session_start_info_plugin_data

from tests.cli.commands import one_line_failure, trialyard
from tests.harness import wait_for
from tests.torch.support import ROOT, status_of, succeeded
from trialyard.client.export.mlflow import Mlflow
from trialyard.client.export.tensorboard import TensorBoard
from trialyard.results.runs import BEST_TAG, Run, Runs

# The third trial fails, and the second waits before its last step until the test lets it go on.
PROGRAM = """
import time, trialyard_sdk
def train(trial):
    x = trial.params["x"]
    for step in trial.steps():
        while (x, step) == (2, 3) and not (trial.conf_dir / "go").exists():
            time.sleep(0.05)
        assert (x, step) != (3, 2)
        trial.report({"score": x * step, "loss (%)": 1 / step}, save=lambda folder: (folder / "w").touch())
trialyard_sdk.run(train)
"""


def job(name, metric="score"):
    spec = {
        "objective": {"metric": metric, "mode": "max"},
        "parameters": [{"name": "x", "type": "int", "min": 1, "max": 3}],
        "search": {"startWith": [{"x": 1}, {"x": 2}, {"x": 3}]},
        "maxTrials": 3,
        "maxSteps": 3,
        "trialTemplate": {
            "image": "python",
            "command": [sys.executable, "-c", PROGRAM],
            "bundles": [{"cpu": 1}],
            "retries": 0,
            "storage": {"claimName": "shared"},
        },
    }
    return {"apiVersion": "trialyard.dev/v1", "kind": "TuningJob", "metadata": {"name": name}, "spec": spec}


class Server:
    """It has its address from the start, and runs from `start` on."""

    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url, self.folder, self.process = f"http://127.0.0.1:{self.port}", folder, None

    def start(self):
        if self.process:
            return
        command = [ROOT / ".venv-mlflow/bin/mlflow", "server", "--host=127.0.0.1", f"--port={self.port}"]
        command += ["--workers=1", "--backend-store-uri=sqlite:///mlflow.db"]
        off = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true"}
        env = os.environ | off | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
        self.process = subprocess.Popen(command, cwd=self.folder, env=env, start_new_session=True)

        def answers():
            assert self.process.poll() is None
            with suppress(OSError):
                return self.call("experiments/search", {"max_results": 1})

        wait_for(answers, 240)

    def call(self, path, body=None):
        data = body and json.dumps(body).encode()
        request = Request(f"{self.url}/api/2.0/mlflow/{path}", data, {"Content-Type": "application/json"})
        with urlopen(request) as answer:
            return json.load(answer)

    def runs(self, experiment):
        """By name, with every logged point."""
        found = self.call(f"experiments/get-by-name?experiment_name={experiment}")["experiment"]
        runs = []
        for run in self.call("runs/search", {"experiment_ids": [found["experiment_id"]]}).get("runs", ()):
            data = {
                kind: {each["key"]: each["value"] for each in run["data"].get(kind, ())}
                for kind in ("tags", "params", "metrics")
            }
            for key in data["metrics"]:
                query = urlencode({"run_id": run["info"]["run_id"], "metric_key": key, "max_results": 25000})
                points = self.call(f"metrics/get-history?{query}")["metrics"]
                data["metrics"][key] = sorted((each["step"], float(each["value"])) for each in points)
            runs.append(run["info"] | data)
        return sorted(runs, key=lambda run: run["run_name"])


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("mlflow"))
    yield server
    if server.process and server.process.poll() is None:
        os.killpg(server.process.pid, signal.SIGKILL)
        server.process.wait()


def curves(reader):
    reader.Reload()
    return [
        {
            tag: [(each.step, *each.tensor_proto.float_val) for each in reader.Tensors(run, tag)]
            for tag in reader.PluginRunToTagToContent("scalars").get(run, ())
        }
        for run in sorted(reader.Runs())
    ]


def reader_of(folder):
    return EventMultiplexer(size_guidance={"tensors": 0}).AddRunsFromDirectory(str(folder))


def test_a_watch_outlasts_a_server_that_is_down_and_each_trial_is_there_once(cluster, server, tmp_path):
    cluster.add_nodes(1, cpu=3)
    volume = cluster.add_claim()
    cluster.start_operator(forked=True)
    manifest = cluster.apply(job("sweep"))
    wait_for(lambda: status_of(cluster, manifest).get("done") == 2, 120)
    export = ["export", "sweep", "--mlflow", server.url, "--tensorboard", str(tmp_path / "runs")]
    if not server.process:
        assert "cannot reach MLflow" in cluster.trialyard(*export, check=False).stderr

    env = os.environ | {"KUBECONFIG": str(cluster.kubeconfig)}
    with subprocess.Popen([sys.executable, "-m", "trialyard", *export, "--watch"], env=env) as watch:
        try:
            server.start()

            def states():
                with suppress(OSError):
                    return [run["status"] for run in server.runs("trialyard")]

            wait_for(lambda: states() == ["RUNNING", "FINISHED", "RUNNING", "FAILED"], 120)
            running_reader = reader_of(tmp_path / "runs")
            assert [each["trialyard/best"] for each in curves(running_reader)[1:]].count([(0, 1)]) == 1
            (volume / "conf").mkdir(exist_ok=True)
            (volume / "conf/go").touch()
            succeeded(cluster, manifest)
            assert watch.wait(120) == 0
        finally:
            watch.kill()

    first = server.runs("trialyard")
    assert cluster.trialyard(*export).stdout.count("Nothing is new") == 2
    cluster.trialyard("pull", "sweep", "--out", tmp_path / "pulled")
    assert trialyard(*export, "--from", tmp_path / "pulled").stdout.count("Nothing is new") == 2
    parent, *trials = server.runs("trialyard")
    assert [parent, *trials] == first

    scores = [[(1, 1), (2, 2), (3, 3)], [(1, 2), (2, 4), (3, 6)], [(1, 3)]]
    assert [run["status"] for run in first] == ["FINISHED", "FINISHED", "FINISHED", "FAILED"]
    assert [run["metrics"]["score"] for run in trials] == scores
    assert [run["params"] for run in trials] == [{"x": "1"}, {"x": "2"}, {"x": "3"}]
    assert [run["tags"][BEST_TAG] for run in trials] == ["false", "true", "false"]
    assert {run["tags"]["mlflow.parentRunId"] for run in trials} == {parent["run_id"]}
    assert parent["metrics"] == {"result/score": [(0, 6)]}
    assert any(name.startswith("loss ") for name in trials[0]["metrics"])

    reader = reader_of(tmp_path / "runs")
    for each in reader, running_reader:
        _, *read = curves(each)
        assert [run["score"] for run in read] == scores
        assert [run["trialyard/best"] for run in read] == [[(0, 0)], [(0, 1)], [(0, 0)]]
    starts = reader.PluginRunToTagToContent("hparams")
    params = [
        parse_session_start_info_plugin_data(starts[run][SESSION_START_INFO_TAG]) for run in sorted(starts)
    ]
    assert [each.hparams["x"].number_value for each in params] == [1, 2, 3]

    misspelt = cluster.apply(job("misspelt", "scor"))
    wait_for(lambda: status_of(cluster, misspelt).get("phase") == "Failed", 120)
    messages = [each["status"].get("message", "") for each in cluster.list("TrialGroup")]
    assert any("never reported 'scor'; it reported" in each and "score" in each for each in messages), (
        messages
    )


def test_long_curves_fractional_steps_and_parameters_that_change(server, tmp_path):
    server.start()
    parent = Run("job", "Running", 1, None, {}, {})
    trial = Run("job-0", "Running", 1, None, {"../a b!": [1, None]}, {BEST_TAG: "true"})

    def exported(**changes):
        runs = Runs("0" * 32, parent, {"job-0": replace(trial, **changes)})
        for destination in Mlflow(server.url, "edges"), TensorBoard(tmp_path):
            destination.write(runs)
        [_, run], [_, read] = server.runs("edges"), curves(reader_of(tmp_path))
        assert str([(step, float(value)) for step, value in read["m"]]) == str(run["metrics"]["m"])
        return run

    long = {step: float(step) for step in range(1, 1200)} | {1200: math.nan}
    assert len(exported(curves={"m": long})["metrics"]["m"]) == 1200
    with next(tmp_path.glob("*/job-0/*tfevents*")).open("ab") as file:
        file.write(b"\x20\0\0")  # An export that was killed.
    longer = exported(curves={"m": long | {1201: 0.5}})
    assert (len(longer["metrics"]["m"]), list(longer["params"].values())) == (1201, ["[1,null]"])
    halves = {"m": {1: 1.0, 1.5: 2.0}}
    assert exported(curves=halves)["metrics"]["m"] == [(1000, 1), (1500, 2)]
    assert list(exported(curves=halves, params={"../a b!": 2})["params"].values()) == ["2"]
    # Its TrialGroup was deleted, and another trial has become the best.
    kept = exported(partial=True, tags={BEST_TAG: "true"})
    assert len(kept["metrics"]["m"]) == 2
    Mlflow(server.url, "edges").write(Runs("0" * 32, parent, {}))
    assert server.runs("edges")[1]["tags"][BEST_TAG] == "false"


def test_a_wrong_address_is_named(server):
    server.start()
    export = ["export", "--from", ROOT / "tests/results/release_folder", "--mlflow"]
    assert "start `mlflow server" in one_line_failure(*export, "sqlite:///mlflow.db")
    refusal = trialyard(*export, f"http://me:secret@127.0.0.1:{server.port}/elsewhere", code=1).stderr
    assert "is not an MLflow tracking server" in refusal and "secret" not in refusal
