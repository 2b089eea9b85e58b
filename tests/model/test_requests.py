"""What users ask of a job: stop, retry and added points, with the operator dying at every moment."""

import random
from dataclasses import replace

import pytest

from tests.model.simulation import MAX_STEPS, Simulation
from trialyard.model.kueue import QueueRead
from trialyard.model.pods import Exit
from trialyard.model.trial import Stage
from trialyard.model.workload import Workload

GRID = {
    "parameters": [{"name": "x", "type": "float", "min": 0, "max": 1, "step": 0.25}],
    "maxTrials": 5,
}


def crash(cluster, number, reason="Error"):
    """Lets that trial report, and then fail."""
    cluster.until(
        lambda: any(each.index == number and each.status.step for each in cluster.job.stages[Stage.RUNNING])
    )
    trial = cluster.job.trials[number]
    process = cluster.processes[trial.status.pods[0].name]
    process.view = replace(process.view, exit=Exit("trial", 1, reason, ""))
    cluster.observe(trial.status.pods[0].name)
    cluster.until(lambda: trial.attempt is None and trial.settled)
    return trial.name


def with_restarts(cluster, seed):
    """Parts of passes in any order, so that some writes land and others are lost."""
    rng = random.Random(seed)
    for _ in range(25):
        step = rng.choice(["plan", "check_job", "restart", "round", "decide", "write", "act", "unstored"])
        if step == "unstored":
            cluster.answer_job()
        elif step in ("decide", "write", "act"):
            for trial in rng.sample(list(cluster.job.trials.values()), min(2, len(cluster.job.trials))):
                getattr(cluster, step)(trial)
        else:
            getattr(cluster, step)()
    return cluster.finish()


def points(cluster):
    return {
        int(name.rpartition("-")[2]): group["spec"]["params"]["x"] for name, group in cluster.groups.items()
    }


@pytest.mark.parametrize("seed", range(6))
def test_a_retry_reopens_a_job_that_one_failure_ended_and_runs_each_trial_once_more(seed):
    scheduler = [{}, {"asha": {"reductionFactor": 2}}, {"pbt": {"interval": 2}}][seed % 3]
    cluster = Simulation(maxFailedTrials=0, scheduler=scheduler, search={"seed": seed})
    cluster.score = lambda x, step: step
    failed = crash(cluster, 0)
    assert cluster.finish()["phase"] == "Failed"
    before, attempts = points(cluster), cluster.statuses()[failed]["attempts"]

    cluster.edit(retry=[{}])
    status = with_restarts(cluster, seed)

    assert (status["phase"], status["trials"]["succeeded"], status["retried"]) == ("Succeeded", 4, 1)
    assert before.items() <= points(cluster).items()
    retried = cluster.statuses()[failed]
    assert retried["attempts"][: len(attempts)] == attempts
    assert (retried["step"], retried["failures"], "failedIndexes" in status) == (MAX_STEPS, 0, False)
    assert status["best"]["checkpoint"]["path"].removeprefix("/mnt/trialyard/") in cluster.volume


def test_a_trial_that_fails_again_waits_for_another_retry():
    cluster = Simulation(maxTrials=2)
    failed = crash(cluster, 0)
    cluster.finish()
    cluster.edit(retry=[{"trials": [failed, "another"]}])
    cluster.round()
    crash(cluster, 0)
    cluster.restart()

    assert cluster.finish()["trials"]["failed"] == 1
    assert cluster.statuses()[failed]["attempt"] == 2


def test_memory_grows_to_its_bound_and_spends_no_retry(monkeypatch):
    monkeypatch.setattr(Workload, "has_shape", lambda *_: True)  # The simulation has no shapes.
    template = {"bundles": [{"memory": "1Gi"}], "growMemory": {"factor": 1.5, "max": "2Gi"}}
    cluster, had = Simulation(maxTrials=1, template=template), []
    for _ in range(3):
        name = crash(cluster, 0, "OOMKilled")
        status = cluster.statuses()[name]
        had.append((status["phase"], status["memory"]["bundle-0"], status["failures"]))
        cluster.restart()
    assert had == [("Pending", "1536Mi", 0), ("Pending", "2Gi", 0), ("Failed", "2Gi", 1)]


@pytest.mark.parametrize("seed", range(6))
def test_added_points_run_next_and_leave_the_other_draws_as_they_were(seed):
    search = {"algorithm": ["grid", "random"][seed % 2], "seed": seed, "startWith": [{"x": 0.5}]}
    plain, cluster = Simulation(search=search, **GRID), Simulation(search=search, **GRID)
    plain.finish()
    cluster.until(lambda: cluster.job.status.done >= seed % 6)
    before = points(cluster)

    cluster.edit(search=search | {"startWith": [{"x": 0.5}, {"x": 0.1}, {"x": 7}, {"y": 1}, {"x": 0.2}]})
    status = with_restarts(cluster, seed)

    drawn = points(cluster)
    assert before.items() <= drawn.items()
    assert [drawn.pop(number) for number in status["added"]] == [0.1, 0.2]
    assert [x for _, x in sorted(drawn.items())] == [x for _, x in sorted(points(plain).items())]
    assert (status["phase"], status["done"], status["total"]) == ("Succeeded", 7, 7)


