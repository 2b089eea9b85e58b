"""The SDK's pure parts."""

import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trialyard.api.names import SDK_MARKER
from trialyard_sdk import Trial, TrialError
from trialyard_sdk._checkpoints import obsolete
from trialyard_sdk._numbers import plain_metrics, plain_step
from trialyard_sdk._outbox import Outbox
from trialyard_sdk._protocol import MARKER, Assignment, encode_report


class Recorder:
    def __init__(self):
        self.steps = []

    def report(self, step, metrics, save):
        self.steps.append(step)

    def should_stop(self):
        return False


def trial_with(**fields):
    recorder = Recorder()
    return Trial(Assignment("t", {"lr": 1}, 0, {}, **fields), recorder, {"lr": 2, "width": 3}), recorder.steps


def decoded(reports):
    return [(report["seq"], report["step"]) for report in map(json.loads, reports)]


def test_the_marker_is_the_one_that_the_operator_looks_for():
    assert MARKER == SDK_MARKER


def test_parameters_win_over_defaults():
    assert trial_with()[0].params == {"lr": 1, "width": 3}


def test_steps_go_on_after_the_restored_one_and_reports_belong_to_them():
    trial, reported = trial_with(start_step=3, max_steps=5)
    for _ in trial.steps():
        trial.report({"a": 1})
    trial.report({"a": 2})
    assert reported == [4, 5, 5]


def test_a_loop_of_the_programs_own_is_counted_and_told_to_stop_at_max_steps():
    trial, reported = trial_with(max_steps=3)
    stops = []
    for step in (None, 1.5, np.int64(3), None):
        trial.report({"a": 1}, step=step)
        stops.append(trial.should_stop)
    assert reported == [1, 1.5, 3]
    assert stops == [False, False, True, True]


def test_numpy_scalars_become_plain_numbers():
    metrics = plain_metrics(
        {"a": np.float32(0.5), "b": np.int64(2), "c": np.array([3.0]), "d": np.float64(4)}
    )
    assert metrics == {"a": 0.5, "b": 2, "c": 3, "d": 4}
    assert {type(value) for value in metrics.values()} == {float}


@pytest.mark.parametrize(
    "value", ["0.5", None, [1], np.zeros(2), 10**400, 1j], ids=lambda v: type(v).__name__
)
def test_what_is_not_a_number_is_refused_by_name(value):
    with pytest.raises(TrialError, match="metric 'loss' must be one number"):
        plain_metrics({"loss": value})


@pytest.mark.parametrize("step", [math.nan, math.inf, -1, "3"])
def test_a_bad_step_is_refused(step):
    with pytest.raises(TrialError, match="step must be"):
        plain_step(step)


def test_numbers_that_json_lacks_go_as_strings():
    report = json.loads(encode_report(1, 1, {"a": math.nan, "b": math.inf, "c": -math.inf}, None))
    assert report["metrics"] == {"a": "NaN", "b": "Infinity", "c": "-Infinity"}


def test_an_oversized_report_is_sent_as_skipped():
    report = encode_report(7, 2, {f"metric{i}": 0.5 for i in range(10_000)}, None)
    assert json.loads(report) == {"seq": 7, "step": 2, "skipped": True}


def test_only_checkpoints_that_the_operator_has_judged_are_obsolete():
    entries = ["a1-t0-0", "a1-t3-9.partial", "a2-t1-4", "a2-t1-5", "a2-t1-10", "a2-t2-1", "a10-t1-1", "notes"]
    assert obsolete(entries, {"a2-t1-4"}, (2, 1, 5)) == ["a1-t0-0", "a1-t3-9.partial", "a2-t1-5"]


def test_a_full_outbox_keeps_essential_reports_and_the_last_without_a_gap():
    outbox = Outbox(capacity=70)
    for step in range(1, 1001):
        outbox.add(step, {"a": 1.0}, None, essential=step == 500)
    outbox.seal()
    assert decoded(outbox.after(0, 1000)) == [(1, 1), (2, 2), (3, 500), (4, 1000)]
    assert outbox.thinned == 996


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["report", "send", "store", "restart", "lose answer"]), max_size=60))
def test_every_report_arrives_once_and_in_order_whatever_the_operator_forgets(events):
    outbox, heard, stored, made = Outbox(), [], 0, 0

    def deliver(reports):
        heard.extend(step for seq, step in decoded(reports) if seq == len(heard) + 1)

    for event in events:
        if event == "report":
            made += 1
            outbox.add(made, {"a": 1.0}, None, essential=False)
        elif event == "store":
            stored = len(heard)
        elif event == "restart":
            del heard[stored:]
        else:
            deliver(outbox.after(outbox.heard, 100))
            if event == "send":
                outbox.acknowledge(len(heard), stored)
    rest = outbox.after(outbox.stored, 1 << 20)
    assert outbox.size == sum(len(report) + 1 for report in rest)
    deliver(rest)
    assert heard == list(range(1, made + 1))
