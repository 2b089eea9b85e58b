"""Hundreds of trials on 20 nodes of 10 CPUs, placed by the real scheduler."""

from tests.controllers.jobs import SHARED, Job, shell
from tests.harness import wait_for


def remove(cluster, job):
    cluster.delete("TuningJob", job.name)
    wait_for(lambda: not job.pods(), 120)


def test_spread_and_pack(cluster, operator):
    cluster.add_nodes(20, cpu=10, simulated=True)
    cluster.add_claim()
    pbt = {"scheduler": {"pbt": {}}, "maxSteps": 8}
    for name, spec, per_node in (
        ("spread", {}, [2] * 20),
        ("pack", {"placement": {"strategy": "Pack"}}, [10] * 4),
        ("population", pbt, [2] * 20),
    ):
        job = Job(cluster, shell(cluster, "true", storage=SHARED), name, maxTrials=40, **spec)
        job.until_counts(running=40)
        assert list(job.per_node().values()) == per_node
        assert (
            sorted(v for (m, _), v in operator.metrics().items() if m == "trialyard_node_trials" and v)
            == per_node
        )
        remove(cluster, job)

    job = Job(cluster, shell(cluster, "true", storage=SHARED), maxTrials=200, **pbt)
    assert "note" not in job.until_counts(running=200, pending=0)


def test_every_cpu_is_used_and_the_rest_say_why_they_wait(cluster, operator):
    cluster.add_nodes(20, cpu=10, simulated=True)
    job = Job(cluster, shell(cluster, "true"), maxTrials=230)

    job.until_counts(running=200, pending=30)

    assert job.until_waiting("ClusterBusy").startswith("30 trials wait")
    assert job.status["fitsAtOnce"] == 200
    assert operator.metric("trialyard_trials", phase="running") == 200
    assert operator.metric("trialyard_trials", phase="pending") == 30
    assert operator.metric("trialyard_trials_waiting", reason="ClusterBusy") == 30
    assert len(wait_for(lambda: job.events("ClusterBusy"))) == 1

    cluster.add_nodes(3, cpu=10, simulated=True)
    assert "waiting" not in job.until_counts(running=230, pending=0)
    assert set(job.per_node().values()) == {10}


def test_a_lost_node_costs_no_retry(cluster, operator):
    cluster.add_nodes(2, cpu=1, simulated=True)
    job = Job(cluster, shell(cluster, "true"), maxTrials=1)
    job.until_counts(running=1)
    (lost,) = job.trials()[0]["nodes"]

    cluster.delete("Node", lost)

    trial = wait_for(lambda: (t := job.trials()[0])["attempt"] == 2 and t["phase"] == "Running" and t)
    assert trial["nodes"] != [lost]
    assert trial["failures"] == 0
