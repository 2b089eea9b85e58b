"""`objective.constraints` and `objective.others`."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.model.simulation import MAX_STEPS, Simulation
from trialyard.api.objective import Objective
from trialyard.api.status import Checkpoint, TrialGroupStatus
from trialyard.model import history
from trialyard.model.further_metrics import readings
from trialyard.model.trial import Report
from trialyard.reporting import protocol
from trialyard.reporting.parser import ReportParser
from trialyard_sdk._protocol import read_assignment
from trialyard_sdk._save_policy import SavePolicy

SCORE = {"metric": "score", "mode": "max"}
BOUNDED = SCORE | {"constraints": [{"metric": "ms", "max": 20}]}


def job(objective, xs, measure, **spec):
    cluster = Simulation(
        objective=objective, maxTrials=len(xs), search={"startWith": [{"x": x} for x in xs]}, **spec
    )
    cluster.score, cluster.measure = lambda x, step: x, measure
    return cluster


def end_of(status):
    return next(each for each in status["conditions"] if each["type"] in ("Complete", "Failed"))


@pytest.mark.parametrize("sdk", [True, False])
@pytest.mark.parametrize("scheduler", [{}, {"asha": {}}])
def test_a_trial_that_breaks_one_is_not_the_best_meets_no_goal_and_stops_no_other(sdk, scheduler):
    costs = {0.9: 21, 0.8: math.nan, 0.5: 20, 0.4: 1}
    objective = BOUNDED | {"goal": 0.7}
    cluster = job(objective, costs, lambda x, step: {"ms": costs[x]}, sdk=sdk, room=1, scheduler=scheduler)

    status = cluster.finish()

    assert (status["best"]["value"], status["best"]["step"]) == (0.5, MAX_STEPS)
    assert (end_of(status)["reason"], [each["value"] for each in status["top"]]) == ("Completed", [0.5, 0.4])
    assert next(iter(cluster.statuses().values()))["message"].endswith("ms is 21, above 20")


def test_where_none_keeps_them_there_is_no_best():
    status = job(BOUNDED, [0.9, 0.3], lambda x, step: {"ms": 100 * x}).finish()

    assert "best" not in status and (status["phase"], end_of(status)["reason"]) == (
        "Failed",
        "ConstraintsBroken",
    )
    assert "-1: ms is 30, above 20" in end_of(status)["message"]


@pytest.mark.parametrize("sdk", [True, False])
def test_a_metric_that_is_never_reported_fails_the_trial(sdk):
    cluster = job(BOUNDED, [0.9, 0.3], lambda x, step: {"ms": 1} if (x, step) == (0.3, 2) else {}, sdk=sdk)

    assert cluster.finish()["best"]["metrics"] == {"ms": 1}
    failed = next(iter(cluster.statuses().values()))
    assert (failed["phase"], failed["reason"]) == ("Failed", "NoMetric") and "'ms'" in failed["message"]


def test_the_front_is_bounded_has_its_checkpoints_and_outlives_its_trials():
    xs = [n / 100 for n in range(1, 51)]
    objective = SCORE | {"others": [{"metric": "size", "mode": "min"}]}
    cluster = job(objective, xs, lambda x, step: {"size": 9 if round(100 * x) % 5 == 3 else x}, room=8)

    front = cluster.finish()["front"]

    scores = [each["values"]["score"] for each in front]
    assert (len(front), scores[0], scores[-1]) == (32, 0.5, 0.01) and scores == sorted(scores, reverse=True)
    assert all(each["values"]["size"] == each["params"]["x"] for each in front)
    assert {each["checkpoint"]["path"].removeprefix("/mnt/trialyard/") for each in front} == set(
        cluster.volume
    )
    cluster.groups.clear()
    cluster.restart()
    cluster.measure = lambda x, step: {"size": 9}
    cluster.score = lambda x, step: 0
    cluster.edit(maxTrials=51)
    cluster.round()
    assert cluster.finish()["front"] == front and len(cluster.volume) == 32


VALUE = st.sampled_from([math.nan, 1.0, 2.0, 3.0, 4.0])
COST = st.sampled_from([math.nan, 10.0, 20.0, 30.0])
STEP = st.tuples(VALUE, COST, st.sampled_from(["with", "before", "after", "never"]), st.booleans())


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(STEP, min_size=1, max_size=6), st.sampled_from(["min", "max"]))
def test_the_sdk_saves_exactly_when_the_operator_has_a_new_best(steps, mode):
    objective = Objective.model_validate(BOUNDED | {"mode": mode, "summary": "best"})
    status, policy = TrialGroupStatus(), None
    for step, (value, cost, when, new_turn) in enumerate(steps, 1):
        if new_turn or policy is None:
            told = {"trial": "t", "attempt": 1, "turn": 1, "startStep": step - 1, "best": status.value}
            told["objective"] = protocol.Goal.model_validate(objective, from_attributes=True).to_json()
            told["bestReadings"], told["latestReadings"] = (
                readings(each, objective) for each in (status.peak, status)
            )
            policy = SavePolicy(read_assignment(told, None), math.inf, 0)
        score, ms, saved = {"score": value}, {"ms": cost}, None
        for metrics in {"with": [score | ms], "before": [ms, score], "after": [score, ms], "never": [score]}[
            when
        ]:
            policy.note_report(step, metrics, 0)
            saved = saved or (Checkpoint(path=str(step), step=step) if policy.save_due(0) else None)
            report = Report(step, history.finite(metrics.get("score")), metrics, saved, "score" in metrics)
            history.record(status, report, objective)
            assert policy.save_due(0) == bool(status.peak and status.peak.step == step)
        assert status.peak is None or status.peak.checkpoint.step == status.peak.step


@pytest.mark.parametrize(
    ("lines", "costs"),
    [
        (["step=1 score=1 ms=5", "step=2 score=2 ms=nan"], [5, math.nan]),
        (["ms: 5", "step=1 score=1", "ms: 6", "step=2 score=2"], [5, 6]),
        (["step=1 score=1", "ms: 5", "step=2 score=2", "ms: 6"], [5, 6]),
        (["score=1", "score=2", "final ms=7"], [None, 7]),
        (["step=1 score=1", "step=2 ms=6", "step=2 score=2", "step=3 score=3", "step=4 ms=8"], [None, 6, 8]),
        (['{"step": 1, "score": 1, "ms": 5}', "items=3 rms=9"], [5]),
    ],
)
def test_a_log_may_print_the_metric_on_a_line_of_its_own(lines, costs):
    parser, found = ReportParser(Objective.model_validate(BOUNDED)), []
    for line in [*lines, None]:
        if report := parser.parse(line) if line else parser.finish():
            found.append(report.metrics.get("ms"))
        elif later := parser.further.take_for_last():
            found[-1] = later["ms"]

    assert found == pytest.approx(costs, nan_ok=True)
