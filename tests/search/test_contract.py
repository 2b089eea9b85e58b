"""What every search algorithm promises."""

from random import Random

import pytest

from tests.search.spaces import FINITE, FINITE_POINTS, MIXED, as_text, assert_in_mixed, parameter, spec
from trialyard.api.status import TrialPhase
from trialyard.tuning.search import Observation, SpaceError, make_search

pytestmark = pytest.mark.parametrize("algorithm", ["random", "grid", "tpe", "sobol", "cmaes", "auto"])


def run(search, count, history=()):
    """Draws up to `count` trials, which end in every way that trials do."""
    trials, news = list(history), list(history)
    for index in range(len(trials), count):
        rng = Random(index)
        value = rng.choice([rng.random()] * 8 + [None, float("nan"), float("inf")])
        trials.append(Observation(index, search.draw(index, news), rng.choice(list(TrialPhase)), 1, value))
        news = trials[-1:]
    return trials


def points(search, count):
    return [trial.params for trial in run(search, count)]


@pytest.mark.parametrize("seed", range(3))
def test_a_finite_space_is_drawn_exactly_once(algorithm, seed):
    search = make_search(spec(FINITE, algorithm), seed)
    assert search.size == len(FINITE_POINTS)
    trials = run(search, search.size)
    assert as_text(trial.params for trial in trials) == as_text(FINITE_POINTS)
    with pytest.raises(IndexError):
        search.draw(search.size, trials[-1:])


def test_a_larger_finite_space_is_used_up_too(algorithm):
    parameters = [
        parameter("a", "int", 1, 20, log=True),
        parameter("b", "choice", values=[1, True, "1", 1.0]),
    ]
    search = make_search(spec(parameters, algorithm), 1)
    assert search.size == 60
    assert len(set(as_text(points(search, 60)))) == 60


def test_starting_points_come_first_and_never_again(algorithm):
    whole = {"optimizer": "adam", "layers": 4}
    between_steps = {"optimizer": "rms", "decay": 0.25, "layers": 2}
    search = make_search(spec(FINITE, algorithm, [whole, {"dampening": 2.0}, whole, between_steps]), 5)
    drawn = points(search, search.size)
    assert (drawn[0], drawn[2]) == (whole, between_steps)
    assert drawn[1].items() >= {"optimizer": "sgd", "nesterov": False, "dampening": 2}.items()
    assert as_text(drawn) == as_text([*FINITE_POINTS, between_steps])


def test_a_restart_changes_no_draw(algorithm):
    learns = algorithm in ("tpe", "cmaes", "auto")
    job, count = spec(MIXED if learns else FINITE, algorithm), 30 if learns else len(FINITE_POINTS)
    trials = run(make_search(job, 7), count)
    resumed = run(make_search(job, 7), count, trials[: count - 5])
    assert [trial.params for trial in resumed] == [trial.params for trial in trials]


def test_an_index_can_be_drawn_again(algorithm):
    search = make_search(spec(FINITE, algorithm), 7)
    trials = run(search, search.size - 1)
    assert search.draw(len(trials), trials[-1:]) == search.draw(len(trials))


def test_a_huge_space_is_never_listed(algorithm):
    search = make_search(spec([parameter(f"p{n}", "int", 0, 999) for n in range(256)], algorithm), 1)
    assert search.size == 1000**256
    assert search.draw(19_999) != search.draw(19_998)


def test_an_endless_space_stays_in_bounds(algorithm):
    if algorithm == "grid":
        return  # The schema refuses a grid over it.
    search = make_search(spec(MIXED, algorithm), 1)
    assert search.size is None
    for point in points(search, 40):
        assert_in_mixed(point)
    assert points(make_search(spec(MIXED, algorithm), 2), 3) != points(
        make_search(spec(MIXED, algorithm), 1), 3
    )


def test_a_starting_point_with_an_inactive_parameter_is_named(algorithm):
    with pytest.raises(SpaceError, match=r"search.startWith\[1\]: dampening is set, but needs optimizer"):
        make_search(spec(FINITE, algorithm, [{}, {"optimizer": "adam", "dampening": 1}]), 1)
