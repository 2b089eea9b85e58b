import pytest

from tests.placement.simulated_cluster import GPU, SimulatedCluster

ONE = {"cpu": 1}


def cluster_of(nodes=2, cpu=4, **pool):
    sim = SimulatedCluster(maxPriority=10, **pool)
    sim.add_nodes(nodes, cpu=cpu)
    return sim


def settle(sim):
    """Lets victims and retired pods go until no more are chosen, and returns the reclaims."""
    taken = []
    for _ in range(20):
        reclaims = sim.plan()
        if not reclaims and not sim.ledger.leaving:
            return taken
        taken += reclaims
        sim.remove_retired()
        for reclaim in reclaims:
            sim.let_go(reclaim)
    raise AssertionError("preemption does not come to rest")


def turn_over(sim, job, times):
    for _ in range(times):
        if job.trials:
            sim.end(job)
            sim.plan()


def test_fifo_serves_by_priority_then_by_age():
    sim = cluster_of(policy="fifo")
    old, young, urgent = (
        sim.job("old", 5, ONE),
        sim.job("young", 5, ONE),
        sim.job("urgent", 2, ONE, priority=1),
    )
    sim.plan()
    assert (urgent.running, old.running, young.running) == (2, 5, 1)


@pytest.mark.parametrize(
    ("namespace", "named"), [("team", "for large,"), ("others", "for a job in another namespace,")]
)
def test_fifo_keeps_room_for_its_head_and_says_who_that_is(namespace, named):
    sim = cluster_of(policy="fifo")
    first = sim.job("first", 2, {"cpu": 3})
    sim.plan()
    large, small = (
        sim.group("large", {"cpu": 4, "count": 2}, namespace=namespace),
        sim.job("small", 9, ONE),
    )
    sim.plan()
    wait = sim.wait(small)
    assert wait.reason == "Queued" and named in wait.message
    turn_over(sim, first, 2)
    assert (large.running, small.running) == (1, 0)


def test_fifo_gives_away_what_its_head_cannot_use():
    sim = cluster_of(policy="fifo")
    sim.add_nodes(1, cpu=2, resources={GPU: 1})
    sim.group("never", {"cpu": 64})
    sim.job("gpus", 5, {"cpu": 2, "gpu": 1})
    threes, small = sim.job("threes", 9, {"cpu": 3}), sim.job("small", 9, ONE)
    sim.plan()
    assert (threes.running, small.running) == (2, 2)


def test_fair_share_is_between_namespaces_first_and_weighted():
    sim = cluster_of(cpu=12, weights={"heavy": 2})
    jobs = [sim.job(name, 99, ONE, namespace=name[:-2]) for name in ("light-1", "light-2", "heavy-1")]
    sim.plan()
    assert [job.running for job in jobs] == [4, 4, 16]


def test_fair_share_goes_by_the_dominant_resource():
    # The example of the paper that introduced dominant resource fairness.
    sim = SimulatedCluster()
    sim.add_nodes(1, cpu=9, memory="18Gi")
    a, b = sim.job("a", 9, {"cpu": 1, "memory": "4Gi"}), sim.job("b", 9, {"cpu": 3, "memory": "1Gi"})
    sim.plan()
    assert (a.running, b.running) == (3, 2)


@pytest.mark.parametrize("cpu", [1, 4])
def test_without_preemption_a_second_job_reaches_half_as_trials_end(cpu):
    sim = cluster_of(nodes=4)
    first = sim.job("first", 999, ONE)
    sim.plan()
    second = sim.job("second", 999, {"cpu": cpu})
    assert not sim.plan()
    turn_over(sim, first, 48)
    assert (first.running, second.running * cpu) == (8, 8)


def test_fair_share_holds_no_room_for_a_group_that_an_older_trial_keeps_out():
    sim = cluster_of(nodes=1)
    sim.group("long", {"cpu": 3})
    sim.plan()
    sim.group("large", {"cpu": 4})
    small = sim.job("small", 99, ONE)
    sim.plan()
    turn_over(sim, small, 10)
    assert small.running == 1


@pytest.mark.parametrize("held_back_by", ["its size", "its quota", "its own trials"])
def test_a_namespace_that_could_not_use_the_room_starves_nobody(held_back_by):
    sim = cluster_of()
    sim.add_nodes(1, cpu=1, resources={"example.com/license": 99})
    if held_back_by == "its quota":
        sim.add_quota("others", cpu=0)
    licensed = ONE | {"resources": {"example.com/license": 1}}
    bundle = {"its size": {"cpu": 64}, "its quota": ONE, "its own trials": licensed}[held_back_by]
    sim.job("stuck", 9, bundle, namespace="others")
    small = sim.job("small", 999, ONE)
    sim.plan()
    large = sim.group("large", {"cpu": 4})
    sim.plan()
    turn_over(sim, small, 30)
    assert large.running == 1


