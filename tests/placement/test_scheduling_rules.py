"""The scheduling rules where the test against kube-scheduler does not reach: groups, time, and messages."""

import itertools
import random
from collections import Counter
from dataclasses import replace
from functools import cache

import pytest

from tests.placement.simulated_cluster import ZONE, SimulatedCluster
from tests.placement.test_fitting import started, zoned, zones_of
from tests.sharing.test_policies import settle
from trialyard.api import names
from trialyard.manifests.placeholder_pods import placeholder_pods
from trialyard.placement.node_rules import HOSTNAME, REQUIRED
from trialyard.placement.pod_labels import read_selector
from trialyard.placement.refusals import true_reason
from trialyard.placement.volumes import read_claim, read_class

ONE, TRAIN = {"cpu": 1}, {"app": "train"}


def term(labels, key=HOSTNAME, **more):
    return {"labelSelector": {"matchLabels": labels}, "topologyKey": key, **more}


def requiring(**kinds):
    return {"affinity": {kind: {REQUIRED: [each]} for kind, each in kinds.items()}}


def spreading(*constraints):
    required = {"whenUnsatisfiable": "DoNotSchedule"}
    return {
        "topologySpreadConstraints": [term(TRAIN, key, maxSkew=skew) | required for key, skew in constraints]
    }


def pods(spec, labels=TRAIN):
    return {"podTemplate": {"metadata": {"labels": labels}, "spec": spec}}


def test_pods_that_want_each_other_take_the_zone_that_holds_most_under_all_rules():
    sim = zoned(0, 3)
    sim.add_nodes(2, cpu=64, labels={ZONE: "roomy"})
    spec = requiring(podAffinity=term(TRAIN, ZONE), podAntiAffinity=term(TRAIN))
    job = started(sim, ONE, **pods(spec))
    assert zones_of(sim, job) == {"zone-1": 3} and sim.planner.fits_at_once(job.shape) == 3


def test_a_pod_that_is_wanted_and_missing_is_named_and_its_coming_starts_the_trial():
    sim = zoned(2)
    job = started(sim, ONE, **pods(requiring(podAffinity=term({"app": "cache"}))))
    wait = sim.wait(job)
    assert wait.reason == "Unschedulable"
    assert "2 of 2 nodes have no pod that its pod affinity asks for" in wait.message
    sim.add_pod("node-2", namespace="team", labels={"app": "cache"})
    sim.plan()
    assert job.nodes == {"node-2": 4} and sim.wait(job).reason == "ClusterBusy"


def test_a_namespace_that_is_relabelled_is_heeded():
    sim, selects = zoned(1), {"namespaceSelector": {"matchLabels": {"loud": "yes"}}}
    sim.add_pod("node-1", labels={"app": "noisy"})
    sim.ledger.put_namespace("others", (("loud", "yes"),))
    job = started(sim, ONE, **pods(requiring(podAntiAffinity=term({"app": "noisy"}, **selects))))
    assert not job.running and sim.ledger.put_namespace("others", ())
    sim.plan()
    assert job.running == 4


@pytest.mark.parametrize(("pods_each", "running"), [(3, 4), (4, 0)])
def test_anti_affinity_within_a_trial_leaves_other_trials_alone(pods_each, running):
    sim = zoned(3)
    # As the API server spells out `matchLabelKeys`.
    same_trial = {names.TRIAL_LABEL: sim.workload([ONE]).stem}
    spec = requiring(podAntiAffinity=term(same_trial))
    job = sim.job("job", 9, ONE | {"count": pods_each}, **pods(spec))
    sim.plan()
    assert job.running == sim.planner.fits_at_once(job.shape) == running
    assert all(len({pod.node for pod in trial.pods}) == 3 for trial in job.trials.values())
    assert running or "There is room, but for its pod anti-affinity." in sim.wait(job).message


def test_a_group_of_unlike_pods_finds_the_one_way_that_anti_affinity_leaves():
    sim = SimulatedCluster()
    for cpu, zone in ((8, "a"), (2, "b"), (1, "b"), (1, "c")):
        sim.add_nodes(1, cpu=cpu, labels={ZONE: zone})
    group = sim.group(
        "group", ONE, {"cpu": 2}, {"cpu": 3}, **pods(requiring(podAntiAffinity=term(TRAIN, ZONE)))
    )
    sim.plan()
    assert [pod.node for pod in next(iter(group.trials.values())).pods] == ["node-4", "node-2", "node-1"]


def test_an_elastic_trial_grows_only_where_the_rules_allow():
    sim = zoned(3)
    group = sim.group(
        "group", ONE | {"count": 8, "minCount": 2}, **pods(requiring(podAntiAffinity=term(TRAIN)))
    )
    sim.plan()
    assert list(group.nodes.values()) == [1, 1, 1]


