import pytest

from tests.placement.simulated_cluster import GPU, ZONE, SimulatedCluster, sliced
from trialyard.placement.volumes import Claim, read_claim

LICENSE = "example.com/license"


def wait_of(sim, job):
    sim.plan()
    wait = sim.wait(job)
    return wait.reason, wait.message


def test_cluster_busy_says_who_holds_the_room():
    sim = SimulatedCluster()
    for node in sim.add_nodes(4):
        sim.add_pod(node, daemon=True, cpu="500m")
    sim.job("earlier", 1, {"cpu": 2}, namespace="others")
    sim.plan()
    assert wait_of(sim, sim.job("job", 15, {"cpu": 2})) == (
        "ClusterBusy",
        "12 trials wait: each needs 2 cpu, and the most free on any of 4 nodes is 1.5 cpu. "
        "Of the 16 cpu there, this job holds 6, other jobs 2 and other pods 2."
        " You are below your share of 8 of 16 CPUs: your namespace holds 6.",
    )


def test_fragmented_strict_pack():
    sim = SimulatedCluster()
    sim.add_nodes(12, cpu=8)
    for number, node in enumerate(sim.add_nodes(8, 8, labels=sliced(2), resources={GPU: 4, LICENSE: 4})):
        sim.add_pod(node, cpu=4 if number == 2 else 6)
    bundles = [{"cpu": 1, "gpu": 0.5, "resources": {LICENSE: 2}}, {"cpu": 2, "count": 2}]
    group = sim.group("group", *bundles, strategy="StrictPack")
    assert wait_of(sim, group) == (
        "Fragmented",
        "StrictPack needs 5 cpu, 0.5 gpu and 2 example.com/license on one node. 12 of 20 nodes have no gpu; "
        "on the other 8 the most free is 4 cpu (node-15). It fits now under Pack.",
    )
    assert [(row.count, row.lacks, row.free) for row in sim.wait(group).nodes] == [
        (8, "5 cpu", "2-4 cpu, 2 gpu, 4 example.com/license"),
        (12, "has no gpu", "8 cpu, 0 gpu, 0 example.com/license"),
    ]


def test_a_group_is_busy_not_fragmented_when_the_total_falls_short():
    sim = SimulatedCluster()
    for node in sim.add_nodes(2):
        sim.add_pod(node, cpu=2)
    reason, message = wait_of(sim, sim.group("group", {"name": "worker", "cpu": 2, "count": 3}))
    assert reason == "ClusterBusy" and "room for 2 of the 3 pods of worker (2 cpu each)" in message


def test_no_node_has_both():
    sim = SimulatedCluster()
    sim.add_nodes(1, cpu=8, memory="1Gi")
    sim.add_nodes(1, cpu=1, memory="8Gi")
    reason, message = wait_of(sim, sim.group("group", {"cpu": 2, "memory": "2Gi"}))
    assert reason == "NeverFits"
    assert "8 cpu (node-1) and 8Gi memory (node-2), but no node has all it needs" in message


def test_too_few_zones():
    sim = SimulatedCluster()
    sim.add_nodes(3, labels={ZONE: "a"})
    sim.add_nodes(1)
    group = sim.group("group", {"cpu": 1, "count": 2}, strategy="StrictSpread", topologyKey=ZONE)
    reason, message = wait_of(sim, group)
    assert reason == "NeverFits"
    assert f"needs 2 values of {ZONE}" in message and f"1 of 4 nodes has no label {ZONE}" in message


def test_a_strictly_spread_job_waits_for_its_own_trials():
    sim = SimulatedCluster()
    sim.add_nodes(2)
    reason, message = wait_of(sim, sim.job("job", 3, {"cpu": 1}, placement={"strategy": "StrictSpread"}))
    assert reason == "ClusterBusy" and "2 of 2 nodes have a trial of this job (StrictSpread)" in message


def test_quota_gives_its_numbers():
    sim = SimulatedCluster()
    sim.add_nodes(2)
    sim.add_quota(cpu=5)
    reason, message = wait_of(sim, sim.job("job", 4, {"cpu": 2}))
    assert reason == "Quota"
    assert message.startswith("2 trials wait: each needs 2 of cpu, and ResourceQuota budget has 1 of 5 left.")


def test_a_pod_that_the_quota_knows_of_first_is_not_told_of_twice():
    sim = SimulatedCluster()
    sim.add_nodes(2)
    sim.add_quota(cpu=5)
    job = sim.job("job", 4, {"cpu": 2})
    sim.plan()
    sim.add_quota(cpu=5, used={"cpu": 2})
    assert "has 1 of 5 left" in wait_of(sim, job)[1]


