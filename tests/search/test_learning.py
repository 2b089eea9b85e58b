"""What a search does with the trials of earlier jobs, and with constraints."""

import math
import statistics
from random import Random

import pytest

from tests.search.spaces import parameter, spec
from trialyard.api.status import Learned, TrialPhase
from trialyard.model import learning
from trialyard.tuning.search import Observation, make_search

DONE = TrialPhase.SUCCEEDED
SQUARE = [parameter("x", "float", 0, 1), parameter("y", "float", 0, 1)]


def distance(point):
    return math.dist((point["x"], point["y"]), (0.8, 0.3))


@pytest.mark.parametrize("algorithm", ["random", "grid", "tpe"])
def test_a_point_with_a_result_is_not_drawn_again(algorithm):
    search = make_search(spec([parameter("n", "int", 1, 8)], algorithm), 0)
    earlier = [Observation(-n, {"n": n}, DONE, 1, n) for n in (2, 3, 7, 9, 2.5)]
    earlier += [
        Observation(-4, {"n": 4}, TrialPhase.FAILED),
        Observation(-5, {"n": 5}, DONE, 1, 0, had_more=True),
    ]

    search.learn(earlier)

    assert sorted(search.draw(index)["n"] for index in range(search.size)) == [1, 4, 5, 6, 8]


def test_nor_is_it_under_the_same_seed():
    first, second = (make_search(spec(SQUARE, "random"), 7) for _ in range(2))
    points = [first.draw(index) for index in range(5)]

    second.learn([Observation(-1 - n, point, DONE, 1, 0) for n, point in enumerate(points)])

    assert not any(second.draw(index) in points for index in range(5))


def test_tpe_starts_near_the_best_although_a_range_grew_and_a_parameter_came():
    def nearest_of_four(seed):
        rng = Random(seed)
        points = [{"x": rng.random(), "y": rng.random()} for _ in range(50)]
        search = make_search(
            spec([SQUARE[0], parameter("y", "float", -3, 3), parameter("z", "int", 1, 9)], "tpe", mode="min"),
            seed,
        )
        search.learn([Observation(-1 - n, point, DONE, 1, distance(point)) for n, point in enumerate(points)])
        return min(distance(search.draw(index)) for index in range(4))

    # Four random points of this space get to about 0.65.
    assert statistics.median(map(nearest_of_four, range(5))) < 0.3


def test_tpe_keeps_away_from_what_breaks_a_constraint():
    shares = [n / 30 for n in range(30)]
    history = [Observation(n, {"x": x}, DONE, 1, x, violation=max(0, x - 0.5)) for n, x in enumerate(shares)]

    draws = [
        make_search(spec(SQUARE[:1], "tpe", mode="max"), seed).draw(30, history)["x"] for seed in range(9)
    ]

    assert 0.35 < statistics.median(draws) < 0.52


def test_what_is_learned_is_read_back_and_is_bounded():
    rng = Random(0)
    small = [
        Observation(
            -1, {"a": True, "b": 1, "c": "1", "d": 0.5}, DONE, 3, 0.5, 0, (None,), ((1, None), (2.5, 1))
        )
    ]
    large = [Observation(0, {"text": rng.randbytes(2000).hex()}, DONE) for _ in range(100)]

    (read,) = learning.unpacked(Learned(jobs=[], trials=learning.packed(small)))

    assert read == small[0] and list(map(type, read.params.values())) == [bool, int, str, float]
    assert 20_000 < len(learning.packed(large)) <= 64_000