@pytest.mark.parametrize("warm", [False, True])
@pytest.mark.parametrize("policy", ["fifo", "fairshare"])
def test_small_trials_do_not_starve_a_group_of_quota(policy, warm):
    sim = cluster_of(cpu=16, policy=policy)
    sim.add_quota(cpu=4)
    small = sim.job("small", 999, ONE)
    sim.plan()
    large = sim.group("large", {"cpu": 1, "count": 3})
    large.created = 0
    sim.plan()
    assert sim.wait(large).reason == "Quota"
    queued = set()
    for _ in range(8):
        sim.end(small, warm=warm)
        sim.plan()
        if sim.wait(small).reason == "Queued":
            queued.add(sim.wait(small).message)
        settle(sim)
    assert (large.running, small.running) == (1, 1)
    assert queued and all("for large," in message for message in queued)


@pytest.mark.parametrize("policy", ["fifo", "fairshare"])
def test_no_quota_is_kept_for_a_job_that_could_not_use_it(policy):
    sim = cluster_of(cpu=16, policy=policy)
    sim.add_quota(cpu=8)
    sim.group("too-large", {"cpu": 9})
    sim.group("too-wide", {"cpu": 1, "count": 3}, strategy="StrictSpread")
    threes = sim.job("threes", 99, {"cpu": 3})
    sim.plan()
    small = sim.job("small", 99, ONE)
    sim.plan()
    assert (threes.running, small.running) == (2, 2)


@pytest.mark.parametrize("preemption", [False, True])
@pytest.mark.parametrize("policy", ["fifo", "fairshare"])
def test_quota_stays_kept_while_its_status_lags_behind_the_pods(policy, preemption):
    sim = cluster_of(cpu=16, policy=policy, preemption=preemption)
    sim.add_quota(cpu=4)
    small = sim.job("small", 999, ONE)
    sim.plan()
    large = sim.group("large", {"cpu": 3}, priority=1)
    for reclaim in sim.plan():
        sim.let_go(reclaim)
    while small.running > 1:
        sim.end(small)
    # The pods that are left are bookings here, so the status holds only those that went.
    for used in (3, 2, 1, 0):
        sim.add_quota(cpu=4, used={"cpu": used})
        assert not sim.plan()
    assert (large.running, small.running) == (1, 1)


def test_fifo_keeps_no_nodes_for_a_head_that_waits_for_quota():
    sim = cluster_of(policy="fifo")
    sim.add_quota(cpu=4)
    sim.group("first", {"cpu": 2})
    sim.plan()
    sim.group("head", {"cpu": 4})
    outsider = sim.job("outsider", 99, ONE, namespace="others")
    sim.plan()
    assert outsider.running == 6


def test_preemption_takes_half_and_the_trials_that_lose_least():
    sim = cluster_of(preemption=True)
    first = sim.job("first", 99, ONE)
    sim.plan()
    for age, trial in enumerate(first.trials.values()):
        trial.started -= age
    youngest = list(first.trials)[:4]
    second = sim.job("second", 99, ONE, namespace="others")
    reclaims = sim.plan()
    assert [each.trial for each in reclaims] == youngest and "second" not in reclaims[0].message
    assert not sim.plan()
    for reclaim in reclaims:
        sim.let_go(reclaim)
    assert not settle(sim)
    assert (first.running, second.running) == (4, 4)


def test_preemption_takes_only_what_lets_the_group_start_and_holds_it():
    sim = cluster_of(nodes=3, preemption=True)
    first = sim.job("first", 99, ONE)
    sim.plan()
    large = sim.group("large", {"cpu": 4})
    reclaims = sim.plan()
    assert len(reclaims) == 4 and len({first.trials[each.trial].pods[0].node for each in reclaims}) == 1
    for reclaim in reclaims:
        assert "held for it" in sim.wait(large).message
        sim.let_go(reclaim)
        assert not sim.plan()
    assert (large.running, first.running) == (1, 8)


def test_a_group_larger_than_its_share_is_preempted_once_and_then_has_its_turn():
    sim = cluster_of(preemption=True)
    large = sim.group("large", {"cpu": 3, "count": 2})
    sim.plan()
    small = sim.job("small", 999, ONE)
    assert [each.owner for each in settle(sim)] == ["large"]
    turn_over(sim, small, 30)
    assert not settle(sim)
    assert (large.running, small.running) == (1, 2)


def test_room_made_for_a_priority_goes_to_nobody_else():
    sim = cluster_of(nodes=1, preemption=True)
    sim.group("low", {"cpu": 4})
    sim.plan()
    urgent = sim.group("urgent", {"cpu": 4}, priority=1)
    (reclaim,) = sim.plan()
    outsider = sim.group("outsider", {"cpu": 4}, namespace="others")
    sim.let_go(reclaim)
    assert not settle(sim)
    assert (urgent.running, outsider.running) == (1, 0)


