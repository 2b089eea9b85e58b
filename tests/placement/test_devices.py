"""DRA and HAMi in the planner, with no cluster."""

import random
import subprocess
import sys

import pytest

from tests.placement import dra, hami
from tests.placement.dra import BIG, DRIVER, MIG, exactly, gpu
from tests.placement.simulated_cluster import GPU, SimulatedCluster
from trialyard.api import names
from trialyard.placement.devices import selectors
from trialyard.placement.devices.claims import read_allocation
from trialyard.placement.pods import read_pod

ONE = {"devices": [{"class": DRIVER}]}
ATTRIBUTES = f"device.attributes['{DRIVER}']"


def publish(sim, *objects):
    devices = sim.ledger.devices
    for each in objects:
        name = each["metadata"]["name"]
        if each["kind"] == "DeviceClass":
            devices.catalog.put_class(name, each)
        elif each["kind"] == "ResourceSlice":
            devices.slices.put(name, each)
        else:
            devices.catalog.put_template("team", name, each)
    devices.refresh()


def with_devices(*nodes, **pool):
    sim = SimulatedCluster(**pool)
    slices = map(
        lambda name, devices: dra.resource_slice(name, *devices), sim.add_nodes(len(nodes), cpu=64), nodes
    )
    publish(sim, dra.device_class(), dra.device_class(MIG), *slices)
    return sim


def allocate(sim, device, pod=None, namespace="team", **fields):
    result = {"driver": DRIVER, "pool": device.rpartition("-")[0], "device": device, **fields}
    metadata = {"namespace": namespace, "ownerReferences": [{"kind": "Pod", "name": pod}] * bool(pod)}
    claim = {"metadata": metadata, "status": {"allocation": {"devices": {"results": [result]}}}}
    sim.ledger.devices.put_claim(namespace, device, read_allocation(claim))


def with_cards(*sizes, old=False, **pool):
    sim = SimulatedCluster(**pool)
    cards = {f"card-{index}": size for index, size in enumerate(sizes)}
    sim.add_nodes(1, cpu=64, resources={GPU: 10 * len(cards)}, annotations=hami.registered(cards, old))
    return sim


def share(sim, name, card, mib, cores):
    metadata = {"annotations": {hami.ALLOCATED: f"card-{card},NVIDIA,{mib},{cores}:;"}}
    spec = {"nodeName": "node-1", "containers": [{"resources": {"limits": {GPU: 1, hami.MEMORY: mib}}}]}
    sim.ledger.put_pod("others", name, read_pod({"metadata": metadata, "spec": spec}))


def running(sim, *bundles, name="job", **fields):
    job = sim.job(name, 50, *bundles, **fields)
    sim.plan()
    assert sim.planner.finder.fits_at_once(job.shape) == job.running
    return job.running


@pytest.mark.parametrize(
    ("expression", "selected"),
    [
        (BIG, False),
        (f"device.capacity['{DRIVER}'].memory == quantity('40960Mi')", True),
        (f"device.capacity['{DRIVER}'].memory.isLessThan(quantity('43G'))", True),
        (f"device.capacity['{DRIVER}'].memory.isGreaterThan(quantity('43G'))", False),
        (f"{ATTRIBUTES}.cuda.compareTo(semver('8.10.0')) >= 0", False),
        (f"{ATTRIBUTES}.cuda.isLessThan(semver('8.9.0-rc.1')) || {ATTRIBUTES}.cuda.major() != 8", False),
        (f"cel.bind(a, {ATTRIBUTES}, a.productName.lowerAscii().matches('h100'))", False),
        (f"{ATTRIBUTES}.?rack.orValue('') == 'a'", False),
        ("has(device.attributes['example.com'].rack)", False),
        ("'example.com' in device.attributes && device.attributes['example.com'].rack == 'a'", False),
        ("device.attributes['resource.kubernetes.io'].numa == 1", False),
        ("aLaterFunction(device.driver)", True),
    ],
)
def test_selectors(expression, selected):
    more = {"cuda": {"version": "8.9.0"}, "resource.kubernetes.io/numa": {"int": 0}}
    assert (
        selectors.selects(expression, selectors.describe(DRIVER, gpu(productName="A100", **more))) is selected
    )


