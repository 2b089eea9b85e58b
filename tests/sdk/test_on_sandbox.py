"""The SDK in pods, against the real operator. The tests share one cluster and one operator."""

import os
import signal
import textwrap

import pytest

from tests.harness import Cluster, wait_for

API = {"apiVersion": "trialyard.dev/v1"}
PBT = {"scheduler": {"pbt": {"interval": 2}}, "maxSteps": 6}
SHORT_GRACE = {"spec": {"terminationGracePeriodSeconds": 1}}


@pytest.fixture(scope="module")
def cluster(control_plane, tmp_path_factory):
    cluster = Cluster(*control_plane, tmp_path_factory.mktemp("cluster"))
    cluster.add_nodes(2, cpu=8)
    cluster.volume = cluster.add_claim()
    cluster.start_operator(forked=True)
    yield cluster
    cluster.close()


def template(source, **fields):
    program = "import os, time\nfrom trialyard_sdk import current, run\n" + textwrap.dedent(source)
    defaults = {"bundles": [{"cpu": "100m"}], "storage": {"claimName": "shared", "keep": "all"}}
    return {"image": "example", "command": ["python", "-c", program], **defaults, **fields}


def start_job(cluster, name, trial_template, **fields):
    spec = {
        "objective": {"metric": "score", "mode": "max"},
        "parameters": [{"name": "x", "type": "float", "min": 0, "max": 1}],
        "maxTrials": 1,
        "trialTemplate": trial_template,
        **fields,
    }
    cluster.apply({**API, "kind": "TuningJob", "metadata": {"name": name}, "spec": spec})


def statuses(cluster, job):
    return [trial.get("status", {}) for trial in cluster.list("TrialGroup", f"trialyard.dev/job={job}")]


def ended(cluster, job):
    wait_for(lambda: cluster.get("TuningJob", job).get("status", {}).get("phase") in ("Succeeded", "Failed"))
    return statuses(cluster, job)


def folder(cluster, checkpoint):
    return cluster.volume / checkpoint["path"].removeprefix("/mnt/trialyard/")


RANKS = """
    def train(trial):
        rank = os.environ["RANK"]
        def save(folder):
            time.sleep(0.1 * int(rank))
            (folder / rank).write_text(str(step))
        for step in trial.steps():
            time.sleep(0.01)
            trial.report({"score": trial.params["x"]}, save=save)
        (trial.trial_dir / f"ended-{rank}").write_text(str(trial.step))
    run(train)
"""


def ends(cluster, status):
    trial_dir = folder(cluster, {"path": status["logPath"]}).parent
    return [int(path.read_text()) for path in trial_dir.glob("ended-*")]


def test_all_pods_of_a_trial_stop_at_the_step_of_the_decision(cluster):
    start_job(
        cluster,
        "stopped",
        template(RANKS, bundles=[{"cpu": "100m", "count": 3}]),
        search={"startWith": [{"x": 0.9}, {"x": 0.1}]},
        scheduler={"asha": {"graceSteps": 3}},
        maxTrials=2,
        maxSteps=5,
        parallelism=1,
    )
    strong, weak = ended(cluster, "stopped")
    assert (strong["phase"], ends(cluster, strong)) == ("Succeeded", [5, 5, 5])
    assert (weak["phase"], weak["step"], ends(cluster, weak)) == ("Stopped", 3, [3, 3, 3])
    assert sorted(os.listdir(folder(cluster, strong["checkpoint"]))) == ["0", "1", "2"]


def test_all_pods_of_a_trial_save_one_step_into_one_folder_when_suspended(cluster):
    start_job(cluster, "suspended", template(RANKS, bundles=[{"cpu": "100m", "count": 3}]))
    wait_for(lambda: any(status.get("step") for status in statuses(cluster, "suspended")))
    cluster.patch("TuningJob", "suspended", {"spec": {"suspend": True}})
    [status] = wait_for(
        lambda: [each for each in statuses(cluster, "suspended") if each["phase"] == "Paused"]
    )
    step = status["step"]
    assert [int(file.read_text()) for file in folder(cluster, status["checkpoint"]).iterdir()] == [step] * 3
    assert ends(cluster, status) == [step] * 3


def test_rank_0_may_be_in_any_pod_as_under_a_rendezvous(cluster):
    source = 'os.environ["RANK"] = str(2 - int(os.environ["RANK"]))\n' + textwrap.dedent(RANKS)
    start_job(cluster, "reversed", template(source, bundles=[{"cpu": "100m", "count": 3}]), maxSteps=3)
    [status] = ended(cluster, "reversed")
    assert (status["phase"], status["step"], ends(cluster, status)) == ("Succeeded", 3, [3, 3, 3])


def test_pods_that_each_take_rank_0_fail_their_trial_and_are_told_why(cluster):
    source = """
        os.environ.update(RANK="0", WORLD_SIZE="1")
        run(lambda trial: time.sleep(60))
    """
    bundles = [{"cpu": "100m", "count": 2}]
    start_job(cluster, "apart", template(source, bundles=bundles, podTemplate=SHORT_GRACE))
    [status] = ended(cluster, "apart")
    assert status["phase"] == "Failed" and "each run a process of rank 0" in status["message"]


def test_a_service_cannot_take_the_trial_of_an_elastic_group(cluster):
    source = """
        done = os.environ["TRIALYARD_TRIAL_DIR"] + "/service-is-done"
        if "RANK" not in os.environ:
            run(lambda trial: trial.report({"score": -1}))
            open(done, "w").close()
            time.sleep(60)
        while not os.path.exists(done):
            time.sleep(0.05)
        run(lambda trial: trial.report({"score": 1}))
    """
    bundles = [{"cpu": "100m", "count": 1, "minCount": 1}, {"cpu": "100m", "service": True}]
    start_job(cluster, "served", template(source, bundles=bundles, podTemplate=SHORT_GRACE))
    [status] = ended(cluster, "served")
    assert (status["phase"], status["reports"], status["value"]) == ("Succeeded", 1, 1)


