"""Jobs under Kueue. They use only Kueue's public kinds, so they hold for the real one as for the stand-in."""

import contextlib
import json
import os
import socket
import threading
import time
from collections import Counter
from http.client import HTTPException

import pytest

from tests.controllers.jobs import SHARED, Job, X, sdk, trained
from tests.harness import wait_for
from tests.kueue import stand_in
from tests.kueue.stand_in import GROUP, HOSTNAME, QUEUE_LABEL, holds, holds_quota
from trialyard.api.times import epoch

SPOT = {"key": "spot", "value": "yes", "effect": "NoSchedule"}
SLEEPS = {"image": "test", "command": ["sleep", "600"]}


@pytest.fixture
def install(cluster):
    with contextlib.ExitStack() as stack:
        yield lambda **options: stack.enter_context(contextlib.closing(stand_in.Kueue(cluster, **options)))
    assert not any("Traceback" in each.log() for each in cluster.operators)


def apply(cluster, kind, name, **fields):
    return cluster.apply(
        {"apiVersion": f"{GROUP}/v1beta2", "kind": kind, "metadata": {"name": name}, **fields}
    )


def add_queue(cluster, cpu, flavor=None, **settings):
    """It is named `default`, under which name Kueue would gate every pod that it does not know of."""
    apply(cluster, "ResourceFlavor", "spot", spec=flavor or {})
    quota = {"name": "spot", "resources": [{"name": "cpu", "nominalQuota": cpu}]}
    spec = {
        "namespaceSelector": {},
        "resourceGroups": [{"coveredResources": ["cpu"], "flavors": [quota]}],
        "preemption": {"withinClusterQueue": "LowerPriority"},
    }
    apply(cluster, "ClusterQueue", "team", spec=spec | settings)
    apply(cluster, "LocalQueue", "default", spec={"clusterQueue": "team"})


def submit(cluster, kind, name, spec, labels=None):
    metadata = {"name": name, "labels": {QUEUE_LABEL: "default"} if labels is None else labels}
    cluster.apply({"apiVersion": "trialyard.dev/v1", "kind": kind, "metadata": metadata, "spec": spec})


def queued_job(cluster, template, name="job", labels=None, **spec):
    search = {"objective": {"metric": "score", "mode": "max"}, "parameters": [X], "trialTemplate": template}
    submit(cluster, "TuningJob", name, search | spec, labels)
    return Job(cluster, name=name)


def group_shows(cluster, name, **fields):
    def shown():
        status = cluster.get("TrialGroup", name).get("status", {})
        return all(text in status.get(field, "") for field, text in fields.items()) and status

    return wait_for(shown, what=f"{name} to show {fields}")


def unfinished(cluster):
    return [each for each in cluster.list("Workload") if not holds(each, "Finished")]


def pods_of(cluster, trial):
    return cluster.list("Pod", {"trialyard.dev/trial": trial})


@contextlib.contextmanager
def most_at_once(cluster, kind, counts):
    """Yields how many objects counted after each change, of which a watch misses none."""
    path, history, now = cluster.api.path(kind, cluster.namespace), [], set()
    stream = cluster.api.open("GET", path, watch="true", resourceVersion="0")

    def follow():
        with contextlib.suppress(OSError, HTTPException, ValueError):
            for event in map(json.loads, stream):
                there = event["type"] != "DELETED" and counts(event["object"])
                (now.add if there else now.discard)(event["object"]["metadata"]["uid"])
                history.append(len(now))

    follower = threading.Thread(target=follow, daemon=True)
    with stream, socket.socket(fileno=os.dup(stream.fileno())) as connection:
        follower.start()
        try:
            yield history
            assert follower.is_alive(), "the watch broke, so changes were missed"
        finally:
            connection.shutdown(socket.SHUT_RDWR)
            follower.join()


def trial_pods(cluster):
    def counts(pod):
        is_trial = pod["metadata"]["labels"]["trialyard.dev/role"] == "trial"
        return is_trial and pod["status"]["phase"] not in ("Succeeded", "Failed")

    return most_at_once(cluster, "Pod", counts)