def test_the_cel_runtime_is_loaded_only_when_needed():
    code = "import sys, trialyard.sharing.planner; sys.exit('cel_expr_python' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


ALIKE = {"constraints": [{"matchAttribute": f"{DRIVER}/root"}]}
EITHER = [{"name": "big", **exactly(BIG)["exactly"]}, {"name": "slice", "deviceClassName": MIG}]


@pytest.mark.parametrize(
    ("requests", "more", "trials"),
    [
        ([exactly()], {}, 6),
        ([exactly(count=2)], {}, 3),
        ([exactly(BIG)], {}, 1),
        ([exactly(BIG), exactly(name="other", count=3)], {}, 1),
        ([exactly(BIG), exactly(name="other", count=4)], {}, 0),
        ([exactly(allocationMode="All")], {}, 2),
        ([exactly(count=2)], ALIKE, 1),
        ([{"name": "gpu", "firstAvailable": EITHER}], {}, 2),
        ([exactly(adminAccess=True)], {}, 8),
    ],
)
def test_a_template_of_the_users_is_counted(requests, more, trials):
    first = [gpu("80Gi", root="a"), gpu(root="a"), gpu(root="a"), gpu(root="b")]
    sim = with_devices(first, [gpu(root="a"), gpu(root="b"), gpu("5Gi", "1g.5gb")])
    publish(sim, dra.claim_template("own", *requests, **more))
    assert running(sim, {"cpu": 16}, podTemplate=dra.claiming("own")) == trials


def test_what_is_missing_is_named():
    sim = with_devices([gpu()])
    publish(sim, dra.claim_template("typo", exactly(f"{ATTRIBUTES}.prodcut == 'A100'")))
    jobs = {
        'resourceclaimtemplate "own" not found': sim.job("a", 1, {"cpu": 1}, podTemplate=dra.claiming("own")),
        f"the classes are {DRIVER}, {MIG}": sim.job("b", 1, {"devices": [{"class": "gpu"}]}),
        f"has no {MIG} device": sim.job("c", 1, {"devices": [{"class": MIG}]}),
        "gpus only through DRA": sim.job("d", 1, {"gpu": 1}),
        'reads "prodcut"': sim.job("e", 1, {"cpu": 1}, podTemplate=dra.claiming("typo")),
    }
    sim.ledger.devices.catalog.missing = "the cluster has no deviceclasses"
    jobs["but the cluster has no deviceclasses"] = sim.job("f", 1, ONE)
    sim.plan()
    for cause, job in jobs.items():
        assert cause in sim.wait(job).message
    # As before DRA was counted, kube-scheduler alone then sees to a user's own claims.
    assert running(sim, {"cpu": 32}, podTemplate=dra.claiming("own")) == 2


def test_only_a_pools_latest_complete_generation_counts():
    sim = with_devices([gpu()])
    shape = sim.shape([ONE])
    publish(sim, dra.resource_slice("node-1", gpu(), gpu(), name="first", generation=2, slices=2))
    assert sim.planner.finder.fits_at_once(shape) == 0
    publish(sim, dra.resource_slice("node-1", gpu(), name="second", generation=2, slices=2))
    assert sim.planner.finder.fits_at_once(shape) == 3


def test_others_claims_hold_devices_unless_for_an_administrator():
    sim = with_devices([gpu()] * 3)
    allocate(sim, "node-1-0", namespace="others")
    allocate(sim, "node-1-1", namespace="others", adminAccess=True)
    assert running(sim, ONE) == 2


