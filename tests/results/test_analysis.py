"""What is read from stored trials, with no cluster."""

import csv
import io
import json
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import spearmanr

from tests.results import made_up_jobs as made_up
from trialyard.api.times import stamp
from trialyard.results import winner
from trialyard.results.analysis import early_stopping, progress
from trialyard.results.analysis.importance import importances
from trialyard.results.analysis.lineage import schedule_of, segments_of
from trialyard.results.analysis.samples import samples, usual_range
from trialyard.results.analysis.timeline import records, results_over_time, timeline
from trialyard.results.best import best_trial_of
from trialyard.results.trial_table import BadQuery, TrialTable

quick = settings(max_examples=40, derandomize=True, deadline=None)


def at(seconds):
    return stamp(made_up.CREATED + seconds)


def exploit(step, donor, lr, donor_exploits=0):
    return {
        "step": step,
        "donor": f"job-{donor}",
        "params": {"lr": lr},
        "donorExploits": donor_exploits,
        "leftAt": step,
    }


def family():
    """0 trains to 4, 1 takes over to 8, 2 to 16. Both donors are replaced later, which must not count."""
    return {
        trial.name: trial
        for trial in (
            made_up.trial(0, {"lr": 1}, step=16, exploits=1, lineage=[exploit(12, 2, 9, 1)]),
            made_up.trial(
                1, {"lr": 7}, step=16, exploits=2, lineage=[exploit(4, 0, 2), exploit(12, 2, 8, 1)]
            ),
            made_up.trial(2, {"lr": 6}, step=16, exploits=1, lineage=[exploit(8, 1, 3, 1)]),
        )
    }


def outline(schedule):
    return [(each.start, each.end, each.trial, each.params["lr"]) for each in schedule.segments]


def test_the_schedule_follows_each_donor_as_it_was_then():
    members = family()
    schedule = schedule_of(members["job-2"], members)
    assert outline(schedule) == [(0, 4, "job-0", 1), (4, 8, "job-1", 2), (8, 16, "job-2", 3)]
    assert schedule.complete


def test_the_schedule_ends_at_the_peak():
    members = family()
    members["job-1"].status.peak = made_up.trial(1, peak={"step": 7, "value": 1, "exploits": 1}).status.peak
    assert outline(schedule_of(members["job-1"], members)) == [(0, 4, "job-0", 1), (4, 7, "job-1", 2)]


@pytest.mark.parametrize("lose", [lambda m: m.pop("job-1"), lambda m: m["job-1"].status.lineage.pop(0)])
def test_a_schedule_with_a_gap_says_so(lose):
    members = family()
    lose(members)
    schedule = schedule_of(members["job-2"], members)
    assert (outline(schedule), schedule.complete) == ([(8, 16, "job-2", 3)], False)


def test_a_member_s_stretches_skip_what_its_lineage_has_lost():
    member = family()["job-1"]
    assert [(s.start, s.end, s.donor) for s in segments_of(member)] == [
        (0, 4, None),
        (4, 12, "job-0"),
        (12, 16, "job-2"),
    ]
    member.status.lineage.pop(0)
    assert [(s.start, s.end, s.donor) for s in segments_of(member)] == [(12, 16, "job-2")]


def test_only_the_scheduler_s_stops_count_as_saved():
    trials = [
        made_up.trial(0, phase="Succeeded", step=27),
        made_up.trial(1, phase="Stopped", reason="EarlyStopped", step=3),
        made_up.trial(2, phase="Stopped", reason="NotPromoted", step=9),
        made_up.trial(3, phase="Stopped", reason="GoalReached", step=2),
        made_up.trial(4, phase="Failed", reason="Error", step=1),
    ]
    found = early_stopping.savings(made_up.job(scheduler={"asha": {}}), trials)
    assert (found.stopped, found.spent, found.saved, found.share) == (2, 42, 24 + 18, 0.5)
    assert early_stopping.savings(made_up.job(), trials) is None


@quick
@given(st.lists(st.tuples(st.integers(0, 5), st.floats(-9, 9)), max_size=30))
def test_rank_correlation_agrees_with_scipy(pairs):
    first, second = zip((6, -10), (-1, 10), *pairs, strict=True)
    expected = spearmanr(first, second).statistic
    assert early_stopping.rank_correlation(first, second) == pytest.approx(expected, abs=1e-9)


