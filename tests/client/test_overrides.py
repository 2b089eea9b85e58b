"""--set, --name and --new, with no cluster."""

import pytest

from tests.cli.manifests import job, template
from trialyard.client.errors import TrialyardError
from trialyard.client.job_names import next_free
from trialyard.client.submit import Submission


def prepared(*settings, **options):
    manifest = job("digits", template("true"), parallelism=2)
    return Submission.prepare(manifest, set=settings, **options).documents[0].body


def test_values_take_the_field_s_type_and_items_go_by_position_or_name():
    body = prepared(
        "spec.maxTrials=8",
        "spec.parameters.lr.min=1e-4",
        "spec.parallelism=null",
        "spec.scheduler.median={}",
        "spec.trialTemplate.command[1]=1.10",
        "spec.trialTemplate.env.0={name: A, value: b=c}",
        "spec.trialTemplate.bundles[0].memory=2Gi",
        r"metadata.labels.example\.com/team=no",
        name="other",
    )
    spec, trial = body["spec"], body["spec"]["trialTemplate"]
    assert body["metadata"] == {"name": "other", "labels": {"example.com/team": "no"}}
    assert (spec["maxTrials"], spec["parameters"][0]["min"], spec["scheduler"]) == (8, 1e-4, {"median": {}})
    assert "parallelism" not in spec
    assert (trial["command"], trial["env"]) == (["true", "1.10"], [{"name": "A", "value": "b=c"}])
    assert trial["bundles"] == [{"cpu": 1, "memory": "2Gi"}]


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ("spec.maxTrails=8", "did you mean maxTrials?"),
        ("maxTrials=8", "did you mean spec.maxTrials?"),
        ("spec.image=python", "did you mean spec.trialTemplate.image?"),
        ("spec.serch.seed=1", "did you mean search?"),
        ("spec.parameters.lrr.min=1", "did you mean lr?"),
        ("spec.trialTemplate.bundles.cpu=1", "spec.trialTemplate.bundles[0]"),
        ("spec.parameters[3].min=1", "has only 1"),
        ("spec.maxTrials.x=1", "is a single value"),
        ("spec.maxTrials=many", "spec.maxTrials: must be a whole number"),
        ("spec.scheduler={a", "not valid YAML"),
        ("spec.maxTrials", "FIELD=VALUE"),
        ("spec..maxTrials=1", "FIELD=VALUE"),
    ],
)
def test_a_bad_setting_is_named(setting, said):
    with pytest.raises(TrialyardError, match="--set") as refusal:
        prepared(setting)
    assert said in str(refusal.value)


def test_names():
    assert [next_free("a", used) for used in ((), {"a"}, {"a", "a-2", "a-4"})] == ["a", "a-2", "a-3"]
    assert next_free("x" * 63, {"x" * 63}) == "x" * 61 + "-2"
    with pytest.raises(TrialyardError, match="--name: 'My_Job' is not a name"):
        prepared(name="My_Job")
