import pytest

from tests.placement.simulated_cluster import GPU, SimulatedCluster, sliced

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
    for gpus in nodes:
        sim.add_nodes(1, resources={GPU: gpus})
    sim.group("group", {"gpuTotal": 8, "cpu": 1})
    sim.plan()
    assert [slot.gpus for slot in sim.last.starts[0].slots] == pods
