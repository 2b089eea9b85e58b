"""What the commands say of a status, which the test stores in place of an operator."""

import json

import pytest

from tests.cli import manifests
from tests.cli.commands import trialyard

BEST = {"trial": "job-abcde-1", "value": 0.9, "step": 3, "params": {"lr": 1}}


def condition(kind, reason, message):
    when = "2027-01-01T00:00:00Z"
    return {"type": kind, "status": "True", "reason": reason, "message": message, "lastTransitionTime": when}


@pytest.fixture
def with_status(cluster):
    """Stores a job with a status, and gives a function that runs a command on it."""

    def store(**status):
        cluster.apply(manifests.sdk_job("job"))
        stored = cluster.get("TuningJob", "job") | {"status": {"observedGeneration": 1, **status}}
        cluster.api.request("PUT", f"{cluster.api.path('TuningJob', cluster.namespace)}/job/status", stored)
        return lambda *args, code=0: trialyard(*args, "--kubeconfig", cluster.kubeconfig, code=code)

    return store


def test_a_failed_job_with_no_trial_groups_shows_its_best_its_counts_and_its_warnings(cluster, with_status):
    conditions = [
        condition("Failed", "StorageError", "the winner was not saved"),
        condition("CheckpointNotSaved", "CheckpointNotSaved", "the volume is full"),
        condition("AmbiguousMetric", "StepsWentBack", "step 1 follows step 9"),
    ]
    counts = {"done": 3, "total": 3, "trials": {"succeeded": 2, "failed": 1}, "succeededIndexes": "0-1"}
    ask = with_status(phase="Failed", best=BEST, top=[BEST], conditions=conditions, **counts)
    file = manifests.write(cluster.dir / "job.yaml", manifests.sdk_job("job"))

    status, best, run = (
        ask("status", "job").stdout,
        ask("best", "job").stdout,
        ask("run", file, code=1).stdout,
    )

    for text in (status, best, "\n".join(run.splitlines()[-3:])):
        assert [each for each in conditions if each["message"] not in text] == []
    assert "2 succeeded, 1 failed" in status
    assert ["job-abcde-1", "Succeeded", "3", "0.9", "1.0"] in map(str.split, status.splitlines())
    assert "Best trial: job-abcde-1" in run
    assert json.loads(ask("best", "job", "-o", "json").stdout)["warnings"] == conditions[1:]
    assert '"lr": 1.0' in ask("status", "job", "-o", "json").stdout
    listed = ask("trials", "job", "-o", "json")
    assert [trial["trial"] for trial in json.loads(listed.stdout)] == ["job-abcde-1"]
    assert "TrialGroups of 3 trials were deleted" in listed.stderr


def test_the_pod_that_a_trial_waits_for_and_an_outage_are_explained(with_status):
    waiting = {"reason": "Unavailable", "message": "a webhook does not answer"}
    ask = with_status(phase="Running", note="job-abcde-1 waits for pod job-abcde-1-1", waiting=waiting)

    status, why = ask("status", "job").stdout, ask("why", "job").stdout

    for text in (status, why):
        assert "waits for pod job-abcde-1-1" in text
        assert "Unavailable: a webhook does not answer" in text
    assert "no trial fails or spends a retry" in why
