"""A job that succeeds has the right winner and its weights. Any doubt about that is said."""

import json
import sys
from pathlib import Path

import pytest

from tests.controllers.jobs import SHARED, UNTIL_GO, Job, choices, go, sdk, shell
from tests.harness import wait_for

ONE = {"maxTrials": 1}
ASHA = {"scheduler": {"asha": {}}, "parallelism": 1}
GOAL = {"metric": "score", "mode": "max", "goal": 0.9}


@pytest.fixture
def volume(cluster, operator):
    cluster.add_nodes(1, cpu=16)
    return cluster.add_claim()


def python(cluster, source, **template):
    """A program with the SDK."""
    path = cluster.dir / f"program-{len(list(cluster.dir.glob('program-*')))}.py"
    root = Path(__file__).parents[2]
    path.write_text(
        f"import sys; sys.path.insert(0, {str(root / 'sdk')!r})\nfrom trialyard_sdk import run\n{source}"
    )
    return {
        "image": "test",
        "command": [sys.executable, "-S", str(path)],
        "bundles": [{"cpu": 1}],
        **template,
    }


def weights(volume, status):
    return (volume / status["best"]["checkpoint"]["path"].removeprefix("/mnt/trialyard/") / "w").read_text()


def test_a_trial_that_could_not_save_is_not_passed_over(cluster, volume):
    source = """
def train(trial):
    def save(folder):
        with open(folder / "w" if trial.params["x"] == 0.1 else "/dev/full", "w") as file:
            file.write("weights")
    trial.report({"score": trial.params["x"]}, save=save)
run(train)
"""
    job = Job(cluster, python(cluster, source, storage=SHARED), maxSteps=1, **choices(0.1, 0.5, 0.9))

    assert job.ended("Failed")["best"]["value"] == 0.9
    assert job.condition("Failed")["reason"] == "StorageError"
    assert "the volume is full" in job.condition("Failed")["message"]
    job.until(lambda status: status["swept"])
    assert len(list(volume.glob("*/checkpoints/*/*"))) == 1, "the only weights that there are must stay"


def test_values_count_after_a_timeout(cluster, volume):
    job = Job(cluster, shell(cluster, "echo score=$X; sleep 600", timeout="2s"), **choices(0.52, 0.91))

    assert job.ended()["best"]["value"] == 0.91
    assert {(trial["phase"], trial["reason"]) for trial in job.trials()} == {("Stopped", "Timeout")}
    assert job.condition("BestUnfinished")["message"] in job.condition("Complete")["message"]


def test_parameters_read_at_import_are_each_trials_own(cluster, volume):
    source = """
import json, os
X = json.loads(os.environ["TRIALYARD_PARAMS"])["x"]
run(lambda trial: trial.report({"score": X}))
"""
    job = Job(cluster, python(cluster, source), parallelism=1, **choices(1, 2, 3))

    job.ended()
    assert [trial["value"] for trial in job.trials()] == [1, 2, 3]


def test_a_parameter_that_no_trial_read_is_named(cluster, volume):
    source = """run(lambda trial: trial.report({"score": trial.params["lr"]}), defaults={"lr": 0.1})"""
    job = Job(cluster, python(cluster, source), maxTrials=2)

    job.ended()
    assert "no trial has read x " in job.condition("UnusedParameter")["message"]


@pytest.mark.parametrize(
    ("script", "said"),
    [("echo score=nan", "finite"), ("echo 'Epoch [1/5], Step [100/200] score=1'", "stepMetric")],
)
def test_a_job_with_no_result_fails(cluster, volume, script, said):
    job = Job(cluster, shell(cluster, script), maxSteps=5, **ONE)

    job.ended("Failed")
    assert said in job.condition("Failed")["message"]


def test_a_percentage_does_not_meet_a_goal_that_is_a_fraction(cluster, volume):
    job = Job(cluster, shell(cluster, "echo score=12.0%"), objective=GOAL, maxTrials=2, parallelism=1)

    assert job.ended()["done"] == 2
    assert job.condition("Complete")["reason"] == "Completed"
    assert "percentage" in job.condition("AmbiguousMetric")["message"]


def test_the_last_message_counts_the_failures(cluster, volume):
    job = Job(cluster, shell(cluster, "echo score=1; exit $X"), parallelism=1, **choices(0, 1, 2))

    job.ended()
    assert "2 of 3 trials failed" in job.condition("Complete")["message"]


def test_a_value_stays_text_in_a_shell_script(cluster, volume):
    script = 'printf "%s\\n" "${params.x}" >> "$$DIR/seen"; echo score=1'
    template = shell(cluster, "") | {"command": ["sh", "-c", script]}

    Job(cluster, template, parallelism=1, **choices("$(date)", 'it"s')).ended()
    assert (cluster.dir / "seen").read_text().splitlines() == ["$(date)", 'it"s']


def test_a_whole_number_among_fractions_is_a_float(cluster, volume):
    Job(
        cluster, shell(cluster, 'echo "$X" >> "$DIR/seen"; echo score=1'), parallelism=1, **choices(0.5, 1.0)
    ).ended()

    assert (cluster.dir / "seen").read_text().split() == ["0.5", "1.0"]


