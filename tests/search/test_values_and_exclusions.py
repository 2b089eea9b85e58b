from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.search.spaces import FINITE, FINITE_POINTS, MIXED, as_text, parameter, spec
from trialyard.api.parameters import Parameter
from trialyard.api.status import TrialPhase
from trialyard.tuning.search import Observation, SpaceError, make_search
from trialyard.tuning.search.explore import explore
from trialyard.tuning.search.space import Space, restore_types

ALGORITHMS = ["random", "grid", "tpe", "sobol", "cmaes", "auto"]
VALUES = [[64, 64], [256], None, {"a": [True]}, {"a": [1]}, "null", 0]
NESTED = [parameter("x", "choice", values=VALUES), parameter("y", "int", 1, 3, when=("x", [None, [256]]))]


def drawn(job, count=None):
    search, points = make_search(job, 1), []
    for index in range(count or search.size):
        news = [Observation(index - 1, points[-1], TrialPhase.SUCCEEDED, 1, index % 5)] if points else []
        points.append(search.draw(index, news))
    return points


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_lists_maps_and_null_are_each_drawn_once(algorithm):
    points = drawn(spec(NESTED, algorithm, start_with=[{"x": None, "y": 2}]))

    assert points[0] == {"x": None, "y": 2}
    assert as_text(points) == as_text(
        [{"x": x} for x in VALUES if x not in (None, [256])]
        + [{"x": x, "y": y} for x in (None, [256]) for y in (1, 2, 3)]
    )


def test_pbt_moves_to_and_from_null_and_keeps_it_if_immutable():
    def after(value, **fields):
        space = Space([parameter("x", "choice", values=VALUES, **fields)])
        return {repr(explore(space, {"x": value}, 0, Random(seed))["x"]) for seed in range(20)}

    assert after(None) == {"[256]", "{'a': [True]}"}
    assert "None" in after([256])
    assert after(None, mutable=False) == {"None"}


def test_stored_values_come_back_as_they_were_drawn():
    share = Parameter(name="share", type="choice", values=[None, 0.5, 1])

    assert repr(restore_types([share], {"share": 1})) == "{'share': 1.0}"
    assert restore_types([share], {"share": None}) == {"share": None}
    assert repr(restore_types(NESTED, {"x": {"a": [1]}})) == "{'x': {'a': [1]}}"


partial_points = st.sampled_from(FINITE_POINTS).flatmap(
    lambda point: st.sets(st.sampled_from(sorted(point.items(), key=repr)), min_size=1).map(dict)
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(partial_points, min_size=1, max_size=4))
def test_what_is_left_is_counted_and_numbered_as_a_filter_would(exclude):
    whole = Space(FINITE)
    left = [
        p for p in map(whole.point, range(whole.size)) if not any(e.items() <= p.items() for e in exclude)
    ]
    if not left:
        with pytest.raises(SpaceError, match="rules out every point"):
            Space(FINITE, exclude)
        return
    space = Space(FINITE, exclude)

    assert [space.point(rank) for rank in range(space.size)] == left
    assert [space.rank(point) for point in left] == list(range(len(left)))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_search_draws_all_that_is_left_and_nothing_else(algorithm):
    points = drawn(spec(FINITE, algorithm, exclude=[{"optimizer": "rms", "layers": 4}, {"dampening": 2}]))

    assert as_text(points) == as_text(
        p for p in FINITE_POINTS if (p["optimizer"], p["layers"]) != ("rms", 4) and p.get("dampening") != 2
    )


def test_a_sliver_of_an_endless_space_is_found():
    parameters = [parameter("lr", "float", 0, 1), *(parameter(f"b{i}", "int", 0, 1) for i in range(30))]

    points = drawn(spec(parameters, exclude=[{f"b{i}": 0} for i in range(30)]), 3)

    assert [sum(point.values()) // 1 for point in points] == [30] * 3
    assert len({point["lr"] for point in points}) == 3


def test_pbt_explores_no_excluded_point():
    space, rng = Space(MIXED, [{"optimizer": "sgd", "batch": 16}]), Random(0)
    point, met = space.sample(rng), set()
    for _ in range(100):
        point = explore(space, point, 0.5, rng)
        met.add((point["optimizer"], point["batch"]))

    assert len(met) == 5
    assert ("sgd", 16) not in met


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"exclude": [{"lr": 0.01}]}, r"exclude\[0\]: lr is a float without a step"),
        ({"exclude": [{"batch": 16}], "start_with": [{"batch": 16}]}, r"startWith\[0\]: search.exclude"),
    ],
)
def test_an_exclusion_that_cannot_be_meant_is_refused(fields, message):
    with pytest.raises(SpaceError, match=message):
        make_search(spec(MIXED, **fields), 1)


def test_a_starting_point_takes_a_parent_value_that_is_not_excluded():
    job = spec(NESTED, "random", start_with=[{"y": 2}], exclude=[{"x": None}])

    assert [make_search(job, seed).draw(0) for seed in range(8)] == [{"x": [256], "y": 2}] * 8
