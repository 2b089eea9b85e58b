import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.model.simulation import Simulation
from trialyard.model import record
from trialyard.model.failures import Skipped
from trialyard.model.log_reports import LogDoubted, LogEnded
from trialyard.model.workload_checks import WorkloadDeleted


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.sets(st.integers(0, 40)))
def test_indexes_are_read_back_as_written(indexes):
    job = Simulation().job
    job.status.failed_indexes = record.ranges(indexes)

    assert record.recorded(job).keys() == indexes


def test_ranges_are_a_batch_jobs():
    assert record.ranges([5, 0, 3, 4]) == "0,3-5"


def test_a_job_that_lost_its_status_removes_nothing_even_when_it_is_deleted():
    cluster = Simulation(scheduler={"pbt": {"interval": 2}})
    cluster.until(lambda: len(cluster.volume) > 2)
    before = dict(cluster.volume)
    del cluster.item["status"]

    cluster.restore()

    assert cluster.finish()["conditions"][-1]["reason"] == "StatusLost"
    assert not cluster.apply(WorkloadDeleted()).deleted
    assert cluster.volume == before


@pytest.mark.parametrize("edit", [{"name": "copy"}, {"maxSteps": 5}])
def test_a_copy_that_is_renamed_or_does_other_work_is_a_new_job(edit):
    cluster = Simulation()
    cluster.finish()
    cluster.groups.clear()
    cluster.item["metadata" if "name" in edit else "spec"] |= edit

    cluster.restore(statuses=False)

    assert (cluster.job.finished, cluster.job.definition.was_restored, cluster.job.status.best) == (
        False,
        False,
        None,
    )


@pytest.mark.parametrize(
    "forged", [{"failedIndexes": "0-999999999999"}, {"drawn": 10**12}, {"stoppedIndexes": "x"}]
)
def test_a_result_that_was_tampered_with_is_refused(forged):
    cluster = Simulation()
    result = copy.deepcopy(cluster.finish()) | forged
    cluster.item["metadata"]["annotations"]["trialyard.dev/result"] = json.dumps(result)

    with pytest.raises(ValueError, match=r"limit|invalid"):
        cluster.restore(statuses=False)


def test_time_that_is_added_while_the_job_is_ending_is_used():
    cluster = Simulation(timeout="3s", maxTrials=6)
    cluster.until(lambda: cluster.job.end_decided)
    assert not cluster.job.finished

    cluster.edit(timeout="1h")

    cluster.until(lambda: cluster.item["status"]["done"] == 6)


def test_a_trial_whose_logs_are_never_to_be_had_runs_again_twice_and_then_says_so():
    cluster = Simulation(sdk=False, maxTrials=1)

    def read_nothing(trial):
        if (pod := trial.pod_to_follow()) and pod.over and not trial.attempt.log_read:
            cluster.apply(LogEnded(trial, "", "the kubelet has no such container"))

    cluster.read_log = read_nothing

    assert cluster.finish()["phase"] == "Failed"
    [status] = cluster.statuses().values()
    assert (status["attempt"], status["failures"], status["reason"]) == (3, 0, "ReportsMissing")


def warnings(status):
    return {each["reason"]: each["message"] for each in status["conditions"]}


def test_a_better_trial_that_a_timeout_stopped_is_named():
    cluster = Simulation(room=1, maxTrials=2, search={"startWith": [{"x": 0.1}, {"x": 0.9}]}, timeout="1h")
    cluster.score = lambda x, step: x
    cluster.until(lambda: len(cluster.reported) == 2)
    cluster.now += 3600

    status = cluster.finish()

    assert status["best"]["value"] == 0.1
    assert "had 0.9" in warnings(status)["BetterTimedOut"]


def test_a_job_whose_trials_all_ended_early_says_so():
    assert "AllEndedEarly" not in warnings(Simulation(sdk=False).finish())
    assert "step 6 of 20" in warnings(Simulation(sdk=False, maxSteps=20).finish())["AllEndedEarly"]


def test_an_end_that_only_the_job_has_stored_does_not_replace_a_trials_reports():
    cluster = Simulation(room=1, maxTrials=2)
    cluster.until(lambda: len(cluster.groups) == 2)
    first, second = cluster.job.trials.values()
    [pod] = cluster.processes

    def train_to_its_end(trial):
        while not trial.status.phase.ended:
            cluster.run(pod)
            cluster.ask(pod)

    train_to_its_end(first)
    cluster.plan()
    cluster.write(first)
    train_to_its_end(second)
    cluster.write_job()
    assert (cluster.item["status"]["succeededIndexes"], cluster.statuses()[second.name]) == ("0-1", {})

    cluster.restart()
    cluster.finish()

    assert [point["step"] for point in cluster.statuses()[second.name]["history"]] == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("skips", [True, False])
def test_a_skipped_trial_raises_no_warning_about_its_log(skips):
    cluster = Simulation(sdk=False, room=1, template={"skipExitCode": 9})
    run = cluster.run

    def doubted_first(name):
        trial, cluster.run = cluster.job.trials[0], run
        cluster.apply(LogDoubted(trial, "Source", "the program wrote nothing"))
        if skips:
            cluster.apply(Skipped(trial, "no sense"))
        run(name)

    cluster.run = doubted_first

    assert ("Source" in warnings(cluster.finish())) != skips
