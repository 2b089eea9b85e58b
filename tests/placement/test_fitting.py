from collections import Counter

import pytest

from tests.placement.simulated_cluster import GPU, ZONE, SimulatedCluster, sliced
from trialyard.placement.node_rules import REQUIRED
from trialyard.placement.quota import read_quota
from trialyard.placement.volumes import Claim, read_reach


def started(sim, *bundles, trials=100, **fields):
    job = sim.job(f"job-{len(sim.jobs)}", trials, *bundles, **fields)
    sim.plan()
    return job


def zoned(*sizes):
    sim = SimulatedCluster()
    for zone, nodes in enumerate(sizes):
        sim.add_nodes(nodes, labels={ZONE: f"zone-{zone}"})
    return sim


def zones_of(sim, job):
    table = sim.ledger.nodes
    return Counter(table.node(table.position[node]).labels[ZONE] for node in job.nodes.elements())


def affinity(*terms):
    return {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": list(terms)}}}}


def expression(key, operator, *values, kind="matchExpressions"):
    return {kind: [{"key": key, "operator": operator, "values": list(values)}]}


@pytest.mark.parametrize(
    ("strategy", "loads"), [("Spread", [2] * 20), ("Pack", [10] * 4), ("StrictSpread", [1] * 20)]
)
def test_between_trials_by_node(strategy, loads):
    sim = SimulatedCluster()
    sim.add_nodes(20, cpu=10)
    assert list(started(sim, {"cpu": 1}, trials=40, placement={"strategy": strategy}).nodes.values()) == loads


@pytest.mark.parametrize(("strategy", "loads"), [("Spread", [3, 3]), ("Pack", [6]), ("StrictSpread", [1, 1])])
def test_between_trials_by_zone(strategy, loads):
    sim = zoned(5, 2)
    job = started(sim, {"cpu": 1}, trials=6, placement={"strategy": strategy, "topologyKey": ZONE})
    assert list(zones_of(sim, job).values()) == loads


def test_pack_uses_few_nodes_and_spread_many():
    for strategy, loads in (("Pack", [2, 8]), ("Spread", [2, 2, 2, 2, 2])):
        sim = SimulatedCluster()
        sim.add_nodes(4, cpu=2)
        sim.add_nodes(1, cpu=8)
        job = started(sim, {"cpu": 1, "count": 10}, trials=1, strategy=strategy)
        assert sorted(job.nodes.values()) == loads


def test_pack_keeps_to_one_zone_where_it_can():
    sim = zoned(1, 3)
    job = started(sim, {"cpu": 3, "count": 3}, trials=1, topologyKey=ZONE)
    assert zones_of(sim, job) == {"zone-1": 3}


@pytest.mark.parametrize(
    ("spec", "nodes"),
    [
        ({}, {1, 2}),
        ({"nodeSelector": {"disk": "ssd"}}, {2}),
        ({"tolerations": [{"key": "team", "value": "a"}]}, {1, 2, 3}),
        ({"tolerations": [{"key": "team", "value": "b"}]}, {1, 2}),
        ({"tolerations": [{"operator": "Exists"}]}, {1, 2, 3, 4}),
        (affinity(expression("disk", "NotIn", "ssd")), {1}),
        (affinity(expression("cores", "Gt", "8")), {2}),
        (
            affinity(
                expression("cores", "Lt", "8"),
                expression("metadata.name", "In", "node-1", kind="matchFields"),
            ),
            {1},
        ),
    ],
)
def test_selectors_affinity_taints_and_cordons(spec, nodes):
    sim = SimulatedCluster()
    sim.add_nodes(1, taints=[{"key": "soft", "effect": "PreferNoSchedule"}])
    sim.add_nodes(1, labels={"disk": "ssd", "cores": "16"})
    sim.add_nodes(1, taints=[{"key": "team", "value": "a", "effect": "NoExecute"}])
    sim.add_nodes(1, unschedulable=True)
    assert set(started(sim, {"cpu": 1}, podTemplate={"spec": spec}).nodes) == {f"node-{n}" for n in nodes}


def test_a_node_belongs_to_the_first_pool_that_selects_it():
    sim = SimulatedCluster([{"name": "fast", "nodeSelector": {"disk": "ssd"}}, {"name": "default"}])
    fast, slow = sim.add_nodes(1, labels={"disk": "ssd"}), sim.add_nodes(1)
    assert list(started(sim, {"cpu": 1}).nodes) == slow
    assert list(started(sim, {"cpu": 1}, pool="fast").nodes) == fast


def test_pod_slots_host_ports_and_sidecars_take_room():
    sidecar = {"name": "side", "image": "side", "resources": {"requests": {"cpu": 1}}}
    port = {"name": "trial", "ports": [{"containerPort": 80, "hostPort": 80}]}
    for containers, pods, running in (([], 3, 6), ([sidecar], 110, 4), ([port], 110, 2)):
        sim = SimulatedCluster()
        sim.add_nodes(2, resources={"pods": pods})
        assert started(sim, {"cpu": 1}, podTemplate={"spec": {"containers": containers}}).running == running


def test_a_trial_without_gpus_leaves_gpu_nodes_for_last():
    sim = SimulatedCluster()
    sim.add_nodes(1, resources={GPU: 1})
    plain = sim.add_nodes(1)
    assert list(started(sim, {"cpu": 1}, trials=4, placement={"strategy": "Pack"}).nodes) == plain


@pytest.mark.parametrize(
    "volume",
    [
        {
            "metadata": {},
            "spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": [expression(ZONE, "In", "zone-1")]}}},
        },
        {"metadata": {"labels": {ZONE: "zone-1__zone-7"}}, "spec": {}},
    ],
)
def test_a_volume_holds_trials_to_its_zone(volume):
    sim = zoned(2, 1)
    sim.volumes.claims["team", "data"] = Claim("disk", one_node=False, one_pod=False)
    sim.volumes.reach["disk"] = read_reach(volume)
    assert zones_of(sim, started(sim, {"cpu": 1}, storage={"claimName": "data"})) == {"zone-1": 4}


