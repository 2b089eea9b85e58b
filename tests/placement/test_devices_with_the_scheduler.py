"""DRA against the real scheduler, which allocates with no driver, and HAMi against a stand-in."""

import json
from collections import Counter

import pytest
from click.testing import CliRunner

from tests.controllers.jobs import Job
from tests.harness import wait_for
from tests.placement import dra, hami
from tests.placement.dra import BIG, DRIVER, MIG, gpu
from tests.placement.trial_groups import IDLE, Group, manifest
from trialyard.cli import main


def idle_job(cluster, name, trials, bundle, **template):
    return Job(cluster, {**IDLE, "bundles": [bundle], **template}, name, maxTrials=trials)


def allocated(cluster):
    allocations = (each.get("status", {}).get("allocation") for each in cluster.list("ResourceClaim"))
    return sorted(result["device"] for each in allocations if each for result in each["devices"]["results"])


def remove(cluster, job):
    cluster.delete("TuningJob", job.name)
    wait_for(lambda: not job.pods())


def allow(cluster, name, groups):
    rbac, name = "rbac.authorization.k8s.io", f"{cluster.namespace}-{name}"
    common = {"apiVersion": f"{rbac}/v1", "metadata": {"name": name}}
    rules = [{"apiGroups": groups, "resources": ["*"], "verbs": ["*"]}]
    cluster.apply({**common, "kind": "ClusterRole", "rules": rules})
    subjects = [{"kind": "ServiceAccount", "name": "operator", "namespace": cluster.namespace}]
    role = {"apiGroup": rbac, "kind": "ClusterRole", "name": name}
    cluster.apply({**common, "kind": "ClusterRoleBinding", "subjects": subjects, "roleRef": role})


@pytest.fixture
def with_dra(cluster):
    if cluster.kubectl("get", "--raw", "/apis/resource.k8s.io/v1", check=False).returncode:
        pytest.skip("this Kubernetes has no resource.k8s.io/v1")


@pytest.mark.usefixtures("with_dra")
def test_trials_claim_devices(cluster):
    cluster.add_nodes(2, cpu=16, simulated=True)
    operator = cluster.start_operator({"pools": [{"name": "default", "gpuDeviceClass": DRIVER}]}, forked=True)
    job = idle_job(cluster, "job", 5, {"devices": [{"class": DRIVER}]})
    assert f'deviceclass "{DRIVER}" not found' in job.until_waiting("Unschedulable")
    for each in (dra.device_class(), dra.device_class(MIG)):
        cluster.apply(each)
    slices = [gpu("20Gi", "3g.20gb"), gpu("10Gi", "2g.10gb"), gpu("5Gi", "1g.5gb")]
    cluster.apply(dra.resource_slice("node-1", gpu("80Gi"), gpu()))
    cluster.apply(dra.resource_slice("node-2", gpu(), *slices))

    job.until_counts(running=3, pending=2)
    assert f"2 trials wait: each needs 1 {DRIVER} device" in job.until_waiting("ClusterBusy")
    job.until(lambda status: status["fitsAtOnce"] == 3 and status.get("usage", {}).get("gpu") == 3)
    assert allocated(cluster) == ["node-1-0", "node-1-1", "node-2-0"] and len(job.pods()) == 3
    assert operator.metric("trialyard_pool_resources", resource="gpu", state="trials") == 3
    operator.kill()
    operator.start()
    first = job.trials()[0]["name"]
    cluster.patch("TrialGroup", first, {"spec": {"stop": True}})
    job.until_counts(running=3, pending=1)
    assert {trial["attempt"] for trial in job.trials() if trial.get("attempt")} == {1}
    remove(cluster, job)
    wait_for(lambda: not allocated(cluster) and not cluster.list("ResourceClaimTemplate"))

    # Left to itself the scheduler would take the first that is large enough.
    Group(cluster, "slice", {"devices": [{"class": MIG}], "gpuMemory": "8Gi"}).nodes()
    pair = Group(cluster, "pair", {"gpu": 2})
    assert pair.nodes() == ["node-1"] and allocated(cluster) == ["node-1-0", "node-1-1", "node-2-2"]
    (container,) = pair.pods()[0]["spec"]["containers"]
    assert {"name": "PET_NPROC_PER_NODE", "value": "2"} in container["env"]
    assert "limits" not in container["resources"]

    template = dra.claim_template("big", dra.exactly(BIG))
    file = cluster.dir / "own.yaml"
    file.write_text(
        "\n---\n".join(
            map(json.dumps, (template, manifest("own", [{"cpu": 1}], podTemplate=dra.claiming("big"))))
        )
    )
    planned = CliRunner().invoke(
        main.trialyard, ["plan", str(file), "-o", "json", "--kubeconfig", str(cluster.kubeconfig)]
    )
    assert {"starting": 0, "fitsAtOnce": 1}.items() <= json.loads(planned.stdout)[0].items()
    cluster.apply(template)
    own = Group(cluster, "own", {"cpu": 1}, podTemplate=dra.claiming("big"))
    assert f"1 {DRIVER} device for template big" in own.waits("ClusterBusy")
    pair.delete()
    assert own.nodes() == ["node-1"] and own.status["attempt"] == 1


