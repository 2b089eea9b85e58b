"""What `auto` finds, with curves in place of pods."""

import math
from dataclasses import replace
from itertools import islice
from random import Random
from statistics import median

import numpy as np
import pytest

from benchmarks.driver import Run, Trialyard, job_spec, train
from trialyard.api.status import Rung, TrialGroupStatus, TrialPhase
from trialyard.tuning.forecast import gains
from trialyard.tuning.forecast.evidence import MOST_POINTS, decision_steps
from trialyard.tuning.schedulers.base import TrialView
from trialyard.tuning.schedulers.pause_cost import PauseCost
from trialyard.tuning.search import Observation, make_search

OBJECTIVE = {"metric": "loss", "mode": "min"}


def floats(*names, low=0, high=1):
    return [{"name": name, "type": "float", "min": low, "max": high} for name in names]


def bowl(params):
    return sum((params[name] - 0.3) ** 2 for name in "xyz" if name in params)


def searched(spec, count, loss=bowl, seed=0, earlier=(), **further):
    """One trial at a time. `further` gives other fields of an observation, from its parameters."""
    search, trials = make_search(spec, seed), []
    search.learn([replace(trial, index=-1 - trial.index) for trial in earlier])
    for index in range(count):
        params = search.draw(index, trials[-1:])
        fields = {name: of(params) for name, of in further.items()}
        trials.append(
            Observation(index, params, TrialPhase.SUCCEEDED, spec.max_steps, loss(params), **fields)
        )
    return trials


def plain(parameters, algorithm="auto", **fields):
    return job_spec(parameters, algorithm, maxTrials=100, **fields)


def test_it_finds_the_best_branch_of_a_conditional_space_in_which_trials_diverge():
    parameters = [
        {"name": "kind", "type": "choice", "values": ["a", [1, 2], None, "d"]},
        {"name": "n", "type": "int", "min": 1, "max": 1000, "log": True},
        {**floats("x")[0], "when": {"parameter": "kind", "values": [None]}},
    ]

    def loss(params):
        return math.nan if params["n"] > 300 else (math.log10(params["n"]) - 1) ** 2 + (bowl(params) or 1)

    assert np.nanmin([trial.value for trial in searched(plain(parameters), 35, loss)]) < 0.02


@pytest.mark.parametrize("algorithm", ["auto", "cmaes"])
def test_it_learns_to_keep_a_constraint(algorithm):
    spec = plain(
        floats("x", "y"), algorithm, objective=OBJECTIVE | {"constraints": [{"metric": "x", "min": 0.6}]}
    )
    trials = searched(spec, 30 if algorithm == "auto" else 60, violation=lambda p: max(0, 1 - p["x"] / 0.6))
    assert min(trial.value for trial in trials if not trial.violation) < 0.105
    assert median(trial.params["x"] for trial in trials[-12:]) > 0.55


def test_it_spreads_along_the_front_of_two_objectives():
    spec = plain(floats("x", "y"), objective=OBJECTIVE | {"others": [{"metric": "size", "mode": "max"}]})
    trials = searched(spec, 35, others=lambda params: (params["x"],))
    on_front = [trial.params["x"] for trial in trials if abs(trial.params["y"] - 0.3) < 0.1]
    assert {int(5 * x) for x in on_front} >= {1, 2, 3, 4}


@pytest.mark.parametrize("max_steps", [None, 9])
@pytest.mark.parametrize(
    "today",
    [
        floats("x", "y", "z"),
        floats("x", "y", "z", low=-5, high=9),
        [*floats("x", "y", "z", low=0.2), {"name": "new", "type": "choice", "values": ["a", "b", "c", "d"]}],
    ],
    ids=["same", "widened", "added"],
)
def test_after_learning_from_fifty_trials_it_is_near_their_best_within_four(today, max_steps):
    earlier = searched(plain(floats("x", "y", "z"), "random"), 50)
    search = make_search(plain(today, maxSteps=max_steps), 1)
    search.learn([replace(trial, index=-1 - trial.index) for trial in earlier])
    first = [search.draw(index) for index in range(4)]
    near = [point for point in first if bowl(point) <= min(trial.value for trial in earlier) + 0.025]
    assert {point.get("new") for point in near} == ({"a", "b", "c", "d"} if "new" in first[0] else {None})
    assert not any(point == trial.params for point in first for trial in earlier)


