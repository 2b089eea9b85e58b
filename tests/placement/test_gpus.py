import pytest

from tests.placement.simulated_cluster import GPU, SimulatedCluster, sliced
from trialyard.api.config import GpuSharing
from trialyard.api.status import Member
from trialyard.controllers.placing.admission import sample_of
from trialyard.manifests.constraints import constrain
from trialyard.manifests.launch import Launch
from trialyard.manifests.placeholder_pods import placeholder_pods
from trialyard.manifests.pods import trial_pod
from trialyard.placement import gpus
from trialyard.placement.assigned import Assignment, assign
from trialyard.placement.charge import charge_of
from trialyard.placement.node_rules import rules_of

GKE = {
    "cloud.google.com/gke-gpu-sharing-strategy": "time-sharing",
    "cloud.google.com/gke-max-shared-clients-per-gpu": "2",
}
MIXED = {"nvidia.com/mig-1g.10gb": 2, "nvidia.com/mig-3g.40gb": 1, "nvidia.com/mig-4g.40gb": 1}
SINGLE = {f"{GPU}.product": "A100-SXM4-40GB-MIG-2g.10gb"}


@pytest.mark.parametrize(
    ("labels", "resources", "gpu", "running", "resource"),
    [
        ({}, {GPU: 4}, 2, 2, GPU),
        ({}, {GPU: 4}, 0.5, 0, None),
        (sliced(1, "none"), {GPU: 2}, 1, 2, GPU),
        (sliced(2), {GPU: 4}, 0.5, 4, GPU),
        (sliced(2), {GPU: 4}, 0.25, 4, GPU),
        (sliced(2), {GPU: 4}, 1, 0, None),
        (sliced(3), {GPU: 3}, 0.33, 3, GPU),
        (sliced(4), {GPU: 8}, 0.5, 0, None),
        ({f"{GPU}.replicas": "2"}, {GPU: 2}, 1, 0, None),
        ({f"{GPU}.sharing-strategy": "time-slicing", f"{GPU}.count": "2"}, {GPU: 4}, 0.5, 4, GPU),
        (sliced(2, "mps"), {f"{GPU}.shared": 2, GPU: 0}, 0.5, 2, f"{GPU}.shared"),
        (sliced(2), {f"{GPU}.shared": 2, GPU: 1}, 1, 1, GPU),
        (GKE, {GPU: 2}, 0.5, 2, GPU),
        (GKE, {GPU: 2}, 1, 0, None),
        ({}, MIXED, 0.1, 2, "nvidia.com/mig-1g.10gb"),
        ({}, MIXED, 0.25, 1, "nvidia.com/mig-3g.40gb"),
        ({}, MIXED, 0.5, 1, "nvidia.com/mig-4g.40gb"),
        ({}, MIXED, 1, 0, None),
        ({f"{GPU}.product": "NVIDIA-A30"}, {"nvidia.com/mig-2g.12gb": 2}, 0.5, 2, "nvidia.com/mig-2g.12gb"),
        (SINGLE, {GPU: 3}, 0.25, 3, GPU),
        (SINGLE, {GPU: 3}, 1, 0, None),
        ({"cloud.google.com/gke-gpu-partition-size": "1g.5gb"}, {GPU: 7}, 1, 0, None),
    ],
)
def test_what_a_gpu_amount_becomes(labels, resources, gpu, running, resource):
    sim = SimulatedCluster()
    sim.add_nodes(1, labels=labels, resources=resources)
    job = sim.job("job", 10, {"gpu": gpu})
    sim.plan()
    assert job.running == running
    grants = {
        (slot.grant.offer.resource, slot.grant.units) for each in sim.last.starts for slot in each.slots
    }
    assert grants == ({(resource, max(gpu, 1))} if running else set())
    assert sim.wait(job).reason == ("ClusterBusy" if running else "NeverFits")


def test_one_job_uses_nodes_that_share_in_different_ways():
    sim = SimulatedCluster()
    sim.add_nodes(1, labels=sliced(2), resources={f"{GPU}.shared": 2})
    sim.add_nodes(1, labels=GKE, resources={GPU: 4})
    sim.add_nodes(1, resources=MIXED | {GPU: 8})
    job = sim.job("job", 10, {"gpu": 0.5})
    sim.plan()
    assert job.nodes == {"node-1": 2, "node-2": 4, "node-3": 1}


@pytest.mark.parametrize(
    ("allowed", "nodes", "pods"),
    [
        ([1, 2, 4], [8], [4, 4]),
        (None, [8], [8]),
        ([1, 2, 4], [4, 2, 2], [2] * 4),
        ([1, 4], [3, 3, 3], [1] * 8),
    ],
)
def test_gpu_total_is_cut_into_the_fewest_equal_pods_that_fit(allowed, nodes, pods):
    sim = SimulatedCluster(gpusPerPod=allowed)
    for count in nodes:
        sim.add_nodes(1, resources={GPU: count})
    sim.group("group", {"gpuTotal": 8, "cpu": 1})
    sim.plan()
    assert [slot.gpus for slot in sim.last.starts[0].slots] == pods


