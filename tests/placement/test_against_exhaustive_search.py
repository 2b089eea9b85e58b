import random
from collections import Counter

from tests.placement import exhaustive
from tests.placement.simulated_cluster import SimulatedCluster
from trialyard.placement import packing


def world_of(machines):
    sim = SimulatedCluster()
    for each in machines:
        taints = exhaustive.NO_SCHEDULE * each.tainted
        sim.add_nodes(1, each.cpu, f"{each.memory}Gi", each.labels, each.resources, taints=taints)
        sim.add_pod(each.name, cpu=each.busy_cpu)
    return sim


def assert_sound(job, template, machines):
    by_name = {each.name: each for each in machines}
    pods = [pod for trial in job.trials.values() for pod in trial.pods]
    assert exhaustive.has_room(
        [template["bundles"][pod.bundle] for pod in pods], [by_name[pod.node] for pod in pods]
    )
    for trial in job.trials.values():
        assert exhaustive.is_whole(template, [pod.bundle for pod in trial.pods])
        assert exhaustive.keeps_strategy(template, [by_name[pod.node] for pod in trial.pods])


def test_a_group_starts_exactly_when_some_assignment_exists():
    outcomes = Counter()
    packing.pack.cache_clear()
    for seed in range(700):
        rng = random.Random(seed)
        machines, template = exhaustive.random_machines(rng), exhaustive.random_template(rng, 5)
        sim = world_of(machines)
        fields = {key: template[key] for key in ("strategy", "topologyKey")}
        group = sim.group("group", *template["bundles"], **fields)
        sim.plan()

        fits = next(exhaustive.assignments(template, machines), None) is not None
        assert group.running == fits, seed
        assert_sound(group, template, machines)
        outcomes[template["strategy"], fits] += 1
        if not fits:
            for machine in machines:
                machine.busy_cpu = 0
            ever = next(exhaustive.assignments(template, machines), None) is not None
            wait = sim.wait(group)
            assert wait.reason in (("ClusterBusy", "Fragmented") if ever else ("NeverFits",)), seed
            assert "cut short" not in wait.message
            assert sum(row.count for row in wait.nodes) == len(machines)
    # The cases are worth something only if they go both ways, and reach past the quick placement.
    assert len(outcomes) == 8 and min(outcomes.values()) > 15
    assert packing.pack.cache_info().misses > 15


def test_as_many_start_together_as_any_assignment_holds():
    counts = Counter()
    for seed in range(300):
        rng = random.Random(seed)
        machines, template = exhaustive.random_machines(rng, 3), exhaustive.random_template(rng, 2)
        if len(exhaustive.pods_of(template)) > 3:
            continue
        most = exhaustive.most_at_once(template, machines, 4)
        sim = world_of(machines)
        fields = {key: template[key] for key in ("strategy", "topologyKey")}
        job = sim.job("job", 0, *template["bundles"], **fields)
        promised = min(sim.planner.finder.fits_at_once(job.shape), 4)
        if template["strategy"] == "StrictSpread" and len(template["bundles"]) > 1:
            assert min(most, 1) <= promised <= most, seed
        else:
            assert promised == most, seed

        job.waiting = job.together = most + 1
        if most < 4:
            sim.plan()
            assert not job.running, seed
        job.waiting = job.together = promised
        sim.plan()
        assert job.running == promised, seed
        assert_sound(job, template, machines)
        counts[most] += 1
    assert len(counts) == 5


def test_a_search_that_is_cut_short_says_so():
    # Every pod is even and every node odd, so each node wastes a cpu; only trying shows it.
    sim = SimulatedCluster()
    sim.add_nodes(12, cpu=101)
    sizes = [*range(14, 62, 2), 76, 78, 80, 82]
    assert 12 * 100 < sum(sizes) <= 12 * 101
    group = sim.group("group", *({"cpu": size} for size in sizes))
    sim.plan()
    assert "cut short" in sim.wait(group).message
