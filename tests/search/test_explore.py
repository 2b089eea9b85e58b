from random import Random

import pytest

from tests.search.spaces import FINITE, FINITE_POINTS, MIXED, as_text, assert_in_mixed, parameter
from trialyard.tuning.search.explore import explore
from trialyard.tuning.search.space import Space


def outcomes(one, value, resample=0.0):
    return {explore(Space([one]), {"x": value}, resample, Random(seed))["x"] for seed in range(40)}


@pytest.mark.parametrize(
    ("one", "value", "expected"),
    [
        (parameter("x", "float", 0, 1), 0.1, {0.08, 0.12}),
        (parameter("x", "float", 1e-9, 1, log=True), 1e-8, {8e-9, 1.2e-8}),
        (parameter("x", "float", 0, 1), 0.9, {0.72, 1.0}),
        (parameter("x", "float", 0, 1), 1, {0.8}),
        (parameter("x", "float", 0, 1), 0, {0.05}),
        (parameter("x", "float", -1, 1), -0.5, {-0.4, -0.6}),
        (parameter("x", "float", 0, 1, step=0.25), 0.25, {0.0, 0.5}),
        (parameter("x", "int", 1, 9), 2, {1, 3}),
        (parameter("x", "int", -3, 3), 0, {-1, 1}),
        (parameter("x", "int", 0, 1000, step=10), 100, {80, 120}),
        (parameter("x", "int", 4, 4), 4, {4}),
        (parameter("x", "choice", values=["a", "b", "c", "d"]), "b", {"a", "c"}),
        (parameter("x", "choice", values=[64, 16, 32]), 64, {32}),
        (parameter("x", "float", 0, 1, mutable=False), 0.3, {0.3}),
    ],
)
def test_perturbing(one, value, expected):
    assert outcomes(one, value) == expected


def test_resampling_reaches_beyond_the_neighbours():
    assert outcomes(parameter("x", "int", 1, 5), 1, resample=1.0) == {1, 2, 3, 4, 5}


def test_generations_stay_inside_the_space():
    rng = Random(1)
    mixed, finite = Space(MIXED).sample(rng), FINITE_POINTS[0]
    met = set()
    for _ in range(300):
        mixed, finite = explore(Space(MIXED), mixed, 0.25, rng), explore(Space(FINITE), finite, 0.25, rng)
        assert_in_mixed(mixed)
        met.update(as_text([finite]))
    assert met == set(as_text(point for point in FINITE_POINTS if point["layers"] == 2))


def test_an_immutable_parameter_neither_appears_nor_vanishes():
    parameters = [
        parameter("x", "choice", values=["conv", "wide", "mlp"]),
        parameter("kernel", "int", 1, 7, mutable=False, when=("x", ["conv", "wide"])),
    ]
    after = [explore(Space(parameters), {"x": "wide", "kernel": 3}, 0.5, Random(seed)) for seed in range(40)]
    assert {(point["x"], point["kernel"]) for point in after} == {("conv", 3), ("wide", 3)}
    assert all(
        explore(Space(parameters), {"x": "mlp"}, 0.5, Random(seed)) == {"x": "mlp"} for seed in range(40)
    )