def pod_on(labels, resources, bundle):
    sim = SimulatedCluster()
    sim.add_nodes(1, labels=labels, resources=resources)
    group = sim.group("group", bundle)
    sim.plan()
    if not group.running:
        return sim.wait(group).message
    (slot,), member = sim.last.starts[0].slots, Member(name="pod", bundle=0, node="node-1")
    launch = Launch(sim.workload([bundle]), "group", "uid", 1, {}, 0, [member])
    pod = trial_pod(launch, member, slot.gpus, slot.gpu_fraction)
    constrain(pod, group.shape, slot, [slot])
    return pod


CARD = {f"{GPU}.memory": "40960"}
RTX = {
    "cloud.google.com/gke-gpu-partition-size": "1g.24gb",
    "cloud.google.com/gke-accelerator": "nvidia-rtx-pro-6000",
}


@pytest.mark.parametrize(
    ("labels", "resources", "bundle", "resource", "fraction"),
    [
        ({}, MIXED, {"gpu": 0.25}, "nvidia.com/mig-3g.40gb", "1"),
        (SINGLE | sliced(2), {GPU: 6}, {"gpu": 0.1}, GPU, "0.5"),
        (RTX, {GPU: 4}, {"gpu": 0.25}, GPU, "1"),
        ({}, {"nvidia.com/mig-2g.48gb": 2}, {"gpu": 0.5}, "nvidia.com/mig-2g.48gb", "1"),
        ({}, {"nvidia.com/mig-7g.80gb": 1}, {"gpu": 1}, "nvidia.com/mig-7g.80gb", "1"),
        (CARD, MIXED | {GPU: 1}, {"gpuMemory": "10Gi"}, "nvidia.com/mig-1g.10gb", "1"),
        (CARD, MIXED | {GPU: 1}, {"gpuMemory": "11Gi"}, "nvidia.com/mig-3g.40gb", "1"),
        (
            {"nvidia.com/mig-1g.10gb.memory": "9856"},
            MIXED,
            {"gpuMemory": "10Gi"},
            "nvidia.com/mig-3g.40gb",
            "1",
        ),
        (CARD, {GPU: 1}, {"gpuMemory": "40Gi"}, GPU, "1"),
        (CARD | sliced(4, "mps"), {GPU: 4}, {"gpuMemory": "8Gi"}, GPU, "0.25"),
    ],
)
def test_what_a_pod_gets_and_may_use_of_it(labels, resources, bundle, resource, fraction):
    (container,) = pod_on(labels, resources, bundle)["spec"]["containers"]
    assert container["resources"]["limits"] == {resource: "1"}
    assert {"name": "TRIALYARD_GPU_FRACTION", "value": fraction} in container["env"]


@pytest.mark.parametrize(
    ("labels", "bundle", "cause"),
    [
        (CARD | sliced(2), {"gpuMemory": "1Gi"}, "no memory of their own"),
        (
            CARD,
            {"gpuMemory": "41Gi"},
            "needs 1 gpu or slice with 41Gi of memory. 1 of 1 node has at most 40Gi",
        ),
        (CARD, {"gpu": 2, "gpuMemory": "41Gi"}, "at most 40Gi"),
        ({}, {"gpuMemory": "1Gi"}, "no label nvidia.com/gpu.memory"),
        ({f"{GPU}.product": "A100-MIG-7g.40gb"}, {"gpu": 2}, "no whole gpu"),
        ({f"{GPU}.deploy.gpu-feature-discovery": "true"}, {"gpu": 1}, "has not labelled yet"),
    ],
)
def test_why_a_node_has_no_gpu_for_it(labels, bundle, cause):
    assert cause in pod_on(labels, {GPU: 2}, bundle)


def test_the_card_with_the_least_memory_that_is_enough_goes_first():
    sim = SimulatedCluster()
    for mebibytes in ("81920", "8192", "16384"):
        sim.add_nodes(1, labels={f"{GPU}.memory": mebibytes}, resources={GPU: 1})
    sim.add_nodes(1, resources={"nvidia.com/mig-3g.40gb": 1})
    sim.job("job", 4, {"gpuMemory": "10Gi"})
    sim.plan()
    assert [start.slots[0].node for start in sim.last.starts] == ["node-3", "node-4", "node-1"]


def test_in_a_pool_that_shares_an_unlabelled_node_is_not_taken_for_whole():
    sim = SimulatedCluster(gpuSharing={"kind": "timeSlicing", "replicas": 2})
    sim.add_nodes(1, resources={GPU: 2})
    sim.add_nodes(1, labels=sliced(1, "none"), resources={GPU: 2})
    job = sim.job("job", 4, {"gpu": 1})
    sim.plan()
    assert job.nodes == {"node-2": 2}


