"""What a job gets with no `placement`."""

import pytest

from tests.placement.simulated_cluster import GPU, SimulatedCluster, sliced
from tests.placement.test_fitting import expression, started
from trialyard.api.tuningjob import TuningJobSpec
from trialyard.model.identity import fingerprint
from trialyard.placement.node_rules import PREFERRED

ONE_GPU, EIGHT_GPUS, SPREAD = {"cpu": 1, "gpu": 1}, {"cpu": 1, "gpu": 8}, {"strategy": "Spread"}


def four_nodes_of_eight(**pool):
    sim = SimulatedCluster(**pool)
    sim.add_nodes(4, cpu=64, resources={GPU: 8})
    return sim


@pytest.mark.parametrize(
    ("bundle", "fields"), [({"cpu": 1}, {}), ({"cpu": 1, "count": 2}, {"strategy": "Spread"})]
)
def test_cpu_trials_keep_off_gpu_nodes_while_others_have_room(bundle, fields):
    sim = SimulatedCluster()
    gpu_nodes, plain = sim.add_nodes(2, cpu=64, resources={GPU: 8}), sim.add_nodes(2)
    job = started(sim, bundle, trials=8 // bundle.get("count", 1), **fields)
    assert job.nodes == dict.fromkeys(plain, 4)
    sim.add_pod(gpu_nodes[1], **{GPU: 8})
    job.waiting = 2
    sim.plan()
    # Then it is the node whose GPUs are busy anyway.
    assert not job.waiting and job.nodes[gpu_nodes[1]] >= 2 and (fields or not job.nodes[gpu_nodes[0]])


@pytest.mark.parametrize("bundle", [ONE_GPU, {"resources": {GPU: 1}}])
def test_small_gpu_trials_fill_one_node_and_leave_the_others_whole(bundle):
    sim = four_nodes_of_eight()
    assert started(sim, bundle, trials=4).nodes == {"node-1": 4}
    assert started(sim, EIGHT_GPUS).running == 3


def test_best_fit_goes_by_free_gpus_whoever_holds_the_rest():
    sim = four_nodes_of_eight()
    for node, gpus, cpu in (("node-1", 2, 60), ("node-2", 7, 1), ("node-3", 6, 1)):
        sim.add_pod(node, cpu=cpu, **{GPU: gpus})
    assert started(sim, {"cpu": 1, "gpu": 2}, trials=1).nodes == {"node-3": 1}
    assert started(sim, ONE_GPU, trials=2).nodes == {"node-2": 1, "node-1": 1}


def test_a_job_stored_with_spread_keeps_it_and_its_fingerprint():
    assert set(started(four_nodes_of_eight(), ONE_GPU, trials=4, placement=SPREAD).nodes.values()) == {1}
    spec = {
        "objective": {"metric": "score", "mode": "max"},
        "parameters": [{"name": "x", "type": "float", "min": 0, "max": 1}],
        "maxTrials": 4,
        "trialTemplate": {"image": "train", "bundles": [ONE_GPU]},
    }
    new, stored = (TuningJobSpec.model_validate(spec | more) for more in ({}, {"placement": SPREAD}))
    assert new.placement.strategy is None and fingerprint("job", new) == fingerprint("job", stored)


def test_twenty_nodes_of_ten_cpus_are_spread_over_and_filled():
    sim = SimulatedCluster()
    sim.add_nodes(20, cpu=10)
    job = started(sim, {"cpu": 1}, trials=40)
    assert list(job.nodes.values()) == [2] * 20
    job.waiting = 999
    sim.plan()
    assert list(job.nodes.values()) == [10] * 20 and sim.planner.fits_at_once(job.shape) == 200


def test_a_large_trial_is_told_that_the_gpus_are_in_pieces():
    sim = four_nodes_of_eight()
    started(sim, ONE_GPU, trials=4, placement=SPREAD)
    wait = sim.wait(started(sim, EIGHT_GPUS, trials=1))
    assert wait.reason == "Fragmented"
    assert "28 gpu are free in all, but in pieces on 4 nodes. Packing the smaller" in wait.message


@pytest.mark.parametrize(("large", "small"), [(1, 21), (2, 14), (40, 0)])
def test_fifo_keeps_one_node_for_each_large_trial_and_gives_away_the_rest(large, small):
    sim = four_nodes_of_eight(policy="fifo")
    first = started(sim, ONE_GPU, trials=4, placement=SPREAD)
    waiting, behind = sim.job("large", large, EIGHT_GPUS), sim.job("small", 99, ONE_GPU)
    sim.plan()
    assert behind.running == small and sim.wait(behind).reason == "Queued"
    sim.end(first)
    sim.plan()
    assert waiting.nodes == {"node-1": 1}


def test_preferred_nodes_fill_first_by_their_weight():
    sim = SimulatedCluster()
    _, good, best = (sim.add_nodes(2, labels={"disk": disk}) for disk in ("hdd", "ssd", "nvme"))
    preferred = [
        {"weight": weight, "preference": expression("disk", "In", disk)}
        for disk, weight in (("ssd", 1), ("nvme", 2))
    ]
    template = {"spec": {"affinity": {"nodeAffinity": {PREFERRED: preferred}}}}
    job = started(sim, {"cpu": 1}, trials=10, podTemplate=template)
    assert job.nodes == dict.fromkeys(best, 4) | dict.fromkeys(good, 1)
    assert started(sim, {"cpu": 1}, podTemplate=template).running == 14


def test_quarters_take_quarter_slices_first():
    sim = SimulatedCluster()
    halves = sim.add_nodes(2, cpu=64, labels=sliced(2), resources={GPU: 2})
    quarters = sim.add_nodes(2, cpu=64, labels=sliced(4), resources={GPU: 8})
    job = started(sim, {"cpu": 1, "gpu": 0.25}, trials=17)
    assert job.nodes == dict.fromkeys(quarters, 8) | {halves[0]: 1}


@pytest.mark.parametrize(
    ("pool", "told"), [({}, "set the pool's"), ({"scaleUpTrials": 1}, "Placeholders ask")]
)
def test_a_pool_with_no_nodes_names_scale_up_trials(pool, told):
    sim = SimulatedCluster(**pool)
    message = sim.wait(started(sim, {"cpu": 1})).message
    assert "has no nodes" in message and "scaleUpTrials" in message and told in message


def test_a_tiny_fraction_is_not_worded_as_nothing():
    sim = four_nodes_of_eight()
    assert "needs 0.0004 gpu" in sim.wait(started(sim, {"gpu": 0.0004})).message


@pytest.mark.parametrize(
    ("nodes", "bundles", "trials"),
    [
        # A node takes 7+3 or 5+5, so two trials fill three nodes to the brim.
        ([(30, 10)], [{"cpu": 7}, {"cpu": 5}, {"cpu": 3}], 20),
        # The 6 must go beside a 4, and the two 5s together: one trial on two nodes.
        ([(60, 10)], [{"cpu": 6}, {"cpu": 5, "count": 2}, {"cpu": 4}], 30),
        # Only 4+3+3 fills a node, where taking the 4s first would leave 2 on each.
        ([(40, 10)], [{"cpu": 4, "count": 2}, {"cpu": 3, "count": 4}], 20),
    ],
)
def test_unlike_bundles_are_counted_in_full_and_as_many_start_together(nodes, bundles, trials):
    sim = SimulatedCluster()
    for count, cpu in nodes:
        sim.add_nodes(count, cpu=cpu)
    job = sim.job("job", trials, *bundles, together=trials)
    assert sim.planner.fits_at_once(job.shape) == trials
    sim.plan()
    assert job.running == trials and sim.ledger.free["cpu"].min() == 0