def test_a_job_keeps_within_its_quota_and_gives_it_back_on_every_way_out(cluster, install):
    cluster.add_nodes(1, cpu=8)
    [spot] = cluster.add_nodes(1, cpu=8, labels={"kind": "spot"}, taints=[SPOT])
    cluster.add_claim()
    operator = cluster.start_operator(forked=True)
    slow = sdk(cluster, seconds=0.3, template={"storage": SHARED})
    job = queued_job(cluster, slow, labels={QUEUE_LABEL: "mistyped"}, maxTrials=5000, maxSteps=10_000)
    assert "the cluster has no workloads (kueue.x-k8s.io/v1beta2)" in job.until_waiting("Queued")

    install()
    add_queue(cluster, 2, {"nodeLabels": {"kind": "spot"}, "tolerations": [SPOT]})
    job.until(lambda status: "LocalQueue mistyped doesn't exist" in status["waiting"]["message"])
    with (
        trial_pods(cluster) as pods,
        most_at_once(cluster, "Workload", lambda each: not holds(each, "Finished")) as workloads,
    ):
        cluster.patch("TuningJob", "job", {"metadata": {"labels": {QUEUE_LABEL: "default"}}})
        job.until_counts(running=2)
        job.until(lambda status: "insufficient unused quota for cpu" in status["waiting"]["message"])
        wait_for(lambda: sum(holds(each, "PodsReady") for each in unfinished(cluster)) == 2)
        assert job.per_node() == {spot: 2}

        names = {pod["metadata"]["name"] for pod in job.pods()}
        operator.kill()
        operator.start()
        first = next(each["name"] for each in job.trials() if each.get("phase") == "Running")
        cluster.patch("TrialGroup", first, {"spec": {"stop": True}})
        wait_for(lambda: holds(cluster.get("Workload", f"trialgroup-{first}"), "Finished"))
        job.until_counts(running=2, stopped=1)
        assert (
            len(
                names & {pod["metadata"]["name"] for pod in job.pods() if pod["status"]["phase"] == "Running"}
            )
            == 1
        )

        job.patch(suspend=True)
        wait_for(lambda: not unfinished(cluster))
        job.patch(suspend=False)
        job.until_counts(running=2)
        cluster.delete("TuningJob", "job")
        wait_for(lambda: not unfinished(cluster) and pods[-1] == 0)

        # Without Kueue these would pause, and hand their pods on.
        rule = {"asha": {"graceSteps": 1, "reductionFactor": 2, "promotion": True}}
        quick = sdk(cluster, template={"storage": SHARED})
        job = queued_job(cluster, quick, "pausing", maxTrials=3, maxSteps=2, scheduler=rule)
        assert job.ended()["best"]["step"] == 2
        wait_for(lambda: not unfinished(cluster))
    steps = [each for each in trained(cluster) if each["trial"].startswith("pausing")]
    assert len({each["pid"] for each in steps}) == len(steps) >= 4
    assert max(pods) == 2
    assert 8 <= max(workloads) <= 2 + 8


def test_an_evicted_trial_saves_and_resumes_and_spends_no_retry(cluster, install):
    cluster.add_nodes(1, cpu=8)
    cluster.add_claim()
    install()
    add_queue(cluster, 1)
    apply(cluster, "WorkloadPriorityClass", "urgent", value=100)
    operator = cluster.start_operator(forked=True)
    template = sdk(cluster, seconds=0.1, template={"storage": SHARED, "retries": 0})

    def trains_again():
        before = len(trained(cluster))
        wait_for(lambda: len(trained(cluster)) > before + 1)

    with trial_pods(cluster) as pods:
        job = queued_job(cluster, template, maxTrials=1, maxSteps=10_000)
        trains_again()
        [trial], [workload] = job.trials(), cluster.list("Workload")
        trial, name = trial["name"], workload["metadata"]["name"]

        labels = {QUEUE_LABEL: "default", f"{GROUP}/priority-class": "urgent"}
        submit(cluster, "TrialGroup", "urgent", {**SLEEPS, "bundles": [{"cpu": 1}]}, labels)
        group_shows(cluster, "urgent", phase="Running")
        group_shows(cluster, trial, phase="Pending", reason="Queued")
        assert holds(cluster.get("Workload", name), "Requeued")
        # The quota of a trial that ends while no operator runs comes back too.
        operator.kill()
        cluster.patch("TrialGroup", "urgent", {"spec": {"stop": True}})
        operator.start()
        trains_again()

        cluster.patch("Workload", name, {"spec": {"active": False}})
        group_shows(cluster, trial, reason="Queued", message="deactivated")
        wait_for(lambda: not any(map(holds_quota, cluster.list("Workload"))))
        cluster.patch("Workload", name, {"spec": {"active": True}})
        trains_again()
        assert cluster.get("Workload", name)["metadata"]["uid"] == workload["metadata"]["uid"]

        cluster.delete("Workload", name)
        wait_for(lambda: job.trials()[0]["attempt"] == 4)
        trains_again()
    [status] = job.trials()
    assert [each.get("reason") for each in status["attempts"]] == ["Preempted"] * 3 + [None]
    assert not status.get("failures") and not status.get("failedStarts")
    # Each step was trained once, on the weights of all before it.
    steps = trained(cluster)
    assert [(each["step"], len(each["weights"])) for each in steps] == [
        (n + 1, n + 1) for n in range(len(steps))
    ]
    assert max(pods) == 1