@pytest.mark.parametrize(
    ("labels", "own_shm", "host_ipc"),
    [
        (sliced(2), True, None),
        (sliced(2, "mps"), False, None),
        (GKE | {"cloud.google.com/gke-gpu-sharing-strategy": "mps"}, False, True),
    ],
)
def test_a_pod_reaches_the_mps_daemon(labels, own_shm, host_ipc):
    spec = pod_on(labels, {GPU: 2}, {"gpu": 0.5})["spec"]
    assert any(each["mountPath"] == "/dev/shm" for each in spec["containers"][0]["volumeMounts"]) is own_shm
    assert spec.get("hostIPC") is host_ipc


def test_a_toleration_that_admission_adds_follows_the_real_pods_resource(monkeypatch):
    def admitted(*arguments):
        pod = sample_of(*arguments)
        pod["spec"]["tolerations"] = [{"key": GPU, "operator": "Exists", "effect": "NoSchedule"}]
        return pod

    monkeypatch.setattr("tests.placement.simulated_cluster.sample_of", admitted)
    sim, shared = SimulatedCluster(), f"{GPU}.shared"
    for resource, taint in ((GPU, GPU), (shared, GPU), (shared, shared)):
        sim.add_nodes(
            1, labels=sliced(2), resources={resource: 2}, taints=[{"key": taint, "effect": "NoSchedule"}]
        )
    job = sim.job("job", 6, {"gpu": 0.5})
    sim.plan()
    assert job.nodes == {"node-1": 2, "node-3": 2}


def placeholder(sim, bundle, offers):
    (pod,) = placeholder_pods(
        sim.workload([bundle]), sim.shape([bundle]), sim.config.pools[0], offers, 0, "pause", None
    )
    return pod["spec"]


def test_a_placeholder_for_a_whole_gpu_keeps_off_slices():
    sim = SimulatedCluster()
    for labels in (sliced(2), GKE, SINGLE, {f"{GPU}.memory": "16384"}, sliced(1, "none")):
        sim.add_nodes(1, labels=CARD | labels, resources={GPU: 2})
    for bundle, taking in (({"gpu": 1}, [3, 4]), ({"gpuMemory": "40Gi"}, [4])):
        spec = placeholder(sim, bundle, sim.ledger.nodes.gpu_slices("default"))
        assert [at for at in range(5) if not rules_of(spec).bar(sim.ledger.nodes.node(at))] == taking
        assert "runAsUser" not in spec["securityContext"]


def test_a_placeholder_asks_hami_for_a_part_of_a_card():
    spec = placeholder(SimulatedCluster(), {"gpu": 0.3}, gpus.declared_offers(GpuSharing(kind="hami")))
    limits = {GPU: "1", f"{GPU}mem-percentage": "30", f"{GPU}cores": "30"}
    assert spec["containers"][0]["resources"]["limits"] == limits


def cpu(amount, **fields):
    return {"name": "main", "resources": {"requests": {"cpu": amount}}, **fields}


INFEASIBLE = {"conditions": [{"type": "PodResizePending", "status": "True", "reason": "Infeasible"}]}
SIDECAR = {"containers": [{"name": "other"}], "initContainers": [cpu(1, restartPolicy="Always")]}


@pytest.mark.parametrize(
    ("spec", "status", "charged"),
    [
        ({"containers": [cpu(64)]}, {"containerStatuses": [cpu(1)]}, 64),
        ({"containers": [cpu(64)]}, {"containerStatuses": [cpu(1)], **INFEASIBLE}, 1),
        (
            {"containers": [cpu(64)]},
            {"containerStatuses": [cpu(1, allocatedResources={"cpu": 2})], **INFEASIBLE},
            2,
        ),
        (SIDECAR, {"initContainerStatuses": [cpu(3)]}, 3),
        ({"containers": [cpu(1)], "resources": cpu(2)["resources"]}, cpu(4), 4),
        ({"containers": [cpu(1)], "resources": cpu(64)["resources"]}, cpu(4, **INFEASIBLE), 4),
    ],
)
def test_a_pod_that_is_being_resized_is_charged_as_the_scheduler_charges_it(spec, status, charged):
    assert dict(charge_of({"spec": spec, "status": status}).requests)["cpu"] == charged * 1000


def test_a_node_with_other_slices_than_kueue_admitted_is_not_said_to_have_too_small_ones():
    sim = SimulatedCluster()
    sim.add_nodes(1, resources={"nvidia.com/mig-3g.40gb": 2})
    job = sim.job("job", 1, {"gpu": 0.25})
    job.shape = assign(job.shape, 0, [Assignment(1, ("nvidia.com/mig-2g.20gb", 1))]).shape
    sim.plan()
    assert "other gpus than the nvidia.com/mig-2g.20gb that Kueue admitted" in sim.wait(job).message


def test_a_quota_on_one_gpu_resource_leaves_the_others_to_be_used():
    sim = SimulatedCluster()
    sim.add_nodes(1, labels=sliced(4), resources={GPU: 4})
    sim.add_nodes(1, resources={"nvidia.com/mig-3g.40gb": 2})
    sim.add_quota(**{f"requests.{GPU}": 1})
    job = sim.job("job", 4, {"gpu": 0.25})
    sim.plan()
    assert (job.nodes, sim.wait(job).reason) == ({"node-1": 1, "node-2": 2}, "Quota")
