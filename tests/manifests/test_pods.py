import pytest

from trialyard.api.status import Member
from trialyard.api.trialgroup import TrialTemplate
from trialyard.cli.validation.warnings import _template_mistakes
from trialyard.manifests.definition import Definition
from trialyard.manifests.launch import Launch
from trialyard.manifests.pods import trial_pod


def pod_of(uid="uid", count=1, pod_template=None, **launch):
    fields = {
        "bundles": [{"cpu": 1, "count": count}],
        "storage": {"claimName": "c"},
        "podTemplate": pod_template,
    }
    workload = Definition(
        "TuningJob", "team", "job", uid, "id", TrialTemplate.model_validate({"image": "i", **fields})
    )
    member = Member(name="pod", bundle=0, node="")
    return trial_pod(Launch(workload, f"{workload.stem}-0", "trial", 1, {}, 0, [member], **launch), member)


@pytest.mark.parametrize(("own", "seconds"), [(None, 120), (0, 0), (5, 5)])
def test_a_pod_has_the_pools_grace_period_unless_its_template_sets_one(own, seconds):
    pod = pod_of(pod_template={"spec": {"terminationGracePeriodSeconds": own}}, grace_seconds=120)
    assert pod["spec"]["terminationGracePeriodSeconds"] == seconds


def test_torchrun_is_told_of_a_long_grace_period():
    env = pod_of(count=2, grace_seconds=120)["spec"]["containers"][0]["env"]
    assert {"name": "TORCH_ELASTIC_SHUTDOWN_TIMEOUT", "value": "120"} in env


def test_a_restored_job_keeps_its_names_and_folders_under_its_new_uid():
    first, restored = pod_of("id"), pod_of("new")
    assert restored["spec"] == first["spec"]
    metadata = restored["metadata"]
    assert metadata["labels"]["trialyard.dev/owner"] == metadata["ownerReferences"][0]["uid"] == "new"


def variables_of(template, index=0, quantities=(), **launch):
    checked = TrialTemplate.model_validate({"image": "i", **template})
    members = [Member(name=f"p{n}", index=n, node="") for n in range(checked.bundles[0].count)]
    definition = Definition("TrialGroup", "team", "group", "uid", "uid", checked)
    pod = trial_pod(
        Launch(definition, "group", "uid", 1, {}, 0, members, **launch), members[index], 0, None, quantities
    )
    return {each["name"]: each["value"] for each in pod["spec"]["containers"][0]["env"]}


def limits(resources):
    return {"podTemplate": {"spec": {"containers": [{"name": "trial", "resources": {"limits": resources}}]}}}


@pytest.mark.parametrize(
    ("template", "quantities", "processes"),
    [
        ({}, {"amd.com/gpu": "4", "rdma/hca": "8"}, "4"),
        ({}, {"habana.ai/gaudi": "8"}, "8"),
        ({}, {"vpc.amazonaws.com/efa": "4", "nvidia.com/gpumem": "3000"}, None),
        (limits({"nvidia.com/gpu": 2}), {}, "2"),
        ({"bundles": [{"devices": [{"class": "gpu.amd.com", "count": 3}, {"class": "dra.net"}]}]}, {}, "3"),
    ],
)
def test_torchrun_starts_a_process_for_each_accelerator(template, quantities, processes):
    variables = variables_of({"bundles": [{"cpu": 1}], **template}, quantities=quantities.items())
    assert variables.get("PET_NPROC_PER_NODE") == processes


def rendezvous_of(*args, **launch):
    return dict(each.split("=") for each in variables_of(*args, **launch)["PET_RDZV_CONF"].split(","))


@pytest.mark.parametrize("elastic", [{}, {"minCount": 1}])
def test_rank_0_hosts_the_rendezvous_and_is_awaited_as_long_as_it_may_take_to_start(elastic):
    template = {"bundles": [{"cpu": 1, "count": 2, **elastic}]}
    first, second = (rendezvous_of(template, index, start_seconds=1800) for index in (0, 1))
    assert (first["is_host"], second["is_host"]) == ("1", "0")
    assert all(int(second[key]) > 1800 for key in ("read_timeout", "join_timeout", "timeout"))


@pytest.mark.parametrize("flags", [["--standalone"], ["--rdzv-endpoint", "localhost:0"]])
def test_pods_that_each_have_their_own_rendezvous_each_host_it(flags):
    template = {"bundles": [{"cpu": 1, "count": 2}], "command": ["torchrun", *flags, "train.py"]}
    assert "is_host" not in rendezvous_of(template, 1)


def test_only_a_sidecar_is_restarted_by_the_kubelet():
    on_42 = {"exitCodes": {"operator": "In", "values": [42]}}
    itself, everything = ({"action": action, **on_42} for action in ("Restart", "RestartAllContainers"))
    restarts = {"restartPolicy": "OnFailure", "restartPolicyRules": [itself, everything]}
    given = {
        "restartPolicy": "Always",
        "initContainers": [{"name": "fetch", **restarts}, {"name": "proxy", "restartPolicy": "Always"}],
        "containers": [{"name": "trial", **restarts}, {"name": "logs", **restarts}],
    }
    spec = pod_of(pod_template={"spec": given})["spec"]
    found = {
        each["name"]: (each.get("restartPolicy"), each.get("restartPolicyRules"))
        for each in (*spec["initContainers"], *spec["containers"])
    }
    assert spec["restartPolicy"] == "Never"
    assert found["fetch"] == found["trial"] == (None, None)
    assert (found["proxy"], found["logs"]) == (("Always", None), ("OnFailure", [itself]))


def test_validate_says_that_a_restart_policy_is_ignored():
    def warned(spec):
        template = TrialTemplate.model_validate(
            {"image": "i", "bundles": [{"cpu": 1}], "podTemplate": {"spec": spec}}
        )
        return any("restartPolicy is ignored" in message for _, message in _template_mistakes(template, ()))

    assert warned({"restartPolicy": "OnFailure"})
    assert warned({"containers": [{"name": "trial", "restartPolicy": "Always"}]})
    assert not warned({"restartPolicy": "Never", "containers": [{"name": "logs", "restartPolicy": "Always"}]})
