import math
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trialyard.api.parameters import Parameter
from trialyard.api.status import Checkpoint, TrialGroupStatus, TrialPhase
from trialyard.api.tuning import AshaSpec, MedianSpec, PbtSpec
from trialyard.tuning.schedulers.asha import StoppingAsha
from trialyard.tuning.schedulers.base import Decision, TrialView
from trialyard.tuning.schedulers.median import MedianRule
from trialyard.tuning.schedulers.pbt import Pbt
from trialyard.tuning.schedulers.promotion import PromotionAsha
from trialyard.tuning.schedulers.rungs import asha_steps
from trialyard.tuning.search.space import Space

SEEDED = settings(derandomize=True, max_examples=100, deadline=None)
VALUES = st.one_of(st.none(), st.integers(0, 5), st.floats(-1e300, 1e300))
RULES = {
    "stopping": lambda: StoppingAsha(AshaSpec(), "max", 9),
    "promotion": lambda: PromotionAsha(AshaSpec(), "min", 9),
    "median": lambda: MedianRule(MedianSpec(grace_steps=1, min_trials=2), "max", 9),
    "pbt": lambda: pbt(interval=1),
}


def pbt(**spec):
    return Pbt(
        PbtSpec(**spec),
        "max",
        100,
        0,
        Space([Parameter(name="from", type="int", min=0, max=99, mutable=False)]),
    )


def enter(rule, index):
    trial = TrialView(f"t{index}", index, TrialGroupStatus(phase=TrialPhase.RUNNING, params={"from": index}))
    rule.adopt(trial)
    return trial


def report(rule, trial, step, value):
    trial.status.checkpoint = Checkpoint(path=f"{trial.name}/{step}", step=step)
    verdict = rule.judge(trial, step, value)
    trial.status.rungs = list(trial.rungs)
    phases = {Decision.STOP: TrialPhase.STOPPED, Decision.PAUSE: TrialPhase.PAUSED}
    move(rule, trial, phases.get(verdict.decision, TrialPhase.RUNNING))
    return verdict


def move(rule, trial, phase):
    trial.status.phase = phase
    rule.moved(trial)


def test_rungs_are_exact_and_below_the_last_step():
    assert asha_steps(1, 3, 244) == [1, 3, 9, 27, 81, 243]
    assert asha_steps(2, 4, 32) == [2, 8]


def test_stopping_asha_on_a_worked_example():
    rule = StoppingAsha(AshaSpec(reduction_factor=4), "max", 16)
    decisions = [
        report(rule, enter(rule, i), 1, v).decision for i, v in enumerate([0.5, 0.4, 0.6, 0.55, None, 0.1])
    ]
    assert decisions == ["continue", "stop", "continue", "stop", "stop", "stop"]


