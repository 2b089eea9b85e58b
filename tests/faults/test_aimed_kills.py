"""The operator is killed at the moments when a start or a verdict has no write of its own."""

import contextlib
import random
from collections import Counter

import psutil
import pytest

from tests.faults.invariants import Invariants
from tests.faults.jobs import sdk_job
from tests.faults.journal import Journal
from tests.faults.proxies import Proxies
from tests.harness import wait_for


@pytest.mark.parametrize(
    "is_the_moment",
    [lambda path, _: path.endswith("/pods"), lambda _, body: b'"successor"' in body],
    ids=["a pod before its trial's first status", "a hand-over before its successor's status"],
)
def test_a_kill_at_an_implied_start_runs_nothing_twice(cluster, is_the_moment):
    cluster.add_nodes(1, cpu=1)
    journal, invariants = Journal(cluster.dir), Invariants(node_cpus=1)
    with contextlib.closing(Proxies(cluster, random.Random(0), invariants)) as proxies:
        operator = proxies.start_operator()
        proxies.kill_at_write = is_the_moment
        job = sdk_job(cluster, "job", {"storage": None}, seconds=0.5, maxTrials=4, maxSteps=2)
        wait_for(lambda: not operator.running)
        assert proxies.kill_at_write is None, "the operator died by itself"
        operator.start()
        job.ended()

    assert invariants.violations == []
    assert {(trial["attempt"], trial["reports"]) for trial in job.trials()} == {(1, 2)}
    assert len(journal) == 4 * 2
    assert len({report["pid"] for report in journal.reports()}) == 1


def test_a_member_whose_turn_after_an_exploit_was_not_stored_goes_on(cluster):
    operator, journal = cluster.start_operator(forked=True), Journal(cluster.dir)
    cluster.add_nodes(1)
    cluster.add_claim()
    pbt = {"scheduler": {"pbt": {"interval": 4}}, "search": {"startWith": [{"x": 0.9}, {"x": 0.01}]}}
    job = sdk_job(cluster, "job", seconds=0.1, maxSteps=80, maxTrials=2, **pbt)

    wait_for(lambda: any(report["exploited"] for report in journal.reports()))
    operator.kill()
    operator.start()

    job.ended()
    reported = Counter(report["trial"] for report in journal.reports())
    assert {trial["name"]: trial["reports"] for trial in job.trials()} == reported
    assert len({report["pid"] for report in journal.reports()}) == 2


def test_a_trial_that_was_told_to_go_on_is_not_stopped_by_the_next_operator(cluster):
    cluster.add_nodes(1, cpu=1)
    journal, invariants = Journal(cluster.dir), Invariants(node_cpus=1)
    (hold := cluster.dir / "hold-step-2").touch()
    asha = {"scheduler": {"asha": {}}, "search": {"startWith": [{"x": 0.1}, {"x": 0.9}]}}
    with contextlib.closing(Proxies(cluster, random.Random(0), invariants)) as proxies:
        operator = proxies.start_operator()
        proxies.kill_at_go_on = True
        job = sdk_job(cluster, "job", {"storage": None}, maxTrials=2, maxSteps=3, **asha)
        wait_for(lambda: not operator.running)
        # The weak trial's report comes again only once the strong one has taken its place at the rung.
        weak = psutil.Process(journal.reports()[0]["pid"])
        weak.suspend()
        operator.start()
        cluster.add_nodes(1, cpu=1)
        wait_for(lambda: any(trial.get("rungs") for trial in job.trials()[1:]))
        weak.resume()
        wait_for(lambda: job.trials()[0].get("rungs"))
        hold.unlink()
        job.ended()

    assert invariants.violations == []
    assert [(trial["phase"], trial["reports"]) for trial in job.trials()] == [("Succeeded", 3)] * 2