def test_two_spread_constraints_admit_as_many_as_the_best_order_does():
    counts = set()
    for seed in range(120):
        rng, sim = random.Random(seed), SimulatedCluster()
        zones = [rng.choice("ab") for _ in range(4)]
        room, there = [rng.randint(1, 4) for _ in zones], tuple(rng.choice([0, 0, 1, 2]) for _ in zones)
        for zone, cpu, already in zip(zones, room, there, strict=True):
            (node,) = sim.add_nodes(1, cpu=cpu, labels={ZONE: zone})
            for _ in range(already):
                sim.add_pod(node, namespace="team", labels=TRAIN)
        skews = rng.randint(1, 2), rng.randint(1, 2)

        @cache
        def most(on, zones=tuple(zones), room=tuple(room), there=there, skews=skews):
            by_zone = Counter(dict.fromkeys(zones, 0))
            for zone, count in zip(zones, on, strict=True):
                by_zone[zone] += count
            allowed = (
                at
                for at, zone in enumerate(zones)
                if on[at] - there[at] < room[at]
                and on[at] + 1 - min(on) <= skews[0]
                and by_zone[zone] + 1 - min(by_zone.values()) <= skews[1]
            )
            return max((1 + most((*on[:at], on[at] + 1, *on[at + 1 :])) for at in allowed), default=0)

        job = started(sim, ONE, **pods(spreading(*zip((HOSTNAME, ZONE), skews, strict=True))))
        assert job.running == sim.planner.fits_at_once(job.shape) == most(there), seed
        counts.add(job.running)
    assert len(counts) > 6


def test_a_warm_pod_that_a_rule_minds_gives_way_and_no_other():
    sim = zoned(2)
    minded, other = (started(sim, ONE, trials=1, **pods({}, {"app": app})) for app in ("noisy", "quiet"))
    for job in (minded, other):
        sim.end(job, warm=True)
    job = started(sim, ONE, trials=1, **pods(requiring(podAntiAffinity=term({"app": "noisy"}, ZONE))))
    assert [name for _, name in sim.last.retired] == list(minded.warm)
    sim.remove_retired()
    sim.plan()
    assert job.running == 1


def test_preemption_takes_the_trial_that_a_rule_minds_even_on_another_node():
    sim = SimulatedCluster(preemption=True, maxPriority=1)
    sim.add_nodes(2, labels={ZONE: "a"})
    quiet, noisy = (started(sim, ONE, trials=2, **pods({}, {"app": app})) for app in ("quiet", "noisy"))
    spec = requiring(podAntiAffinity=term({"app": "noisy"}, ZONE))
    urgent = sim.job("urgent", 1, ONE, priority=1, **pods(spec))
    settle(sim)
    assert (urgent.running, noisy.running, quiet.running) == (1, 0, 2)
    assert "whose anti-affinity keeps it out" in sim.wait(noisy).message


def test_free_room_goes_first_then_the_lowest_priority_and_never_another_trial():
    sim = zoned(4)
    for node, priority in (("node-1", 5), ("node-2", -1)):
        sim.add_pod(node, cpu=4, spec={"priority": priority})
    assert started(sim, {"cpu": 4}, trials=1).nodes == {"node-3": 1}
    job = started(sim, {"cpu": 4}, **pods({"priority": 10}))
    assert [trial.pods[0].node for trial in job.trials.values()] == ["node-4", "node-2", "node-1"]


def test_a_claim_that_is_being_provisioned_keeps_trials_to_its_node_and_an_unbound_one_starts_none():
    for mode, running in (("WaitForFirstConsumer", 4), ("Immediate", 0)):
        sim = zoned(2)
        sim.volumes.classes["disks"] = read_class(
            {"metadata": {}, "provisioner": "csi", "volumeBindingMode": mode}
        )
        spec = {"accessModes": ["ReadWriteMany"], "storageClassName": "disks"}
        sim.volumes.claims["team", "data"] = read_claim({"spec": spec, "status": {"phase": "Pending"}})
        job = started(sim, ONE, storage={"claimName": "data"})
        assert job.running == running and len(job.nodes) <= 1 and "claim data is" in sim.wait(job).message


@pytest.mark.parametrize(("operator", "nodes"), [("Gt", {"node-3"}), ("Lt", {"node-1"})])
def test_tolerations_that_compare_numbers(operator, nodes):
    sim = SimulatedCluster()
    for value in ("800", "900", "1000", "gold"):
        sim.add_nodes(1, taints=[{"key": "sla", "value": value, "effect": "NoSchedule"}])
    spec = {"tolerations": [{"key": "sla", "operator": operator, "value": "900"}]}
    assert set(started(sim, ONE, **pods(spec)).nodes) == nodes


