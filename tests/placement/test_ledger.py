import random

import pytest

from tests.placement.simulated_cluster import GPU, SimulatedCluster, sliced
from trialyard.placement.charge import charge_of
from trialyard.placement.pods import Use, read_pod
from trialyard.sharing.pool_cycle import PoolCycle


def container(cpu, side="requests", **fields):
    return {"name": f"c{cpu}", "resources": {side: {"cpu": cpu}}, **fields}


SIDECAR = {"restartPolicy": "Always"}


@pytest.mark.parametrize(
    ("spec", "millicores"),
    [
        ({"containers": [container(1), container("500m")]}, 1500),
        ({"containers": [container(2, "limits")]}, 2000),
        ({"containers": [container(1)], "initContainers": [container(3), container(2)]}, 3000),
        ({"containers": [container(1)], "initContainers": [container(2, **SIDECAR)]}, 3000),
        ({"containers": [container(1)], "initContainers": [container(2, **SIDECAR), container(3)]}, 5000),
        ({"containers": [container(1)], "initContainers": [container(4), container(2, **SIDECAR)]}, 4000),
        ({"containers": [container(1)], "overhead": {"cpu": "250m"}}, 1250),
        ({"containers": [container(1)], "resources": {"requests": {"cpu": 4}}, "overhead": {"cpu": 1}}, 5000),
    ],
)
def test_effective_requests(spec, millicores):
    assert dict(charge_of({"spec": spec}).requests) == {"cpu": millicores, "pods": 1}


def test_a_pod_being_shrunk_in_place_still_holds_its_old_size():
    status = {"containerStatuses": [{"name": "c1", "resources": {"requests": {"cpu": "3"}}}]}
    assert dict(charge_of({"spec": {"containers": [container(1)]}, "status": status}).requests)["cpu"] == 3000


@pytest.mark.parametrize(
    ("metadata", "node", "status", "running"),
    [
        ({}, "node-1", {"phase": "Running"}, 1),
        ({"deletionTimestamp": "2026-01-01T00:00:00Z"}, "node-1", {"phase": "Running"}, 1),
        ({}, "node-1", {"phase": "Succeeded"}, 4),
        ({}, "node-1", {"phase": "Failed"}, 4),
        ({}, None, {"phase": "Pending"}, 4),
        ({}, None, {"phase": "Pending", "nominatedNodeName": "node-1"}, 1),
        ({"labels": {"trialyard.dev/owner": "x", "trialyard.dev/role": "placeholder"}}, "node-1", {}, 4),
    ],
)
def test_which_pods_hold_room(metadata, node, status, running):
    sim = SimulatedCluster()
    sim.add_nodes(1, cpu=4)
    pod = {"metadata": metadata, "spec": {"nodeName": node, "containers": [container(3)]}, "status": status}
    sim.ledger.put_pod("others", "pod", read_pod(pod))
    job = sim.job("job", 9, {"cpu": 1})
    sim.plan()
    assert job.running == running


def test_a_booking_gives_way_to_its_pod_and_is_counted_once():
    sim = SimulatedCluster()
    sim.add_nodes(1, cpu=4)
    job = sim.job("job", 1, {"cpu": 3})
    sim.plan()
    (slot,), name = sim.last.starts[0].slots, next(iter(job.trials.values())).pods[0].name
    metadata = {
        "labels": {"trialyard.dev/owner": "job", "trialyard.dev/role": "trial"},
        "annotations": {"trialyard.dev/planned-node": "node-1"},
    }
    sim.ledger.put_pod("team", name, read_pod({"metadata": metadata, "spec": {"containers": [container(3)]}}))
    assert not sim.ledger.release(slot)
    assert sim.ledger.free["cpu"][0] == 1000
    sim.ledger.put_pod("team", name, None)
    assert sim.ledger.free["cpu"][0] == 4000


def test_nothing_is_left_after_any_order_of_events():
    rng, sim = random.Random(1), SimulatedCluster()
    ledger, pods = sim.ledger, []
    pods += [sim.add_pod(f"node-{number}", cpu=1) for number in (200, 201)]
    job = sim.job("job", 0, {"cpu": 1, "gpu": 0.5})
    nodes = []
    for _ in range(400):
        match rng.randrange(6):
            case 0:
                nodes += sim.add_nodes(2, labels=sliced(2), resources={GPU: 4})
            case 1 if nodes:
                ledger.put_node(rng.choice(nodes), None)
            case 2 if nodes:
                pods.append(sim.add_pod(rng.choice(nodes), daemon=rng.random() < 0.5, cpu=1))
            case 3 if job.trials:
                job.waiting += 1
                sim.end(job, warm=rng.random() < 0.5)
            case _:
                job.waiting += 1
                sim.plan()
        held = sum(ledger.held[use]["cpu"] for use in Use)
        assert (ledger.free["cpu"] + held == ledger.allocatable["cpu"]).all()
    for name in nodes:
        ledger.put_node(name, None)
    for name in [*job.warm, *(pod.name for trial in job.trials.values() for pod in trial.pods)]:
        ledger.put_pod("team", name, None)
    for name in pods:
        ledger.put_pod("others", name, None)
    assert not any(
        row.any() for per_node in (ledger.free, *ledger.held.values()) for row in per_node.values()
    )
    assert not (ledger.nodes.position or ledger.accounts or ledger.warm or ledger.leaving)


@pytest.mark.parametrize("raises", [False, True])
def test_a_plan_that_raises_or_is_given_back_leaves_nothing_booked(raises, monkeypatch):
    sim = SimulatedCluster()
    sim.add_nodes(1, cpu=4)
    job = sim.job("job", 1, {"cpu": 1})
    sim.plan()
    job.waiting = 3
    sim.end(job, warm=True)
    if raises:
        monkeypatch.setattr(PoolCycle, "_finish", lambda _: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            sim.plan()
    else:
        for start in sim.planner.plan([job.demand()], sim.now).starts:
            sim.planner.release(start)
    assert (sim.ledger.free["cpu"][0], len(sim.ledger.warm)) == (3000, 1)
