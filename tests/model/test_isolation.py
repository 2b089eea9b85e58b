"""Refusals, the meaning of a wait, and whose a pod is, with no cluster."""

import pytest

from tests.model.simulation import Simulation
from trialyard.api.reasons import WaitReason
from trialyard.api.status import Waiting
from trialyard.model import identity, writes
from trialyard.model.refusals import Accepted, JobStatusTooLarge, Refused
from trialyard.model.wait_meaning import same_meaning
from trialyard.model.workload import Write

DENIED = Waiting(reason=WaitReason.REJECTED, message="a webhook says no")
BUSY = (
    "{n} trials wait: each needs 2 cpu and 4Gi memory, and the most free on any of 3 nodes is {free} cpu "
    "and {memory} memory ({node}). Of the 12 cpu there, this job holds 0, other jobs {jobs} and other pods "
    "{pods}."
)


def busy(**changes):
    figures = {"n": 5, "free": 1, "memory": "1Gi", "node": "node-1", "jobs": 9, "pods": 0} | changes
    return Waiting(reason=WaitReason.CLUSTER_BUSY, message=BUSY.format(**figures))


def test_a_wait_means_the_same_until_an_amount_has_moved_notably():
    assert same_meaning(busy(), busy(free=0.95, memory="960Mi", node="node-2", pods=0.05))
    assert not same_meaning(busy(), busy(jobs=0, pods=9))
    assert not same_meaning(busy(), busy(free=0))
    assert not same_meaning(busy(), busy(memory="3Gi"))
    assert not same_meaning(busy(), busy().model_copy(update={"reason": WaitReason.FRAGMENTED}))


@pytest.mark.parametrize(
    ("name", "stems"),
    [
        ("a-0f3e1-7-1", [("a-0f3e1", "trial")]),
        ("a-0f3e1-12345-1-2", [("a-0f3e1-12345", "trial"), ("a-0f3e1", "trial")]),
        ("a.b-0f3e1-cleanup-19b7", [("a.b-0f3e1", "cleanup")]),
        (
            "a-0f3e1-placeholder-9c0de-0-1",
            [("a-0f3e1-placeholder-9c0de", "trial"), ("a-0f3e1", "placeholder")],
        ),
        ("a-0f3e1-7-1-debug", []),
    ],
)
def test_a_pods_name_says_whose_it_is(name, stems):
    assert list(identity.pod_stems(name)) == stems


def test_refused_groups_give_back_their_room_and_are_tried_one_at_a_time():
    sim = Simulation(room=30, maxTrials=30)
    job = sim.job
    for _ in range(30):
        sim.plan()
    sim.apply(Refused(Write.GROUP, DENIED))
    for trial in job.trials.values():
        sim.decide(trial)
    assert (job.holding, job.startable(), len(sim.pods)) == (0, 0, 0)

    tries = []
    for _ in range(100):
        sim.now += 1
        sim.check_job()
        for trial in [each for each in job.trials.values() if each.needs_group]:
            tries.append(trial)
            sim.apply(Refused(Write.GROUP, DENIED))
    assert 10 < len(tries) == len(set(tries)) < 20
    assert sim.item["status"]["waiting"]["message"] == DENIED.message

    sim.apply(Accepted(Write.GROUP))
    assert sim.finish()["trials"]["succeeded"] == 30
    assert {status["attempt"] for status in sim.statuses().values()} == {1}


def test_a_job_that_cannot_store_its_best_does_not_succeed():
    sim = Simulation()
    assert sim.finish()["phase"] == "Succeeded"
    sim.apply(JobStatusTooLarge("etcd says so"))
    sim.check_job()
    status = writes.job_status(sim.job)
    assert (status["phase"], status["conditions"][-1]["reason"]) == ("Failed", "StatusTooLarge")
    assert "best" not in status
