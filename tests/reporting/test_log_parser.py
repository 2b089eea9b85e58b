import math
from random import Random

import pytest

from trialyard.api.objective import Objective
from trialyard.reporting.parser import PatternError, ReportParser


def objective(metric="loss", **fields):
    # Unvalidated, since the operator must also cope with what the API server cannot check.
    return Objective.model_construct(metric=metric, mode="min", **fields)


def read_log(objective, data):
    parser = ReportParser(objective)
    return parser.read(data), parser.seen


def reports(log, metric="loss", **fields):
    return read_log(objective(metric, **fields), log.encode())[0]


def points(log, metric="loss", **fields):
    return [(report.step, report.value) for report in reports(log, metric, **fields)]


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("loss=0.91", 0.91),
        ("loss: 0.91.", 0.91),
        ("loss = 1e-05", 1e-5),
        ("loss=1.e-5", 1e-5),
        ("loss=1.5D-03", 1.5e-3),
        ("loss=-3", -3),
        ("loss=\u22123", -3),
        ("loss=+.5", 0.5),
        ("loss=2.", 2),
        ("loss=-inf", -math.inf),
        ('{"loss": Infinity}', math.inf),
        ('{"loss":0.5,"lr":1}', 0.5),
        ('{"loss":5,"lr":1}', 5),
        ("{'loss': '0.3695'}", 0.3695),
        ('{"message": "loss=0.5"}', 0.5),
        (r'{"message": "{\"loss\": 0.5}"}', 0.5),
        ("{'loss': np.float32(0.9), 'a': 1}", 0.9),
        ("loss=tensor(0.9, device='cuda:0', grad_fn=<NllLossBackward0>)", 0.9),
        ("loss=tensor([0.9])", 0.9),
        ("loss=tensor(1., grad_fn=<A>)", 1),
        ("loss: tf.Tensor(0.9, shape=(), dtype=float32)", 0.9),
        ("loss=Array(0.9, dtype=float32)", 0.9),
        ("loss: 91.2%", 91.2),
        ("loss: 12ms", 12),
        ("loss: 9800/10000 (98%)", 0.98),
        ("loss: 0,91", 0.91),
        ("loss: 0,912", 0.912),
        ("loss: 1,5e-3", 1.5e-3),
        ("loss: 1,234.5", 1234.5),
        ("loss: 1.234,5", 1234.5),
        ("loss: 1,234,567", 1234567),
        ("loss: 1'234.5", 1234.5),
        ("loss: 1\u202f234,5", 1234.5),
        ("loss:\u00a00.5", 0.5),
        ("[0]:loss=0.5", 0.5),
        ("[default0]:loss=0.5", 0.5),
        ("INFO:root:loss=0.5", 0.5),
        ("training...loss=0.5", 0.5),
        ("\x1b[32mloss\x1b[0m: \x1b[1m0.5\x1b[0m", 0.5),
        ("val_loss=9 loss=0.5 loss_scale=9", 0.5),
    ],
)
def test_values(line, value):
    assert points(line) == [(1, value)]


@pytest.mark.parametrize("text", ["nan", "NaN", "-nan", "'nan'", "np.float64(nan)", "tensor(nan)"])
def test_nan_is_a_report(text):
    assert math.isnan(reports(f"loss={text}")[0].value)


@pytest.mark.parametrize(
    "line",
    [
        *(
            f"{name}=1"
            for name in ["val_loss", "val/loss", "val.loss", "valid-loss", "--loss", "loss2", "Loss"]
        ),
        *(f"loss={text}" for text in ["mse", "info", "nano", "None", "", "-"]),
        '{"val loss": 1}',
        "loss 0.5",
        "Epoch 1: loss improved from inf to 0.39",
    ],
)
def test_lines_that_are_not_reports(line):
    assert points(line) == []


@pytest.mark.parametrize(
    "name", ["val/loss", "valid-auc", "valid_1 auc", "metrics/mAP50(B)", "acc@1", "точность"]
)
def test_any_name_can_be_the_objective(name):
    assert points(f"{name}=0.2\n{{'{name}': 0.3}}", name) == [(1, 0.2), (2, 0.3)]


@pytest.mark.parametrize(
    "text",
    ["1,234", "1 234.5", "1.2.3", "1,23,4", "1.2k", "0x1f", "1m30s", "12:30", "0.5/0.6", "[1, 2]", "1e-"],
)
def test_an_unclear_number_is_named_and_not_guessed(text):
    parser = ReportParser(objective())
    assert parser.parse(f"loss={text}") is None
    assert f'"loss={text}" was not read' in parser.warnings["Unreadable"]
    assert parser.warnings["Unreadable"] in parser.seen[-1]


