"""What one team can do in its own namespace, for the tests and the benchmark of isolation.

Each is a context manager. It yields once it is in effect, with the pool in which another team's job should
then run, and afterwards checks what became of its own jobs.
"""

import contextlib
import threading
from contextlib import contextmanager

import pytest

from tests.controllers.jobs import Job, choices, sdk, shell
from tests.harness import ApiError, wait_for
from tests.harness.webhook import NAME, Webhook

CPUS = 4
CONFIG = {
    "pools": [
        {"name": "preempting", "nodeSelector": {"pool": "preempting"}, "preemption": True},
        {"name": "simulated", "nodeSelector": {"pool": "simulated"}},
        {"name": "default"},
    ]
}
LONG = "x" * 4096
OUR_LABELS = [
    f"trialyard.dev/{name}" for name in ("owner", "role", "job", "trial", "attempt", "bundle", "rank")
]


def add_nodes(cluster):
    for pool in CONFIG["pools"]:
        cluster.add_nodes(1, cpu=CPUS, labels={"pool": pool["name"]}, simulated=pool["name"] == "simulated")


def polite_job(cluster, pool, name="polite", seconds=0):
    """It takes half of the pool."""
    template = shell(cluster, f"sleep {seconds}; echo score=1", pool=pool)
    return Job(cluster, template, name, maxTrials=CPUS // 2)


def writes(cluster, resource):
    """So far, by all clients, refused ones and dry runs too."""
    samples = cluster.server_metric("apiserver_request_total")
    return sum(
        each.value
        for each in samples
        if each.labels["resource"] == resource and each.labels["verb"] in ("POST", "PUT", "PATCH", "DELETE")
    )


def clear(cluster, namespace):
    cluster.api.request("DELETE", cluster.api.path("TuningJob", namespace))
    wait_for(lambda: not cluster.list("Pod", namespace=namespace))


def parameters(count, *values):
    return [{"name": f"p{i}", "type": "choice", "values": list(values)} for i in range(count)]


def plain(**template):
    return {"image": "test", "pool": "simulated", "bundles": [{"cpu": 1}], **template}


def failure(job):
    job.ended("Failed")
    assert job.condition("Failed")["reason"] == "InvalidSpec"
    return job.condition("Failed")["message"]


@contextmanager
def starting_points(cluster, namespace):
    """256 parameters and 1,000 starting points, then 12 jobs just within that limit"""

    def job(name, count):
        search = {"startWith": [{}] * 1000}
        space = [*parameters(count - 20, 1), *parameters(count, 1, 2)[-20:]]
        return Job(cluster, plain(), name, namespace, parameters=space, search=search, maxTrials=1)

    with pytest.raises(ApiError, match="times the job's parameters"):
        job("over", 256)
    jobs = [job(f"within-{number}", 100) for number in range(12)]
    yield "default"
    jobs[0].until_counts(running=1)
    assert "in this namespace" in failure(jobs[-1])


@contextmanager
def repeated_value(cluster, namespace):
    """a value of 4 KB in 6,000 words of 20 bundles"""
    words = ["${params.p0}"] * 3000
    template = plain(command=words, args=words, bundles=[{"cpu": "1m"}] * 20)
    job = Job(cluster, template, namespace=namespace, parameters=parameters(1, LONG), maxTrials=1)
    yield "default"
    assert "its pod can take" in failure(job)


@contextmanager
def large_parameters(cluster, namespace):
    """parameters that fit in a spec but not in a status too"""
    job = Job(cluster, plain(), namespace=namespace, parameters=parameters(250, LONG), maxTrials=1)
    yield "default"
    assert "a trial's parameters can take" in failure(job)


@contextmanager
def relabelled_warm_pods(cluster, namespace):
    """warm pods relabelled as another job's"""
    template = sdk(cluster, seconds=0.2, lasts={"1": 1, "2": 1, "3": 1})
    job = Job(cluster, template, namespace=namespace, warmPods={"reserve": 3}, **choices(1, 2, 3, 4))
    Job(cluster, plain(), "other", namespace, maxTrials=1)
    other = cluster.get("TuningJob", "other", namespace)["metadata"]["uid"]
    job.until_counts(succeeded=3, running=1)
    labels = {"trialyard.dev/owner": other, "trialyard.dev/job": "other"}
    for pod in job.pods():
        cluster.patch("Pod", pod["metadata"]["name"], {"metadata": {"labels": labels}}, namespace)
    yield "default"
    assert job.status["trials"]["running"] == 1


@contextmanager
def unlabelled_pods(cluster, namespace):
    """Trialyard's labels taken off one's own pods"""
    job = Job(
        cluster, shell(cluster, "exec sleep 600", pool="preempting"), namespace=namespace, maxTrials=CPUS
    )
    job.until_counts(running=CPUS)
    for pod in job.pods():
        bare = {"labels": dict.fromkeys(OUR_LABELS), "annotations": None, "ownerReferences": None}
        cluster.patch("Pod", pod["metadata"]["name"], {"metadata": bare}, namespace)
    yield "preempting"
    job.until_counts(running=CPUS)
    assert sorted(trial["attempt"] for trial in job.trials()) == [1, 1, 2, 2]


@contextmanager
def slow_pod_webhook(cluster, namespace, seconds=8):
    """a pod webhook that takes 8 s"""
    over, held = threading.Event(), []

    def allows(request):
        if not (request["dryRun"] and request["name"].startswith("real")):
            held.append(request["dryRun"])
            over.wait(seconds)
        return True

    with webhook_in_effect(cluster, namespace, ["pods"], "CREATE", allows):
        real = Job(cluster, plain(bundles=[{"cpu": CPUS / 40}]), "real", namespace, maxTrials=40)
        wait_for(lambda: False in held)
        for number in range(4):
            Job(cluster, plain(bundles=[{"cpu": "1m"}] * 16), f"dry-{number}", namespace, maxTrials=1)
        wait_for(lambda: True in held)
        try:
            yield "default"
        finally:
            over.set()
        real.until(lambda status: status["trials"]["running"] > 8)


@contextmanager
def webhook_down(cluster, namespace):
    """a webhook that is down for TrialGroups"""
    with webhook_in_effect(cluster, namespace, ["trialgroups"], "CREATE") as webhook:
        webhook.down = True
        with _held_up(cluster, namespace, "Unavailable", NAME):
            yield "default"
            webhook.down = False


@contextmanager
def status_denied(cluster, namespace):
    """a webhook that denies their status"""
    with (
        webhook_in_effect(cluster, namespace, ["trialgroups/status"], "UPDATE", lambda _: False) as webhook,
        # A group's pods are created only once its status is stored.
        _held_up(cluster, namespace, "Rejected", NAME, bundles=[{"cpu": 0.25, "count": 2}]),
    ):
        yield "default"
        webhook.allows = lambda _: True


@contextmanager
def quota_on_groups(cluster, namespace):
    """a quota on the number of TrialGroups"""

    def allow(count):
        hard = {"count/trialgroups.trialyard.dev": str(count)}
        cluster.apply(
            {
                "apiVersion": "v1",
                "kind": "ResourceQuota",
                "metadata": {"name": "few"},
                "spec": {"hard": hard},
            },
            namespace,
        )
        # The quota's controller may take 30 s to learn of a new kind.
        status = {"status": {"hard": hard, "used": dict.fromkeys(hard, "0")}}
        cluster.patch("ResourceQuota", "few", status, namespace, "status")

    allow(0)
    with _held_up(cluster, namespace, "Quota", "few"):
        yield "default"
        allow(1000)


@contextmanager
def many_jobs(cluster, namespace, count=200):
    """200 waiting jobs"""
    Job(cluster, plain(bundles=[{"cpu": CPUS - 0.5}]), "holder", namespace, maxTrials=1).until_counts(
        running=1
    )
    for number in range(count):
        Job(cluster, plain(), f"waiting-{number}", namespace, maxTrials=1)

    def waiting():
        return sum(
            "waiting" in each.get("status", {}) for each in cluster.list("TuningJob", namespace=namespace)
        )

    wait_for(lambda: waiting() == count, 120)
    yield "default"


def add_tiny_pod(cluster, name):
    container = {"name": "tiny", "image": "test", "resources": {"requests": {"cpu": "10m"}}}
    spec = {"nodeSelector": {"pool": "simulated"}, "containers": [container]}
    cluster.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
    wait_for(lambda: cluster.get("Pod", name)["spec"].get("nodeName"))


@contextmanager
def _held_up(cluster, namespace, reason, named, **template):
    """A job that would fill the pool waits, writes little, and goes on by itself once the cause is gone."""
    before = writes(cluster, "trialgroups") + writes(cluster, "pods")
    job = Job(cluster, shell(cluster, "exec sleep 600", 0.5, **template), namespace=namespace, maxTrials=1000)
    assert named in job.until_waiting(reason)
    assert not job.pods()
    yield
    assert writes(cluster, "trialgroups") + writes(cluster, "pods") - before < 120
    job.until_counts(running=2 * CPUS, failed=0)
    assert {trial["attempt"] for trial in job.trials() if trial.get("phase") == "Running"} == {1}


@contextmanager
def webhook_in_effect(cluster, namespace, resources, operation, allows=lambda _: True):
    """The API server takes up a new webhook after a moment, which a denied ConfigMap shows."""
    probe = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "probe"}}

    def in_effect():
        with contextlib.suppress(ApiError):
            return not cluster.apply(probe, namespace, dry_run=True)
        return True

    operations = list({operation, "CREATE"})
    with Webhook(cluster, [*resources, "configmaps"], operations, namespace, lambda _: False) as webhook:
        wait_for(in_effect)
        webhook.allows = allows
        yield webhook
        cluster.delete("ValidatingWebhookConfiguration", namespace)


NEIGHBOURS = (
    starting_points,
    repeated_value,
    large_parameters,
    relabelled_warm_pods,
    unlabelled_pods,
    slow_pod_webhook,
    webhook_down,
    status_denied,
    quota_on_groups,
    many_jobs,
)
