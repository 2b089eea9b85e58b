"""The operator's plans, carried out by the real API server and kube-scheduler."""

import os
import random
from collections import Counter

import pytest

from tests.controllers.jobs import Job
from tests.harness import ApiError, wait_for
from tests.placement import exhaustive
from tests.placement.simulated_cluster import GPU, ZONE, sliced
from tests.placement.trial_groups import IDLE, Group, add_pod, manifest

CUSTOM = "example.com/custom"
RAYS_EXAMPLE = [{"cpu": 1, "gpu": 0.5, "resources": {CUSTOM: 2}}, {"cpu": 2}, {"cpu": 2}]
GPU_NODE = {"simulated": True, "labels": sliced(2), "resources": {GPU: 4, CUSTOM: 2}}
SEEDS = int(os.environ.get("TRIALYARD_SCHEDULER_SEEDS", "3"))


def idle_job(cluster, name, trials, *bundles, placement=None, **template):
    template = {**IDLE, "bundles": list(bundles), **template}
    return Job(cluster, template, name, maxTrials=trials, placement=placement or {})


def core(kind, name, spec):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def test_strict_strategies(cluster, operator):
    cluster.add_nodes(1, cpu=4, **GPU_NODE)
    cluster.add_nodes(1, cpu=6, **GPU_NODE)
    packed = Group(cluster, "packed", *RAYS_EXAMPLE, strategy="STRICT_PACK")
    assert packed.nodes() == ["node-2"] * 3
    assert all("podAffinity" in pod["spec"]["affinity"] for pod in packed.pods())
    packed.delete()

    spread = Group(cluster, "spread", *RAYS_EXAMPLE, strategy="StrictSpread")
    assert "StrictSpread needs 3 nodes" in spread.waits("NeverFits")
    cluster.add_nodes(1, simulated=True)
    assert spread.nodes() == ["node-1", "node-2", "node-3"]
    assert all("podAntiAffinity" in pod["spec"]["affinity"] for pod in spread.pods())


def test_sliced_gpus(cluster, operator):
    cluster.add_nodes(1, cpu=8, simulated=True, resources={GPU: 1})
    halves = idle_job(cluster, "halves", 6, {"gpu": 0.5})
    assert "turn on time-slicing" in halves.until_waiting("NeverFits")
    cluster.delete("Node", "node-1")
    cluster.add_nodes(1, **GPU_NODE)
    whole = idle_job(cluster, "whole", 1, {"gpu": 1})
    assert halves.until_counts(running=4, pending=2)["fitsAtOnce"] == 4
    whole.until(lambda status: "only gpu slices" in status.get("waiting", {}).get("message", ""))
    assert whole.status["waiting"]["reason"] == "NeverFits" and not whole.pods()
    for pod in halves.pods():
        (container,) = pod["spec"]["containers"]
        assert container["resources"]["limits"] == {GPU: "1"}
        assert {"name": "TRIALYARD_GPU_FRACTION", "value": "0.5"} in container["env"]
    wait_for(lambda: operator.metric("trialyard_gpu_slots", node="node-2", state="used") == 4)
    assert operator.metric("trialyard_pool_resources", resource="gpu", state="trials") == 2


def test_together_counts_daemon_sets(cluster, operator):
    cluster.add_nodes(20, cpu=10, simulated=True)
    labels = {"app": "agent"}
    pod = {"containers": [{"name": "agent", **IDLE, "resources": {"requests": {"cpu": "100m"}}}]}
    spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
    cluster.apply(core("DaemonSet", "agent", spec) | {"apiVersion": "apps/v1"})
    wait_for(lambda: sum("nodeName" in each["spec"] for each in cluster.list("Pod", labels)) == 20)
    job = idle_job(cluster, "job", 100, {"cpu": 2}, placement={"together": True})
    assert "only 80 fit" in job.until_waiting("NeverFits")
    assert job.status["fitsAtOnce"] == 80 and not job.pods()
    job.patch(parallelism=12)
    job.until_counts(running=12)
    cluster.delete("DaemonSet", "agent")


def test_between_trials_on_unequal_nodes(cluster, operator):
    for cpu, zone in ((2, "a"), (8, "a"), (64, "b")):
        cluster.add_nodes(1, cpu=cpu, simulated=True, labels={ZONE: zone})
    spread = idle_job(cluster, "spread", 10, {"cpu": 1})
    spread.until_counts(running=10)
    assert spread.per_node() == {"node-1": 2, "node-2": 4, "node-3": 4}

    by_zone = {"strategy": "StrictSpread", "topologyKey": ZONE}
    pairs = idle_job(cluster, "pairs", 3, {"cpu": 1, "count": 2}, placement=by_zone)
    assert pairs.until_counts(running=2, pending=1)["fitsAtOnce"] == 2
    assert pairs.per_node() == {"node-2": 2, "node-3": 2}


