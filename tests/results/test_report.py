"""What the report advises, and what it shows, for made-up jobs."""

import html
import json
import math
import random
import re

import pytest

from tests.results import made_up_jobs as made_up
from trialyard.cli.web.job_view import MOST_DRAWN, JobView, Query
from trialyard.cli.web.views import trial_details
from trialyard.results.analysis.failures import failure_groups
from trialyard.results.analysis.ranges import edges, range_advice
from trialyard.results.analysis.spending import Use, spending
from trialyard.results.best import best_json, best_trial_of
from trialyard.results.report.comparison import render_comparison
from trialyard.results.report.page import render
from trialyard.tuning.search import make_search

TRACEBACK = 'Traceback (most recent call last):\n  File "train.py", line 7\nValueError: loss is {}\nbye'


def searched(score, count=40, seed=0, fails=lambda params: None, **spec):
    """A job of random trials. `fails` gives the rest of the status of one that is to fail."""
    search, rng = make_search(made_up.job(**spec).spec, seed), random.Random(seed)
    trials = []
    for number in range(count):
        params = search.draw(number)
        status = {"phase": "Succeeded", "value": score(params) + rng.gauss(0, 0.01), "step": 27}
        failure = fails(params)
        trials.append(made_up.trial(number, params, **{"phase": "Failed", **failure} if failure else status))
    [best] = made_up.job(**spec).top_trials(trials, 1)
    status = {"best": {"trial": best.name, "value": best.status.value, "params": best.params}}
    return made_up.job(status, **spec), trials


def figures(page):
    return json.loads(re.search(r'id="figures">(.*?)</script>', page)[1])


def words(page):
    return html.unescape(page[: page.index("<script")])


def test_a_range_is_to_be_widened_only_where_results_improve_towards_its_edge():
    def named(score, seed):
        return [(each.parameter.name, each.wider) for each in edges(*searched(score, seed=seed))]

    rising = [named(lambda params: math.log10(params["lr"]), seed) for seed in range(40)]
    inside = [named(lambda params: -((math.log10(params["lr"]) + 2.5) ** 2), seed) for seed in range(40)]
    assert all(found[0] == ("lr", 1) for found in rising)
    assert not any(name == "lr" for found in inside for name, _ in found)
    # The other parameters do nothing.
    assert sum(map(bool, inside)) <= 4


@pytest.mark.parametrize(
    ("parameter", "sign", "expected"),
    [
        ({"type": "float", "min": 1e-4, "max": 0.1, "log": True}, -1, "set its min to 1e-05"),
        ({"type": "int", "min": 2, "max": 8}, 1, "set its max to 11"),
        ({"type": "int", "min": 2, "max": 8}, -1, "set its min to 1"),
        ({"type": "float", "min": 0.5, "max": 0.9}, 1, "set its max to 0.95"),
        ({"type": "choice", "values": [64, 16, 32]}, 1, "add 128 to its values"),
        ({"type": "int", "min": 1, "max": 8}, -1, None),
        ({"type": "float", "min": 0, "max": 0.5}, -1, None),
        ({"type": "choice", "values": [0, 1]}, 1, None),
    ],
)
def test_the_wider_range_keeps_to_what_makes_sense(parameter, sign, expected):
    parameters = [{"name": "lr", **parameter}, {"name": "other", "type": "float", "min": 0, "max": 1}]
    job, trials = searched(lambda params: sign * 1e4 * params["lr"], parameters=parameters)
    advice = [each.rpartition(": ")[2] for each in range_advice(job, trials) if "trial's lr" in each]
    assert best_json(job, best_trial_of(job, trials))["advice"] == range_advice(job, trials)
    assert advice == ([f"{expected}."] if expected else [])


def test_what_failures_have_in_common():
    def fails(params):
        if params["layers"] >= 7:
            return {"reason": "OOMKilled", "message": f"step {params['lr']}"}
        if params["optimizer"] == "sgd" and params["layers"] < 7:
            return {"reason": "Error", "message": TRACEBACK.format(params["lr"])}
        return None

    job, trials = searched(lambda params: params["lr"], 60, fails=fails)
    errors, memory = failure_groups(job, trials)
    assert errors.in_common.startswith("All of them have optimizer = sgd, against none of the")
    assert memory.in_common.startswith("All of them have layers ≥ 7, against none of the")

    page = render(job, trials, made_up.CREATED)
    assert TRACEBACK.format(errors.trials[0].params["lr"]) in words(page)
    assert "only where optimizer is sgd" in words(page)
    assert len(re.findall("<tr><td>job-", page[page.index('id="trials"') :])) == 60
    failed = len(errors.trials) + len(memory.trials)
    assert [len(each["data"][1]["x"]) for each in figures(page)["against"]] == [failed] * 4
    assert len(figures(page)["parallel"][0]["data"][0]["dimensions"][0]["values"]) == 60


def test_failures_by_chance_are_seldom_blamed_on_a_parameter():
    rng = random.Random(0)
    jobs = [
        searched(lambda params: 0, seed=seed, fails=lambda _: rng.random() < 0.15 and {"reason": "Error"})
        for seed in range(40)
    ]
    assert sum(bool(group.trait) for each in jobs for group in failure_groups(*each)) <= 3