@pytest.mark.usefixtures("with_dra")
def test_rights_that_come_later_and_a_placeholder_that_claims_a_device(cluster):
    cluster.apply(dra.device_class())
    cluster.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "operator"}})
    groups = [name.rpartition("/")[0] for name in cluster.kubectl("api-versions").stdout.split()]
    allow(cluster, "older", [each for each in groups if each != "resource.k8s.io"])
    config = {"pools": [{"name": "default", "scaleUpTrials": 1}]}
    cluster.start_operator(config, kubeconfig=cluster.account_kubeconfig("operator"), forked=True)
    group = Group(cluster, "group", {"devices": [{"class": DRIVER}]})
    assert "no permission to read" in group.waits("Unschedulable")
    allow(cluster, "newer", ["resource.k8s.io"])
    wait_for(lambda: cluster.list("ResourceClaim"))
    cluster.apply(dra.resource_slice("node-1", gpu()))
    cluster.add_nodes(1, simulated=True)
    assert group.nodes() == ["node-1"]
    wait_for(lambda: not cluster.list("Pod", {"trialyard.dev/role": "placeholder"}))


def test_hami_hands_out_what_was_planned(cluster):
    with hami.Hami(cluster) as stand_in:
        cluster.start_operator(forked=True)
        cluster.add_nodes(1, simulated=True, resources={hami.GPU: 8})
        stand_in.add_node({"a": 40960, "b": 40960}, old=True)
        quarters = idle_job(cluster, "quarters", 3, {"gpu": 0.25})
        assert quarters.until_counts(running=3)["fitsAtOnce"] == 8
        assert Counter(share for pod in quarters.pods() for share in hami.shares(pod)) == {
            ("a", 10240, 25): 3
        }
        assert {"name": "TRIALYARD_GPU_FRACTION", "value": "1"} in quarters.pods()[0]["spec"]["containers"][
            0
        ]["env"]
        quarters.until(lambda status: status.get("usage", {}).get("gpu") == 0.75)

        whole = idle_job(cluster, "whole", 3, {"gpu": 1})
        assert whole.until_counts(running=1, pending=2)["fitsAtOnce"] == 2
        whole.until_waiting("ClusterBusy")
        small = Group(cluster, "small", {"gpuMemory": "6Gi"})
        assert small.nodes() == ["node-2"] and hami.shares(small.pods()[0]) == [("a", 6144, 15)]
        stand_in.add_node({"c": 24576})
        whole.until_counts(running=2, pending=1)
        assert sorted(hami.shares(pod) for pod in whole.pods()) == [[("b", 40960, 100)], [("c", 24576, 100)]]
        assert not stand_in.refused
