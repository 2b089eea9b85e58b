"""What the job's own status decides: its winner, its order of trials, its warnings and its times."""

import html

import pytest

from tests.results import made_up_jobs as made_up
from trialyard.api.times import stamp
from trialyard.results import summary
from trialyard.results.analysis import progress
from trialyard.results.analysis.timeline import results_over_time, timeline
from trialyard.results.best import best_trial_of
from trialyard.results.job import Job
from trialyard.results.report.page import render
from trialyard.results.trial_table import TrialTable


def at(seconds):
    return stamp(made_up.CREATED + seconds)


def recorded(number, value, **more):
    return {"trial": f"job-{number}", "value": value, "step": 27, "params": {"lr": 0.01}, **more}


def order(job, trials):
    return [(row["number"], row["phase"]) for row in TrialTable(job, trials, 0).rows]


def test_a_trial_that_ran_to_its_end_goes_before_a_stopped_one_with_a_better_value():
    trials = [
        made_up.trial(0, phase="Failed", reason="Error", value=9),
        made_up.trial(1, phase="Stopped", reason="EarlyStopped", value=0.9),
        made_up.trial(2, phase="Succeeded", value=0.5),
        made_up.trial(3, phase="Succeeded", value=0.6),
    ]
    assert [number for number, _ in order(made_up.job(), trials)] == [3, 2, 1, 0]
    assert [trial.number for trial in made_up.job().top_trials(trials, 5)] == [3, 2, 1]


def test_the_best_trials_outlive_their_trial_groups():
    top = [recorded(4, 0.9, reason="Completed"), recorded(1, 0.8), recorded(7, 0.95, reason="EarlyStopped")]
    status = {"phase": "Succeeded", "done": 8, "best": top[0], "top": top, "succeededIndexes": "0-1,3-5"}
    job = made_up.job(status | {"stoppedIndexes": "2,6-7"})
    left = [made_up.trial(1, phase="Succeeded", value=0.8), made_up.trial(0, phase="Succeeded", value=0.1)]

    assert order(job, left) == [(4, "Succeeded"), (1, "Succeeded"), (0, "Succeeded"), (7, "Stopped")]
    page = render(job, left, made_up.CREATED)
    assert "job-4, step 27" in page
    assert "The TrialGroups of 6 trials were deleted" in page


def test_a_restored_job_has_its_trials_and_its_seeds():
    first = made_up.job({"best": recorded(1, 1)})
    metadata = {"name": "job", "namespace": "team", "creationTimestamp": at(0), "generation": 1}
    metadata |= {"uid": "new", "annotations": {"trialyard.dev/id": first.uid}}
    restored = Job.read({"metadata": metadata, "spec": made_up.SPEC, "status": first.stored_status})

    assert best_trial_of(restored, []).programs == best_trial_of(first, []).programs
    assert restored.owns(first.with_deleted([])[0])
    assert not restored.owns(made_up.trial(1))


def test_the_report_shows_every_warning():
    conditions = [
        {"type": kind, "status": holds, "reason": kind, "message": f"<{kind}>", "lastTransitionTime": at(0)}
        for kind, holds in [
            ("TrialsFailed", "True"),
            ("OfALaterRelease", "True"),
            ("ReportsMissing", "False"),
        ]
    ]
    page = html.unescape(render(made_up.job({"conditions": conditions}), [], made_up.CREATED))
    assert [each["type"] for each in conditions if each["message"] in page] == [
        "TrialsFailed",
        "OfALaterRelease",
    ]


def test_the_time_between_runs_counts_nowhere():
    def ran(number, start, end):
        times = {"queuedAt": at(0), "placedAt": at(start), "startedAt": at(start), "endedAt": at(end)}
        return made_up.trial(
            number, phase="Succeeded", value=1, attempts=[{"attempt": 1, "nodes": ["n"], **times}]
        )

    runs = [(0, 34), (3634, 3640), (9000, 9007)]
    stamps = [{"startTime": at(start), "completionTime": at(end)} for start, end in runs]
    job = made_up.job({"phase": "Succeeded", **stamps[-1], "earlierRuns": stamps[:-1]})
    trials, now = [ran(number, *run) for number, run in enumerate(runs)], made_up.CREATED + 1e5

    assert progress.elapsed(job, now) == 47
    assert (timeline(job, trials, now).end, timeline(job, trials, now).busy_share) == (47, pytest.approx(1))
    assert [result.seconds for result in results_over_time(job, trials, now)] == [34, 40, 47]


def test_a_failure_and_a_warning_are_each_said_once():
    def holding(kind, reason, message):
        when = "2027-01-01T00:00:00Z"
        return {
            "type": kind,
            "status": "True",
            "reason": reason,
            "message": message,
            "lastTransitionTime": when,
        }

    conditions = [
        holding("Failed", "TrialsFailed", "boom; unsure"),
        holding("AmbiguousMetric", "Source", "unsure"),
    ]
    job = made_up.job({"phase": "Failed", "conditions": conditions})

    said = str(list(summary.remarks(job, [made_up.trial(0, phase="Failed", message="boom")], 0)))

    assert (said.count("boom"), said.count("unsure")) == (1, 1)