def test_pods_go_where_topology_and_admission_checks_say_and_no_more_than_were_admitted(cluster, install):
    cluster.add_nodes(3, cpu=4, simulated=True, labels={"kind": "spot", "reserved": "yes"})
    install()
    apply(cluster, "Topology", "hosts", spec={"levels": [{"nodeLabel": HOSTNAME}]})
    apply(cluster, "AdmissionCheck", "budget", spec={"controllerName": "example.com/budget"})
    active = {"type": "Active", "status": "True", "reason": "Up", "message": ""}
    conditions = [{**active, "lastTransitionTime": "2026-01-01T00:00:00Z"}]
    cluster.patch("AdmissionCheck", "budget", {"status": {"conditions": conditions}}, subresource="status")
    checks = {"admissionChecks": [{"name": "budget"}]}
    add_queue(
        cluster, 5, {"nodeLabels": {"kind": "spot"}, "topologyName": "hosts"}, admissionChecksStrategy=checks
    )
    cluster.start_operator(forked=True)
    bundles = [{"name": "trainer", "cpu": 1, "count": 9, "minCount": 2}]
    submit(cluster, "TrialGroup", "wide", {**SLEEPS, "bundles": bundles, "strategy": "Spread"})
    group_shows(cluster, "wide", reason="Queued", message="quota is reserved; admission check budget")
    assert not cluster.list("Pod")

    [workload] = cluster.list("Workload")
    update = {"name": "trainer", "labels": {"paid": "yes"}, "nodeSelector": {"reserved": "yes"}}
    ready = workload["status"]["admissionChecks"][0] | {"state": "Ready", "podSetUpdates": [update]}
    patch = {"status": {"admissionChecks": [ready]}}
    cluster.patch("Workload", workload["metadata"]["name"], patch, subresource="status")
    status, pods = group_shows(cluster, "wide", phase="Running"), cluster.list("Pod")
    assert [(each.get("bundle", 0), each.get("index", 0)) for each in status["pods"]] == [
        (0, n) for n in range(5)
    ]
    assigned = {}
    for part in workload["status"]["admission"]["podSetAssignments"][0]["topologyAssignment"]["slices"]:
        hosts = part["valuesPerLevel"][0]["individual"]
        names = (hosts["prefix"] + root for root in hosts["roots"])
        assigned |= zip(names, part["podCounts"]["individual"], strict=True)
    assert Counter(pod["spec"]["nodeName"] for pod in pods) == assigned
    assert sorted(assigned.values()) == [1, 4]
    for pod in pods:
        assert pod["spec"]["nodeSelector"] == {"kind": "spot", "reserved": "yes"}
        assert pod["metadata"]["labels"]["paid"] == "yes"
        assert pod["metadata"]["annotations"][f"{GROUP}/podset-unconstrained-topology"] == "true"


def test_a_gate_is_a_wait_and_a_second_one_from_kueue_is_refused(cluster, install):
    cluster.add_nodes(1, cpu=4, simulated=True)
    cluster.start_operator({"pools": [{"name": "default", "startTimeout": "1s"}]}, forked=True)
    gated = {"spec": {"schedulingGates": [{"name": "example.com/approval"}]}}
    submit(cluster, "TrialGroup", "gated", {**SLEEPS, "bundles": [{"cpu": 1}], "podTemplate": gated}, {})
    group_shows(cluster, "gated", reason="Queued", message="scheduling gate example.com/approval")

    install(knows_trialyard=False)
    add_queue(cluster, 2)
    submit(cluster, "TrialGroup", "twice", {**SLEEPS, "bundles": [{"cpu": 1}]})
    group_shows(cluster, "twice", reason="Rejected", message="integrations.externalFrameworks")
    assert not cluster.list("Workload") and not pods_of(cluster, "twice")

    [pod] = pods_of(cluster, "gated")
    wait_for(lambda: time.time() > epoch(pod["metadata"]["creationTimestamp"]) + 3)
    cluster.patch("Pod", pod["metadata"]["name"], {"spec": {"schedulingGates": None}})
    status = group_shows(cluster, "gated", phase="Running")
    assert status["attempts"][0].get("reason") is None