def test_it_learns_from_a_job_whose_range_lies_far_from_todays():
    earlier = searched(plain(floats("x", low=40, high=50), "random"), 12)
    later = searched(plain(floats("x", low=-1)), 5, earlier=earlier)
    assert all(-1 <= trial.params["x"] <= 1 for trial in later)


def test_trials_that_start_together_differ():
    spec = plain(floats("x", "y", "z"))
    search = make_search(spec, 0)
    points = [search.draw(10, searched(spec, 10)), *(search.draw(index) for index in range(11, 26))]
    gaps = [min(math.dist(a.values(), b.values()) for b in points if b is not a) for a in points]
    assert median(gaps) > 0.02


@pytest.mark.parametrize(("workers", "checkpoints"), [(1, True), (64, True), (4, False)])
def test_the_best_is_trained_to_its_end_and_most_are_not(workers, checkpoints):
    def launch(params):
        return Run(params, [bowl(params) + 1 / step for step in range(1, 28)])

    trials = max(25, workers + 20)
    tuner = Trialyard(
        job_spec(floats("x", "y"), "auto", "last", maxTrials=trials, maxSteps=27), 0, launch, checkpoints
    )
    spent = sum(1 for _ in train(tuner, workers))
    assert min(bowl(run.params) for run in tuner.runs if run.step == 27) < 0.01
    assert spent < 0.6 * trials * 27


def test_a_metric_that_no_trial_has_at_first_stops_none():
    def launch(params):
        return Run(params, [math.inf] * 3 + [bowl(params)] * 13)

    tuner = Trialyard(job_spec(floats("x"), "auto", maxTrials=14, maxSteps=16), 0, launch)
    list(islice(train(tuner, 2), 500))
    assert min(run.step for run in tuner.runs) == 4


def test_the_model_sees_a_bounded_part_of_a_long_job_with_its_best():
    search, rng = make_search(plain(floats("x"), maxSteps=9), 0), Random(0)
    trials = [Observation(n, {"x": n / 3000}, TrialPhase.SUCCEEDED, 9, rng.random()) for n in range(3000)]
    search.draw(3000, trials)
    chosen = {run.index for run in search.evidence.chosen()}
    assert len(chosen) <= MOST_POINTS
    assert {min(trials, key=lambda trial: trial.value).index, 2999} <= chosen


@pytest.mark.parametrize("losses", [[1, 1], [math.inf] * 2, [-1e308, 1e308, 0], [0, 5e-324, 1, math.inf]])
def test_any_losses_make_finite_scores(losses):
    with np.errstate(all="raise", under="ignore"):
        for scores in (gains.rank_scores, gains.value_scores):
            assert np.isfinite(scores(np.array(losses, float))).all()


def test_decisions_come_in_order_and_before_the_end():
    for max_steps in [*range(1, 200), 10**9]:
        steps = [0, *decision_steps(max_steps), max_steps]
        assert steps == sorted(set(steps))
        assert 4 <= len(steps) <= 9


def test_the_cost_of_a_pause_is_measured_in_steps():
    # Steps take 2 s and a save 1 s. The second attempt took 10 s to start.
    timed = [(2, 1, 25), (4, 2, 15), (8, 2, 24)]
    rungs = [Rung(step=step, attempt=attempt, seconds=at, save_seconds=1) for step, attempt, at in timed]
    pausing = PauseCost()
    pausing.note(TrialView("a", 0, TrialGroupStatus(rungs=rungs)))
    assert pausing.costs == (5, 0.5)


@pytest.mark.parametrize("seed", range(3))
def test_with_no_checkpoints_the_best_point_is_never_stopped_and_no_poor_first_one_runs_on(seed):
    spec = job_spec(floats("x", "y"), "auto", "last", maxTrials=25, maxSteps=27)
    tuner = Trialyard(spec, seed, lambda at: Run(at, [bowl(at) + 1 / step for step in range(1, 28)]), False)
    for _ in train(tuner, 4):
        pass
    assert min(tuner.runs, key=lambda run: bowl(run.params)).step == 27
    assert max(tuner.runs[:4], key=lambda run: bowl(run.params)).step <= 4
