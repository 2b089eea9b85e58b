"""The operator is killed at the moments when a start or a verdict has no write of its own."""

import contextlib
import random
from collections import Counter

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
