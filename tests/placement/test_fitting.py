from collections import Counter

import pytest

from tests.placement.world import GPU, ZONE, World, sliced
from trialyard.placement.quota import read_quota
from trialyard.placement.rules import REQUIRED
from trialyard.placement.volumes import Claim, read_reach


def started(world, *bundles, trials=100, **fields):
    job = world.job(f"job-{len(world.jobs)}", trials, *bundles, **fields)
    world.plan()
    return job


def zoned(*sizes):
    world = World()
    for zone, nodes in enumerate(sizes):
        world.add_nodes(nodes, labels={ZONE: f"zone-{zone}"})
    return world


def zones_of(world, job):
    table = world.ledger.nodes
    return Counter(table.node(table.position[node]).labels[ZONE] for node in job.nodes.elements())


def affinity(*terms):
    return {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": list(terms)}}}}


def expression(key, operator, *values, kind="matchExpressions"):
    return {kind: [{"key": key, "operator": operator, "values": list(values)}]}


@pytest.mark.parametrize(
    ("strategy", "loads"), [("Spread", [2] * 20), ("Pack", [10] * 4), ("StrictSpread", [1] * 20)]
)
def test_between_trials_by_node(strategy, loads):
    world = World()
    world.add_nodes(20, cpu=10)
    assert (
        list(started(world, {"cpu": 1}, trials=40, placement={"strategy": strategy}).nodes.values()) == loads
    )


@pytest.mark.parametrize(("strategy", "loads"), [("Spread", [3, 3]), ("Pack", [6]), ("StrictSpread", [1, 1])])
def test_between_trials_by_zone(strategy, loads):
    world = zoned(5, 2)
    job = started(world, {"cpu": 1}, trials=6, placement={"strategy": strategy, "topologyKey": ZONE})
    assert list(zones_of(world, job).values()) == loads


def test_pack_uses_few_nodes_and_spread_many():
    for strategy, loads in (("Pack", [2, 8]), ("Spread", [2, 2, 2, 2, 2])):
        world = World()
        world.add_nodes(4, cpu=2)
        world.add_nodes(1, cpu=8)
        job = started(world, {"cpu": 1, "count": 10}, trials=1, strategy=strategy)
        assert sorted(job.nodes.values()) == loads


def test_pack_keeps_to_one_zone_where_it_can():
    world = zoned(1, 3)
    job = started(world, {"cpu": 3, "count": 3}, trials=1, topologyKey=ZONE)
    assert zones_of(world, job) == {"zone-1": 3}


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
    world = World()
    world.add_nodes(1, taints=[{"key": "soft", "effect": "PreferNoSchedule"}])
    world.add_nodes(1, labels={"disk": "ssd", "cores": "16"})
    world.add_nodes(1, taints=[{"key": "team", "value": "a", "effect": "NoExecute"}])
    world.add_nodes(1, unschedulable=True)
    assert set(started(world, {"cpu": 1}, podTemplate={"spec": spec}).nodes) == {f"node-{n}" for n in nodes}


def test_a_node_belongs_to_the_first_pool_that_selects_it():
    world = World([{"name": "fast", "nodeSelector": {"disk": "ssd"}}, {"name": "default"}])
    fast, slow = world.add_nodes(1, labels={"disk": "ssd"}), world.add_nodes(1)
    assert list(started(world, {"cpu": 1}).nodes) == slow
    assert list(started(world, {"cpu": 1}, pool="fast").nodes) == fast


def test_pod_slots_host_ports_and_sidecars_take_room():
    sidecar = {"name": "side", "image": "side", "resources": {"requests": {"cpu": 1}}}
    port = {"name": "trial", "ports": [{"containerPort": 80, "hostPort": 80}]}
    for containers, pods, running in (([], 3, 6), ([sidecar], 110, 4), ([port], 110, 2)):
        world = World()
        world.add_nodes(2, resources={"pods": pods})
        assert started(world, {"cpu": 1}, podTemplate={"spec": {"containers": containers}}).running == running


def test_a_trial_without_gpus_leaves_gpu_nodes_for_last():
    world = World()
    world.add_nodes(1, resources={GPU: 1})
    plain = world.add_nodes(1)
    assert list(started(world, {"cpu": 1}, trials=4, placement={"strategy": "Pack"}).nodes) == plain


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
    world = zoned(2, 1)
    world.volumes.claims["team", "data"] = Claim("disk", one_node=False, one_pod=False)
    world.volumes.reach["disk"] = read_reach(volume)
    assert zones_of(world, started(world, {"cpu": 1}, storage={"claimName": "data"})) == {"zone-1": 4}


def test_read_write_once_takes_the_roomiest_node_or_the_one_in_use():
    for user, expected in ((None, {"node-2": 8}), ("node-1", {"node-1": 4})):
        world = World()
        world.add_nodes(1, cpu=4)
        world.add_nodes(1, cpu=8)
        world.volumes.claims["team", "data"] = Claim(None, one_node=True, one_pod=False)
        if user:
            world.add_pod(
                user, namespace="team", spec={"volumes": [{"persistentVolumeClaim": {"claimName": "data"}}]}
            )
        job = started(world, {"cpu": 1}, storage={"claimName": "data"})
        assert job.nodes == expected
        assert "ReadWriteOnce" in job.shape.note and "ReadWriteOnce" in world.wait(job).message


def test_read_write_once_pod_runs_one_trial_at_a_time():
    world = zoned(2)
    world.volumes.claims["team", "data"] = Claim(None, one_node=False, one_pod=True)
    job = started(world, {"cpu": 1}, storage={"claimName": "data"})
    assert job.running == world.planner.finder.fits_at_once(job.shape) == 1
    assert "while another pod has it" in world.wait(job).message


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
    world = World()
    world.add_nodes(1, cpu=8, labels=sliced(8), resources={GPU: 8})
    world.ledger.quotas.put("team", read_quota({"metadata": {"name": "budget"}, "spec": spec}))
    assert started(world, {"cpu": 1, "memory": "1Gi", "gpu": 0.1, "count": 2}).running == running


def test_a_refused_node_is_avoided_for_a_while():
    world = zoned(2)
    world.planner.finder.refuse("job-0", "node-1", "0/2 nodes are available", world.now)
    job = started(world, {"cpu": 4}, trials=2)
    assert job.nodes == {"node-2": 1}
    wait = world.wait(job)
    assert wait.reason == "Unschedulable" and "0/2 nodes are available" in wait.message
    world.now += world.last.again_in
    world.plan()
    assert job.running == 2


def test_many_trials_of_unlike_bundles_are_counted_without_placing_each():
    world = World()
    world.add_nodes(100, cpu=8, resources={GPU: 4})
    world.add_nodes(200, cpu=8)
    shape = world.shape([{"cpu": 2, "gpu": 1}, {"cpu": 2, "count": 2}], placement={})
    assert world.planner.finder.fits_at_once(shape) == 400
