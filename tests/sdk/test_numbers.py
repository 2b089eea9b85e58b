"""What a program may report, and how it is sent."""

import json
import math

import numpy as np
import pytest

from trialyard_sdk import TrialError
from trialyard_sdk._numbers import plain_metrics, plain_step
from trialyard_sdk._protocol import encode_report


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
