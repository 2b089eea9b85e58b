import pytest

from tests.placement.world import GPU, World

ONE = {"cpu": 1}


def world_of(nodes=2, cpu=4, **pool):
    world = World(maxPriority=10, **pool)
    world.add_nodes(nodes, cpu=cpu)
    return world


def settle(world):
    """Lets victims and retired pods go until no more are chosen, and returns the reclaims."""
    taken = []
    for _ in range(20):
        reclaims = world.plan()
        if not reclaims and not world.ledger.leaving:
            return taken
        taken += reclaims
        world.remove_retired()
        for reclaim in reclaims:
            world.let_go(reclaim)
    raise AssertionError("preemption does not come to rest")


def turn_over(world, job, times):
    for _ in range(times):
        if job.trials:
            world.end(job)
            world.plan()


def test_fifo_serves_by_priority_then_by_age():
    world = world_of(policy="fifo")
    old, young, urgent = (
        world.job("old", 5, ONE),
        world.job("young", 5, ONE),
        world.job("urgent", 2, ONE, priority=1),
    )
    world.plan()
    assert (urgent.running, old.running, young.running) == (2, 5, 1)


@pytest.mark.parametrize(
    ("namespace", "named"), [("team", "for large,"), ("others", "for a job in another namespace,")]
)
def test_fifo_keeps_room_for_its_head_and_says_who_that_is(namespace, named):
    world = world_of(policy="fifo")
    first = world.job("first", 2, {"cpu": 3})
    world.plan()
    large, small = (
        world.group("large", {"cpu": 4, "count": 2}, namespace=namespace),
        world.job("small", 9, ONE),
    )
    world.plan()
    wait = world.wait(small)
    assert wait.reason == "Queued" and named in wait.message
    turn_over(world, first, 2)
    assert (large.running, small.running) == (1, 0)


def test_fifo_gives_away_what_its_head_cannot_use():
    world = world_of(policy="fifo")
    world.add_nodes(1, cpu=2, resources={GPU: 1})
    world.group("never", {"cpu": 64})
    world.job("gpus", 5, {"cpu": 2, "gpu": 1})
    threes, small = world.job("threes", 9, {"cpu": 3}), world.job("small", 9, ONE)
    world.plan()
    assert (threes.running, small.running) == (2, 2)


def test_fair_share_is_between_namespaces_first_and_weighted():
    world = world_of(cpu=12, weights={"heavy": 2})
    jobs = [world.job(name, 99, ONE, namespace=name[:-2]) for name in ("light-1", "light-2", "heavy-1")]
    world.plan()
    assert [job.running for job in jobs] == [4, 4, 16]


def test_fair_share_goes_by_the_dominant_resource():
    # The example of the paper that introduced dominant resource fairness.
    world = World()
    world.add_nodes(1, cpu=9, memory="18Gi")
    a, b = world.job("a", 9, {"cpu": 1, "memory": "4Gi"}), world.job("b", 9, {"cpu": 3, "memory": "1Gi"})
    world.plan()
    assert (a.running, b.running) == (3, 2)


@pytest.mark.parametrize("cpu", [1, 4])
def test_without_preemption_a_second_job_reaches_half_as_trials_end(cpu):
    world = world_of(nodes=4)
    first = world.job("first", 999, ONE)
    world.plan()
    second = world.job("second", 999, {"cpu": cpu})
    assert not world.plan()
    turn_over(world, first, 48)
    assert (first.running, second.running * cpu) == (8, 8)


def test_fair_share_holds_no_room_for_a_group_that_an_older_trial_keeps_out():
    world = world_of(nodes=1)
    world.group("long", {"cpu": 3})
    world.plan()
    world.group("large", {"cpu": 4})
    small = world.job("small", 99, ONE)
    world.plan()
    turn_over(world, small, 10)
    assert small.running == 1


@pytest.mark.parametrize("held_back_by", ["its size", "its quota", "its own trials"])
def test_a_namespace_that_could_not_use_the_room_starves_nobody(held_back_by):
    world = world_of()
    world.add_nodes(1, cpu=1, resources={"example.com/license": 99})
    if held_back_by == "its quota":
        world.add_quota("others", cpu=0)
    licensed = ONE | {"resources": {"example.com/license": 1}}
    bundle = {"its size": {"cpu": 64}, "its quota": ONE, "its own trials": licensed}[held_back_by]
    world.job("stuck", 9, bundle, namespace="others")
    small = world.job("small", 999, ONE)
    world.plan()
    large = world.group("large", {"cpu": 4})
    world.plan()
    turn_over(world, small, 30)
    assert large.running == 1


