"""What the API server does with stored objects: changes, columns, descriptions and the stored format."""

import json
from pathlib import Path

import pytest

from tests.api.manifests import group, job, read
from tests.harness import ApiError
from trialyard.generate.crds import KINDS

STORED = {kind: Path(__file__).with_name("stored") / f"v1-{kind.lower()}.json" for kind in KINDS}


def refusal(cluster, manifest, patch):
    with pytest.raises(ApiError) as refused:
        cluster.patch(manifest["kind"], manifest["metadata"]["name"], {"spec": read(patch)})
    return refused.value.message


def test_a_job_changes_only_in_the_fields_that_may(cluster):
    manifest = job("{maxSteps: 9, parameters: [{name: a, type: choice, values: [1, b]}]}")
    cluster.apply(manifest)
    changes = read(
        "{maxTrials: 9, parallelism: 2, maxFailedTrials: 1, timeout: 1h, ttlAfterFinished: 0s, suspend: true}"
    )

    assert cluster.patch("TuningJob", "search", {"spec": changes})["spec"].items() >= changes.items()
    # Writing a default out is no change.
    cluster.patch("TuningJob", "search", {"spec": read("{timeout: null, search: {algorithm: random}}")})
    for patch in (
        "maxSteps: 10",
        "maxSteps: null",
        "objective: {goal: 1}",
        "parameters: [{name: a, type: choice, values: [1, c]}]",
        "search: {seed: 1}",
        "scheduler: {median: {}}",
        "placement: {together: true}",
        "warmPods: {reserve: 1}",
        "trialTemplate: {bundles: [{cpu: 500m}]}",
        "trialTemplate: {podTemplate: {spec: {priority: 1}}}",
    ):
        field = patch.split(":")[: 1 + patch.startswith(("trialTemplate", "search"))]
        path = ".".join(each.strip(" {") for each in field)
        assert f"spec.{path}: Forbidden: cannot be changed" in refusal(cluster, manifest, patch)


def test_a_trial_group_changes_only_in_the_fields_that_may(cluster):
    manifest = group("{params: {lr: 0.1}, podTemplate: {spec: {priority: 1}}}")
    cluster.apply(manifest)

    assert cluster.patch("TrialGroup", "training", {"spec": {"stop": True}})["spec"]["stop"]
    for patch in (
        "params: {lr: 0.2}",
        "params: null",
        "bundles: [{cpu: 2}]",
        "podTemplate: {spec: {priority: 2}}",
        "args: [a]",
        "retries: 1",
    ):
        assert f"spec.{patch.partition(':')[0]}: Forbidden" in refusal(cluster, manifest, patch)


def store(cluster, kind):
    written = json.loads(STORED[kind].read_text())
    name = written["metadata"]["name"]
    cluster.apply(written | {"metadata": {"name": name}})
    return written, cluster.patch(kind, name, {"status": written["status"]}, subresource="status")


def within(part, whole):
    if isinstance(part, dict):
        return all(key in whole and within(value, whole[key]) for key, value in part.items())
    if isinstance(part, list):
        return len(part) == len(whole) and all(map(within, part, whole))
    return part == whole


@pytest.mark.parametrize("kind", KINDS)
def test_an_object_as_v1_stored_it_opens_whole(cluster, kind):
    """These files never change: a release that cannot read them would lose running jobs on upgrade."""
    written, stored = store(cluster, kind)

    opened = KINDS[kind].model_validate(stored).to_json()

    for part in ("spec", "status"):
        assert within(written[part], stored[part])
        assert within(written[part], opened[part])


def test_kubectl_get_shows_the_columns(cluster):
    for kind in KINDS:
        store(cluster, kind)

    jobs, groups = (
        [line.split() for line in cluster.kubectl("get", short).stdout.splitlines()] for short in ("tj", "tg")
    )

    assert jobs[0] == ["NAME", "PHASE", "RUNNING", "PENDING", "DONE", "BEST", "WAITING", "AGE"]
    assert jobs[1][:-1] == ["digits", "Running", "8", "12", "44", "0.983", "ClusterBusy"]
    assert groups[0] == ["NAME", "PHASE", "STEP", "VALUE", "NODE", "REASON", "AGE"]
    assert groups[1][:-1] == ["digits-3f9c1-17", "Running", "9", "0.97", "node-3", "Starting"]


def test_kubectl_explain_describes_fields_of_every_kind(cluster):
    for field, words in {
        "tj.spec.parameters.values": "A choice's strings, numbers",
        "tj.spec.trialTemplate.bundles.cpu": "500m",
        "tg.status.lineage.donor": "checkpoint was taken",
    }.items():
        assert words in " ".join(cluster.kubectl("explain", field).stdout.split())


def test_starting_points_and_retries_can_only_grow(cluster):
    first, second = {"lr": 0.01}, {"lr": 0.02}
    stored = cluster.apply(job())
    name = stored["metadata"]["name"]
    for points in ([first], [first, second], [first, *[second] * 999]):
        spec = {"search": {"startWith": points}, "retry": [{}] * len(points)}
        cluster.patch("TuningJob", name, {"spec": spec})
        changed = [*points[:-1], {"lr": 0.03}, first][:1000]
        for wrong in (None, changed):
            with pytest.raises(ApiError, match=r"startWith.*can only grow"):
                cluster.patch("TuningJob", name, {"spec": {"search": {"startWith": wrong}}})
    with pytest.raises(ApiError, match=r"retry.*can only grow"):
        cluster.patch("TuningJob", name, {"spec": {"retry": [{}]}})
