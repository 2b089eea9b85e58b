"""A log is read right or the parser says that it is unsure, wherever the operator restarts."""

import math
from random import Random

import pytest

from tests.reporting.log_shapes import READ_RIGHT, TRAINING_UNNAMED, UNSURE, Shape, printed
from trialyard.api.objective import Objective
from trialyard.reporting.lines import file_lines
from trialyard.reporting.parser import ReportParser

each_shape = pytest.mark.parametrize("name", READ_RIGHT)


def objective_of(shape, **fields):
    return Objective.model_construct(metric=shape.metric, mode="max", step_metric=shape.step_metric, **fields)


def points(reports):
    return [(report.step, report.value) for report in reports]


def followed(shape, log, *, restarts):
    """The reports and warnings of a parser that is fed line by line, and made anew after each report."""
    parser, reports, warnings = ReportParser(objective_of(shape)), [], {}
    for text in file_lines(log.encode()):
        if report := parser.parse(text):
            reports.append(report)
            if restarts:
                warnings |= parser.warnings
                assert len(parser.state) < 400
                parser = ReportParser(objective_of(shape), report.step, parser.numbered, parser.state)
    reports += filter(None, [parser.finish()])
    return reports, warnings | parser.warnings


@each_shape
def test_it_is_read_right_with_no_warning(name):
    for seed in range(5):
        log, expected = printed(READ_RIGHT[name], Random(seed))
        parser = ReportParser(objective_of(READ_RIGHT[name]))
        assert (points(parser.read(log.encode())), parser.warnings) == (expected, {})


@each_shape
def test_nothing_can_be_decided_on_a_wrong_value(name):
    log, expected = printed(READ_RIGHT[name], Random(name))
    reports, _ = followed(READ_RIGHT[name], log, restarts=False)
    assert set(points(report for report in reports if not report.provisional)) == set(expected)


@each_shape
def test_restarts_change_nothing(name):
    log, _ = printed(READ_RIGHT[name], Random(name))
    assert followed(READ_RIGHT[name], log, restarts=True) == followed(READ_RIGHT[name], log, restarts=False)


@each_shape
def test_other_output_changes_nothing(name):
    """However much of it there is between two lines, but for those of a table or a block."""
    rng, shape = Random(name), READ_RIGHT[name]
    log, expected = printed(shape, rng)
    noise = ["loading shard 17 of the data", "UserWarning: 3 workers are few", "2025-03-04 12:00:01 ok", ""]
    lines = []
    for line in log.split("\n"):
        if not line.startswith((" ", "|")):
            lines += rng.choices(noise, k=rng.choice([0, 1, 30, 95, 96, 97, 300]))
        lines.append(line)
    parser = ReportParser(objective_of(shape))
    assert (points(parser.read("\n".join(lines).encode())), parser.warnings) == (expected, {})


@pytest.mark.parametrize("name", TRAINING_UNNAMED)
def test_lines_that_name_no_data_give_way_to_validation(name):
    log, expected = printed(TRAINING_UNNAMED[name], Random(name))
    reports, warnings = followed(TRAINING_UNNAMED[name], log, restarts=True)
    assert (points(reports[1:]), list(warnings)) == (expected, ["MixedLines"])
    assert points(ReportParser(objective_of(TRAINING_UNNAMED[name])).read(log.encode())) == expected


@pytest.mark.parametrize("name", UNSURE)
def test_it_says_that_it_is_unsure(name):
    reason, shape = UNSURE[name]
    log, _ = printed(shape, Random(name))
    parser = ReportParser(objective_of(shape))
    assert parser.read(log.encode())
    assert reason in parser.warnings


@pytest.mark.parametrize("line", ["f1={v}", "  f1: {v}", "round:\n  f1: {v}"])
def test_a_step_metric_that_never_comes_loses_no_report(line):
    shape = Shape("f1", line, step_metric="epcoh")
    for rounds in (1, 4):
        log, expected = printed(shape, Random(0), rounds)
        reports, warnings = followed(shape, log, restarts=False)
        assert points(reports) == expected
        assert "epcoh" in warnings["StepNotFound"]


def test_batches_inside_an_epoch_are_read_by_the_epoch_if_it_is_named():
    shape = Shape(
        "Loss", "Epoch [{s}/5], Step [100/200], Loss: {t}\nEpoch [{s}/5], Step [200/200], Loss: {v}"
    )
    log, expected = printed(shape, Random(0))
    assert ReportParser(objective_of(shape)).read(log.encode())[0].step == 100
    parser = ReportParser(objective_of(shape._replace(step_metric="epoch")))
    assert (points(parser.read(log.encode())), parser.warnings) == (expected, {})


@pytest.mark.parametrize("first", [0, 1, 7])
@pytest.mark.parametrize("line", ["Epoch {s}/9\nf1={v}", "iter {s} f1={v}", "[{s}]\tf1:{v}"])
def test_a_program_that_resumes_may_number_its_rounds_anew(line, first):
    shape = Shape("f1", line, first)
    log, _ = printed(shape, Random(0))
    assert [report.step for report in ReportParser(objective_of(shape), 6).read(log.encode())] == [
        7,
        8,
        9,
        10,
    ]


def test_a_pattern_counts_unless_a_step_metric_is_named():
    shape = Shape("f1", "Epoch {s}/9\ngot {v}", 3, 3)
    log, expected = printed(shape, Random(0))
    counting = ReportParser(objective_of(shape, pattern=r"got (?P<value>\S+)"))
    assert [report.step for report in counting.read(log.encode())] == [1, 2, 3, 4]
    assert list(counting.warnings) == ["StepsCounted"]
    named = ReportParser(objective_of(shape._replace(step_metric="epoch"), pattern=r"got (?P<value>\S+)"))
    assert (points(named.read(log.encode())), named.warnings) == (expected, {})


def test_a_row_gives_its_other_columns_as_metrics():
    (report,) = ReportParser(objective_of(Shape("acc", ""))).read(
        b"epoch  loss  acc  time\n3  0.5  91%  0:12"
    )
    assert (report.step, report.value, report.percent, report.metrics) == (3, 91, True, {"loss": 0.5})


def test_rows_of_single_classes_are_no_reports():
    log = b"class  recall  f1\ncat  0.5  0.6\ndog  0.7  0.8"
    assert ReportParser(objective_of(Shape("f1", ""))).read(log) == []


def test_a_state_that_cannot_be_read_is_as_none():
    assert ReportParser(objective_of(Shape("f1", "")), 4, True, '{"kind": 3').parse("f1=1").step == 4


@pytest.mark.parametrize("seed", range(5))
def test_any_text_gives_sound_reports(seed):
    rng = Random(seed)
    pieces = [
        "f1=",
        "f1 ",
        "epoch ",
        "step",
        "iter",
        "train",
        "val",
        "best ",
        "time",
        "all",
        "nan",
        "0.5",
        "12",
    ]
    pieces += ["1e999", "-3", "  ", *'|[]/:=,()%01#"\t\u0130\u0663 \n\n\n']
    for _ in range(300):
        shape = Shape("f1", "", step_metric=rng.choice([None, None, "epoch"]))
        for report in followed(shape, "".join(rng.choices(pieces, k=60)), restarts=rng.random() < 0.5)[0]:
            assert 0 <= report.step < 2**63
            assert all(map(math.isfinite, report.metrics.values()))