def test_an_elastic_program_that_always_crashes_is_not_restarted_for_ever(cluster):
    crashing = template("run(lambda trial: 1 / 0)", podTemplate=SHORT_GRACE)
    crashing["bundles"] = [{"cpu": "100m", "count": 1, "minCount": 1}]
    crashing["command"] = ["sh", "-c", 'while :; do "$@"; done', "launcher", *crashing["command"]]
    start_job(cluster, "crashing", crashing)
    [status] = ended(cluster, "crashing")
    assert status["phase"] == "Failed"
    assert "restarted 10 times with no change of size: ZeroDivisionError" in status["message"]


def test_a_kill_in_mid_save_leaves_the_last_whole_checkpoint_to_go_on_from(cluster):
    source = """
        def train(trial):
            if trial.restore_dir:
                print("restored", {f.name: f.read_text() for f in sorted(trial.restore_dir.iterdir())})
            def save(folder):
                (folder / "first").write_text(str(step))
                if step == 4 and not trial.restore_dir:
                    (trial.trial_dir / f"pid-{os.getpid()}").touch()
                    time.sleep(60)
                (folder / "second").write_text(str(step))
            for step in trial.steps():
                trial.report({"score": step}, save=save)
        run(train)
    """
    every_step = [{"name": "TRIALYARD_CHECKPOINT_SECONDS", "value": "0"}]
    start_job(cluster, "killed", template(source, retries=1, env=every_step), maxSteps=6)
    [hanging] = wait_for(lambda: list(cluster.volume.glob("killed-*/trials/*/pid-*")))
    wait_for(lambda: statuses(cluster, "killed")[0].get("checkpoint", {}).get("step") == 3)
    [torn] = cluster.volume.glob("killed-*/checkpoints/*/*-4*")
    assert (torn.suffix, os.listdir(torn)) == (".partial", ["first"])
    os.kill(int(hanging.name.removeprefix("pid-")), signal.SIGKILL)

    [status] = ended(cluster, "killed")
    assert (status["phase"], status["step"], status["failures"]) == ("Succeeded", 6, 1)
    assert "restored {'first': '3', 'second': '3'}" in (hanging.parent / "output.log").read_text()
    wait_for(lambda: not torn.exists())


def test_a_program_that_reads_its_parameters_once_always_trains_with_the_right_ones(cluster):
    source = """
        import json
        X = json.loads(os.environ["TRIALYARD_PARAMS"])["x"]
        def train(trial):
            assert trial.params["x"] == X
            for _ in trial.steps():
                trial.report({"score": X}, save=lambda folder: (folder / "x").touch())
        run(train)
    """
    start_job(cluster, "once", template(source), **PBT | {"maxTrials": 2, "parallelism": 1})
    members = ended(cluster, "once")
    assert [status["phase"] for status in members] == ["Succeeded"] * 2
    assert any(status.get("exploits") for status in members)


BAD_REPORTS = {
    "never-saves": ("{'score': 1}", "NoCheckpoint", "call report(metrics, save="),
    "no-objective": ("{'loss': 1}", "NoMetric", "'score'"),
    "not-a-number": ("{'score': 'high'}", "Error", "metric 'score' must be one number"),
    "full": (
        "{'score': 1}, save=lambda _: os.write(os.open('/dev/full', 1), b'x')",
        "StorageError",
        "is full",
    ),
    "read-only": ("{'score': 1}, save=read_only", "StorageError", "is read-only"),
}


def test_a_program_that_cannot_work_fails_its_trial_and_is_told_what_to_do(cluster):
    for name, (arguments, _, _) in BAD_REPORTS.items():
        source = f"""
            def read_only(folder):
                raise OSError(30, os.strerror(30))
            run(lambda trial: [trial.report({arguments}) for _ in trial.steps()])
        """
        start_job(cluster, name, template(source), **PBT | {"maxTrials": 2})
    for name, (_, reason, advice) in BAD_REPORTS.items():
        status = ended(cluster, name)[0]
        assert (status["phase"], status["reason"]) == ("Failed", reason)
        assert advice in status["message"]


def test_a_trial_that_cannot_reach_the_operator_shows_the_address(cluster):
    closed = cluster.operators[0]._ports.reserve()
    variables = {"TRIALYARD_URL": f"http://127.0.0.1:{closed}", "TRIALYARD_CONNECT_SECONDS": "0"}
    env = [{"name": name, "value": value} for name, value in variables.items()]
    start_job(cluster, "cut-off", template("run(print)", env=env))
    [status] = ended(cluster, "cut-off")
    assert status["phase"] == "Failed"
    assert f"cannot reach the operator at http://127.0.0.1:{closed}" in status["message"] + status["logTail"]


def test_numpy_scalars_and_a_frameworks_own_loop(cluster):
    source = """
        import numpy as np
        trial = current()
        while not trial.should_stop:
            metrics = {"score": np.float32(0.5), "seen": np.int64(7), "odd": np.float64("nan")}
            trial.report(metrics, step=np.float32(trial.step + 0.5))
    """
    start_job(cluster, "numpy", template(source), maxSteps=2)
    [status] = ended(cluster, "numpy")
    assert (status["phase"], status["value"], status["metrics"]) == ("Succeeded", 0.5, {"seen": 7})
    assert [point["step"] for point in status["history"]] == [0.5, 1, 1.5, 2]