def test_fits_at_once_heeds_quota_and_limit():
    sim = SimulatedCluster(limits={"capped": {"cpu": 3}})
    sim.add_nodes(4)
    sim.add_quota(cpu=7)
    sim.add_pod("node-1", namespace="team", cpu=2)
    jobs = [started(sim, ONE, namespace=each) for each in ("team", "capped")]
    assert [(job.running, sim.planner.fits_at_once(job.shape)) for job in jobs] == [(5, 5), (3, 3)]


def refuse_all(sim, job):
    """As a scheduler would that takes none of its pods. Returns the nodes that were tried."""
    tried = list(job.nodes)
    for node in tried:
        sim.planner.finder.refusals.add(job.shape, node, "too many volumes", sim.now)
    job.waiting += len(job.trials)
    while job.trials:
        sim.end(job)
    sim.plan()
    return tried


def test_nodes_that_refuse_are_tried_once_and_then_only_one_of_them_ever_more_seldom():
    sim = zoned(5)
    job = started(sim, {"cpu": 4})
    assert len(refuse_all(sim, job)) == 5 and not job.running
    wait = sim.wait(job)
    assert wait.reason == "Unschedulable" and "too many volumes" in wait.message
    moments = [sim.now]
    for _ in range(6):
        sim.now += sim.last.again_in
        sim.plan()
        moments.append(sim.now)
        assert len(refuse_all(sim, job)) == 1
    assert [b - a for a, b in itertools.pairwise(moments)] == [60, 120, 240, 480, 600, 600]
    for running in (1, 5):
        sim.now += sim.last.again_in
        sim.plan()
        assert job.running == running


def test_a_node_that_refused_is_tried_again_when_a_pod_leaves_it():
    sim = zoned(2)
    other = sim.add_pod("node-2")
    job = started(sim, {"cpu": 4})
    refuse_all(sim, job)
    sim.ledger.put_pod("others", other, None)
    sim.now += 5
    sim.plan()
    assert job.nodes == {"node-2": 1}


def test_a_verdict_on_the_pod_itself_is_not_tried_on_node_after_node():
    sim = zoned(5)
    job = sim.job("job", 1, ONE)
    verdict = "0/5 nodes are available: could not find ResourceClaim. preemption: 0/5 nodes are available."
    sim.planner.finder.refusals.add(job.shape, "node-1", true_reason(verdict), sim.now)
    sim.plan()
    assert not job.running and 'says "could not find ResourceClaim"' in sim.wait(job).message


def test_the_schedulers_verdict_is_told_without_what_the_pin_accounts_for():
    verdict = (
        "0/5 nodes are available: 1 node(s) exceed max volume count, 1 node(s) had untolerated taint "
        "{team: secret}, 3 node(s) didn't match Pod's node affinity/selector. no new claims to deallocate, "
        "preemption: 0/5 nodes are available: 5 Preemption is not helpful for scheduling."
    )
    assert true_reason(verdict) == 'kube-scheduler says "node(s) exceed max volume count"'
    assert true_reason("Some other scheduler's words.") == "Some other scheduler's words."


@pytest.mark.parametrize(
    ("kind", "given", "selected"),
    [
        ("podAffinity", term({"app": "cache"}, ZONE), ["app"]),
        ("podAffinity", term(TRAIN, ZONE), []),
        ("podAntiAffinity", term({"app": "cache"}), ["app"]),
        ("podAntiAffinity", term(TRAIN), ["app", names.OWNER_LABEL]),
        ("podAntiAffinity", term(TRAIN, ZONE), []),
    ],
)
def test_a_placeholder_keeps_the_rules_that_cannot_hold_its_trial_up(kind, given, selected):
    sim, fields = SimulatedCluster(), pods(requiring(**{kind: given}))
    job, shape = sim.workload([ONE], **fields), sim.shape([ONE], **fields)
    (pod,) = placeholder_pods(job, shape, sim.config.pools[0], (), 0, "pause", None)

    terms = pod["spec"].get("affinity", {}).get(kind, {}).get(REQUIRED, [])

    assert [read_selector(each["labelSelector"])[0].key for each in terms] == selected


def test_trials_that_slow_admission_holds_back_are_counted_as_waiting():
    sim = SimulatedCluster()
    demand = replace(sim.job("job", 8, ONE).demand(), held_back=12)
    assert sim.planner.plan([demand], 0).waits["job"]().message.startswith("20 trials wait")