def test_requests_that_overlap_follow_what_the_scheduler_allocates():
    sim = with_devices([gpu(), gpu("80Gi")])
    first = sim.job("first", 1, ONE)
    sim.plan()
    (trial,) = first.trials.values()
    allocate(sim, "node-1-1", trial.pods[0].name)
    big, other = sim.job("big", 1, {**ONE, "gpuMemory": "50Gi"}), sim.job("other", 2, ONE)
    sim.plan()
    assert (big.running, other.running) == (0, 1)
    # The device is free only once the claim is.
    sim.end(first)
    sim.plan()
    assert big.running == 0
    sim.ledger.devices.put_claim("team", "node-1-1", None)
    other.waiting = 0
    sim.plan()
    assert big.running == 1


def test_a_device_that_several_nodes_reach_serves_one_pod():
    sim = with_devices([], [], [gpu()])
    publish(sim, dra.resource_slice(None, gpu(), gpu()))
    assert running(sim, ONE) == 3


def test_devices_cut_from_one_card_exclude_each_other():
    def cut(device, slices):
        return device | {"consumesCounters": [{"counterSet": "card", "counters": {"sm": {"value": slices}}}]}

    sim = with_devices([])
    devices = [cut(gpu(), 7), *[cut(gpu("20Gi", "3g.20gb"), 3)] * 3]
    card = [{"name": "card", "counters": {"sm": {"value": 7}}}]
    publish(sim, dra.resource_slice("node-1", *devices, sharedCounters=card))
    assert running(sim, {"devices": [{"class": MIG}]}) == 2
    whole = sim.job("whole", 1, ONE)
    sim.plan()
    assert sim.wait(whole).reason == "ClusterBusy"


def test_a_class_can_serve_the_plain_resource():
    sim = with_devices([gpu()] * 4)
    sim.add_nodes(1, resources={GPU: 2})
    publish(sim, dra.device_class(extendedResourceName=GPU))
    allocate(sim, "node-1-0", namespace="others")
    assert running(sim, {"gpu": 1}) == 5
    assert {slot.grant.offer.resource for each in sim.last.starts for slot in each.slots} == {GPU}
    assert sim.ledger.accounts["job"].measures["gpu"] == 5 * 720_720


@pytest.mark.parametrize(
    ("bundle", "trials"), [({"gpu": 1}, 2), (ONE, 2), ({"devices": [{"class": MIG}]}, 4)]
)
def test_a_pools_limit_counts_devices(bundle, trials):
    sim = with_devices(
        [gpu()] * 4 + [gpu("20Gi", "3g.20gb")] * 6, gpuDeviceClass=DRIVER, limits={"*": {"gpu": 2}}
    )
    job = sim.job("job", 9, bundle)
    sim.plan()
    assert job.running == trials and sim.wait(job).reason == "Limit"


def test_a_quota_on_a_class_is_heeded():
    sim = with_devices([gpu()] * 4)
    sim.add_quota(**{f"{DRIVER}.deviceclass.resource.k8s.io/devices": 2})
    job = sim.job("job", 4, ONE)
    sim.plan()
    assert job.running == 2 and sim.wait(job).reason == "Quota"


@pytest.mark.parametrize(
    "make",
    [
        lambda **pool: with_devices([gpu()] * 4, gpuDeviceClass=DRIVER, **pool),
        lambda **pool: with_cards(*[40960] * 4, **pool),
    ],
)
def test_devices_are_reclaimed_for_a_fair_share(make):
    sim = make(preemption=True)
    early = sim.job("early", 9, {"gpu": 1})
    sim.plan()
    late = sim.job("late", 9, {"gpu": 1})
    for reclaim in sim.plan():
        sim.let_go(reclaim)
    assert not sim.plan() and (early.running, late.running) == (2, 2)


