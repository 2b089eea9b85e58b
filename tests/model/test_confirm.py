"""`confirm`, in whole simulated jobs."""

import statistics

import pytest

from tests.model.simulation import MAX_STEPS, Simulation
from trialyard.manifests.seeds import trial_seed
from trialyard.model.failures import Failed

LUCKY, STEADY, POOR = 0.3, 0.6, 0.1
OBJECTIVE = {"metric": "score", "mode": "max"}


def job(**spec):
    """The first point is the best only under the seed that it first has."""
    search = {"seed": 1, "startWith": [{"x": x} for x in (LUCKY, STEADY, POOR)]}
    cluster = Simulation(**{"maxTrials": 3, "search": search, "confirm": {"top": 2, "seeds": 3}} | spec)
    cluster.score = lambda x, step: x * step / MAX_STEPS
    cluster.luck = lambda x, seed: 0.5 if seed == trial_seed(1, 0) else seed % 10 / 1000
    return cluster


def holding(status):
    return {each["type"]: each["reason"] for each in status["conditions"] if each["status"] == "True"}


def on_volume(cluster):
    return {path.split("/")[-2]: held for path, held in cluster.volume.items()}


def test_a_point_that_is_lucky_once_does_not_win():
    cluster = job()
    assert cluster.until(lambda: cluster.job.confirms)["best"]["params"] == {"x": LUCKY}
    assert cluster.item["status"]["total"] == 9

    status = cluster.finish()

    best, values = status["best"], [STEADY + trial_seed(1, 20_000 + n) % 10 / 1000 for n in range(3)]
    assert best["trial"].endswith("-1") and best["params"] == {"x": STEADY}
    expected = {"mean": statistics.mean(values), "stddev": statistics.stdev(values), "seeds": 3}
    assert best["confirmed"] == pytest.approx(expected)
    assert [each["params"]["x"] for each in status["top"]] == [STEADY, LUCKY, POOR]
    assert on_volume(cluster) == {best["trial"]: (MAX_STEPS, best["value"])}
    assert (status["done"], status["total"], status["totalSteps"]) == (9, 9, 3 * MAX_STEPS)
    assert holding(status).keys() == {"SuccessCriteriaMet", "Complete"}


def test_the_seeds_are_new_and_the_same_for_every_point():
    first, second = ([trial_seed(1, start + n) for n in range(50)] for start in (20_000, 20_100))

    assert first == second and len({*first, *(trial_seed(1, n) for n in range(1000))}) == 1050


def test_a_rerun_stands_for_a_winner_that_was_stopped_early():
    cluster = job(room=1, scheduler={"asha": {"reductionFactor": 3}})

    best = cluster.finish()["best"]

    assert (best["params"], best["step"]) == ({"x": STEADY}, MAX_STEPS)
    assert cluster.job.trial_named(best["trial"]).is_rerun
    assert on_volume(cluster) == {best["trial"]: (MAX_STEPS, best["value"])}


def test_a_goal_ends_the_search_and_not_the_reruns():
    status = job(objective=OBJECTIVE | {"goal": 0.75}, maxTrials=50).finish()

    assert status["best"]["params"] == {"x": STEADY} and status["best"]["confirmed"]["seeds"] == 3
    assert status["done"] < 12
    assert holding(status).items() >= {"Complete": "GoalReached", "NotConfirmed": "GoalMissed"}.items()


def test_a_seed_that_fails_counts_against_its_point_and_not_against_the_job():
    cluster = job(maxFailedTrials=0)
    cluster.until(lambda: (trial := cluster.job.trials.get(20_101)) and trial.status.step)
    cluster.apply(Failed(cluster.job.trials[20_101], "Error", "it crashed", final=True))

    status = cluster.finish()

    assert (status["phase"], status["best"]["params"]) == ("Succeeded", {"x": LUCKY})
    assert status["top"][1]["confirmed"] | {"seeds": 2, "failed": 1} == status["top"][1]["confirmed"]


def test_part_of_a_timeout_is_kept_for_the_reruns_and_the_job_stays_ended():
    cluster = job(maxTrials=1000, timeout="120s")

    status = cluster.finish()
    cluster.restart()

    assert cluster.job.finished and holding(status)["Complete"] == "Timeout"
    assert status["best"]["confirmed"]["seeds"] == 3 and status["done"] > 12


def test_a_job_that_is_cut_short_compares_the_seeds_that_every_point_has_had():
    cluster = job(room=1)
    cluster.until(lambda: (trial := cluster.job.trials.get(20_101)) and trial.status.step)

    cluster.edit(timeout="1s")

    status = cluster.finish()
    assert (status["best"]["params"], status["best"]["confirmed"]["seeds"]) == ({"x": STEADY}, 1)
    assert holding(status)["NotConfirmed"] == "FewerSeeds"


def test_a_reopened_job_confirms_only_new_points_even_with_every_trial_deleted():
    cluster = job()
    cluster.finish()
    for name in list(cluster.groups):
        cluster.delete_group(name)
    cluster.restart()
    cluster.score = lambda x, step: 0.7

    cluster.edit(maxTrials=4)
    assert cluster.until(lambda: cluster.groups)["best"]["params"] == {"x": STEADY}

    status = cluster.finish()
    assert sorted(name.rpartition("-")[2] for name in cluster.groups) == ["20200", "20201", "20202", "3"]
    assert list(on_volume(cluster)) == [status["best"]["trial"]] == [next(iter(cluster.groups))]
    assert [each["confirmed"]["seeds"] for each in status["top"][:3]] == [3, 3, 3]


def test_a_stopped_job_that_is_resumed_confirms_and_its_new_winner_has_weights():
    cluster = job(room=1, maxTrials=2)
    cluster.until(lambda: cluster.job.points)
    cluster.edit(stop=True)
    assert cluster.finish()["best"]["params"] == {"x": LUCKY}

    cluster.edit(stop=False)
    cluster.round()
    cluster.restart()

    best = cluster.finish()["best"]
    assert (best["params"], best["confirmed"]["seeds"]) == ({"x": STEADY}, 3)
    assert on_volume(cluster) == {best["trial"]: (MAX_STEPS, best["value"])}


def test_a_rerun_waits_for_the_memory_that_its_point_needed():
    cluster = job(room=1, maxTrials=1, confirm={"top": 1, "seeds": 1})
    cluster.until(lambda: cluster.job.ranking)
    cluster.job.trials[0].status.memory = {"bundle-0": "8Gi"}

    cluster.until(lambda: 20_000 in cluster.job.trials)
    cluster.restart()

    rerun = cluster.job.trials[20_000]
    assert (rerun.status.memory, rerun.has_begun) == ({"bundle-0": "8Gi"}, False)
