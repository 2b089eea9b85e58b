"""`maxTotalSteps`, against the steps that the simulated programs really train."""

import pytest

from tests.model.simulation import MAX_STEPS, Simulation
from trialyard.model.failures import Skipped
from trialyard.model.step_budget import rounded

RULES = {
    "none": {},
    "asha": {"asha": {"reductionFactor": 2}},
    "promotion": {"asha": {"reductionFactor": 2, "promotion": True}},
    "median": {"median": {"graceSteps": 1, "minTrials": 1}},
    "pbt": {"pbt": {"interval": 2}},
    "barrier": {"pbt": {"interval": 2, "synchronous": True}},
}


def reason(status):
    return next(each["reason"] for each in status["conditions"] if each["type"] in ("Complete", "Failed"))


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(("room", "trials", "budget"), [(1, None, 17), (3, None, 40), (8, 12, 33), (4, 9, 6)])
def test_the_budget_is_kept_and_used_and_the_winner_has_run_to_its_end(rule, room, trials, budget):
    cluster = Simulation(room=room, scheduler=RULES[rule], maxTrials=trials, maxTotalSteps=budget)

    status = cluster.finish()

    assert budget - MAX_STEPS < status["totalSteps"] == cluster.trained.total() <= budget
    assert (status["phase"], status["best"]["step"]) == ("Succeeded", MAX_STEPS)
    assert status["best"]["checkpoint"]["path"].removeprefix("/mnt/trialyard/") in cluster.volume
    assert status["done"] == status["total"] == len(cluster.groups)


def test_raising_it_reopens_the_job_and_nothing_else_does():
    cluster = Simulation(maxTrials=None, maxTotalSteps=14)
    cluster.round()
    assert "total" not in cluster.item["status"]
    assert (reason(first := cluster.finish()), first["done"]) == ("StepsSpent", 2)

    for edit in ({"parallelism": 1}, {"maxTotalSteps": 17}):
        cluster.edit(**edit)
        cluster.restart()
        assert cluster.job.finished

    cluster.edit(maxTotalSteps=24)
    cluster.round()
    assert (cluster.finish()["done"], cluster.trained.total()) == (4, 24)


@pytest.mark.parametrize("seen", [True, False])
def test_steps_trained_twice_and_those_of_deleted_trials_count_through_restarts(seen):
    cluster = Simulation(sdk=False, room=1, maxTrials=None, maxTotalSteps=22)
    cluster.until(lambda: cluster.item["status"].get("totalSteps") == 9)
    cluster.read_log(cluster.job.trials[1])
    cluster.evict(next(iter(cluster.processes)))
    first = next(iter(cluster.groups))
    cluster.delete_group(first) if seen else cluster.groups.pop(first)
    cluster.write(cluster.job.trials[1])

    for _ in range(3):
        cluster.write_job()
        cluster.restart()
        cluster.round()

    status = cluster.finish()
    assert (status["totalSteps"], cluster.trained.total(), status["done"]) == (22, 22, 3)


def test_lowering_it_stops_all_but_the_leader():
    cluster = Simulation(room=3, maxTotalSteps=60)
    cluster.score = lambda x, step: x
    cluster.until(lambda: cluster.trained.total() >= 4)

    cluster.edit(maxTotalSteps=12)

    status = cluster.finish()
    assert status["trials"] | {"succeeded": 1, "stopped": 2} == status["trials"]
    assert status["best"]["step"] == MAX_STEPS


@pytest.mark.parametrize(("budget", "finished"), [(40, 6), (20, 1)])
def test_without_max_steps_a_finished_trial_says_how_long_one_is(budget, finished):
    cluster = Simulation(sdk=False, room=8, maxTrials=None, maxSteps=None, maxTotalSteps=budget)

    status = cluster.finish()

    assert status["trials"]["succeeded"] == finished
    # A log is read a moment after its step was trained.
    assert status["totalSteps"] <= budget + 3


def test_the_leader_goes_over_the_budget_for_steps_that_were_lost():
    cluster = Simulation(maxTrials=1, maxTotalSteps=MAX_STEPS, scheduler={"pbt": {"interval": 2}})
    cluster.until(lambda: cluster.job.budget.spent == 1)
    cluster.evict(next(iter(cluster.processes)))

    assert cluster.finish()["best"]["step"] == MAX_STEPS


def test_each_start_that_a_small_budget_offers_has_a_trial():
    cluster = Simulation(maxSteps=None, maxTotalSteps=5, room=4)
    offered = cluster.job.startable()
    for _ in range(offered):
        cluster.plan()

    assert cluster.job.holding == offered


def test_a_job_whose_trials_all_skip_at_once_ends():
    cluster = Simulation(room=20, maxTrials=None, maxTotalSteps=1000)

    def skip(name):
        for trial in [each for each in cluster.job.trials.values() if each.attempt]:
            cluster.apply(Skipped(trial, "no sense"))
        cluster.processes[name].exit(0)
        cluster.observe(name)

    cluster.run = skip
    status = cluster.finish()

    assert (status["phase"], reason(status)) == ("Failed", "Skipped")
    assert 100 <= status["done"] <= 150


@pytest.mark.parametrize("steps", [2**64, 1.7e308, float("inf")])
def test_a_sum_of_absurd_steps_fits_in_a_status(steps):
    assert (rounded(steps), rounded(-steps)) == (2**53, -(2**53))
