"""A manifest that would expand past a limit is refused, and one far beyond real use is not."""

import pytest

from tests.api.manifests import group, job, problems_of
from trialyard.api.tuningjob import TuningJobSpec
from trialyard.tuning.search import make_search
from trialyard.tuning.search.space import Space

LONG = "x" * 4096


def choices(count, *values):
    return [{"name": f"p{i}", "type": "choice", "values": list(values)} for i in range(count)]


def starts(parameters, points):
    return job({"parameters": choices(parameters, 1), "search": {"startWith": [{}] * points}})


def conditions(points):
    parent = {"name": "a", "type": "int", "min": 0, "max": 999}
    children = [each | {"when": {"parameter": "a", "values": list(range(1000))}} for each in choices(10, 1)]
    return job({"parameters": [parent, *children], "search": {"startWith": [{}] * points}})


def uses(value, words, bundles):
    template = {"command": ["${params.p0}"] * words, "bundles": [{"cpu": 1}] * bundles}
    return job({"parameters": choices(1, 1, value), "trialTemplate": template})


# What is refused, what is still taken, and the field.
LIMITS = {
    "starts": (starts(256, 1000), starts(100, 1000), "spec.search.startWith"),
    "conditions": (conditions(101), conditions(100), "spec.search.startWith"),
    "parameters": (
        job({"parameters": choices(32, 1, LONG)}),
        job({"parameters": choices(31, 1, LONG)}),
        "spec.parameters",
    ),
    "escaped parameters": (
        group({"params": dict.fromkeys("abcdef", "é" * 4096)}),
        group({"params": dict.fromkeys("abcde", "é" * 4096)}),
        "spec.params",
    ),
    "room for the status": (
        job({"parameters": choices(30, LONG), "trialTemplate": {"args": [LONG] * 220}}),
        job({"parameters": choices(256, *range(1000))}),
        "spec",
    ),
    "one pod": (uses(LONG, 400, 1), uses(LONG, 300, 1), "spec.trialTemplate.bundles[0]"),
    "all pods": (uses(LONG, 300, 20), uses(LONG, 30, 32), "spec.trialTemplate.bundles"),
    "words": (uses("a", 4096, 7), uses("a", 4096, 6), "spec.trialTemplate.bundles"),
    "podTemplate": (
        group({"podTemplate": {"spec": {"volumes": [{}] * 50_000}}}),
        group({"podTemplate": {"spec": {"volumes": [{}] * 40_000}}}),
        "spec.bundles",
    ),
}


@pytest.mark.parametrize("limit", LIMITS)
def test_each_limit_names_its_field(limit):
    over, within, field = LIMITS[limit]
    assert [problem.field for problem in problems_of(over)] == [field]
    assert problems_of(within) == []


def test_the_api_server_refuses_too_many_starting_values_in_the_same_words(dry_run):
    over, within, _ = LIMITS["starts"]
    (problem,) = problems_of(over)
    assert problem.refused_on_apply
    assert problem.message in dry_run(over)
    assert dry_run(within)["spec"]


def test_a_full_space_is_not_drawn_from_again_for_every_starting_point(monkeypatch):
    draws, sample = [], Space.sample
    monkeypatch.setattr(Space, "sample", lambda *arguments: draws.append(1) or sample(*arguments))
    assert make_search(TuningJobSpec.model_validate(starts(100, 1000)["spec"]), 0).size == 1
    assert len(draws) < 4000


def test_only_the_first_of_many_mistakes_are_worded():
    assert len(problems_of(job({"search": {"startWith": [{"rl": 1}] * 1000}}))) == 20