@pytest.mark.parametrize("old", [False, True])
@pytest.mark.parametrize(
    ("bundle", "trials"),
    [
        ({"gpu": 1}, 2),
        ({"gpu": 2}, 1),
        ({"gpu": 3}, 0),
        ({"gpu": 0.6}, 2),
        ({"gpu": 0.125}, 16),
        ({"gpu": 0.01}, 20),
        ({"gpuMemory": "10Gi"}, 6),
        ({"gpu": 1, "gpuMemory": "30Gi"}, 1),
        ({"gpu": 0.25, "gpuMemory": "12Gi"}, 4),
        ({"resources": {GPU: 1}}, 2),
        ({"resources": {GPU: 1, hami.MEMORY: 15000}}, 3),
    ],
)
def test_hami_is_counted_by_card(bundle, trials, old):
    assert running(with_cards(40960, 23028, old=old), bundle) == trials


def test_parts_of_two_cards_do_not_add_up():
    sim = with_cards(1000, 1000)
    share(sim, "memory", 0, 600, 0)
    share(sim, "cores", 1, 100, 60)
    job = sim.job("job", 1, {"gpu": 0.5})
    sim.plan()
    assert "no single card" in sim.wait(job).message and not job.running


@pytest.mark.parametrize(
    "text", ['[{"id": "a", "count": 10, "devmem": 1000}]', "[{", "a,b,c,d,e,f,true:", "[1]"]
)
def test_an_unhealthy_or_unreadable_card_is_not_used(text):
    sim = SimulatedCluster()
    sim.add_nodes(1, resources={GPU: 10}, annotations={"hami.io/node-nvidia-register": text})
    assert running(sim, {"gpu": 1}) == 0


@pytest.mark.parametrize("seed", range(5))
def test_no_card_is_overbooked_and_none_with_room_is_passed_over(seed):
    rng, sim, held = random.Random(seed), with_cards(1000, 1000, 1000), {}
    for step in range(30):
        percent = rng.choice([10, 25, 40, 60, 100])
        used = [sum(n for card, n in held.values() if card == f"card-{index}") for index in range(3)]
        job = sim.job(f"job{step}", 1, {"gpu": percent / 100})
        sim.plan()
        assert job.running == (min(used) + percent <= 100)
        if job.running:
            (ask,) = sim.last.starts[0].slots[0].devices.asks
            held[job.name] = ask.filters[0][1], percent
            assert used[int(held[job.name][0][-1])] + percent <= 100
        else:
            del sim.jobs[job.name], held[ended := rng.choice(sorted(held))]
            sim.end(sim.jobs[ended])


def test_the_smallest_free_device_with_enough_memory_goes_first():
    sim = with_devices(
        [gpu("80Gi"), gpu("8Gi")], [gpu("80Gi"), gpu("16Gi")], [gpu("24Gi")], gpuDeviceClass=DRIVER
    )
    sim.job("job", 3, {"gpuMemory": "10Gi"})
    sim.plan()
    assert [start.slots[0].devices.asks[0].most_memory >> 30 for start in sim.last.starts] == [16, 24, 80]


def test_gpus_per_pod_holds_for_devices():
    sim = with_devices([gpu()] * 4, gpusPerPod=[2])
    assert sim.shape([ONE]).reason == "PodSizeForbidden"
    assert running(sim, {"devices": [{"class": DRIVER, "count": 2}]}) == 2


def test_a_pod_from_before_a_restart_holds_its_device_before_its_claim_is_allocated():
    sim = with_devices([gpu()] * 2)
    job = sim.job("job", 5, ONE)
    annotations = {names.PLANNED_NODE_ANNOTATION: "node-1"}
    booked = {"name": names.DEVICES_VARIABLE, "value": f"{job.shape.cuts[0][0].devices[0].resource}=1"}
    spec = {"containers": [{"name": "trial", "env": [booked]}]}
    metadata = {"labels": {names.OWNER_LABEL: "job", names.ROLE_LABEL: "trial"}, "annotations": annotations}
    sim.ledger.put_pod("team", "earlier", read_pod({"metadata": metadata, "spec": spec}))
    sim.plan()
    assert job.running == 1
