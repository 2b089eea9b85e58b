"""Which steps get a checkpoint, that each holds its step, and what a failed save does."""

import math
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trialyard.tuning.schedulers.base import rank_key
from trialyard_sdk._protocol import Assignment, Objective
from trialyard_sdk._save_policy import SavePolicy, is_new_best, meets_goal

MODEL = """
model = {}
def save(folder):
    (folder / "step").write_text(str(model["step"]))
"""


def program(body, start="run(train)", before=""):
    indented = textwrap.indent(textwrap.dedent(body), "    ")
    return f"{MODEL}{textwrap.dedent(before)}\ndef train(trial):\n{indented}\n{start}"


def five_steps(loop="trial.steps()", report="trial.report({'score': step}, save)", after=""):
    return f"for step in {loop}:\n    model['step'] = step\n    {report}\n    if step == 5: break\n{after}"


def steps(operator):
    return [report["step"] for report in operator.finished[0]["reports"]]


@pytest.mark.parametrize("max_steps", [None, 9])
@pytest.mark.parametrize(
    ("body", "start"),
    [
        (five_steps(), "run(train)"),
        (five_steps(after="model['step'] = 99"), "run(train)"),
        (five_steps(after="trial.report({'test': 1})"), "run(train)"),
        (five_steps(after="trial.report({'score': 1}, save)"), "run(train)"),
        (five_steps(after="model['step'] = 6; trial.report({'test': 1}, step=6)"), "run(train)"),
        (five_steps("range(1, 9)"), "run(train)"),
        (five_steps("range(1, 9)"), "train(current())"),
    ],
)
def test_the_step_at_which_training_ends_is_saved(operator, body, start, max_steps):
    operator.assign(maxSteps=max_steps, saveLast=True)
    operator.run(program(body, start))
    saved = operator.saved_steps()
    assert saved[5] == [5] and all(files == [step] for step, files in saved.items())
    assert max_steps is None or list(saved) == [5]


@pytest.mark.parametrize("max_steps", [None, 9])
@pytest.mark.parametrize("loop", ["trial.steps()", "range(1, 9)"])
def test_a_program_that_trains_on_after_its_last_report_has_that_report_saved(operator, loop, max_steps):
    operator.assign(maxSteps=max_steps, saveLast=True)
    operator.run(program(five_steps(loop, "step % 2 or trial.report({'score': 1}, save, step=step)")))
    assert operator.saved_steps() == {2: [2], 4: [4]}


@pytest.mark.parametrize(
    "body",
    [
        five_steps(report="step == 5 or trial.report({'score': 1}, save)"),
        five_steps(
            "range(1, 9)", "step % 2 or trial.report({'loss': 1}, save, step=step)", "time.sleep(0.5)"
        ),
    ],
)
def test_a_model_that_has_moved_on_is_not_saved_for_an_earlier_step(operator, body):
    operator.assign(maxSteps=9, saveLast=True)
    assert "has no checkpoint" in operator.run(program(body))
    assert operator.saved_steps() == {}


def test_a_program_that_has_let_go_of_its_model_still_succeeds(operator):
    operator.assign(maxSteps=9, saveLast=True)
    assert "step 5 could not be saved" in operator.run(
        program(five_steps("range(1, 9)", after="model.clear()"))
    )
    assert operator.finished[0]["error"] is None and operator.checkpoints() == []


SOMETIMES = """
    for step in trial.steps():
        model["step"] = step
        trial.report({"loss": 1}, save)
        if step % 3 == 0:
            trial.report({"score": step})
"""


def test_a_decision_waits_for_the_objective(operator):
    operator.assign(maxSteps=9, decideAt=4, saveAtDecision=True)
    operator.answer = lambda request: {"action": "stop"} if request["waiting"] else {}
    operator.run(program(SOMETIMES))
    assert steps(operator) == [1, 2, 3, 3, 4, 5, 6, 6]
    assert operator.saved_steps() == {6: [6]}


def test_the_last_objective_and_the_last_step_are_saved_at_a_bounded_cost(operator):
    operator.assign(maxSteps=1000, saveLast=True)
    operator.run(program(SOMETIMES))
    saved = operator.saved_steps()
    assert (saved[999], saved[1000]) == ([999], [1000]) and len(saved) < 50


