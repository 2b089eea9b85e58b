"""Whole `auto` jobs, through the model."""

import math
from random import Random

import pytest

from tests.model.simulation import Simulation

STEPS = 20


def curve(x, step):
    """Best at 0.3, and not finite above 0.9."""
    return (
        None if x > 0.9 else round(1 - (x - 0.3) ** 2 - 0.5 / step + Random(f"{x}/{step}").random() / 200, 5)
    )


def auto(seed=1, **fields):
    simulation = Simulation(search={"algorithm": "auto", "seed": seed}, maxSteps=STEPS, room=3, **fields)
    simulation.max_steps, simulation.score = STEPS, lambda x, step: curve(x, step) or math.nan
    return simulation


def ends(simulation):
    return [
        attempt["reason"] for each in simulation.statuses().values() for attempt in each.get("attempts", ())
    ]


def assert_good_winner(simulation, status):
    assert status["phase"] == "Succeeded"
    assert status["best"]["step"] == STEPS
    assert abs(status["best"]["params"]["x"] - 0.3) < 0.1
    for each in simulation.statuses().values():
        assert each["phase"] == "Succeeded" or (each["phase"] == "Stopped" and each["message"])


@pytest.mark.parametrize("budget", [{"maxTrials": 20}, {"maxTrials": None, "maxTotalSteps": 150}])
def test_it_pauses_and_resumes_across_restarts_and_carries_the_best_to_its_end(budget):
    simulation = auto(**budget)
    for done in (8, 14):
        simulation.until(lambda done=done: len(simulation.groups) >= done)
        simulation.restart()
    status = simulation.finish()
    assert_good_winner(simulation, status)
    assert "AtRung" in ends(simulation)
    assert any(each["attempt"] > 1 for each in simulation.statuses().values())
    assert status["totalSteps"] <= budget.get("maxTotalSteps", 20 * STEPS / 2)
    assert status["best"]["checkpoint"]["step"] == STEPS


@pytest.mark.parametrize("program", [{"sdk": False}, {"template": {"storage": None}}])
def test_a_program_that_cannot_resume_is_only_stopped(program):
    simulation = auto(maxTrials=20, **program)
    status = simulation.finish()
    assert_good_winner(simulation, status)
    assert "EarlyStopped" in ends(simulation)
    assert {each["attempt"] for each in simulation.statuses().values()} == {1}


def test_a_job_with_only_a_timeout_has_a_finished_winner():
    simulation = auto(maxTrials=None, timeout="120s")
    assert_good_winner(simulation, simulation.finish())


def test_too_few_trials_for_a_model_still_give_a_finished_winner():
    simulation = auto(maxTrials=3)
    assert simulation.finish()["best"]["step"] == STEPS
