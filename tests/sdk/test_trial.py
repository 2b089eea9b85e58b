"""The object that a training function is given."""

import sys

import numpy as np

from trialyard_sdk import Trial
from trialyard_sdk._protocol import Assignment


class Recorder:
    def __init__(self):
        self.steps = []

    def report(self, step, metrics, save):
        self.steps.append(step)

    def save_last(self, save, own_loop):
        pass

    def should_stop(self):
        return False


def trial_with(**fields):
    recorder = Recorder()
    return Trial(Assignment("t", {"lr": 1}, 0, {}, **fields), recorder, {"lr": 2, "width": 3}), recorder.steps


def test_parameters_win_over_defaults():
    assert trial_with()[0].params == {"lr": 1, "width": 3}


def test_a_program_with_omegaconf_gets_the_exact_type_that_it_needs(monkeypatch):
    monkeypatch.setitem(sys.modules, "omegaconf", object())
    assert type(trial_with()[0].params) is dict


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
