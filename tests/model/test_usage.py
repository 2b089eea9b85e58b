"""Usage, against what the pods' own times give."""

import os

import pytest
from pytest import approx

from tests.model.metered import Metered
from tests.model.week import TEAMS, Week
from trialyard.model import usage
from trialyard.model.failures import Failed
from trialyard.model.leaving import Preempted
from trialyard.model.trial import Stage


@pytest.mark.parametrize("seed", range(int(os.environ.get("TRIALYARD_WEEK_SEEDS", "1"))))
def test_a_week_of_five_teams_is_counted_to_within_one_percent(seed):
    week, errors = Week(seed).run(), {}

    assert min(week.happened[each] for each in ("preemptions", "restarts", "deleted")) > 15
    for team in TEAMS:
        stored = [job.item["status"].get("usage", {}) for job in week.jobs[team]]
        gpus, cpus = (sum(each.get(field, 0) for each in stored) for field in ("gpuSeconds", "cpuSeconds"))
        assert cpus / gpus == approx(TEAMS[team]["cpu"] / TEAMS[team]["gpu"])
        errors[team] = [each / week.gpu_seconds(team) - 1 for each in (gpus, week.exported[team])]
    statuses, counter = (max(map(abs, each)) for each in zip(*errors.values(), strict=True))
    print(f"worst team: statuses {statuses:.2%}, counter {counter:.2%}; {dict(week.happened)}")
    assert statuses < 0.01 and counter < 0.01, errors


def running(sim):
    sim.until(lambda: sim.job.count(Stage.RUNNING))
    return next(sim.job.among(Stage.RUNNING))


def test_all_attempts_count_and_the_failed_and_preempted_ones_are_told_apart():
    sim = Metered(sdk=False, maxTrials=1, template={"retries": 1})
    for seconds, mishap in ((100, lambda t: Failed(t, "Error", "")), (300, lambda t: Preempted(t, "", 30))):
        trial = running(sim)
        sim.now += seconds
        sim.round()
        sim.restart()
        sim.apply(mishap(sim.job.trials[trial.index]))
        sim.until(lambda: not sim.job.count(Stage.LEAVING))
    sim.finish()

    [status] = sim.statuses().values()
    first, second, _ = (life.end - life.start for life in sim.lives)
    for counted in (status["usage"], sim.usage()):
        assert (counted["cpuSeconds"], counted["gpuSeconds"]) == (
            sim.pod_seconds() * 2,
            sim.pod_seconds() / 2,
        )
        assert (counted["failed"]["gpuSeconds"], counted["preempted"]["gpuSeconds"]) == (
            first / 2,
            second / 2,
        )
        assert counted["preemptions"] == 1
    sim.delete_group(trial.name)
    sim.restart()
    sim.check_job()
    assert sim.usage() == counted and usage.preemptions(sim.job) == 1


def test_a_warm_pods_idle_time_is_its_jobs_and_no_trials():
    sim = Metered(room=1, maxTrials=2)
    sim.until(lambda: sim.job.warm)
    sim.now += 1000
    sim.finish()
    sim.until(lambda: not sim.processes)

    assert len(sim.lives) == 1 and sim.usage()["cpuSeconds"] == 2 * sim.pod_seconds() > 2000
    assert all(10 < status["usage"]["cpuSeconds"] < 30 for status in sim.statuses().values())


def test_a_pod_that_ended_with_no_operator_counts_only_until_then():
    sim = Metered(sdk=False, maxTrials=1)
    running(sim)
    sim.operator_runs = False
    [(name, process)] = sim.processes.items()
    while process.alive:
        sim.now += 100
        sim.run(name)
    sim.now += 10_000
    sim.operator_runs = True
    sim.restart()
    sim.finish()

    [status] = sim.statuses().values()
    assert status["usage"]["cpuSeconds"] == sim.usage()["cpuSeconds"] == 2 * sim.pod_seconds() < 2000


@pytest.mark.parametrize(("away", "counted"), [(20, 20), (86400, 600)])
def test_a_pod_that_vanished_with_no_operator_counts_until_the_restart_or_ten_minutes(away, counted):
    sim = Metered(sdk=False, maxTrials=1)
    trial = running(sim)
    sim.now += 5000
    sim.round()
    sim.round()
    sim.write_job()
    sim.edit(suspend=True)
    before = sim.pod_seconds()
    sim.operator_runs = False
    sim.evict(*sim.processes)
    sim.now += away - 1
    sim.operator_runs = True
    sim.restart()
    sim.round()

    for each in (sim.usage(), sim.statuses()[trial.name]["usage"]):
        assert each["cpuSeconds"] / 2 == approx(before + counted, abs=1) and "cpu" not in each


def test_a_quiet_hour_costs_six_writes_and_the_figure_is_never_ten_minutes_old():
    sim = Metered(sdk=False, maxTrials=1)
    sim.run = lambda name, run=sim.run: sim.processes[name].view.started or run(name)
    trial, written = running(sim), [set(), set()]
    for _ in range(360):
        sim.now += 9
        sim.round()
        for seen, status in zip(written, (sim.statuses()[trial.name], sim.item["status"]), strict=True):
            seen.add(str(status))
            assert status["usage"]["cpuSeconds"] / 2 >= sim.pod_seconds() - 600
    assert [len(seen) - 1 for seen in written] == [6, 6]