def test_what_admission_adds_and_quota_forbids(cluster, operator):
    cluster.add_nodes(1, cpu=7, simulated=True)
    cluster.apply(
        core("LimitRange", "defaults", {"limits": [{"type": "Container", "defaultRequest": {"cpu": "1"}}]})
    )
    cluster.apply(core("ResourceQuota", "budget", {"hard": {"pods": "3"}}))
    wait_for(lambda: cluster.get("ResourceQuota", "budget")["status"].get("used"))
    sidecar = {"spec": {"containers": [{"name": "side", **IDLE}]}}
    job = idle_job(cluster, "job", 3, {"cpu": "500m", "count": 2}, podTemplate=sidecar)
    job.until_counts(running=1)
    assert "ResourceQuota budget has 1 of 3 left" in job.until_waiting("Quota")
    assert len(job.pods()) == 2

    # With the quota full even a dry run is refused, which must not pass for a fault in the pod.
    Group(cluster, "filler", {"cpu": "100m"}).nodes()
    late = Group(cluster, "late", {"cpu": 2}, podTemplate=sidecar)
    late.waits("Quota")
    cluster.patch("ResourceQuota", "budget", {"spec": {"hard": {"pods": "99"}}})
    job.until(lambda status: status.get("waiting", {}).get("reason") == "ClusterBusy")
    assert late.nodes() and job.status["fitsAtOnce"] == 2
    assert "each needs 3 cpu in 2 pods" in job.status["waiting"]["message"]


def test_claims_and_cordons(cluster, operator):
    cluster.add_nodes(1, cpu=9, simulated=True)
    cluster.add_nodes(2, cpu=3, simulated=True)
    cluster.patch("Node", "node-1", {"spec": {"unschedulable": True}})
    job = idle_job(cluster, "job", 5, {"cpu": 1}, storage={"claimName": "shared"})
    assert "not found" in job.until_waiting("Unschedulable")
    cluster.add_claim(access="ReadWriteOnce")
    assert "ReadWriteOnce" in job.until_counts(running=3, pending=2)["note"]
    assert job.per_node() == {"node-2": 3}


def test_a_rule_that_the_planner_does_not_know_is_learned_and_costs_nothing(cluster, operator):
    (first,) = cluster.add_nodes(1, cpu=2, simulated=True)
    cluster.add_nodes(1, cpu=1, simulated=True)
    # Two pods of one node cannot write to the same iSCSI disk.
    disk = {"iscsi": {"targetPortal": "disks", "iqn": "iqn.2001-04.com.example:disk", "lun": 0}}
    spec = {"volumes": [{"name": "disk", **disk}]}
    holder = add_pod(cluster, first, cpu=0, **spec)
    group = Group(cluster, "group", {"cpu": 2}, podTemplate={"spec": spec})
    wait_for(lambda: "waiting" in group.status and not group.pods())
    message = group.waits("Unschedulable")
    assert "had no available disk" in message and "affinity" not in message
    assert (group.status["attempt"], group.status.get("failedStarts", 0)) == (1, 0)
    cluster.delete("Pod", holder, grace=0)
    assert group.nodes() == [first]

    # The pod's own affinity and StrictPack's would together match no pod.
    add_pod(cluster, "node-2", cpu=0, labels={"app": "cache"})
    term = {"labelSelector": {"matchLabels": {"app": "cache"}}, "topologyKey": "kubernetes.io/hostname"}
    affinity = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    template = {"spec": {"affinity": affinity}}
    pair = Group(cluster, "pair", {"cpu": "500m", "count": 2}, strategy="StrictPack", podTemplate=template)
    assert pair.nodes() == ["node-2"] * 2


def test_bad_input(cluster, operator):
    for bundle, told in (
        ({"gpu": 1.5}, "gpu"),
        ({}, "bundles[0]"),
        ({"cpu": -1}, "cpu"),
        ({"resources": {"custom_resource": 1}}, "example.com/custom_resource"),
    ):
        with pytest.raises(ApiError) as refusal:
            cluster.apply(manifest("refused", [bundle]))
        assert told in str(refusal.value)

    cluster.add_nodes(1, simulated=True)
    unknown = Group(cluster, "unknown", {"size": "gpu.huge"})
    misspelled = Group(cluster, "misspelled", {"cpu": 1}, podTemplate={"spec": {"tolerashuns": []}})
    mount = {"name": "trial", "volumeMounts": [{"name": "absent", "mountPath": "/data"}]}
    mistaken = Group(cluster, "mistaken", {"cpu": 1}, podTemplate={"spec": {"containers": [mount]}})
    assert "gpu.large, gpu.medium, gpu.small" in wait_for(lambda: unknown.status.get("message"))
    assert "tolerashuns" in misspelled.waits("Rejected")
    assert "absent" in mistaken.waits("Rejected")