@SEEDED
@given(st.lists(VALUES, max_size=30), st.integers(2, 4))
def test_stopping_asha_lets_exactly_the_best_go_on(values, factor):
    rule = StoppingAsha(AshaSpec(reduction_factor=factor), "min", 100)
    for index, value in enumerate(values):
        ranked = sorted(math.inf if each is None else each for each in values[: index + 1])
        goes_on = value is not None and value <= ranked[max(1, len(ranked) // factor) - 1]
        assert (report(rule, enter(rule, index), 1, value).decision is Decision.CONTINUE) == goes_on


def test_a_report_enters_every_rung_that_it_passes_and_the_last_step_is_never_stopped():
    rule = StoppingAsha(AshaSpec(), "max", 9)
    leader, laggard = enter(rule, 0), enter(rule, 1)
    report(rule, leader, 3.5, 1.0)
    assert [rung.step for rung in leader.rungs] == [1, 3]
    assert rule.next_decision(leader) is None
    assert report(rule, laggard, 9, 0.0).decision is Decision.CONTINUE


@SEEDED
@given(st.lists(st.integers(0, 1000), min_size=1, max_size=30, unique=True))
def test_promotion_with_room_for_one_carries_the_best_to_the_end(qualities):
    rule, trials, finished = PromotionAsha(AshaSpec(), "max", 27), [], []
    while True:
        promotable, trial = rule.promotable(), rule.promote()
        assert bool(promotable) == bool(trial)
        if trial is None and len(trials) < len(qualities):
            trials.append(trial := enter(rule, len(trials)))
        if trial is None:
            verdicts = rule.settle()
            if not verdicts or verdicts[0][1].decision is Decision.STOP:
                break
            ((trial, _),) = verdicts
        if (step := rule.next_decision(trial)) is None:
            move(rule, trial, TrialPhase.SUCCEEDED)
            finished.append(qualities[trial.index])
        else:
            assert report(rule, trial, step, qualities[trial.index]).decision is Decision.PAUSE
    assert max(finished) == max(qualities)
    assert len(verdicts) + len(finished) == len(qualities)


@pytest.mark.parametrize("constant", [0.01, 0.1, 0.7, 1e300])
def test_the_median_rule_stops_no_tie(constant):
    rule = MedianRule(MedianSpec(), "max", 30)
    trials = [enter(rule, index) for index in range(7)]
    assert {report(rule, trial, step, constant).decision for trial in trials for step in range(3, 30)} == {
        "continue"
    }


def test_the_median_rule_waits_for_enough_others():
    rule = MedianRule(MedianSpec(grace_steps=1, min_trials=3), "min", None)
    decisions = [report(rule, enter(rule, i), 1, value).decision for i, value in enumerate([1, 2, 9, 2.1, 2])]
    assert decisions == ["continue", "continue", "continue", "stop", "continue"]


@SEEDED
@given(st.lists(VALUES, min_size=1, max_size=20), st.sampled_from([0.07, 0.25, 0.5]))
def test_at_the_barrier_the_bottom_takes_from_the_top(values, quantile):
    rule = pbt(quantile=quantile, synchronous=True)
    trials = [enter(rule, index) for index in range(len(values))]
    for trial, value in zip(trials, values, strict=True):
        assert report(rule, trial, 4, value).decision is Decision.PAUSE

    verdicts = dict(rule.settle())

    share = min(math.ceil(quantile * len(values)), len(values) // 2)
    ranked = sorted(
        trials, key=lambda trial: math.inf if values[trial.index] is None else -values[trial.index]
    )
    top = [trial for trial in ranked[:share] if values[trial.index] is not None]
    weak = {
        trial
        for trial in trials
        if top and (trial in ranked[len(ranked) - share :] or values[trial.index] is None)
    }
    assert {trial for trial, verdict in verdicts.items() if verdict.decision is Decision.RESTART} == weak
    restarts = [verdicts[trial].restart for trial in weak]
    assert all(each.source in top and each.params["from"] == each.source.index for each in restarts)
    assert verdicts.keys() == set(trials)


@pytest.mark.parametrize("make", RULES.values(), ids=RULES)
@pytest.mark.parametrize("seed", range(5))
def test_a_rule_rebuilt_from_stored_trials_decides_alike(make, seed):
    rng, rule = random.Random(seed), make()
    trials = [enter(rule, index) for index in range(12)]
    for _ in range(30):
        if running := [t for t in trials if t.status.phase is TrialPhase.RUNNING and rule.next_decision(t)]:
            trial, rebuilt = rng.choice(running), make()
            stored = [
                TrialView(t.name, t.index, TrialGroupStatus.model_validate(t.status.to_json()))
                for t in trials
            ]
            for each in stored:
                rebuilt.adopt(each)
            step, value = rule.next_decision(trial), rng.random()
            ours, theirs = report(rule, trial, step, value), report(rebuilt, stored[trial.index], step, value)
            assert (ours.decision, ours.message) == (theirs.decision, theirs.message)
            assert (ours.restart or ())[1:] == (theirs.restart or ())[1:]
            assert rule.promotable() == rebuilt.promotable()


@SEEDED
@given(
    st.lists(st.tuples(st.sampled_from([1, 2, 8]), st.integers(0, 9)), max_size=12), st.sampled_from([1, 2])
)
def test_no_trial_is_stopped_for_losing_to_a_value_that_took_more_steps(others, step):
    for rule in (RULES["stopping"](), RULES["median"]()):
        for index, (at, value) in enumerate(others):
            report(rule, enter(rule, index), at, value)
        like = max((value for at, value in others if at <= step), default=0)

        assert report(rule, enter(rule, 99), step, like).decision is Decision.CONTINUE


def test_promotion_carries_on_a_trial_that_only_a_later_value_beats():
    rule = PromotionAsha(AshaSpec(), "max", 9)
    late, early = enter(rule, 0), enter(rule, 1)
    report(rule, late, 8, 0.8)
    report(rule, early, 1, 0.3)

    assert [trial for trial, _ in rule.settle()] == [late]
    move(rule, late, TrialPhase.SUCCEEDED)
    assert [(trial, verdict.decision) for trial, verdict in rule.settle()] == [(early, Decision.RESUME)]


def test_fractional_steps_do_not_drift():
    assert asha_steps(0.1, 3, 3) == [0.1, 0.3, 0.9, 2.7]
    assert [repr(step) for step in asha_steps(0.25, 2, 4)] == ["0.25", "0.5", "1", "2"]
    assert MedianRule(MedianSpec(grace_steps=0.1), "max", 1).steps == [n / 10 for n in range(1, 10)]

    rule, member, steps = (
        Pbt(PbtSpec(interval=0.1), "max", 1, 0, []),
        TrialView("t", 0, TrialGroupStatus()),
        [],
    )
    while due := rule.next_decision(member):
        steps.append(due)
        rule.judge(member, due, 1.0)
    assert steps == [n / 10 for n in range(1, 10)]