@pytest.mark.parametrize("warm", [False, True])
@pytest.mark.parametrize("policy", ["fifo", "fairshare"])
def test_small_trials_do_not_starve_a_group_of_quota(policy, warm):
    world = world_of(cpu=16, policy=policy)
    world.add_quota(cpu=4)
    small = world.job("small", 999, ONE)
    world.plan()
    large = world.group("large", {"cpu": 1, "count": 3})
    large.created = 0
    world.plan()
    assert world.wait(large).reason == "Quota"
    queued = set()
    for _ in range(8):
        world.end(small, warm=warm)
        world.plan()
        if world.wait(small).reason == "Queued":
            queued.add(world.wait(small).message)
        settle(world)
    assert (large.running, small.running) == (1, 1)
    assert queued and all("for large," in message for message in queued)


@pytest.mark.parametrize("policy", ["fifo", "fairshare"])
def test_no_quota_is_kept_for_a_job_that_could_not_use_it(policy):
    world = world_of(cpu=16, policy=policy)
    world.add_quota(cpu=8)
    world.group("too-large", {"cpu": 9})
    world.group("too-wide", {"cpu": 1, "count": 3}, strategy="StrictSpread")
    threes = world.job("threes", 99, {"cpu": 3})
    world.plan()
    small = world.job("small", 99, ONE)
    world.plan()
    assert (threes.running, small.running) == (2, 2)


@pytest.mark.parametrize("preemption", [False, True])
@pytest.mark.parametrize("policy", ["fifo", "fairshare"])
def test_quota_stays_kept_while_its_status_lags_behind_the_pods(policy, preemption):
    world = world_of(cpu=16, policy=policy, preemption=preemption)
    world.add_quota(cpu=4)
    small = world.job("small", 999, ONE)
    world.plan()
    large = world.group("large", {"cpu": 3}, priority=1)
    for reclaim in world.plan():
        world.let_go(reclaim)
    while small.running > 1:
        world.end(small)
    # The pods that are left are bookings here, so the status holds only those that went.
    for used in (3, 2, 1, 0):
        world.add_quota(cpu=4, used={"cpu": used})
        assert not world.plan()
    assert (large.running, small.running) == (1, 1)


def test_fifo_keeps_no_nodes_for_a_head_that_waits_for_quota():
    world = world_of(policy="fifo")
    world.add_quota(cpu=4)
    world.group("first", {"cpu": 2})
    world.plan()
    world.group("head", {"cpu": 4})
    outsider = world.job("outsider", 99, ONE, namespace="others")
    world.plan()
    assert outsider.running == 6


def test_preemption_takes_half_and_the_trials_that_lose_least():
    world = world_of(preemption=True)
    first = world.job("first", 99, ONE)
    world.plan()
    for age, trial in enumerate(first.trials.values()):
        trial.started -= age
    youngest = list(first.trials)[:4]
    second = world.job("second", 99, ONE, namespace="others")
    reclaims = world.plan()
    assert [each.trial for each in reclaims] == youngest and "second" not in reclaims[0].message
    assert not world.plan()
    for reclaim in reclaims:
        world.let_go(reclaim)
    assert not settle(world)
    assert (first.running, second.running) == (4, 4)


def test_preemption_takes_only_what_lets_the_group_start_and_holds_it():
    world = world_of(nodes=3, preemption=True)
    first = world.job("first", 99, ONE)
    world.plan()
    large = world.group("large", {"cpu": 4})
    reclaims = world.plan()
    assert len(reclaims) == 4 and len({first.trials[each.trial].pods[0].node for each in reclaims}) == 1
    for reclaim in reclaims:
        assert "held for it" in world.wait(large).message
        world.let_go(reclaim)
        assert not world.plan()
    assert (large.running, first.running) == (1, 8)


def test_a_group_larger_than_its_share_is_preempted_once_and_then_has_its_turn():
    world = world_of(preemption=True)
    large = world.group("large", {"cpu": 3, "count": 2})
    world.plan()
    small = world.job("small", 999, ONE)
    assert [each.owner for each in settle(world)] == ["large"]
    turn_over(world, small, 30)
    assert not settle(world)
    assert (large.running, small.running) == (1, 2)


def test_room_made_for_a_priority_goes_to_nobody_else():
    world = world_of(nodes=1, preemption=True)
    world.group("low", {"cpu": 4})
    world.plan()
    urgent = world.group("urgent", {"cpu": 4}, priority=1)
    (reclaim,) = world.plan()
    outsider = world.group("outsider", {"cpu": 4}, namespace="others")
    world.let_go(reclaim)
    assert not settle(world)
    assert (urgent.running, outsider.running) == (1, 0)