def test_a_missing_claim_starts_nothing():
    sim = SimulatedCluster()
    sim.add_nodes(1)
    job = sim.job("job", 1, {"cpu": 1}, storage={"claimName": "data"})
    reason, message = wait_of(sim, job)
    assert (reason, job.running) == ("Unschedulable", 0) and '"data" not found' in message


@pytest.mark.parametrize(
    ("modes", "volume", "waits"),
    [
        (["ReadOnlyMany"], {}, True),
        (["ReadWriteMany"], {"nfs": {"readOnly": True}}, True),
        (["ReadWriteMany"], {"csi": {"readOnly": True}}, True),
        (["ReadWriteMany"], {"mountOptions": ["hard", "ro"]}, True),
        (["ReadOnlyMany", "ReadWriteMany"], {"csi": {"readOnly": False}}, False),
    ],
)
def test_storage_that_is_read_only_starts_nothing_but_a_data_set_may_be(modes, volume, waits):
    sim = SimulatedCluster()
    sim.add_nodes(1)
    sim.volumes.claims["team", "data"] = read_claim({"spec": {"accessModes": modes, "volumeName": "disk"}})
    sim.volumes.put_volume("disk", {"metadata": {}, "spec": volume})
    data_set = {"spec": {"volumes": [{"name": "set", "persistentVolumeClaim": {"claimName": "data"}}]}}
    reader = sim.job("reader", 1, {"cpu": 1}, podTemplate=data_set)
    writer = sim.job("writer", 1, {"cpu": 1}, storage={"claimName": "data"})
    sim.plan()
    assert (reader.running, writer.waiting) == (1, waits)
    assert not waits or "claim data is read-only" in sim.wait(writer).message


def test_the_table_is_bounded_and_counts_every_node():
    sim = SimulatedCluster()
    for number in range(200):
        sim.add_nodes(1, taints=[{"key": f"taint-{number % 40}", "value": "tenant", "effect": "NoSchedule"}])
    job = sim.job("job", 1, {"cpu": 1})
    _, message = wait_of(sim, job)
    rows = sim.wait(job).nodes
    assert len(rows) == 12 and sum(row.count for row in rows) == 200
    assert len(message) < 400 and "tenant" not in sim.wait(job).model_dump_json()


def test_an_unrelated_pod_changes_no_word():
    sim = SimulatedCluster()
    sim.add_nodes(2, resources={GPU: 1})
    (plain,) = sim.add_nodes(1)
    job = sim.job("job", 3, {"cpu": 1, "gpu": 1})
    before = wait_of(sim, job)
    sim.add_pod(plain, cpu=1)
    sim.add_pod("node-1", memory="1Gi")
    assert wait_of(sim, job) == before


@pytest.mark.parametrize(
    ("strategy", "cpu", "reason", "told"),
    [
        ("Pack", 3, "NeverFits", "needs 6 cpu on one node, and the most free on any of 2 nodes is 4 cpu"),
        ("Spread", 2, "ClusterBusy", "needs 4 cpu on one node, and the most free on any of 2 nodes is 3 cpu"),
        ("StrictSpread", 1, "NeverFits", "but claim data can be used on one node only"),
    ],
)
def test_a_group_with_a_read_write_once_claim_lacks_room_on_one_node(strategy, cpu, reason, told):
    sim = SimulatedCluster()
    for node in sim.add_nodes(2):
        sim.add_pod(node, cpu=1)
    sim.volumes.claims["team", "data"] = Claim(None, one_node=True, one_pod=False)
    group = sim.group("group", {"cpu": cpu, "count": 2}, strategy=strategy, storage={"claimName": "data"})
    found, message = wait_of(sim, group)
    assert found == reason and told in message


@pytest.mark.parametrize(
    ("bundles", "strategy", "doubted"),
    [([{"cpu": 3}, {"cpu": 2}], "Pack", False), ([{"cpu": 3}, {"cpu": 2}], "StrictSpread", True)],
)
def test_together_says_when_its_count_may_be_too_low(bundles, strategy, doubted):
    sim = SimulatedCluster()
    sim.add_nodes(100)
    reason, message = wait_of(sim, sim.job("job", 70, *bundles, together=70, strategy=strategy))
    assert reason == "NeverFits" and ("more may fit" in message) == doubted