def test_one_that_ran_to_its_end_beats_one_that_was_stopped(cluster, volume):
    script = (
        '[ $X = 2 ] && { echo "epoch=1 score=0.5"; sleep 600; }; '
        'echo "epoch=1 score=0.6"; echo "epoch=2 score=0.55"; echo "epoch=3 score=0.4 loss=7"'
    )
    best = Job(cluster, shell(cluster, script), maxSteps=3, **ASHA, **choices(1, 2)).ended()["best"]

    assert (best["value"], best["step"], best["params"], best["metrics"]) == (0.4, 3, {"x": 1}, {"loss": 7})


def test_two_folds_are_both_kept(cluster, volume):
    job = Job(
        cluster,
        shell(cluster, 'for f in 1 2; do for e in 1 2 3; do echo "epoch=$e score=$f"; done; done'),
        **ONE,
    )

    job.ended()
    assert [point["value"] for point in job.trials()[0]["history"]] == [1, 1, 1, 2, 2, 2]
    assert "went back from 3 to 1" in job.condition("AmbiguousMetric")["message"]


@pytest.mark.parametrize("pause", [0, 600])
def test_the_goal_stops_a_trial_or_is_not_met(cluster, volume, pause):
    script = f"echo score=0.5; echo score=0.95; sleep {pause}; echo score=0.6"
    job = Job(cluster, shell(cluster, script), objective=GOAL, **ONE)

    outcome = job.ended()["best"]["value"], job.trials()[0]["reason"], job.condition("Complete")["reason"]
    at_goal = 0.95, "GoalReached", "GoalReached"
    assert outcome == at_goal if pause else outcome in (at_goal, (0.6, "Completed", "Completed"))


def test_a_trial_stopped_at_the_goal_has_that_steps_weights(cluster, volume):
    job = Job(cluster, sdk(cluster, 1, {"storage": SHARED}), objective=GOAL, maxSteps=50, **choices(0.25))

    best = job.ended()["best"]
    assert (best["value"], best["step"], best["checkpoint"]["step"]) == (1, 4, 4)


def test_a_late_first_report_stops_no_other_trial(cluster, volume):
    slow_starter = 'echo "epoch=1 score=0.3"; sleep 4; echo "epoch=8 score=0.9"'
    script = f'if [ $X = 1 ]; then echo "epoch=8 score=0.8"; else {slow_starter}; fi'

    assert (
        Job(cluster, shell(cluster, script), maxSteps=9, **ASHA, **choices(1, 2)).ended()["best"]["value"]
        == 0.9
    )


def test_a_function_that_returns_has_saved_its_last_step(cluster, volume):
    source = """
def train(trial):
    for step in range(1, 6):
        metrics = {"score": step * trial.params["x"]}
        trial.report(metrics, save=lambda folder: (folder / "w").write_text(str(step)))
run(train)
"""
    job = Job(cluster, python(cluster, source, storage=SHARED), **ONE)

    status = job.until(lambda status: status["swept"])
    assert (status["best"]["step"], weights(volume, status)) == (5, "5")
    said = json.loads(next(volume.glob("*/result.json")).read_text())
    assert (said["job"], said["id"], said["best"]) == (job.name, status["id"], status["best"])


def test_the_objective_may_come_only_now_and_then(cluster, volume):
    source = """
def train(trial):
    for step in trial.steps():
        metrics = {"loss": step} | ({"score": step * trial.params["x"]} if step % 3 == 0 else {})
        trial.report(metrics, save=lambda folder: (folder / "w").write_text(str(step)))
run(train)
"""
    job = Job(cluster, python(cluster, source, storage=SHARED), maxSteps=10, **ASHA, **choices(2, 1))

    status = job.until(lambda status: status["swept"])
    assert (status["best"]["value"], status["best"]["metrics"], weights(volume, status)) == (
        18,
        {"loss": 9},
        "9",
    )
    assert (job.trials()[1]["phase"], job.trials()[1]["step"]) == ("Stopped", 3)


def test_a_rank_that_hangs_is_named(cluster, volume):
    script = f'echo score=1; [ "$RANK" = 0 ] || {{ {UNTIL_GO}; }}'
    job = Job(cluster, shell(cluster, script, bundles=[{"cpu": 1, "count": 2}]), **ONE)
    job.until_counts(running=1)
    hanging = wait_for(lambda: job.trials()[0].get("pods"))[1]["name"]

    job.until(lambda status: hanging in status.get("note", ""), timeout=30)
    wait_for(lambda: hanging in job.trials()[0].get("message", ""))
    for command in ("status", "why"):
        assert hanging in cluster.trialyard(command, job.name).stdout
    go(cluster)
    job.ended()


def test_a_winner_that_saved_nothing_at_its_end_fails_its_job_and_keeps_what_it_saved(cluster, volume):
    script = (
        'echo "step=1 score=1"; [ "$TRIALYARD_UNTIL_STEP" = 3 ] || echo 1 > "$TRIALYARD_CHECKPOINT_DIR/w"'
    )
    promotion = {"asha": {"promotion": True}}
    job = Job(cluster, shell(cluster, script, storage=SHARED), scheduler=promotion, maxSteps=3, **ONE)

    assert "checkpoint" not in job.ended("Failed")["best"]
    assert job.condition("Failed")["reason"] == "NoCheckpoint"
    assert job.condition("AmbiguousMetric")["reason"] == "EndedShort"
    job.until(lambda status: status["swept"])
    assert [path.read_text() for path in volume.glob("*/checkpoints/*/*/w")] == ["1\n"]