def test_priority_takes_nothing_from_another_namespaces_share():
    world = world_of(preemption=True)
    theirs, low = world.job("theirs", 99, ONE, namespace="others"), world.job("low", 99, ONE)
    world.plan()
    urgent = world.job("urgent", 99, ONE, priority=10)
    settle(world)
    assert (theirs.running, low.running, urgent.running) == (4, 0, 4)


def test_priority_preempts_for_quota_too():
    world = world_of(preemption=True)
    world.add_quota(cpu=3)
    low = world.job("low", 99, ONE)
    world.plan()
    urgent = world.group("urgent", {"cpu": 2}, priority=1)
    assert len(settle(world)) == 2
    assert (low.running, urgent.running) == (1, 1)


def test_nothing_is_taken_where_other_pods_keep_the_group_out():
    world = world_of(nodes=1, cpu=8, preemption=True)
    world.add_pod("node-1", cpu=5)
    world.job("first", 99, ONE)
    world.plan()
    world.group("large", {"cpu": 4}, priority=1)
    assert not world.plan()


@pytest.mark.parametrize(("policy", "left"), [("fairshare", 4), ("fifo", 2)])
def test_an_elastic_group_shrinks_from_the_top_and_grows_back(policy, left):
    world = world_of(policy=policy, preemption=True)
    elastic = world.group("elastic", {"cpu": 1, "count": 8, "minCount": 2})
    world.plan()
    (trial,) = elastic.trials.values()
    assert len(trial.pods) == 8
    job = world.job("job", 6, ONE)
    assert all(reclaim.pods for reclaim in settle(world))
    assert [pod.index for pod in trial.pods] == list(range(left))
    turn_over(world, job, 6)
    assert [pod.index for pod in trial.pods] == list(range(8))


def test_elastic_pods_go_before_whole_trials():
    world = world_of(preemption=True)
    world.job("plain", 4, ONE)
    world.group("elastic", {"cpu": 1, "count": 4, "minCount": 1})
    world.plan()
    world.group("late", ONE)
    (reclaim,) = world.plan()
    assert (reclaim.owner, len(reclaim.pods)) == ("elastic", 1)


def test_an_elastic_group_claims_its_whole_share_in_one_grace_period():
    world = world_of(preemption=True)
    world.job("first", 99, ONE)
    world.plan()
    elastic = world.group("elastic", {"cpu": 1, "count": 8, "minCount": 1})
    for reclaim in world.plan():
        world.let_go(reclaim)
    assert not world.plan()
    assert elastic.nodes.total() == 4


def test_an_elastic_group_grows_within_its_strategy():
    for strategy, loads in (("StrictPack", [4]), ("StrictSpread", [1, 1])):
        world = world_of()
        elastic = world.group("elastic", {"cpu": 1, "count": 8, "minCount": 1}, strategy=strategy)
        world.plan()
        assert list(elastic.nodes.values()) == loads


def test_a_warm_pod_takes_its_own_jobs_next_trial():
    world = world_of()
    job, other = world.job("job", 99, ONE), world.job("other", 99, ONE)
    world.plan()
    world.end(job, warm=True)
    (name,) = job.warm
    world.plan()
    assert [start.warm_pod for start in world.last.starts] == [name] and not world.last.retired
    assert job.running == other.running


@pytest.mark.parametrize("in_the_way_of", ["room", "quota"])
def test_only_the_warm_pods_in_the_way_yield(in_the_way_of):
    world = world_of(nodes=1, cpu=4 if in_the_way_of == "room" else 64)
    if in_the_way_of == "quota":
        world.add_quota(cpu=4)
    job = world.job("job", 4, ONE)
    world.plan()
    for _ in range(4):
        world.end(job, warm=True)
    group = world.group("group", {"cpu": 3})
    world.plan()
    assert len(world.last.retired) == 3
    job.waiting = 9
    world.remove_retired()
    world.plan()
    assert (group.running, job.running) == (1, 1)


def test_a_victim_that_never_leaves_is_given_up_on():
    world = world_of(preemption=True)
    world.job("first", 99, {"cpu": 2})
    world.plan()
    world.group("second", {"cpu": 2})
    (stuck,) = world.plan()
    world.now += world.last.again_in
    (other,) = world.plan()
    assert other.trial != stuck.trial


def test_a_long_cycle_is_cut_short_and_goes_on():
    world = world_of(nodes=5, cpu=100)
    job = world.job("job", 450, ONE)
    plan = world.planner.plan([job.demand()], world.now)
    assert (len(plan.starts), plan.again_in) == (200, 0)
