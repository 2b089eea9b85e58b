import pytest

from tests.placement.simulated_cluster import GPU, ZONE, SimulatedCluster, sliced
from trialyard.api.config import GpuSharing
from trialyard.controllers.placing.admission import sample_of
from trialyard.manifests.constraints import constrain
from trialyard.manifests.placeholder_pods import placeholder_pods
from trialyard.manifests.pods import BadTemplate, sample_pod
from trialyard.placement import gpus
from trialyard.placement.node_rules import HOSTNAME, REQUIRED, read_node
from trialyard.placement.shape_builder import size_bundles

POOLS = [
    {"name": "private", "namespaces": ["others"]},
    {"name": "default", "gpusPerPod": [2, 4], "maxPriority": 5},
    {"name": "spare"},
]


@pytest.mark.parametrize(
    ("bundle", "fields", "told"),
    [
        ({"cpu": 1}, {"pool": "gpus"}, "pool: there is no pool 'gpus'; the pools are default and spare"),
        ({"cpu": 1}, {"pool": "private"}, "pool: namespace team may not use pool private"),
        ({"cpu": 1}, {"priority": 6}, "priority: 6 is too high; pool default allows at most 5"),
        ({"size": "huge"}, {}, "bundles[0].size: there is no size 'huge'; the sizes are big, cpu.large, "),
        (
            {"gpu": 3},
            {},
            "bundles[0].gpu: a pod of 3 gpu is not allowed; pool default allows pods of 2 or 4 gpu",
        ),
        (
            {"gpuTotal": 7},
            {},
            "bundles[0].gpuTotal: 7 cannot be cut into equal pods; pool default allows pods of 2 or 4",
        ),
        ({"resources": {GPU: 3}}, {}, "bundles[0]: its pod has 3 nvidia.com/gpu in all; pool default allows"),
        (
            {"gpu": 2},
            {"podTemplate": {"spec": {"containers": [{"name": "side", "resources": {"limits": {GPU: 1}}}]}}},
            "bundles[0]: its pod has 3 nvidia.com/gpu in all",
        ),
    ],
)
def test_what_the_configuration_forbids_names_the_choices(bundle, fields, told):
    assert SimulatedCluster(POOLS, {"big": {"cpu": 64}}).shape([bundle], **fields).message.startswith(told)


@pytest.mark.parametrize(
    ("bundle", "requests"),
    [
        ({"size": "gpu.small"}, {"cpu": "8000m", "memory": "32Gi", GPU: "1"}),
        ({"size": "cpu.small"}, {"cpu": "3000m"}),
        ({"size": "cpu.large", "cpu": 0.5}, {"cpu": "500m", "memory": "8Gi"}),
    ],
)
def test_named_sizes(bundle, requests):
    sim = SimulatedCluster(sizes={"cpu.small": {"cpu": 3}})
    workload = sim.workload([bundle])
    (sized,) = size_bundles(workload.template, "team", sim.config)
    limits = {name: amount for name, amount in requests.items() if name != "cpu"}
    resources = sample_of(workload, 0, sized)["spec"]["containers"][0]["resources"]
    assert (resources["requests"], resources.get("limits", {})) == (requests, limits)


def test_gpus_asked_for_twice_are_not_dropped_in_silence():
    with pytest.raises(BadTemplate, match="keep one"):
        SimulatedCluster().shape([{"size": "gpu.small", "resources": {GPU: 2}}])


def constrained(sim, bundles, **fields):
    job = sim.job("job", 1, *bundles, **fields)
    sim.plan()
    pod, slots = sample_pod(sim.workload(bundles, **fields), 0), sim.last.starts[0].slots
    constrain(pod, job.shape, slots[0], slots)
    return pod["spec"]


def test_the_pin_joins_each_of_the_users_terms():
    sim = SimulatedCluster()
    sim.add_nodes(1, labels={ZONE: "a", HOSTNAME: "other-name"})
    terms = [{"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]} for zone in "ab"]
    template = {"spec": {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}}}
    spec = constrained(sim, [{"cpu": 1}], podTemplate=template)
    pin = {"key": HOSTNAME, "operator": "In", "values": ["other-name"]}
    pinned = spec["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"]
    assert pinned == [{"matchExpressions": [*term["matchExpressions"], pin]} for term in terms]
    assert "nodeName" not in spec


def test_a_node_with_no_hostname_label_is_pinned_by_name():
    sim = SimulatedCluster()
    node = {"metadata": {"name": "bare"}, "status": {"allocatable": {"cpu": 4, "pods": 9}}}
    sim.ledger.put_node("bare", read_node(node))
    spec = constrained(sim, [{"cpu": 1, "count": 2}], strategy="StrictPack")
    (term,) = spec["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"]
    assert term == {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["bare"]}]}
    assert "podAffinity" not in spec["affinity"]


def test_a_pod_that_may_be_reused_names_no_trial():
    sim = SimulatedCluster()
    sim.add_nodes(1, labels=sliced(2), resources={GPU: 2})
    spec = constrained(sim, [{"gpu": 0.5}], placement={"strategy": "StrictSpread"})
    (term,) = spec["affinity"]["podAntiAffinity"][REQUIRED]
    assert term["labelSelector"] == {
        "matchLabels": {"trialyard.dev/owner": "job", "trialyard.dev/role": "trial"}
    }
    assert spec["nodeSelector"] == sliced(2)


@pytest.mark.parametrize(
    ("sharing", "resource"),
    [
        ({"kind": "timeSlicing", "replicas": 2}, GPU),
        ({"kind": "mps", "replicas": 2, "resource": f"{GPU}.shared"}, f"{GPU}.shared"),
        ({"kind": "gke", "replicas": 2}, GPU),
        ({"kind": "mig", "profiles": ["1g.10gb", "4g.40gb", "7g.80gb"]}, "nvidia.com/mig-4g.40gb"),
    ],
)
def test_a_node_made_for_a_placeholder_takes_the_trial(sharing, resource):
    sim, bundles = SimulatedCluster(), [{"cpu": 1, "gpu": 0.5}, {"cpu": 2}]
    group = sim.group("group", *bundles, strategy="StrictPack")
    offers = gpus.declared_offers(GpuSharing.model_validate(sharing))
    (pod,) = placeholder_pods(
        sim.workload(bundles), group.shape, sim.config.pools[0], offers, 0, "pause", None
    )
    assert pod["spec"]["containers"][0]["resources"]["requests"] == {"cpu": "3000m", resource: "1"}
    sim.add_nodes(1, cpu=3, labels=pod["spec"]["nodeSelector"], resources={resource: 1})
    sim.plan()
    assert group.running
