"""A result does not depend on objects that come and go."""

import pytest

from tests.controllers.jobs import SHARED, UNTIL_GO, Job, choices, go, sdk, shell, trained
from tests.controllers.test_checkpoints import checkpoints
from tests.faults.backup import back_up, lose_cluster, restore
from tests.harness import wait_for

RESULT = ("phase", "best", "trials", "done")


@pytest.fixture
def volume(cluster, operator):
    cluster.add_nodes(1)
    return cluster.add_claim()


def finished_job(cluster):
    job = Job(cluster, sdk(cluster, 1, {"storage": SHARED}, fail_with=2), maxSteps=2, **choices(1, 2, 9, 3))
    job.until(lambda status: status["swept"])
    return job


def result(job):
    return {key: job.status.get(key) for key in RESULT}


def until_seen(job):
    """The operator has taken the job up and looked at it again."""
    job.patch(parallelism=7)
    generation = job.cluster.get("TuningJob", job.name)["metadata"]["generation"]
    uid = job.cluster.get("TuningJob", job.name)["metadata"]["uid"]
    job.until(
        lambda status: (status.get("observedGeneration"), status.get("observedUid", uid)) == (generation, uid)
    )


def move_to_a_new_cluster(cluster, operator, statuses=True, remap_owners=False):
    operator.kill()
    backup = [{k: v for k, v in item.items() if statuses or k != "status"} for item in back_up(cluster)]
    lose_cluster(cluster)
    operator.start()
    restore(cluster, backup, remap_owners)


def test_tidying_up_changes_nothing_and_the_job_can_still_be_extended(cluster, operator, volume):
    job = Job(
        cluster,
        sdk(cluster, 1, {"storage": SHARED}, fail_with=2),
        maxSteps=2,
        maxTrials=4,
        **choices(1, 2, 9, 3, 4),
    )
    job.until(lambda status: status["swept"])
    before, kept = result(job), checkpoints(volume)
    assert (before["trials"]["failed"], kept) == (1, [before["best"]["checkpoint"]["path"]])

    cluster.kubectl("delete", "trialgroups", "--all")
    until_seen(job)
    assert result(job) == before

    operator.kill()
    job.patch(maxTrials=5)
    operator.start()
    status = job.until(lambda status: status["done"] == 5 and status["swept"])
    assert (status["best"], status["trials"]["failed"], status["trials"]["succeeded"]) == (
        before["best"],
        1,
        4,
    )
    assert checkpoints(volume) == kept
    assert len(job.groups()) == 1


@pytest.mark.parametrize("statuses", [True, False])
def test_a_finished_job_comes_back_from_a_backup_with_its_result(cluster, operator, volume, statuses):
    job = finished_job(cluster)
    wait_for(
        lambda: (
            "trialyard.dev/result" in cluster.get("TuningJob", job.name)["metadata"].get("annotations", {})
        ),
        10,
    )
    before, kept, steps = result(job), checkpoints(volume), len(trained(cluster))

    move_to_a_new_cluster(cluster, operator, statuses)
    until_seen(job)

    wait_for(
        lambda: (
            [trial.get("phase") for trial in job.trials()]
            == ["Succeeded", "Failed", "Succeeded", "Succeeded"]
        )
    )
    assert (result(job), checkpoints(volume), len(trained(cluster))) == (before, kept, steps)
    wait_for(lambda: all(group["metadata"].get("ownerReferences") for group in job.groups()))


def mid_job(cluster):
    script = f'echo $X >> "$DIR/ran"; [ $X -lt 10 ] || {{ {UNTIL_GO}; }}; echo score=$((X % 10))'
    job = Job(cluster, shell(cluster, script), parallelism=1, **choices(9, 1, 12, 13))
    job.until_counts(succeeded=2, running=1)
    wait_for(lambda: job.trials()[2].get("phase") == "Running" and len(ran(cluster)) == 3)
    return job


def ran(cluster):
    return (cluster.dir / "ran").read_text().split()


@pytest.mark.parametrize("remap_owners", [True, False])
def test_a_job_restored_in_mid_run_runs_what_was_left(cluster, operator, volume, remap_owners):
    job = mid_job(cluster)

    move_to_a_new_cluster(cluster, operator, remap_owners=remap_owners)
    go(cluster)

    status = job.ended()
    assert (status["best"]["value"], status["trials"]["succeeded"]) == (9, 4)
    assert ran(cluster) == ["9", "1", "12", "12", "13"]


def test_a_job_restored_in_mid_run_with_no_statuses_runs_nothing_and_says_why(cluster, operator, volume):
    job = mid_job(cluster)

    move_to_a_new_cluster(cluster, operator, statuses=False)
    go(cluster)

    job.ended("Failed")
    assert job.condition("Failed")["reason"] == "StatusLost"
    assert (len(ran(cluster)), len(job.groups())) == (3, 3)


def test_orphaned_trials_go_on_to_their_end(cluster, operator, volume):
    script = f'echo $X >> "$DIR/ran"; echo score=0; {UNTIL_GO}; echo score=$X'
    job = Job(cluster, shell(cluster, script), parallelism=2, **choices(1, 2, 3))
    wait_for(lambda: [trial.get("value") for trial in job.trials()] == [0, 0])

    cluster.kubectl("delete", "tj", job.name, "--cascade=orphan")
    operator.kill()
    operator.start()
    go(cluster)

    wait_for(
        lambda: [(t["phase"], t["value"]) for t in job.trials()] == [("Succeeded", 1), ("Succeeded", 2)], 30
    )
    wait_for(lambda: not job.pods())
    assert sorted(ran(cluster)) == ["1", "2"]


def test_a_job_deleted_before_its_end_keeps_only_what_keep_names(cluster, operator, volume):
    spec = {"scheduler": {"pbt": {"interval": 2}}, "maxSteps": 10_000, "maxTrials": 2}
    jobs = [
        Job(cluster, sdk(cluster, 1, {"storage": {**SHARED, "keep": keep}}, seconds=0.2), keep, **spec)
        for keep in ("none", "best")
    ]
    for job in jobs:
        wait_for(lambda job=job: sum("checkpoint" in trial for trial in job.trials()) == 2)

    cluster.kubectl("delete", "tj", "--all", "--timeout=10s")

    wait_for(lambda: {path.split("/")[3][:4] for path in checkpoints(volume)} == {"best"}, 40)


@pytest.mark.parametrize("statuses", [True, False])
def test_a_finished_lone_group_does_not_run_again(cluster, operator, volume, statuses):
    spec = shell(cluster, 'echo $X >> "$DIR/ran"') | {"params": {"x": 1}}
    cluster.apply(
        {"apiVersion": "trialyard.dev/v1", "kind": "TrialGroup", "metadata": {"name": "g"}, "spec": spec}
    )
    wait_for(
        lambda: "trialyard.dev/result" in cluster.get("TrialGroup", "g")["metadata"].get("annotations", {})
    )

    move_to_a_new_cluster(cluster, operator, statuses)

    wait_for(lambda: cluster.get("TrialGroup", "g").get("status", {}).get("phase") == "Succeeded")
    Job(cluster, shell(cluster, "echo score=1"), maxTrials=1).ended()
    assert ran(cluster) == ["1"]
