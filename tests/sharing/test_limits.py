"""A pool's limits, and what a waiting job is told of its pool."""

import random
from collections import Counter
from dataclasses import replace

import pytest

from tests.placement.simulated_cluster import GPU, SimulatedCluster, sliced
from trialyard.api.config import Config
from trialyard.sharing.occupancy import occupancy_of

ONE = {"cpu": 1, "gpu": 1}


def gpus(nodes=3, **pool):
    sim = SimulatedCluster(**pool)
    sim.add_nodes(nodes, cpu=64, resources={GPU: 8})
    return sim


def test_a_namespace_stops_at_its_limit_beside_free_room():
    sim = gpus(limits={"vision": {"gpu": 8}, "*": {"gpu": 4}, "free": {}})
    jobs = [sim.job(name, 10, ONE, namespace=name) for name in ("vision", "speech", "free")]
    no_gpus = sim.job("cpus", 3, {"cpu": 1}, namespace="speech")
    huge = sim.group("huge", {"gpu": 5}, namespace="robots")
    sim.plan()

    assert [job.running for job in (*jobs, no_gpus)] == [8, 4, 10, 3]
    assert sim.wait(jobs[1]).reason == sim.wait(huge).reason == "Limit"
    assert sim.wait(jobs[1]).message.startswith(
        "6 trials wait: pool default allows namespace speech 4 gpu, of which it holds 4, and a trial needs 1."
    )
    assert "4 gpu, and a trial needs 5. Ask for less" in sim.wait(huge).message


def test_slices_elastic_pods_and_gpus_asked_for_by_name_all_count():
    sim = gpus(1, limits={"*": {"gpu": 2.5}})
    sim.add_nodes(1, cpu=64, labels=sliced(2), resources={GPU: 16})
    halves = sim.job("halves", 10, {"gpu": 0.5}, namespace="a")
    elastic = sim.group("elastic", {"gpu": 1, "count": 6, "minCount": 1}, namespace="b")
    sim.plan()
    assert (halves.running, elastic.nodes.total()) == (5, 2)

    sim = gpus(limits={"*": {"gpu": 2}})
    by_name = sim.job("by-name", 10, {"resources": {GPU: 1}})
    sim.plan()
    assert by_name.running == 2


def test_a_limit_counts_only_its_own_pool():
    pools = [
        {"name": "big", "nodeSelector": {"big": "yes"}},
        {"name": "default", "limits": {"*": {"cpu": 2}}},
    ]
    sim = gpus(1, pools=pools)
    sim.add_nodes(1, cpu=8, labels={"big": "yes"})
    jobs = [sim.job(pool, 5, {"cpu": 1}, pool=pool) for pool in ("big", "default")]
    sim.plan()
    assert [job.running for job in jobs] == [5, 2]


def test_a_warm_pod_holds_its_part_of_the_limit_until_another_job_needs_it():
    sim = gpus(limits={"*": {"gpu": 2}})
    first = sim.job("first", 2, ONE)
    sim.plan()
    sim.end(first, warm=True)
    second = sim.job("second", 1, ONE)
    sim.plan()
    assert (second.running, len(sim.last.retired)) == (0, 1)
    sim.remove_retired()
    sim.plan()
    assert second.running == 1


def test_a_lowered_limit_stops_nothing_and_is_reached_as_trials_end():
    sim = gpus()
    job = sim.job("job", 6, ONE)
    sim.plan()
    job.waiting = 100
    sim.planner.configure(Config(pools=[{"name": "default", "limits": {"team": {"gpu": 2}}}]))
    running = []
    for _ in range(6):
        sim.end(job, warm=True)
        sim.plan()
        sim.remove_retired()
        running.append(job.running)
    assert running == [5, 4, 3, 2, 2, 2]


def test_at_its_limit_a_namespace_preempts_only_its_own_lower_priority():
    sim = gpus(1, limits={"a": {"gpu": 2}}, preemption=True, maxPriority=1)
    sim.job("low", 2, ONE, namespace="a")
    sim.plan()
    sim.job("other", 6, ONE, namespace="b")
    sim.plan()
    sim.job("high", 1, ONE, namespace="a", priority=1)
    assert [reclaim.owner for reclaim in sim.plan()] == ["low"]


