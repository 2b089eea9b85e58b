"""Whatever one team does in its namespace, another's job gets done, and the leader stays small."""

import pytest

from tests.controllers import neighbours
from tests.controllers.jobs import Job, sdk, shell
from tests.controllers.neighbours import CPUS, LONG, parameters, plain, polite_job
from tests.controllers.test_isolation import MIB, peak_memory
from tests.harness import wait_for
from tests.harness.webhook import NAME, Webhook


@pytest.fixture
def leader(cluster):
    operator = cluster.start_operator(neighbours.CONFIG, wait=False)
    neighbours.add_nodes(cluster)
    wait_for(operator.ready, 120)
    yield operator
    assert operator.running
    assert peak_memory(operator) < 300 * MIB
    assert "Traceback" not in operator.log(), operator.log()[-6000:]


@pytest.mark.parametrize(
    "together",
    [
        ("starting_points", "repeated_value", "large_parameters"),
        ("relabelled_warm_pods", "unlabelled_pods"),
        ("webhook_down", "status_denied", "quota_on_groups"),
    ],
    ids="+".join,
)
def test_another_job_gets_done(cluster, leader, together):
    for number, name in enumerate(together):
        namespace = cluster.new_namespace()
        with getattr(neighbours, name)(cluster, namespace) as pool:
            polite_job(cluster, pool, f"polite-{number}").ended(timeout=60)
        neighbours.clear(cluster, namespace)


def test_another_job_ends_while_a_webhook_holds_every_pod(cluster, leader):
    namespace = cluster.new_namespace()
    with neighbours.slow_pod_webhook(cluster, namespace, seconds=None) as pool:
        polite_job(cluster, pool).ended(timeout=60)
        # Its trials had booked all of that pool.
        Job(cluster, plain(), maxTrials=2).until_counts(running=2)
        assert not cluster.list("Pod", namespace=namespace)
        assert "failed calling webhook" not in str(cluster.list("TuningJob", namespace=namespace))


def test_labels_win_no_share_after_a_restart(cluster, leader):
    with neighbours.unlabelled_pods(cluster, cluster.new_namespace()) as pool:
        leader.kill()
        leader.start()
        polite_job(cluster, pool).ended(timeout=60)


def test_pods_that_wait_for_a_refused_status_give_up_their_room(cluster, leader):
    namespace = cluster.new_namespace()
    with Webhook(cluster, ["trialgroups/status"], ["UPDATE"], namespace) as webhook:
        job = Job(cluster, sdk(cluster, seconds=0.1), namespace=namespace, maxSteps=1, maxTrials=1000)
        job.until(lambda status: status["done"] >= CPUS)
        webhook.down = True
        assert NAME in job.until_waiting("Unavailable")
        Job(cluster, shell(cluster, "echo score=1", CPUS), maxTrials=1).ended(timeout=60)
        webhook.down, done = False, job.status["done"]
        assert job.until(lambda status: status["done"] > done + CPUS)["trials"]["failed"] == 0


def test_an_event_names_the_webhook_that_denies_a_jobs_own_status(cluster, leader):
    with neighbours.webhook_in_effect(
        cluster, cluster.namespace, ["tuningjobs/status"], "UPDATE", lambda _: False
    ):
        job = polite_job(cluster, "default")
        assert NAME in wait_for(lambda: job.events("Rejected"))[0]["message"]
    assert job.ended()["trials"]["succeeded"] == 2


def test_a_job_from_before_the_limits_opens_and_fails_where_its_status_cannot_be_stored(cluster):
    cluster.add_nodes(1, simulated=True)
    large, fine = (
        Job(cluster, plain(pool="default"), name, parameters=parameters(count, LONG), maxTrials=1)
        for name, count in (("large", 250), ("fine", 40))
    )
    for job in (large, fine):
        cluster.patch("TuningJob", job.name, {"status": {"phase": "Running"}}, subresource="status")
    # Without the file of parameters, whose size would have the pod refused before any status is.
    cluster.start_operator(prelude="from trialyard.manifests import pods; pods.add_files = lambda *_: None")
    fine.until_counts(running=1)
    large.ended("Failed")
    assert "too large" in large.condition("Failed")["message"]
    wait_for(lambda: not large.pods())


def test_tiny_pods_do_not_rewrite_waiting_jobs(cluster, leader):
    count, namespace = 20, cluster.new_namespace()
    with neighbours.many_jobs(cluster, namespace, count) as pool:
        path = cluster.api.path("TuningJob", namespace)
        version = cluster.api.request("GET", path)["metadata"]["resourceVersion"]
        for number in range(5):
            neighbours.add_tiny_pod(cluster, f"tiny-{number}")
            polite_job(cluster, pool, f"polite-{number}").ended(timeout=60)
        with cluster.api.open(
            "GET", path, watch="true", resourceVersion=version, timeoutSeconds=1
        ) as changes:
            # One for each, since one trial fewer fits at once.
            assert len(changes.readlines()) <= 2 * count