def test_a_first_rung_that_misleads_is_told_from_one_that_does_not():
    assert early_stopping.rung_prediction(*made_up.asha_job(100, made_up.slow_starters_win)).poor
    assert not early_stopping.rung_prediction(*made_up.asha_job(100, made_up.steady)).poor
    assert early_stopping.rung_prediction(*made_up.asha_job(6)) is None


def test_importance_finds_the_one_parameter_that_matters():
    job, trials = made_up.asha_job(200)
    shares = importances(job, samples(job, trials))
    assert shares["lr"] > 0.8
    assert sum(shares.values()) == pytest.approx(1)
    assert importances(job, samples(job, trials[:5])) == {}


def test_one_diverged_run_does_not_set_the_axis():
    job = made_up.job(objective={"metric": "loss", "mode": "min"})
    assert usual_range([0.1, 0.2, 0.3, 0.5, 2.3, 1e9], job) == (0.1, 2.3)


def test_a_node_has_as_many_lanes_as_it_held_trials_at_once():
    job, trials = made_up.asha_job(60, nodes=3, slots=2)
    found = timeline(job, trials, made_up.CREATED + 1e6)
    assert {node: len(lanes) for node, lanes in found.lanes.items()} == {f"node-{n}": 2 for n in range(3)}
    assert sum(len(lane) for lanes in found.lanes.values() for lane in lanes) == 60
    assert (max(count for _, count in found.running), found.running[-1][1]) == (6, 0)
    assert records(job, results_over_time(job, trials, 0))[-1].trial == job.status.best.trial


def test_time_left_goes_by_the_pace_since_the_job_was_reopened():
    status = {"phase": "Running", "total": 30, "done": 15, "startTime": at(1000)}
    trials = [
        made_up.trial(n, phase="Succeeded", completionTime=at(500 if n < 10 else 1010)) for n in range(15)
    ]
    assert progress.seconds_left(made_up.job(status), trials, made_up.CREATED + 1050) == pytest.approx(150)
    assert progress.seconds_left(made_up.job(status, timeout="60s"), trials, made_up.CREATED + 1050) == 10
    assert (
        progress.seconds_left(made_up.job(status | {"done": 10}), trials[:10], made_up.CREATED + 1050) is None
    )


def test_time_left_under_a_budget_goes_by_steps_and_counts_the_reruns():
    def left(status=(), **spec):
        status = {"phase": "Running", "done": 50, "totalSteps": 200, "startTime": at(0), **dict(status)}
        return progress.seconds_left(made_up.job(status, **spec), [], made_up.CREATED + 100)

    assert left(maxTrials=None, maxTotalSteps=1000) == pytest.approx(400)
    assert left({"total": 100}, maxTotalSteps=1000) == pytest.approx(100)
    assert left({"total": 100}, maxTotalSteps=300) == pytest.approx(50)
    assert left({"total": 104}, confirm={"top": 2, "seeds": 2}) == pytest.approx(100 + 4 * 27 / 2)


@pytest.mark.parametrize(("mean", "is_noise"), [(0.89, True), (0.87, False)])
def test_a_runner_up_within_two_standard_errors_is_noise(mean, is_noise):
    top = [
        {
            "trial": f"job-{n}",
            "value": 1,
            "params": {},
            "confirmed": {"mean": each, "stddev": 0.02, "seeds": 5},
        }
        for n, each in enumerate((0.9, mean))
    ]

    said = [text for _, text in winner.notes(made_up.job({"best": top[0], "top": top}))]

    assert said == ["the runner-up, job-1, is within the noise: 0.89 ± 0.02 over 5 seeds"] * is_noise


def test_time_left_counts_the_steps_of_a_population():
    job = made_up.job({"phase": "Running", "total": 2, "startTime": at(0)})
    trials = [made_up.trial(n, phase="Running", step=9) for n in range(2)]
    assert progress.seconds_left(job, trials, made_up.CREATED + 10) == pytest.approx(20)


def trial_table():
    trials = [
        made_up.trial(
            0, {"lr": 0.01, "optimizer": "=1+1"}, phase="Succeeded", value=-0.5, metrics={"loss": 3}
        ),
        made_up.trial(1, {"lr": 0.1, "optimizer": "-2"}, phase="Failed", value=9),
        made_up.trial(
            2, {"lr": 0.001, "optimizer": "a\rb"}, phase="Succeeded", value=-1e-7, metrics={"loss": 2}
        ),
        made_up.trial(3, {"lr": 0.02, "optimizer": " -2+3"}),
    ]
    return TrialTable(made_up.job(), trials, 0)