def test_read_write_once_takes_the_roomiest_node_or_the_one_in_use():
    for user, expected in ((None, {"node-2": 8}), ("node-1", {"node-1": 4})):
        sim = SimulatedCluster()
        sim.add_nodes(1, cpu=4)
        sim.add_nodes(1, cpu=8)
        sim.volumes.claims["team", "data"] = Claim(None, one_node=True, one_pod=False)
        if user:
            sim.add_pod(
                user, namespace="team", spec={"volumes": [{"persistentVolumeClaim": {"claimName": "data"}}]}
            )
        job = started(sim, {"cpu": 1}, storage={"claimName": "data"})
        assert job.nodes == expected
        assert "ReadWriteOnce" in job.shape.note and "ReadWriteOnce" in sim.wait(job).message


def test_read_write_once_pod_runs_one_trial_at_a_time():
    sim = zoned(2)
    sim.volumes.claims["team", "data"] = Claim(None, one_node=False, one_pod=True)
    job = started(sim, {"cpu": 1}, storage={"claimName": "data"})
    assert job.running == sim.planner.finder.fits_at_once(job.shape) == 1
    assert "while another pod has it" in sim.wait(job).message


@pytest.mark.parametrize(
    ("spec", "running"),
    [
        ({"hard": {"cpu": "5"}}, 2),
        ({"hard": {"pods": "7"}}, 3),
        ({"hard": {"limits.memory": "2Gi"}}, 1),
        ({"hard": {f"requests.{GPU}": "3"}}, 1),
        ({"hard": {"services": "0"}}, 0),
        ({"hard": {"pods": "0"}, "scopes": ["BestEffort"]}, 4),
        ({"hard": {"pods": "0"}, "scopes": ["NotTerminating"]}, 0),
    ],
)
def test_a_quota_admits_only_whole_groups(spec, running):
    sim = SimulatedCluster()
    sim.add_nodes(1, cpu=8, labels=sliced(8), resources={GPU: 8})
    sim.ledger.quotas.put("team", read_quota({"metadata": {"name": "budget"}, "spec": spec}))
    assert started(sim, {"cpu": 1, "memory": "1Gi", "gpu": 0.1, "count": 2}).running == running


def test_many_trials_of_unlike_bundles_are_counted_without_placing_each():
    sim = SimulatedCluster()
    sim.add_nodes(100, cpu=8, resources={GPU: 4})
    sim.add_nodes(200, cpu=8)
    shape = sim.shape([{"cpu": 2, "gpu": 1}, {"cpu": 2, "count": 2}], placement={})
    assert sim.planner.finder.fits_at_once(shape) == 400
