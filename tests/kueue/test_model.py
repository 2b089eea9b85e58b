"""Whole jobs under Kueue with no cluster, with evictions and restarts at any moment; and sizes."""

import random

import pytest

from tests.model.simulation import MAX_STEPS, Simulation
from tests.placement.simulated_cluster import GPU, SimulatedCluster
from trialyard.api.names import QUEUE_LABEL
from trialyard.manifests.kueue import kueue_workload, sized_pod
from trialyard.model import kueue
from trialyard.model.clock import Clock
from trialyard.model.kueue import Step
from trialyard.model.kueue_view import KueueView
from trialyard.model.starting import RoomGiven
from trialyard.model.workload_checks import ShapeFound
from trialyard.placement.assigned import Assignment, Size, assign, fixed_size
from trialyard.placement.node_rules import HOSTNAME
from trialyard.placement.shape import Slot

QUOTA = 2
SHAPE = SimulatedCluster().shape([{"cpu": 1}])


class UnderKueue(Simulation):
    def __init__(self, **spec):
        self.workloads = {}
        super().__init__(**spec)

    def restart(self):
        self.item["metadata"]["labels"] = {QUEUE_LABEL: "team"}
        super().restart()
        self.apply(ShapeFound(0, SHAPE))

    def holding_quota(self):
        return [name for name, item in self.workloads.items() if item.get("status", {}).get("admission")]

    def plan(self):
        for name, item in self.workloads.items():
            if len(self.holding_quota()) < QUOTA and not (
                name in self.holding_quota() or KueueView.of(item).holds("Finished")
            ):
                admission = {"podSetAssignments": [{"name": item["spec"]["podSets"][0]["name"]}]}
                item["status"] = {
                    "admission": admission,
                    "conditions": [{"type": "Admitted", "status": "True"}],
                }
        for shape, count in self.job.startable_by_shape():
            for _ in range(count):
                self.apply(RoomGiven((Slot(0, 0, "node"),), shape=shape))

    def preempt(self, name):
        evicted = {"type": "Evicted", "status": "True", "reason": "Preempted"}
        self.workloads[name]["status"]["conditions"].append(evicted)

    def act(self, trial):
        super().act(trial)
        item, clock = self.workloads.get(trial.name), Clock(self.now)
        view = item and KueueView.of(item)
        for event in kueue.due(trial, view, clock, None):
            self.apply(event)
        if kueue.may_run(trial, view, clock):
            self.apply(kueue.Admitted(trial, assign(SHAPE, 0, list(view.assignments({})))))
        match kueue.next_step(trial, view, clock):
            case Step.CREATE:
                size, definition = Size(SHAPE.cuts[0], (None,)), self.job.definition
                pods = [sized_pod(definition, size, 0)]
                item = kueue_workload(definition, (trial.name, trial.uid), SHAPE, size, pods, None)
                item["metadata"] |= {"uid": trial.name, "resourceVersion": "1"}
                self.workloads[trial.name] = item
            case Step.MARK_READY:
                item["status"] |= view.marked("PodsReady", "", "", self.now)["status"]
            case Step.FINISH:
                item["status"] = view.marked("Finished", "", "", self.now)["status"]
            case Step.REQUEUE:
                item["status"] |= view.requeued(self.now)["status"]
            case Step.DELETE:
                del self.workloads[trial.name]
        assert len(self.processes) <= len(self.holding_quota()) <= QUOTA


@pytest.mark.parametrize(
    "spec",
    [
        {"maxTrials": 11},
        {"sdk": False, "parallelism": 3, "search": {"algorithm": "tpe"}},
        {"maxTrials": 6, "scheduler": {"asha": {"promotion": True, "reductionFactor": 2}}},
        {"scheduler": {"pbt": {"interval": 2}}},
        {"confirm": {"top": 2, "seeds": 2}},
        {"maxTrials": 20, "maxTotalSteps": 5 * MAX_STEPS},
    ],
    ids=["random", "tpe", "promotion", "pbt", "confirm", "budget"],
)
def test_a_job_ends_within_its_quota_and_gives_all_of_it_back(spec):
    simulation, chance = UnderKueue(**spec), random.Random(str(spec))
    for _ in range(30):
        simulation.round()
        assert len(simulation.job.kueue.waits) <= kueue.MOST_IN_LINE + QUOTA
        if chance.random() < 0.15:
            simulation.restart()
        if chance.random() < 0.2 and (holders := simulation.holding_quota()):
            simulation.preempt(chance.choice(holders))
    status = simulation.finish()
    simulation.round()
    assert (status["phase"], status["best"]["step"]) == ("Succeeded", MAX_STEPS)
    assert not any(each.get("failures") for each in simulation.statuses().values())
    assert not simulation.holding_quota()


def size_in(cluster, bundle):
    shape, finder = cluster.shape([bundle]), cluster.planner.finder
    return shape, fixed_size(shape, finder, (), finder.fits_at_once)


def test_gpu_total_is_cut_for_the_nodes_that_a_flavor_may_open():
    cluster = SimulatedCluster()
    cluster.add_nodes(2, resources={GPU: 4}, taints=[{"key": "gpu", "effect": "NoSchedule"}])
    _, ([need], [grant]) = size_in(cluster, {"gpuTotal": 8})
    assert (need.count, grant.offer.resource, grant.units) == (2, GPU, 4)


def test_a_fraction_runs_only_on_the_kind_of_slice_that_was_admitted():
    cluster, small, large = SimulatedCluster(), "nvidia.com/mig-2g.10gb", "nvidia.com/mig-3g.20gb"
    cluster.add_nodes(1, resources={large: 2})
    cluster.add_nodes(1, resources={small: 3})
    shape, (_, [grant]) = size_in(cluster, {"gpu": 0.25})
    admitted = assign(shape, 0, [Assignment(1, (grant.offer.resource, grant.units))]).shape
    fits = cluster.planner.finder.fits_at_once
    assert (grant.offer.resource, fits(shape), fits(admitted)) == (small, 5, 3)


def test_an_elastic_trial_may_start_small_and_grows_only_to_what_was_admitted():
    shape = SimulatedCluster().shape([{"cpu": 1, "count": 8, "minCount": 2}])
    [[need]] = assign(shape, 0, [Assignment(5)]).shape.cuts
    assert (need.count, need.most) == (2, 5)


@pytest.mark.parametrize("strategy", ["Pack", "Spread"])
def test_each_domain_gets_as_many_pods_as_were_assigned_to_it(strategy):
    cluster = SimulatedCluster()
    cluster.add_nodes(3)
    first, _, last = cluster.ledger.nodes.position
    group = cluster.group("wide", {"cpu": 1, "count": 9, "minCount": 2}, strategy=strategy)
    domains = tuple((((HOSTNAME, node),), count) for node, count in ((first, 1), (last, 4)))
    group.shape = assign(group.shape, 0, [Assignment(5, domains=domains)]).shape
    cluster.plan()
    assert group.nodes == {first: 1, last: 4}
