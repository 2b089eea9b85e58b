"""Two jobs on one full pool."""

from collections import Counter

from tests.controllers.jobs import SHARED, Job, sdk, shell, trained
from tests.harness import wait_for


def pool(**settings):
    return {"pools": [{"name": "default", **settings}]}


def test_preemption_gives_a_second_job_half_and_its_victims_go_on_from_their_checkpoints(cluster):
    operator = cluster.start_operator(pool(preemption=True, reclaimGracePeriod="20s"), forked=True)
    cluster.add_nodes(2, cpu=2)
    cluster.add_claim()
    first = Job(cluster, sdk(cluster, 1, {"storage": SHARED}, seconds=0.2), maxSteps=60, maxTrials=4)
    wait_for(lambda: len({step["trial"] for step in trained(cluster)}) == 4)

    second = Job(cluster, shell(cluster, "sleep 600"), "second", cluster.new_namespace(), maxTrials=4)

    second.until_counts(running=2)
    assert operator.metric("trialyard_preemptions_total", tuningjob="job") == 2
    assert operator.metric("trialyard_pool_share", tuningjob="second") == 0.5
    assert cluster.namespace not in str(second.status)
    assert first.ended()["trials"]["succeeded"] == 4
    assert sorted((trial["attempt"], trial["failures"]) for trial in first.trials()) == [
        (1, 0),
        (1, 0),
        (2, 0),
        (2, 0),
    ]
    assert Counter(step["step"] for step in trained(cluster)) == dict.fromkeys(range(1, 61), 4)


def test_without_preemption_a_second_job_gets_half_as_trials_end(cluster, operator):
    cluster.add_nodes(2, cpu=2)
    first = Job(cluster, sdk(cluster, seconds=1), maxSteps=1, maxTrials=1000)
    first.until(lambda status: status["done"] >= 4)

    second = Job(cluster, shell(cluster, "sleep 600"), "second", maxTrials=4)

    second.until_counts(running=2)
    done = first.status["done"]
    first.until(lambda status: status["done"] >= done + 6)
    assert second.status["trials"]["running"] == len(first.pods()) == 2
    assert {trial["attempt"] for trial in first.trials() if "attempt" in trial} <= {0, 1}


def test_under_fifo_nothing_is_preempted_and_a_long_wait_fails(cluster):
    operator = cluster.start_operator(pool(policy="fifo", queueTimeout="3s"), forked=True)
    cluster.add_nodes(1, cpu=2, simulated=True)
    first = Job(cluster, shell(cluster, "true"), maxTrials=3)
    first.until_counts(running=2)

    spec = {"image": "test", "bundles": [{"cpu": 1, "count": 2}]}
    cluster.apply(
        {"apiVersion": "trialyard.dev/v1", "kind": "TrialGroup", "metadata": {"name": "late"}, "spec": spec}
    )

    status = wait_for(
        lambda: (s := cluster.get("TrialGroup", "late").get("status", {})).get("phase") == "Failed" and s
    )
    assert status["reason"] == "QueueTimeout"
    assert "ClusterBusy" in status["message"]
    assert first.status["phase"] == "Running"
    assert operator.metric("trialyard_preemptions_total") == 0