def test_lists_maps_and_null_are_values():
    parameters = [{"name": "lr", "type": "choice", "values": [[64, 64], {"a": 1}, None, True, 1]}]
    job, trials = searched(lambda params: 0, 5, parameters=parameters)
    page = render(job, trials, made_up.CREATED)
    axis = figures(page)["parallel"][0]["data"][0]["dimensions"][0]
    assert [label.replace(" ", "") for label in axis["ticktext"]] == [
        "[64,64]",
        '{"a":1}',
        "null",
        "true",
        "1",
    ]
    assert set(axis["values"]) == set(axis["tickvals"])
    rows = JobView(job, trials, 0).answer(Query(sort="params.lr"))["rows"]
    assert {row["cells"][3] for row in rows} == set(axis["ticktext"])


def test_the_budget_the_front_and_the_confirmed_means():
    def best(number, value, mean):
        confirmed = {"mean": mean, "stddev": 0.02, "seeds": 2}
        return {"trial": f"job-{number}", "value": value, "params": {"lr": 0.01}, "confirmed": confirmed}

    top = [best(1, 0.8, 0.81), best(0, 0.9, 0.7)]
    reruns = [{"seed": 0, "value": 0.79}, {"seed": 1, "value": 0.83}]
    status = {
        "best": top[0],
        "top": top,
        "totalSteps": 70,
        "confirmation": {
            "points": [{"trial": "job-1", "params": {}, "value": 0.8, "reruns": reruns}, top[1]]
        },
        "front": [{"trial": "job-0", "params": {}, "values": {"accuracy": 0.9, "mb": 5}}],
    }
    objective = {"metric": "accuracy", "mode": "max", "others": [{"metric": "mb", "mode": "min"}]}
    job = made_up.job(status, objective=objective, maxTotalSteps=100, confirm={"top": 2, "seeds": 2})
    trials = [
        made_up.trial(0, phase="Succeeded", value=0.9, step=27, totalSteps=30, metrics={"mb": 5}),
        made_up.trial(1, phase="Succeeded", value=0.8, step=27, metrics={"mb": 9}),
        made_up.trial(2, phase="Stopped", value=0.1, step=3),
        made_up.trial(20000, confirms="job-1", phase="Succeeded", value=0.79, step=27, metrics={"mb": 9}),
    ]
    assert {each.use: each.steps for each in spending(job, trials)} == {
        Use.BEST: 27,
        Use.FINISHED: 30,
        Use.STOPPED: 3,
        Use.CONFIRMING: 27,
        Use.OTHER: 10,
        Use.LEFT: 30,
    }
    page = render(job, trials, made_up.CREATED)
    assert "0.81 ± 0.02" in words(page)
    assert [each["x"] for each in figures(page)["confirmed"][0]["data"]] == [
        [0.79, 0.83],
        [0.8, 0.9],
        [0.81, 0.7],
    ]
    assert [(each["x"], each["y"]) for each in figures(page)["front"][0]["data"]] == [
        ([9], [0.8]),
        ([5], [0.9]),
    ]


def test_jobs_share_a_chart_only_with_the_same_objective():
    loss = made_up.job(objective={"metric": "loss", "mode": "min"}, parameters=made_up.SPEC["parameters"][:1])
    jobs = [made_up.asha_job(20), made_up.asha_job(30), (loss, [])]
    page = render_comparison(jobs, made_up.CREATED)
    [chart] = figures(page)["by-steps"]
    assert [(line["x"][-1], line["y"][-1]) for line in chart["data"]] == [
        (sum(trial.status.step for trial in trials), job.status.best.value) for job, trials in jobs[:2]
    ]
    assert figures(page)["by-steps-2"] == []
    assert words(page).count("not searched") == 3


def test_the_live_view_filters_all_trials_and_draws_a_bounded_number():
    job, trials = made_up.asha_job(700)
    view = JobView(job, trials, made_up.CREATED)
    last = view.answer(Query(sort="number", page=99))
    assert (last["chosen"], last["rows"][-1]["name"]) == (700, "job-699")
    assert MOST_DRAWN / 2 < last["drawn"] <= MOST_DRAWN
    assert all(row["line"] and row["curve"] for row in last["rows"])
    chosen = view.answer(Query(spans={"params.lr": (2 / 3, 1)}, where=["optimizer=sgd"]))["chosen"]
    assert chosen == sum(t.params["lr"] >= 0.01 and t.params["optimizer"] == "sgd" for t in trials)


def test_the_live_view_shows_where_a_trial_s_weights_came_from():
    exploit = {"step": 4, "donor": "job-0", "params": {"lr": 0.02}}
    donor, member = made_up.trial(0, {"lr": 0.01}), made_up.trial(1, step=9, exploits=1, lineage=[exploit])
    assert trial_details(made_up.job(), member, {"job-0": donor}, 0)["lineage"] == [
        ("0 to 4", "job-0", "lr=0.01"),
        ("4 to 9", "job-1", "lr=0.02"),
    ]
