"""Changing a job that has ended."""

from tests.controllers.jobs import UNTIL_GO, Job, choices, go, shell
from tests.controllers.test_backups import until_seen


def test_raising_the_timeout_that_ended_a_job_lets_it_go_on(cluster, operator):
    cluster.add_nodes(1)
    script = f"echo score=$X; [ $X != 2 ] || {{ {UNTIL_GO}; }}"
    job = Job(cluster, shell(cluster, script), parallelism=1, timeout="1h", **choices(1, 2, 3, 4))
    job.until_counts(succeeded=1, running=1)
    job.patch(timeout="1s")
    first = job.ended()
    go(cluster)

    job.patch(timeout="1h")

    status = job.until(lambda status: status["done"] == 4 and status["phase"] == "Succeeded", 30)
    assert status["best"]["value"] == 4
    assert status["earlierRuns"] == [{key: first[key] for key in ("startTime", "completionTime")}]


def test_max_trials_below_what_has_run_reopens_nothing(cluster, operator):
    cluster.add_nodes(1)
    job = Job(cluster, shell(cluster, f"echo score=$X; {UNTIL_GO}"), maxTrials=30)
    job.until_counts(running=4)
    job.patch(maxTrials=1)
    job.until_counts(pending=0)
    go(cluster)
    ended = job.ended()

    job.patch(maxTrials=3)
    until_seen(job)

    assert (ended["done"], ended["total"]) == (4, 4)
    assert job.status == ended | {"observedGeneration": 4}
