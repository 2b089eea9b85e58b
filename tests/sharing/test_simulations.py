"""Random arrivals beside a job that never runs out of small trials, which would starve a careless policy."""

import os
import random
from collections import Counter

import pytest

from tests.placement.simulated_cluster import SimulatedCluster

SEEDS = int(os.environ.get("TRIALYARD_SIMULATION_SEEDS", "6"))
ARRIVALS_UNTIL, HORIZON, GRACE = 40, 1500, 2
POOLS = [(policy, preemption) for policy in ("fairshare", "fifo") for preemption in (False, True)]


class Simulation:
    def __init__(self, seed, policy, preemption, quota=None):
        self.rng = rng = random.Random(seed)
        self.sim = SimulatedCluster(
            policy=policy, preemption=preemption, maxPriority=1, reclaimGracePeriod=f"{GRACE}s"
        )
        self.cpus = {self.sim.add_nodes(1, cpu=cpu)[0]: cpu for cpu in (8, *rng.choices([4, 6, 8], k=3))}
        self.ends, self.victims, self.preemptions = {}, [], 0
        self.quota = quota
        if quota:
            self.sim.add_quota("a", cpu=quota)

    def arrive(self, name):
        rng = self.rng
        fields = {"namespace": rng.choice("abc"), "priority": int(rng.random() < 0.2)}
        match rng.randrange(4):
            case 0:
                self.sim.group(name, {"cpu": 4, "count": rng.randint(2, 4)}, strategy="Spread", **fields)
            case 1:
                self.sim.group(name, {"cpu": 1, "count": 12, "minCount": rng.randint(1, 3)}, **fields)
            case _:
                self.sim.job(name, rng.randint(1, 12), {"cpu": rng.choice([1, 2, 3, 8])}, **fields)

    def run_beside_an_endless_job(self):
        sim = self.sim
        endless = sim.job("endless", 10**6, {"cpu": 1}, namespace="a")
        if sim.config.pools[0].policy == "fifo":
            # Under fifo the oldest job may rightly take everything, so this one is the youngest.
            endless.created = 10**9
        for tick in range(HORIZON):
            if tick < ARRIVALS_UNTIL and self.rng.random() < 0.3:
                self.arrive(f"job-{tick}")
            self.tick()
            if tick >= ARRIVALS_UNTIL and len(sim.jobs) == 1:
                break
        for _ in range(GRACE + 1):
            self.tick()

    def tick(self, trials_end=True):
        sim = self.sim
        sim.now += 1
        for job in list(sim.jobs.values()) if trials_end else ():
            for trial in list(job.trials.values()):
                if (
                    not trial.leaving
                    and self.ends.setdefault(trial.name, sim.now + self.rng.randint(1, 9)) <= sim.now
                ):
                    sim.end(job, trial.name, warm=job.name == "endless")
        for reclaim in [
            reclaim for due, reclaim in self.victims if due == sim.now and reclaim.owner in sim.jobs
        ]:
            sim.let_go(reclaim)
        sim.remove_retired()
        reclaims = sim.plan()
        self.preemptions += len(reclaims)
        self.victims += [(sim.now + GRACE, reclaim) for reclaim in reclaims]
        self.check(reclaims)

    def check(self, reclaims):
        sim, free = self.sim, Counter(self.cpus)
        for job in sim.jobs.values():
            for pod in [*job.warm.values(), *(pod for trial in job.trials.values() for pod in trial.pods)]:
                free[pod.node] -= self.cpu_of(job)
        assert min(free.values()) >= 0, "overbooked"
        for reclaim in reclaims:
            pods = sim.jobs[reclaim.owner].trials[reclaim.trial].pods
            assert all(pod.index for pod in pods if pod.name in reclaim.pods), "pod 0 was taken"

        if self.quota:
            pods = [job.nodes.total() + len(job.warm) for job in sim.jobs.values()]
            used = Counter()
            for job, count in zip(sim.jobs.values(), pods, strict=True):
                used[job.shape.namespace] += count * self.cpu_of(job)
            assert used["a"] <= self.quota, "over the quota"

        def fits(job):
            need = job.shape.cuts[0][0].count * self.cpu_of(job)
            if self.quota and job.shape.namespace == "a" and used["a"] + need > self.quota:
                return False
            return sum(cpu // self.cpu_of(job) for cpu in free.values()) >= job.shape.cuts[0][0].count

        waiting = [job for job in sim.jobs.values() if job.waiting]
        for job in filter(fits, waiting):
            # Room may stand idle only for a job that has a use for it, and that needs more than is there.
            wait = sim.wait(job)
            assert wait.reason == "Queued", wait.message
            assert sim.ledger.leaving or not all(map(fits, waiting)), "idle room"

    @staticmethod
    def cpu_of(job):
        return dict(job.shape.cuts[0][0].requests)["cpu"] // 1000


@pytest.mark.parametrize(("policy", "preemption"), POOLS)
def test_every_job_ends_and_room_is_idle_only_for_one_that_needs_more(policy, preemption):
    preemptions = 0
    for seed in range(SEEDS):
        simulation = Simulation(seed, policy, preemption)
        simulation.run_beside_an_endless_job()
        jobs = simulation.sim.jobs
        assert list(jobs) == ["endless"], f"seed {seed}: starved"
        assert jobs["endless"].running == sum(simulation.cpus.values()), f"seed {seed}: room is still held"
        preemptions += simulation.preemptions
    assert bool(preemptions) == preemption


@pytest.mark.parametrize("policy", ["fairshare", "fifo"])
def test_preemption_comes_to_rest_when_nothing_else_happens(policy):
    preemptions = 0
    for seed in range(SEEDS * 4):
        simulation = Simulation(seed, policy, preemption=True)
        for number in range(8):
            simulation.arrive(f"job-{number}")
            for _ in range(simulation.rng.randrange(4)):
                simulation.tick(trials_end=False)
        for _ in range(12 * GRACE):
            simulation.tick(trials_end=False)
        so_far = simulation.preemptions
        for _ in range(3 * GRACE):
            simulation.tick(trials_end=False)
        assert simulation.preemptions == so_far, f"seed {seed}: a loop"
        preemptions += so_far
    assert preemptions > SEEDS


@pytest.mark.parametrize(("policy", "preemption"), POOLS)
def test_every_job_ends_inside_a_quota(policy, preemption):
    for seed in range(SEEDS // 2):
        simulation = Simulation(seed, policy, preemption, quota=16)
        simulation.run_beside_an_endless_job()
        assert list(simulation.sim.jobs) == ["endless"], f"seed {seed}: starved"
        assert simulation.sim.jobs["endless"].running == 16, f"seed {seed}: quota is still held"
