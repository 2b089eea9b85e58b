import math
import statistics
import subprocess
import sys

import pytest

from tests.search.spaces import MIXED, parameter, spec
from trialyard.api.status import TrialPhase
from trialyard.tuning.search import Observation, make_search

LINE = [parameter("x", "float", 0, 1)]


def next_draws(history, count=12, mode="min"):
    """What twelve differently seeded jobs would each try next."""
    job = spec(LINE, "tpe", mode=mode)
    return [make_search(job, seed).draw(len(history), history)["x"] for seed in range(count)]


def slope(phase, count=30):
    return [Observation(n, {"x": n / count}, phase, 1, n / count) for n in range(count)]


@pytest.mark.parametrize(
    "phase", [TrialPhase.SUCCEEDED, TrialPhase.STOPPED, TrialPhase.PAUSED, TrialPhase.RUNNING]
)
def test_every_trial_with_a_value_is_evidence(phase):
    assert statistics.median(next_draws(slope(phase))) < 0.2
    assert statistics.median(next_draws(slope(phase), mode="max")) > 0.8


@pytest.mark.parametrize(
    ("phase", "value"),
    [(TrialPhase.RUNNING, None), (TrialPhase.FAILED, -1.0), (TrialPhase.SUCCEEDED, -math.inf)],
)
def test_it_steers_away_from_trials_with_no_usable_value(phase, value):
    hill = [Observation(n, {"x": n / 39}, TrialPhase.SUCCEEDED, 1, -abs(n / 39 - 0.5)) for n in range(40)]
    crowd = [Observation(40 + n, {"x": n / 200}, phase, 1, value) for n in range(20)]
    assert statistics.median(next_draws(hill)) < 0.1
    assert min(next_draws(hill + crowd)) > 0.1


def test_it_beats_random_search_in_a_conditional_space():
    def loss(point):
        return abs(math.log10(point["lr"]) + 2) + abs(point.get("momentum", 0) - 0.9)

    def late_losses(algorithm, seed):
        search, news, losses = make_search(spec(MIXED, algorithm), seed), [], []
        for index in range(45):
            point = search.draw(index, news)
            losses.append(loss(point))
            news = [Observation(index, point, TrialPhase.SUCCEEDED, 1, losses[-1])]
        return losses[-15:]

    tpe, random = ([x for seed in range(3) for x in late_losses(name, seed)] for name in ("tpe", "random"))
    assert statistics.median(tpe) < 0.6 * statistics.median(random)


def test_an_old_best_trial_is_remembered_in_a_long_job():
    best = [Observation(n, {"x": 0.3 + n / 1000}, TrialPhase.SUCCEEDED, 1, 0.0) for n in range(25)]
    rest = [Observation(n, {"x": n * 0.618 % 1}, TrialPhase.STOPPED, 1, 1.0) for n in range(25, 2000)]
    assert all(0.2 < x < 0.45 for x in next_draws(best + rest, 3))


def test_optuna_is_not_imported_with_the_package():
    check = "import sys, trialyard.tuning.search; sys.exit('optuna' in sys.modules or 'numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
