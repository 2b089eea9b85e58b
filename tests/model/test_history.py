from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.model.simulation import Simulation
from trialyard.api.objective import Objective
from trialyard.api.status import Checkpoint, TrialGroupStatus
from trialyard.model import history
from trialyard.model.ranking import result_of
from trialyard.model.trial import Report
from trialyard.model.turns import SdkReported, SdkReportedSeveral
from trialyard.tuning.schedulers.base import Restart, TrialView

BEST = Objective(metric="loss", mode="min", summary="best")
LAST = Objective(metric="loss", mode="min")


def test_a_long_history_is_bounded_and_keeps_its_ends_its_peak_and_its_decisions():
    status = TrialGroupStatus()
    for step in range(1, 20_001):
        history.record(status, Report(step, abs(step - 777), {f"m{step}": 1}), BEST)
        if step in (1, 3, 9, 6561):
            status.history[-1].decision = "continue"

    steps = [point.step for point in status.history]
    assert len(steps) <= 2 * history.PLAIN_POINTS
    assert {1, 3, 9, 777, 6561, 20_000} <= set(steps)
    assert max(later - earlier for earlier, later in pairwise(steps)) < 20_000 / 20
    assert (status.value, status.reports, len(status.metrics)) == (0, 20_000, history.MOST_METRICS)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.lists(st.tuples(st.integers(0, 12), st.one_of(st.none(), st.integers(0, 9))), min_size=1, max_size=40)
)
def test_a_resume_rewrites_the_history_from_there(reports):
    best, last, standing = TrialGroupStatus(), TrialGroupStatus(), {}
    for step, value in reports:
        standing = {**{each: kept for each, kept in standing.items() if each < step}, step: value}
        history.record(best, Report(step, value, {}), BEST, resumes=True)
        history.record(last, Report(step, value, {}), LAST, resumes=True)

    assert {point.step: point.value for point in last.history} == standing
    assert last.value == reports[-1][1]
    assert best.value == min((value for value in standing.values() if value is not None), default=None)


def test_a_peak_keeps_the_parameters_that_reached_it_and_a_lineage_fits_in_an_object():
    donor = TrialView("donor", 1, TrialGroupStatus(checkpoint=Checkpoint(path="donor/a1", step=2)))
    status = TrialGroupStatus(params={"lr": 1})
    history.record(status, Report(4, 0.5, {}), BEST)

    for _ in range(100):
        params = {f"parameter-{i}": "v" * 50 for i in range(256)}
        history.restart_from(status, Restart(donor, donor.status.checkpoint, params), "now")
    history.record(status, Report(3, 0.7, {}), BEST, resumes=True)

    assert (status.value, status.peak.params, status.exploits) == (0.5, {"lr": 1}, 100)
    assert len(status.model_dump_json()) < 500_000


def test_steps_that_go_back_in_one_run_are_all_kept_within_the_bound():
    status = TrialGroupStatus()
    for number in range(20_000):
        history.record(status, Report(number % 3 + 1, abs(number - 777), {}), BEST)
        assert number != 5 or [point.step for point in status.history] == [1, 2, 3, 1, 2, 3]

    assert len(status.history) <= 2 * history.PLAIN_POINTS
    assert {0, 777, 19_999 - 777} <= {point.value for point in status.history}


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.lists(st.tuples(st.one_of(st.none(), st.integers(0, 9)), st.booleans(), st.booleans()), max_size=20)
)
def test_a_result_holds_the_value_metrics_and_checkpoint_of_one_step(reports):
    for objective in (BEST, LAST):
        status = TrialGroupStatus()
        for step, (value, has_objective, saves) in enumerate(reports):
            saved = Checkpoint(path=str(step), step=step) if saves else None
            history.record(status, Report(step, value, {"at": step}, saved, has_objective), objective)

        if result := result_of(status):
            value, has_objective, saved = reports[result.step]
            assert (result.value, status.value, result.metrics) == (value, value, {"at": result.step})
            assert has_objective
            assert result.checkpoint == (
                Checkpoint(path=str(result.step), step=result.step) if saved else None
            )


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(
        st.tuples(
            st.sampled_from([1, 1, 1, 1, 0, 2]),
            st.sampled_from([1, 1, 1, 1, 0, -2]),
            st.sampled_from(
                [{"score": 1}, {"score": 0.5, "loss": 2}, {"score": float("nan")}, {"loss": 3}, None]
            ),
            st.sampled_from([None, None, None, "a1-t1-1"]),
        ),
        min_size=1,
        max_size=20,
    ),
    st.sampled_from([{}, {"asha": {"graceSteps": 4}}]),
)
def test_reports_sent_together_count_as_they_do_one_by_one(reports, scheduler):
    def status_after(events_of):
        cluster = Simulation(maxSteps=12, maxTrials=1, scheduler=scheduler)
        cluster.until(lambda: any(trial.status.cursor.turn for trial in cluster.job.trials.values()))
        trial, sent, sequence, step = cluster.job.trials[0], [], 0, 0
        for more, further, metrics, checkpoint in reports:
            sequence, step = sequence + more, step + further
            sent.append(SdkReported(trial, sequence, step, metrics, checkpoint))
        for event in events_of(trial, sent):
            cluster.apply(event)
        return trial.status

    assert status_after(lambda trial, sent: [SdkReportedSeveral(trial, sent)]) == status_after(
        lambda _, sent: sent
    )


def test_four_other_curves_are_kept_the_objectives_first_and_stay_small():
    objective = Objective(metric="m", mode="max", constraints=[{"metric": "late", "max": 1}])
    status, names = TrialGroupStatus(), [letter * 128 for letter in "abcde"]
    for step in range(1, 3000):
        metrics = dict.fromkeys(names, step / 7) | {"m": 1.0}
        history.record(status, Report(step, 1.0, metrics), objective)
        status.history[-1].decision = "continue"
        history.record(status, Report(step, None, {"late": 0.5}, has_objective=False), objective)
        assert status.thinned is None or step > 256

    assert (status.curves, status.thinned) == (["late", *names[:3]], True)
    assert status.history[-1].metrics == dict.fromkeys(names[:3], 2999 / 7) | {"late": 0.5}
    assert len(status.model_dump_json(exclude_none=True)) < 200_000