@pytest.mark.parametrize(
    ("line", "step"),
    [
        ("step=7 epoch=2", 7),
        ("epoch=0", 0),
        ("Epoch: 2", 2),
        ("epoch 3/10", 3),
        ("Epoch [3/10],", 3),
        ("Epoch[3]", 3),
        ("Epoch: [3][100/500]", 3),
        ("Epoch 003:", 3),
        ("'epoch': '2.703',", 2.703),
        ('"epoch": 3.0,', 3),
        ("step 12,000", 12000),
        ("[1]:epoch=4", 4),
        ("epoch=4 5ms/step global_step=9 time per step: 0.3", 4),
        ("epoch=4 best epoch: 2", 4),
        ("epoch=4 step=12ms", 4),
        ("epoch=4 step=1e999", 4),
    ],
)
def test_steps(line, step):
    (report,) = reports(f"{line} loss=0.5")
    assert (report.step, type(report.step), report.numbered) == (step, type(step), True)


def test_step_metric_replaces_the_default_names():
    assert points("step=5 round=2 loss=1\nstep=6 loss=2", step_metric="round") == [(2, 1), (2, 2)]


def test_counting_goes_on_from_the_given_step():
    assert ReportParser(objective(), step=4).parse("loss=1").step == 5
    assert ReportParser(objective(), step=4, numbered=True).parse("loss=1").step == 4


@pytest.mark.parametrize(
    ("log", "quoted"),
    [
        ("epoch=1 loss=3\nepoch=2 loss=2\nepoch=2 loss=1", "'epoch=2 loss=2' and then 'epoch=2 loss=1'"),
        ("epoch=2 loss=5 loss=1", "'epoch=2 loss=5 loss=1'"),
    ],
)
def test_a_repeat_is_quoted_and_the_last_stands(log, quoted):
    parser = ReportParser(objective())
    assert parser.read(log.encode())[-1].value == 1
    assert f"more than once at step 2: {quoted}" in parser.warnings["RepeatedAtStep"]


@pytest.mark.parametrize(
    ("line", "pattern", "percent"),
    [
        ("loss: 91.2%", None, True),
        ("loss = 91 %", None, True),
        ("loss: 9800/10000 (98%)", None, False),
        ("loss=0.5 memory=40%", None, False),
        ("got 91.2%", r"got (?P<value>[\d.]+)", True),
        ("got 91.2%", r"got (?P<value>\S+)", True),
        ("got 91.2", r"got (?P<value>\S+)", False),
    ],
)
def test_a_percentage_says_so(line, pattern, percent):
    assert reports(line, pattern=pattern)[0].percent == percent


def test_other_metrics_are_finite_bounded_and_leave_out_the_step():
    line = "train.py:12 step=1 epoch=2 loss=1 val/acc=tensor(0.5, device='cuda:0') norm=nan"
    assert reports(line)[0].metrics == {"epoch": 2, "val/acc": 0.5}
    assert len(reports("loss=1 " + " ".join(f"m{n}=1" for n in range(99)))[0].metrics) == 32


def test_hugging_face_trainer():
    log = (
        " 33%|███| 37/111 [00:01<00:02, 30it/s]\r      \r{'loss': '0.71', 'epoch': '1'}\n"
        " 33%|███| 37/111 [00:01<00:02, 30it/s]{'eval_loss': 0.52, 'eval_runtime': 1.5, 'epoch': 1.0}\n"
        "\x1b[A{'eval_loss': '0.3695', 'epoch': '2.703'}\n"
        "***** eval metrics *****\n  epoch     =     2.703\n  eval_loss =    2.6158\n"
    )
    assert points(log, "eval_loss") == [(1, 0.52), (2.703, 0.3695), (2.703, 2.6158)]
    assert reports(log, "eval_loss")[0].metrics == {"eval_runtime": 1.5}


def test_keras():
    def epoch(number, ending):
        bar = "\b" * 80 + "\r\x1b[1m{}/2000\x1b[0m \x1b[32m━━━━\x1b[0m \x1b[1m1s\x1b[0m 2ms/step - loss: {}"
        drawings = "".join(bar.format(batch, 9) for batch in range(2000))
        return f"Epoch {number}/2\n{drawings}{bar.format(2000, ending)}\n"

    log = epoch(1, "0.41 - val_loss: 0.39") + epoch(2, "0.31 - val_loss: 0.29")
    assert points(log, "val_loss") == [(1, 0.39), (2, 0.29)]
    evaluate = "\r10/10 ━━━━ 0s 2ms/step - loss: 0.3\n"
    assert points(log + evaluate) == [(1, 0.41), (2, 0.31), (2, 0.3)]


