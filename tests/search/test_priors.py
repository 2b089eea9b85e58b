"""`normal` priors, and the searches that draw by quantiles."""

import math
from statistics import fmean, stdev

import pytest

from tests.search.test_auto import floats, plain, searched
from trialyard.tuning.search import make_search

RATE = {
    "name": "lr",
    "type": "float",
    "min": 1e-8,
    "max": 1,
    "log": True,
    "normal": {"mean": 1e-3, "stddev": 0.5},
}
LAYERS = {"name": "layers", "type": "int", "min": 1, "max": 100, "normal": {"mean": 1, "stddev": 4}}


def drawn(parameters, algorithm, count):
    search = make_search(plain(parameters, algorithm), 2)
    return [search.draw(index) for index in range(count)]


@pytest.mark.parametrize("algorithm", ["random", "sobol", "tpe", "auto", "cmaes"])
def test_a_prior_shapes_the_first_draws_and_keeps_to_the_range(algorithm):
    points = drawn([RATE, LAYERS], algorithm, 200)
    powers, layers = [math.log10(p["lr"]) for p in points], [p["layers"] for p in points]
    assert fmean(powers) == pytest.approx(-3, abs=0.1)
    assert stdev(powers) == pytest.approx(0.3 if algorithm == "cmaes" else 0.5, abs=0.08)
    assert min(layers) == 1
    assert 3 < fmean(layers) < 5


def test_a_narrow_prior_does_not_keep_a_finite_space_from_being_used_up():
    narrow = LAYERS | {"max": 20, "normal": {"mean": 7, "stddev": 1e-30}}
    layers = [point["layers"] for point in drawn([narrow], "sobol", 20)]
    assert (layers[0], sorted(layers)) == (7, list(range(1, 21)))


def test_auto_overrules_a_wrong_prior():
    wrong = floats("x")[0] | {"normal": {"mean": 0.9, "stddev": 0.05}}
    assert min(trial.value for trial in searched(plain([wrong]), 20)) < 0.001


def test_sobol_puts_one_point_in_each_cell():
    points = drawn(floats("x", "y"), "sobol", 64)
    assert len({(int(8 * point["x"]), int(8 * point["y"])) for point in points}) == 64


def test_cmaes_closes_in_and_starts_from_an_earlier_best():
    trials = searched(plain(floats("x", "y", "z"), "cmaes"), 200)
    assert min(trial.value for trial in trials) < 1e-4
    widened = plain(floats("x", "y", "z", high=2), "cmaes")
    assert min(trial.value for trial in searched(widened, 4, earlier=trials[:50])) < 0.02