def test_csv_keeps_formulas_as_text_and_numbers_as_numbers():
    rows = list(csv.DictReader(io.StringIO(trial_table().csv(), newline="")))
    assert [row["params.optimizer"] for row in rows] == ["a\rb", "'=1+1", "-2", "' -2+3"]
    assert [row["value"] for row in rows] == ["-1e-07", "-0.5", "9.0", ""]


@pytest.mark.parametrize(
    ("test", "numbers"),
    [
        ("lr<=1e-2", [2, 0]),
        ("optimizer===1+1", [0]),
        ("accuracy > 0", [1]),
        ("phase=failed", [1]),
        ("loss!=2", [0, 1, 3]),
        ("lr > +0.05 ", [1]),
    ],
)
def test_filters(test, numbers):
    found = trial_table()
    found.keep(test)
    assert [row["number"] for row in found.rows] == numbers


@pytest.mark.parametrize(
    ("test", "cause"),
    [
        ("lr<0,5", "lr holds numbers"),
        ("lr=>0.01", "'>0.01' is not one"),
        ("accuracy>90%", "accuracy holds numbers"),
        ("phase=succeded", "did you mean Succeeded"),
    ],
)
def test_a_filter_that_nothing_could_pass_is_refused(test, cause):
    with pytest.raises(BadQuery, match=cause):
        trial_table().keep(test)


@pytest.mark.parametrize(("test", "numbers"), [("depth=auto", []), ("depth>2", [0]), ("bias=True", [0])])
def test_filters_on_choices_that_are_not_all_numbers(test, numbers):
    choices = {"depth": [3, "auto"], "bias": [True, False]}
    job = made_up.job(parameters=[{"name": k, "type": "choice", "values": v} for k, v in choices.items()])
    found = TrialTable(job, [made_up.trial(0, {"depth": 3, "bias": True})], 0)
    found.keep(test)
    assert [row["number"] for row in found.rows] == numbers


@pytest.mark.parametrize(("keep", "numbers"), [("best", [0, 2]), ("all", [0, 1, 2]), ("none", [2])])
def test_only_checkpoints_that_are_kept_are_listed(keep, numbers):
    saved = [{"path": f"/{number}", "step": 1} for number in range(3)]
    best = {"trial": "job-0", "value": 9, "params": {}, "checkpoint": saved[0]}
    template = made_up.SPEC["trialTemplate"] | {"storage": {"claimName": "shared", "keep": keep}}
    trials = [
        made_up.trial(number, phase=phase, value=9 - number, checkpoint=saved[number])
        for number, phase in enumerate(["Succeeded", "Stopped", "Paused"])
    ]
    rows = TrialTable(made_up.job({"best": best}, trialTemplate=template), trials, 0).rows
    assert [row["checkpoint"] for row in rows if row["checkpoint"]] == [f"/{number}" for number in numbers]


def test_sorting_leaves_empty_cells_last():
    found = trial_table()
    found.sort("loss", descending=True)
    assert [row["number"] for row in found.rows] == [0, 2, 1, 3]
    with pytest.raises(BadQuery, match="did you mean 'optimizer'"):
        found.sort("optimiser", descending=False)


@pytest.mark.parametrize("value", ["a b 'c' \"d\"", "$(HOME) $$ `id` \\", "\x1b[2J\t\r é", "two\nlines"])
def test_the_repeating_command_hands_over_what_the_trial_got(value):
    echo = "import json, os, sys; print(json.dumps([sys.argv[1:], os.environ['NOTE']]))"
    job = made_up.job(
        {"best": {"trial": "job-1", "value": 1, "params": {"rate": 1, "note": value}}},
        parameters=[
            {"name": "rate", "type": "float", "min": 0, "max": 1},
            {"name": "note", "type": "choice", "values": [value, "other"]},
            {
                "name": "idle",
                "type": "int",
                "min": 0,
                "max": 1,
                "when": {"parameter": "note", "values": ["other"]},
            },
        ],
        trialTemplate={
            "image": "i",
            "command": [sys.executable, "-c", echo],
            "args": ["${params.rate}", "${params.note}", "--idle=${params.idle}", "$(TRIALYARD_TRIAL)"],
            "env": [{"name": "NOTE", "value": "${params.note}"}],
            "bundles": [{"cpu": 1}],
        },
    )
    line = best_trial_of(job, []).programs[0].line
    assert line.replace("\n", "").isprintable()
    assert json.loads(subprocess.check_output(["bash", "-c", line])) == [["1.0", value, "job-1"], value]