def test_placeholders_bring_nodes_from_zero(cluster):
    cluster.apply(
        {
            "apiVersion": "scheduling.k8s.io/v1",
            "kind": "PriorityClass",
            "metadata": {"name": "low"},
            "value": -1,
        }
    )
    pool = {"name": "default", "scaleUpTrials": 2, "gpuSharing": {"kind": "timeSlicing", "replicas": 2}}
    cluster.start_operator({"pools": [pool]}, args=["--placeholder-priority-class", "low"])
    job = idle_job(cluster, "job", 3, {"cpu": 1, "gpu": 0.5})

    def pending_placeholders(count):
        pods = cluster.list("Pod", {"trialyard.dev/role": "placeholder"})
        return len(pods) == count and not any("nodeName" in pod["spec"] for pod in pods) and (pods or True)

    for running, shown in ((0, 2), (2, 1)):
        job.until_counts(running=running)
        spec = wait_for(lambda shown=shown: pending_placeholders(shown))[0]["spec"]
        assert spec["priority"] == -1 and "affinity" not in spec
        assert spec["containers"][0]["resources"]["requests"] == {"cpu": "1", GPU: "1"}
        # What an autoscaler would do.
        cluster.add_nodes(1, cpu=2, simulated=True, labels=spec["nodeSelector"], resources={GPU: 2})
    job.until_counts(running=3)
    wait_for(lambda: pending_placeholders(0))
    assert {trial["attempt"] for trial in job.trials()} == {1}


def test_random_groups_start_whole_where_they_were_planned(cluster, operator):
    outcomes = Counter()
    for seed in range(SEEDS):
        rng = random.Random(seed)
        machines = exhaustive.random_machines(rng, 7)
        for each in machines:
            taints = exhaustive.NO_SCHEDULE * each.tainted
            (each.name,) = cluster.add_nodes(
                1, each.cpu, f"{each.memory}Gi", True, each.labels, taints, each.resources
            )
            add_pod(cluster, each.name, each.busy_cpu)
        # Nodes and pods reach the operator by separate watches; this shows that it has all of them.
        busy = sum(each.busy_cpu for each in machines)
        wait_for(
            lambda busy=busy: (
                operator.metric("trialyard_pool_resources", resource="cpu", state="others") == busy
            )
        )
        templates = {f"group-{seed}-{number}": exhaustive.random_template(rng, 3) for number in range(10)}
        for name, template in templates.items():
            cluster.apply(manifest(name, **template))

        def settled():
            statuses = {
                each["metadata"]["name"]: each.get("status", {}) for each in cluster.list("TrialGroup")
            }
            at_rest = ("NeverFits", "ClusterBusy", "Fragmented")
            return (
                all(
                    each.get("phase") == "Running" or each.get("reason") in at_rest
                    for each in statuses.values()
                )
                and statuses
            )

        by_name = {each.name: each for each in machines}
        for name, status in wait_for(settled).items():
            pods = cluster.list("Pod", {"trialyard.dev/trial": name})
            running = status["phase"] == "Running"
            assert (len(pods), status.get("attempt", 0)) == (
                len(exhaustive.pods_of(templates[name])) * running,
                running,
            ), (seed, status)
            for pod in pods:
                assert pod["spec"]["nodeName"] == pod["metadata"]["annotations"]["trialyard.dev/planned-node"]
            assert not pods or exhaustive.keeps_strategy(
                templates[name], [by_name[pod["spec"]["nodeName"]] for pod in pods]
            )
            outcomes[running] += 1
        for kind in ("TrialGroup", "Pod", "Node"):
            cluster.api.request(
                "DELETE",
                cluster.api.path(kind, None if kind == "Node" else cluster.namespace),
                {"gracePeriodSeconds": 0},
            )
        wait_for(lambda: not cluster.list("Pod"))
    assert min(outcomes[True], outcomes[False]) >= SEEDS


def test_a_trial_waits_while_its_volume_is_read_only(cluster, operator):
    cluster.add_nodes(1, simulated=True)
    room = {"accessModes": ["ReadWriteMany"], "storageClassName": ""}
    disk = {"capacity": {"storage": "1Gi"}, "nfs": {"server": "nfs", "path": "/", "readOnly": True}}
    cluster.apply(core("PersistentVolume", "read-only", room | disk))
    cluster.apply(
        core("PersistentVolumeClaim", "shared", room | {"resources": {"requests": {"storage": "1Gi"}}})
    )
    wait_for(lambda: cluster.get("PersistentVolumeClaim", "shared")["status"]["phase"] == "Bound")
    group = Group(cluster, "group", {"cpu": 1}, storage={"claimName": "shared"})
    assert "Claim shared is read-only" in group.waits("Unschedulable")