def test_an_added_point_goes_before_the_trials_that_were_stored_ahead():
    cluster = Simulation(maxTrials=20)
    cluster.until(lambda: len(cluster.groups) == 4)
    cluster.edit(search={"startWith": [{"x": 0.125}]})
    cluster.until(lambda: cluster.job.status.done == 2 and cluster.job.holding == 2)
    assert 0.125 in [trial.status.params["x"] for trial in cluster.job.trials.values() if trial.attempt]


@pytest.mark.parametrize("statuses", [True, False])
def test_a_job_with_an_added_point_is_known_again_after_a_restore(statuses):
    cluster = Simulation(maxTrials=1)
    cluster.finish()
    cluster.edit(search={"startWith": [{"x": 0.125}]})
    ended = cluster.finish()
    cluster.restore(statuses)
    cluster.round()
    assert {key: cluster.finish()[key] for key in ("id", "done", "best")} == {
        key: ended[key] for key in ("id", "done", "best")
    }


@pytest.mark.parametrize("early", [{"stop": True}, {"timeout": "1s"}, "goal"])
def test_a_job_that_ended_early_runs_only_what_is_added(early):
    objective = {"metric": "score", "mode": "max"} | ({"goal": 3} if early == "goal" else {})
    cluster = Simulation(maxTrials=50, objective=objective)
    cluster.score = lambda x, step: step
    cluster.until(lambda: cluster.job.ranking)
    cluster.edit(**({} if early == "goal" else early))
    ended = cluster.finish()
    assert ended["phase"] == "Succeeded"

    cluster.edit(stop=False, search={"startWith": [{"x": 0.125}]})
    status = with_restarts(cluster, 1)

    assert (status["done"], points(cluster)[ended["done"]]) == (ended["done"] + 1, 0.125)


def test_the_weights_of_a_winner_that_an_added_point_beats_are_removed_by_a_later_operator():
    cluster = Simulation(maxTrials=1)
    cluster.score = lambda x, step: x
    cluster.finish()
    cluster.restart()
    cluster.edit(search={"startWith": [{"x": 1}]})
    best = cluster.finish()["best"]
    assert (best["value"], [f"/mnt/trialyard/{path}" for path in cluster.volume]) == (
        1,
        [best["checkpoint"]["path"]],
    )


def test_unsetting_stop_goes_on_with_the_rest_even_if_nothing_had_a_value():
    cluster = Simulation(stop=True)
    assert cluster.finish()["phase"] == "Failed"
    cluster.edit(stop=False)
    assert cluster.finish()["trials"]["succeeded"] == 4


@pytest.mark.parametrize("during_confirm", [True, False])
def test_a_point_that_is_added_after_the_goal_runs(during_confirm):
    objective = {"metric": "score", "mode": "max", "goal": 3}
    cluster = Simulation(
        objective=objective, maxTrials=None, maxTotalSteps=24, confirm={"top": 1, "seeds": 2}
    )
    cluster.score = lambda x, step: step
    cluster.until(lambda: cluster.job.points) if during_confirm else cluster.finish()
    before = len([number for number in points(cluster) if number < 20_000])

    cluster.edit(maxTotalSteps=100, search={"startWith": [{"x": 0.125}]})
    cluster.finish()

    assert [x for number, x in points(cluster).items() if before <= number < 20_000] == [0.125]


def test_a_job_says_so_if_an_added_point_could_not_run():
    cluster = Simulation(maxTrials=1, maxTotalSteps=MAX_STEPS)
    cluster.until(lambda: cluster.job.ranking)
    cluster.edit(search={"startWith": [{"x": 0.125}]})
    assert "PointNotRun" in [each["type"] for each in cluster.finish()["conditions"]]

    cluster.edit(maxTotalSteps=2 * MAX_STEPS)

    assert "PointNotRun" not in [each["type"] for each in cluster.finish()["conditions"]]
    assert points(cluster)[1] == 0.125


def test_a_job_with_only_a_timeout_counts_the_trials_that_ran_and_goes_on_when_that_is_raised():
    cluster = Simulation(maxTrials=None, maxSteps=None, timeout="12s", search={"algorithm": "auto"}, room=1)
    ended = cluster.finish()
    assert ended["total"] == ended["done"] > 0
    cluster.edit(search={"algorithm": "auto", "startWith": [{"x": 0.125}]})
    assert cluster.finish()["total"] == ended["done"] + 1

    cluster.edit(timeout="20s")

    assert cluster.finish()["done"] > ended["done"] + 1


def test_a_trial_that_is_retried_from_the_start_has_its_whole_timeout():
    cluster = Simulation(maxTrials=1, template={"timeout": "20s"})
    cluster.until(lambda: cluster.job.ranking)
    cluster.now += 15
    crash(cluster, 0)
    assert cluster.finish()["trials"]["failed"] == 1

    cluster.edit(retry=[{}])

    assert cluster.finish()["trials"]["succeeded"] == 1


def test_under_kueue_an_added_point_joins_the_line_once_and_others_follow_it():
    cluster = Simulation(maxTrials=3)
    cluster.apply(QueueRead({"kueue.x-k8s.io/queue-name": "team"}))
    cluster.edit(search={"startWith": [{"x": 0.125}]})

    cluster.answer_job()

    assert [trial.index for trial in cluster.job.kueue.waits] == [0, 1, 2, 3]