@pytest.mark.parametrize("policy", ["fairshare", "fifo"])
@pytest.mark.parametrize("seed", range(4))
def test_no_limit_is_ever_passed_and_no_job_starves_under_one(policy, seed):
    rng, limits = random.Random(seed), {"a": 4, "b": 7, "c": 12}
    sim = gpus(2, policy=policy, preemption=seed % 2 == 0, limits={k: {"gpu": v} for k, v in limits.items()})
    size, ends, victims = {"endless": 1}, {}, []
    sim.job("endless", 10**6, ONE, namespace="a").created = 10**9
    for tick in range(600):
        if tick < 40 and rng.random() < 0.4:
            name = f"job{tick}"
            size[name] = rng.choice([1, 2, 4])
            sim.job(name, rng.randint(1, 5), {"gpu": size[name]}, namespace=rng.choice("abc"))
        for reclaim in (each for each in victims if each.owner in sim.jobs):
            sim.let_go(reclaim)
        for job in list(sim.jobs.values()):
            for trial in list(job.trials):
                if ends.setdefault(trial, tick + rng.randint(1, 6)) <= tick:
                    sim.end(job, trial, warm=job.name == "endless")
        sim.remove_retired()
        victims, held = sim.plan(), Counter()
        for job in sim.jobs.values():
            held[job.shape.namespace] += size[job.name] * (len(job.trials) + len(job.warm))
        assert held <= Counter(limits)
        if tick > 40 and len(sim.jobs) == 1:
            return
    raise AssertionError(f"{list(sim.jobs)} never ended")


def test_a_job_is_told_its_share_and_no_name_from_another_namespace():
    sim = gpus(weights={"secret": 5})
    theirs = sim.job("hidden", 100, ONE, namespace="secret")
    mine = sim.job("mine", 100, ONE)
    sim.plan()
    plan = sim.planner.plan([theirs.demand(), replace(mine.demand(), preemptions=21)], sim.now)
    message = plan.waits["mine"]().message
    assert "You are at your share, 4 of 24 GPUs; preempted 21 times." in message
    assert "secret" not in message and "hidden" not in message

    late = sim.job("late", 5, ONE, namespace="new")
    sim.plan()
    assert "You are below your share of 3.429 of 24 GPUs: your namespace holds 0." in sim.wait(late).message
    assert "above your share of 17.143 of 24 GPUs: your namespace holds 20." in sim.wait(theirs).message


def test_a_job_alone_in_its_pool_hears_nothing_of_shares():
    sim = gpus()
    job = sim.job("job", 100, ONE)
    sim.plan()
    assert "share" not in sim.wait(job).message
    second = sim.job("second", 1, ONE)
    sim.plan()
    assert "below your share of 12 of 24 GPUs: this job holds 0" in sim.wait(second).message


def test_a_job_that_fits_no_node_is_told_of_a_pool_in_which_it_would_run():
    others = {"closed": {"namespaces": ["x"]}, "capped": {"limits": {"*": {"gpu": 1}}}}
    others |= {"fours": {"gpusPerPod": [4]}, "open": {}}
    pools = [{"name": name, "nodeSelector": {"pool": name}, **rest} for name, rest in others.items()]
    sim = SimulatedCluster([*pools, {"name": "default"}])
    sim.add_nodes(1)
    for name in others:
        sim.add_nodes(1, labels={"pool": name}, resources={GPU: 4})
    two, nine = sim.job("two", 1, {"gpu": 2}), sim.job("nine", 1, {"gpu": 9})
    sim.plan()
    assert sim.wait(two).reason == "NeverFits"
    assert sim.wait(two).message.endswith(
        "Its pool is default; it would fit in pool open, with `pool: open`."
    )
    assert sim.wait(nine).message.endswith(
        "Its pool is default, and it would fit no other that is open to it."
    )


def test_a_timeout_above_the_pools_is_refused():
    sim = gpus(maxTrialTimeout="48h", maxReportTimeout="1h")
    assert sim.shape([ONE], timeout="2d", reportTimeout="60m").cuts
    refusal = sim.shape([ONE], timeout="3d")
    assert refusal.message == "timeout: 3d is too long; pool default allows at most 48h (maxTrialTimeout)"
    assert "maxReportTimeout" in sim.shape([ONE], reportTimeout="61m").message


def test_under_a_cordon_shares_sum_to_one_and_a_drained_node_has_no_free_slot():
    sim = gpus(4)
    jobs = [sim.job(name, 16, ONE, namespace=name) for name in "ab"]
    sim.plan()
    cordoned = SimulatedCluster()
    cordoned.add_nodes(1, cpu=64, resources={GPU: 8}, unschedulable=True)
    sim.ledger.put_node("node-1", cordoned.ledger.nodes.node(0))

    def occupancy():
        return occupancy_of(sim.planner, [job.demand() for job in jobs])

    assert [share for _, share in occupancy().shares.values()] == [0.5, 0.5]
    for job in jobs:
        for trial in [each for each in job.trials.values() if each.pods[0].node == "node-1"]:
            sim.end(job, trial.name)
    assert sum(share for _, share in occupancy().shares.values()) == pytest.approx(1)
    assert [occupancy().gpu_slots["node-1", state] for state in ("used", "free")] == [0, 0]