def test_a_pause_loses_no_report_of_its_last_step(operator):
    operator.assign(maxSteps=9, decideAt=3)
    operator.answer = lambda request: {"action": "pause"} if request["waiting"] else {}
    operator.run(program(SOMETIMES.replace("step % 3 == 0", "step > 2")))
    assert operator.finished[0]["reports"][-1]["metrics"] == {"score": 4}
    assert operator.saved_steps() == {4: [4]}


@pytest.mark.parametrize(("save_last", "saved"), [(True, {3: [3]}), (False, {})])
def test_training_waits_at_the_goal(operator, save_last, saved):
    objective = {"metric": "score", "mode": "max", "summary": "last", "goal": 3}
    operator.assign(maxSteps=9, saveLast=save_last, objective=objective)
    operator.answer = lambda request: {"action": "stop"} if request["waiting"] else {}
    operator.run(program(five_steps()))
    assert (steps(operator), operator.saved_steps()) == ([1, 2, 3], saved)


FAILING = """
    failures = [OSError(%d, "")] * %d
    def save(folder, save=save):
        save(folder)
        if failures:
            raise failures.pop()
"""


@pytest.mark.parametrize(
    ("max_steps", "code", "cause"), [(5, 28, "is full"), (9, 30, "is read-only"), (None, 122, "is full")]
)
def test_a_value_is_reported_though_its_save_fails(operator, max_steps, code, cause):
    operator.assign(maxSteps=max_steps, saveLast=True)
    operator.run(program(five_steps(), before=FAILING % (code, 99)), code=1)
    error = operator.finished[0]["error"]
    assert error["reason"] == "StorageError"
    assert f"{operator.volume}/checkpoints/t0/" in error["message"] and cause in error["message"]
    assert (steps(operator), operator.saved_steps(), operator.checkpoints()) == ([1, 2, 3, 4, 5], {}, [])


def test_a_save_that_fails_once_is_tried_again(operator):
    operator.assign(saveLast=True)
    operator.run(program(five_steps(), before=FAILING % (5, 1)))
    assert operator.saved_steps() == {5: [5]}


@pytest.mark.parametrize("trouble", ["cannot be opened", "cannot grow", "has no folder"])
def test_a_trial_does_without_its_log_file(operator, trouble):
    operator.assign(logFile="/dev/full" if trouble == "cannot grow" else "nowhere/output.log")
    full = "def full(*_, **__): raise OSError(28, '')\nos.mkdir = full\n" * (trouble == "has no folder")
    assert "hello" in operator.run(program(five_steps(after="print('hello')"), before=full))
    assert operator.finished[0]["error"] is None and steps(operator) == [1, 2, 3, 4, 5]


VALUES = st.sampled_from([math.nan, math.inf, -math.inf, -1.0, 0.0, -0.0, 1.0])


@settings(max_examples=200, derandomize=True, deadline=None)
@given(VALUES, st.none() | VALUES, st.sampled_from(["min", "max"]))
def test_a_new_best_and_the_goal_are_what_the_operator_takes_them_to_be(value, best, mode):
    objective = Objective("score", mode, "best", goal=0.0)
    assert is_new_best(objective, value, best) == (rank_key(value, mode) < rank_key(best, mode))
    assert meets_goal(objective, value) == (rank_key(value, mode) <= rank_key(0.0, mode))


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.floats(0, 100), st.floats(0, 100))
def test_saves_in_case_of_an_end_take_a_small_share_of_the_time(step_seconds, save_seconds):
    policy = SavePolicy(Assignment("t", {}, 0, {}, save_last=True), math.inf, 0)
    now, saves = 0.0, 0
    for step in range(1, 500):
        now += step_seconds
        policy.note_report(step, {}, now)
        if policy.spare_save_due(now):
            policy.note_spare_save(save_seconds)
            now, saves = now + save_seconds, saves + 1
    assert (saves - 1) * max(save_seconds, 0.1) <= 2 + 0.05 * now
    assert saves == 499 or step_seconds < 20 * max(save_seconds, 0.1)