def test_priority_takes_nothing_from_another_namespaces_share():
    sim = cluster_of(preemption=True)
    theirs, low = sim.job("theirs", 99, ONE, namespace="others"), sim.job("low", 99, ONE)
    sim.plan()
    urgent = sim.job("urgent", 99, ONE, priority=10)
    settle(sim)
    assert (theirs.running, low.running, urgent.running) == (4, 0, 4)


def test_priority_preempts_for_quota_too():
    sim = cluster_of(preemption=True)
    sim.add_quota(cpu=3)
    low = sim.job("low", 99, ONE)
    sim.plan()
    urgent = sim.group("urgent", {"cpu": 2}, priority=1)
    assert len(settle(sim)) == 2
    assert (low.running, urgent.running) == (1, 1)


def test_nothing_is_taken_where_other_pods_keep_the_group_out():
    sim = cluster_of(nodes=1, cpu=8, preemption=True)
    sim.add_pod("node-1", cpu=5)
    sim.job("first", 99, ONE)
    sim.plan()
    sim.group("large", {"cpu": 4}, priority=1)
    assert not sim.plan()


@pytest.mark.parametrize(("policy", "left"), [("fairshare", 4), ("fifo", 2)])
def test_an_elastic_group_shrinks_from_the_top_and_grows_back(policy, left):
    sim = cluster_of(policy=policy, preemption=True)
    elastic = sim.group("elastic", {"cpu": 1, "count": 8, "minCount": 2})
    sim.plan()
    (trial,) = elastic.trials.values()
    assert len(trial.pods) == 8
    job = sim.job("job", 6, ONE)
    assert all(reclaim.pods for reclaim in settle(sim))
    assert [pod.index for pod in trial.pods] == list(range(left))
    turn_over(sim, job, 6)
    assert [pod.index for pod in trial.pods] == list(range(8))


def test_elastic_pods_go_before_whole_trials():
    sim = cluster_of(preemption=True)
    sim.job("plain", 4, ONE)
    sim.group("elastic", {"cpu": 1, "count": 4, "minCount": 1})
    sim.plan()
    sim.group("late", ONE)
    (reclaim,) = sim.plan()
    assert (reclaim.owner, len(reclaim.pods)) == ("elastic", 1)


def test_an_elastic_group_claims_its_whole_share_in_one_grace_period():
    sim = cluster_of(preemption=True)
    sim.job("first", 99, ONE)
    sim.plan()
    elastic = sim.group("elastic", {"cpu": 1, "count": 8, "minCount": 1})
    for reclaim in sim.plan():
        sim.let_go(reclaim)
    assert not sim.plan()
    assert elastic.nodes.total() == 4


def test_an_elastic_group_grows_within_its_strategy():
    for strategy, loads in (("StrictPack", [4]), ("StrictSpread", [1, 1])):
        sim = cluster_of()
        elastic = sim.group("elastic", {"cpu": 1, "count": 8, "minCount": 1}, strategy=strategy)
        sim.plan()
        assert list(elastic.nodes.values()) == loads


def test_a_warm_pod_takes_its_own_jobs_next_trial():
    sim = cluster_of()
    job, other = sim.job("job", 99, ONE), sim.job("other", 99, ONE)
    sim.plan()
    sim.end(job, warm=True)
    (name,) = job.warm
    sim.plan()
    assert [start.warm_pod for start in sim.last.starts] == [name] and not sim.last.retired
    assert job.running == other.running


@pytest.mark.parametrize("in_the_way_of", ["room", "quota"])
def test_only_the_warm_pods_in_the_way_yield(in_the_way_of):
    sim = cluster_of(nodes=1, cpu=4 if in_the_way_of == "room" else 64)
    if in_the_way_of == "quota":
        sim.add_quota(cpu=4)
    job = sim.job("job", 4, ONE)
    sim.plan()
    for _ in range(4):
        sim.end(job, warm=True)
    group = sim.group("group", {"cpu": 3})
    sim.plan()
    assert len(sim.last.retired) == 3
    job.waiting = 9
    sim.remove_retired()
    sim.plan()
    assert (group.running, job.running) == (1, 1)


def test_a_victim_that_never_leaves_is_given_up_on():
    sim = cluster_of(preemption=True)
    sim.job("first", 99, {"cpu": 2})
    sim.plan()
    sim.group("second", {"cpu": 2})
    (stuck,) = sim.plan()
    sim.now += sim.last.again_in
    (other,) = sim.plan()
    assert other.trial != stuck.trial


def test_a_long_cycle_is_cut_short_and_goes_on():
    sim = cluster_of(nodes=5, cpu=100)
    job = sim.job("job", 450, ONE)
    plan = sim.planner.plan([job.demand()], sim.now)
    assert (len(plan.starts), plan.again_in) == (200, 0)
