"""A choice of numbers of which one has a fraction is a choice of floats."""

import json

import pytest

from tests.api.manifests import job, problems_of
from trialyard.api.placeholders import substitute
from trialyard.api.tuningjob import Parameter, TuningJobSpec
from trialyard.tuning.search import make_search
from trialyard.tuning.search.space import restore_types


@pytest.mark.parametrize(
    ("stored", "given"),
    [
        ([0.5, 1], "[0.5, 1.0]"),
        ([0, 1e-5], "[0.0, 1e-05]"),
        ([16, 32], "[16, 32]"),
        ([0.5, 1, "auto"], '[0.5, 1, "auto"]'),
        ([0.5, 1, True], "[0.5, 1, true]"),
    ],
)
def test_the_values_that_a_program_gets(stored, given):
    parameter = Parameter(name="x", type="choice", values=stored)

    assert json.dumps(parameter.values) == json.dumps([*map(parameter.typed, stored)]) == given


@pytest.mark.parametrize("algorithm", ["grid", "random", "tpe"])
def test_floats_survive_the_api_server_conditions_and_starting_points(dry_run, algorithm):
    manifest = job(f"""
        parameters:
          - {{name: keep, type: choice, values: [0.5, 1.0]}}
          - {{name: depth, type: choice, values: [2], when: {{parameter: keep, values: [1.0]}}}}
        search: {{algorithm: {algorithm}, startWith: [{{keep: 1}}]}}
        parallelism: 1
    """)
    spec = TuningJobSpec.model_validate(dry_run(manifest)["spec"])

    first = make_search(spec, seed=1).draw(0)

    assert problems_of(manifest) == []
    assert substitute("${params.keep} ${params.depth}", first) == "1.0 2"
    # As the status of a trial that an earlier release started has them.
    assert json.dumps(restore_types(spec.parameters, {"depth": 2, "keep": 1})) == json.dumps(first)