def test_xgboost():
    log = "[0]\ttrain-auc:0.80\tvalid-auc:0.71\n[1]\ttrain-auc:0.85\tvalid-auc:0.74\n"
    assert points(log, "valid-auc") == [(1, 0.71), (2, 0.74)]
    assert points(log, pattern=r"^\[(?P<step>\d+)\].*valid-auc:(?P<value>\S+)") == [(0, 0.71), (1, 0.74)]
    assert read_log(objective("auc"), log.encode()) == ([], ["train-auc", "valid-auc"])


@pytest.mark.parametrize("step_metric", [None, "Iteration"])
def test_lightgbm(step_metric):
    log = "".join(
        f"[LightGBM] [Info] Iteration:{n}, training auc : 0.{n}7\n"
        f"[LightGBM] [Info] Iteration:{n}, valid_1 auc : 0.{n}1\n"
        for n in (1, 2)
    )
    assert points(log, "valid_1 auc", step_metric=step_metric) == [(1, 0.11), (2, 0.21)]
    assert points(log, "auc", step_metric=step_metric) == [(1, 0.11), (2, 0.21)]
    assert "valid_1 auc" in read_log(objective("valid_auc"), log.encode())[1]


def test_pytorch_mnist():
    log = "".join(
        f"Train Epoch: {n} [0/60000 (0%)]\tLoss: 2.3\nTrain Epoch: {n} [640/60000 (1%)]\tLoss: 1.{n}\n\n"
        f"Test set: Average loss: 0.0{n}, Accuracy: 9{n}00/10000 (9{n}%)\n\n"
        for n in (1, 2)
    )
    assert points(log, "Accuracy") == [(1, 0.91), (2, 0.92)]
    assert points(log, "loss") == points(log, "Average loss") == [(1, 0.01), (2, 0.02)]
    assert points(log, "Loss") == [(1, 2.3), (1, 1.1), (2, 2.3), (2, 1.2)]


def test_names_seen_are_bounded_and_include_the_end_of_a_long_log():
    log = "".join(f"setting{n}=1\n" for n in range(20_000)) + "val_loss=0.3 acc: 0.9\n"
    _, seen = read_log(objective(), log.encode())
    assert seen[-2:] == ["val_loss", "acc"]
    assert len(seen) <= 24


def test_a_log_saved_with_cr_alone_is_one_line_and_says_so():
    parser = ReportParser(objective())
    assert [report.value for report in parser.read(b"loss=2\rloss=1\r")] == [1]
    assert "CR alone" in parser.warnings["Unreadable"]


def test_a_pattern_replaces_the_names():
    log = "loss=9\nscore 0.5\nscore 0.6 at 7\nscore 0.7"
    assert points(log, pattern=r"score (?P<value>\S+)( at (?P<step>\d+))?") == [(1, 0.5), (7, 0.6), (7, 0.7)]


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        (r"(?P<value>\d", "not valid RE2: missing \\)"),
        (r"(?<=x)(?P<value>\d)", "not valid RE2"),
        (r"(\d+)", "a group named value"),
        (r"(?P<value>.{1000})", "the limit is 2000"),
        (r"(?P<value>\pL{1000})", "too large"),
    ],
)
def test_a_bad_pattern_is_refused_with_its_cause(pattern, cause):
    with pytest.raises(PatternError, match=cause):
        ReportParser(objective(pattern=pattern))


def test_a_pattern_that_would_backtrack_for_ever_does_not():
    assert points("a" * 60_000, pattern=r"(a+)+b(?P<value>\d)") == []


def test_a_large_pattern_says_that_it_skipped_a_long_line():
    parser = ReportParser(objective(pattern=r"(?:a?){500}b(?P<value>\d)"))
    assert parser.parse("a" * 60_000 + "b1") is None
    assert "too large" in parser.warnings["Unreadable"]
    assert parser.parse("b1").value == 1


@pytest.mark.parametrize("seed", range(5))
def test_any_float_survives_printing(seed):
    rng = Random(seed)
    for _ in range(200):
        value = rng.uniform(-1, 1) * 10 ** rng.randint(-20, 20)
        printed = format(value, rng.choice(["", "e", "E", ".4f", "g", "#.0e"]))
        shape = rng.choice(
            ["loss={}", "a=1, loss: {}, b=2", '{{"loss": {}}}', "{{'loss': '{}'}}", "|loss={}|"]
        )
        assert points(shape.format(printed)) == [(1, float(printed))]
