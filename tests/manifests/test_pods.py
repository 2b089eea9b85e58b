import pytest

from trialyard.api.status import Member
from trialyard.api.trialgroup import TrialTemplate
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
