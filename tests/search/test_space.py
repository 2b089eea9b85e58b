import json
from collections import Counter
from random import Random

import pytest
from pydantic import ValidationError

from tests.search.spaces import FINITE, MIXED, parameter, spec
from trialyard.api.tuningjob import TuningJobSpec
from trialyard.tuning.search import SpaceError, make_search
from trialyard.tuning.search.space import Space, restore_types, sample_params


def draws(parameters, count, algorithm="random"):
    search = make_search(spec(parameters, algorithm), 3)
    return [search.draw(index) for index in range(count)]


def test_a_grid_is_in_order_with_clean_decimals():
    parameters = [parameter("a", "choice", values=["x", "y"]), parameter("b", "float", 0.1, 0.7, step=0.2)]
    assert [f"{p['a']}{p['b']}" for p in draws(parameters, 8, "grid")] == [
        f"{a}{b}" for a in "xy" for b in ("0.1", "0.3", "0.5", "0.7")
    ]


def test_a_grid_past_the_trial_limit_needs_max_trials():
    with pytest.raises(SpaceError, match="20,000"):
        make_search(spec([parameter("a", "int", 0, 20_000)], "grid", max_trials=None), 1)


@pytest.mark.parametrize("kind", ["float", "int"])
def test_log_gives_each_decade_its_share(kind):
    parameters = [parameter("a", kind, 100, 100_000, log=True), parameter("b", "float", 0, 1)]
    decades = Counter(len(str(int(point["a"]))) for point in draws(parameters, 900))
    assert all(250 < decades[digits] < 350 for digits in (3, 4, 5))


def test_a_choice_is_even_however_many_points_hang_on_each_value():
    parameters = [
        parameter("seed", "int", 1, 1000),
        parameter("optimizer", "choice", values=["sgd", "adam"]),
        parameter("momentum", "int", 1, 99, when=("optimizer", ["sgd"])),
    ]
    assert 70 < sum(point["optimizer"] == "adam" for point in draws(parameters, 200)) < 130


def test_a_finite_branch_of_an_endless_space_is_not_repeated():
    points = draws(MIXED[3:5], 50)
    assert points.count({"optimizer": "adam"}) == 1


@pytest.mark.parametrize(
    ("low", "high", "log"), [(1e-4, 0.1, True), (-1, 1, False), (0.99999, 0.999999, True)]
)
def test_floats_are_short_yet_distinct(low, high, log):
    values = [point["a"] for point in draws([parameter("a", "float", low, high, log=log)], 100)]
    assert len(set(values)) == 100
    assert all(low <= value <= high and len(repr(value)) <= 14 for value in values)


def test_random_draws_do_not_depend_on_the_order_asked():
    search = make_search(spec(FINITE), 3)
    assert [search.draw(index) for index in reversed(range(18))] == draws(FINITE, 18)[::-1]


@pytest.mark.parametrize("seed", range(25))
def test_rank_and_point_are_inverses_in_any_forest(seed):
    rng, parameters = Random(seed), []
    for n in range(5):
        when = (
            (f"p{rng.randrange(n)}", rng.sample(range(3), rng.randint(1, 2)))
            if n and rng.random() < 0.7
            else None
        )
        parameters.append(parameter(f"p{n}", "int", 0, 2, when=when))
    rng.shuffle(parameters)
    space = Space(parameters)
    assert [space.rank(space.point(rank)) for rank in range(space.size)] == list(range(space.size))
    for _ in range(30):
        point = space.sample(rng)
        assert space.point(space.rank(point)) == point


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (parameter("x", "float", 1e-305, 1, log=True), "min must be above 0"),
        (parameter("x", "float", 0, 1, step=1e308), "below 1e300"),
        (parameter("x", "float", 0, 1e18, step=1e-300), "finer than a float"),
        (parameter("x", "int", 0, 1, when=("optimizer", ["SGD"])), "'SGD', which it never is"),
    ],
)
def test_a_parameter_that_cannot_work_is_named(bad, cause):
    with pytest.raises(SpaceError, match=f"parameter x: .*{cause}"):
        Space([*MIXED, bad])


@pytest.mark.parametrize(
    ("fields", "search", "cause"),
    [
        ({"min": 2}, {}, "must not be above max"),
        ({"log": True}, {}, "must be above 0"),
        ({"step": 0}, {}, "greater than 0"),
        ({"max": 1e308}, {}, "less than or equal"),
        ({"type": "int", "max": 1.5}, {}, "whole number"),
        ({"type": "choice", "min": None, "max": None, "values": []}, {}, "at least 1 item"),
        ({"name": "n"}, {}, "used twice"),
        ({"when": {"parameter": "y", "values": [1]}}, {}, "names y"),
        ({"when": {"parameter": "x", "values": [1]}}, {}, "or float with a step"),
        ({"type": "int", "when": {"parameter": "x", "values": [1]}}, {}, "has a when itself"),
        ({"when": {"parameter": "n", "values": []}}, {}, "at least 1 item"),
        ({}, {"algorithm": "grid"}, "needs a step"),
        ({}, {"startWith": [{"y": 1}]}, "no parameter has this name"),
        ({}, {"startWith": [{"n": 9}]}, "9 is not among"),
        ({}, {"startWith": [{"n": 1.5}]}, "1.5 is not among"),
        ({}, {"startWith": [{"on": 1}]}, "not one of the values"),
    ],
)
def test_the_schema_refuses_what_the_search_takes_for_granted(fields, search, cause):
    job = {
        "objective": {"metric": "loss", "mode": "min"},
        "parameters": [
            {"name": "n", "type": "int", "min": 0, "max": 3},
            {"name": "on", "type": "choice", "values": [True, False]},
            {"name": "x", "type": "float", "min": 0, "max": 1} | fields,
        ],
        "search": search,
        "maxTrials": 1,
        "trialTemplate": {"image": "python", "bundles": [{"cpu": 1}]},
    }
    with pytest.raises(ValidationError, match=cause):
        TuningJobSpec.model_validate(job)


def test_sample_params_has_inactive_parameters_too():
    assert list(sample_params(FINITE)) == [p.name for p in FINITE]


def test_types_and_order_survive_storage():
    parameters = [parameter("z", "float", 0, 2), parameter("a", "choice", values=[True, 1.0, "1"])]
    assert json.dumps(restore_types(parameters, {"a": 1, "z": 0})) == '{"z": 0.0, "a": 1.0}'
    assert restore_types(parameters, {"a": True})["a"] is True
