"""One job with trials of different sizes."""

import pytest

from tests.sharing.test_policies import ONE, cluster_of, settle

TWO = {"cpu": 2}


def test_an_owner_has_one_share_however_many_shapes():
    sim = cluster_of(nodes=1, cpu=12)
    shapes = [sim.job(f"a{size}", 99, ONE | {"memory": f"{size}Mi"}, owner="a") for size in range(1, 6)]
    other = sim.job("b", 99, ONE)
    sim.plan()
    assert (sum(each.running for each in shapes), other.running) == (6, 6)
    assert sim.last.waits.keys() == {"a", "b"}


@pytest.mark.parametrize("restarted", [False, True])
def test_a_warm_pod_goes_only_to_a_trial_of_its_size(restarted):
    sim = cluster_of(nodes=1)
    small, large = sim.job("small", 1, ONE, owner="a"), sim.job("large", 0, TWO, owner="a")
    sim.plan()
    sim.end(small, warm=True)
    if restarted:
        next(iter(sim.ledger.warm)).need = None
    for job, reuses in ((large, False), (small, True)):
        job.waiting = 1
        sim.plan()
        assert [(start.shape, bool(start.warm_pod)) for start in sim.last.starts] == [(job.shape, reuses)]


def test_preemption_takes_from_every_shape_and_keeps_the_room_for_the_shape_that_asked():
    sim = cluster_of(nodes=1, preemption=True)
    low = [sim.job("small", 2, ONE, owner="a"), sim.job("large", 1, TWO, owner="a")]
    sim.plan()
    urgent = sim.job("urgent", 1, {"cpu": 4}, owner="b", priority=1)
    sim.job("huge", 1, {"cpu": 9}, owner="b", priority=1)
    assert len(settle(sim)) == 3
    assert [job.running for job in (*low, urgent)] == [0, 0, 1]


def test_a_shape_that_never_fits_does_not_cost_another_its_place_in_line():
    sim = cluster_of(nodes=1)
    endless = sim.job("endless", 999, ONE)
    sim.plan()
    sim.job("huge", 1, {"cpu": 9}, owner="a")
    large = sim.job("large", 1, {"cpu": 4}, owner="a")
    for _ in range(12):
        sim.plan()
        if endless.trials:
            sim.end(endless)
    assert large.running == 1


@pytest.mark.parametrize("policy", ["fairshare", "fifo"])
@pytest.mark.parametrize("beside", ["nothing", "a rival", "a quota"])
def test_a_jobs_small_trials_do_not_overtake_its_large_one_for_ever(policy, beside):
    sim = cluster_of(nodes=2, policy=policy)
    if beside == "a quota":
        sim.add_quota(cpu=5)
    jobs = [sim.job("small", 999, ONE, owner="a")]
    jobs += [sim.job("rival", 999, ONE, namespace="others")] if beside == "a rival" else []
    sim.plan()
    large = sim.job("large", 1, {"cpu": 4}, owner="a")
    large.created = jobs[0].created
    for _ in range(24):
        oldest = min(
            ((trial.started, job.name) for job in jobs for trial in job.trials.values()), default=None
        )
        sim.now += 1
        if oldest:
            sim.end(sim.jobs[oldest[1]])
        sim.plan()
    assert large.running == 1
