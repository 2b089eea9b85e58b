"""Files as programs write them, through the sidecar's reading and the operator's parser."""

import re
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.api.manifests import problems_of
from trialyard.api.objective import Objective
from trialyard.manifests.sidecar import sidecar_arguments
from trialyard.reporting.parser import ReportParser
from trialyard.sidecar.source import Source


class Reading:
    def __init__(self, path, kind="file", metric="val_loss", **fields):
        objective = Objective(metric=metric, mode="min", source={kind: "x"}, **fields)
        kind, *wanted = sidecar_arguments(objective)
        self._source, self.parser, self.reports = (
            Source(kind, str(path), *wanted),
            ReportParser(objective),
            [],
        )

    def poll(self, last=False):
        self.reports += filter(None, map(self.parser.parse, self._source.read(last)))
        self.reports += filter(None, [self.parser.finish()] * last)
        return [(report.step, report.value) for report in self.reports]


CSV = "epoch,loss,val_loss\n1,0.9,\n1,,0.5\n2,0.7,\n2,,0.25"
FILES = {
    "m.csv": CSV,
    "excel.csv": "\ufeff" + CSV.replace(",", ";").replace(".", ",").replace("\n", "\r\n") + "\r\n;;\r\n",
    "titled.csv": "Run 7, second try\n\n" + CSV.replace("\n2,0.7", "\n\n# resumed\n2,0.7"),
    "padded.CSV": '  "epoch",   "val_loss"\n  1,  0.5\n  2,  2.5e-1\n',
    "old-mac.csv": CSV.replace("\n", "\r"),
    "m.tsv": CSV.replace(",", "\t"),
    "m.jsonl": '{"step": 1, "loss": 9}\n{"val_loss": "0.5", "step": 1, "best val_loss": 7}\n'
    '\n{"step": 2, "val_loss": 0.25}',
    "m.log": "Epoch 1\n 10%\r100% val_loss: 0.5\nEpoch 2\nval_loss: 0.25\n",
}


@pytest.mark.parametrize("name", FILES)
@settings(max_examples=15, derandomize=True, deadline=None)
@given(cuts=st.sets(st.integers(0, 120), max_size=8))
def test_each_row_is_read_once_wherever_the_writes_are_cut(tmp_path_factory, name, cuts):
    path, data = tmp_path_factory.mktemp("source") / name, FILES[name].encode()
    reading = Reading(path)
    for cut in [*sorted(cuts), len(data)]:
        path.write_bytes(data[:cut])
        reading.poll()

    assert reading.poll(last=True) == [(1, 0.5), (2, 0.25)]
    assert reading.parser.warnings == {}


def test_a_file_that_is_written_anew_with_another_column(tmp_path):
    (path := tmp_path / "version_0/metrics.csv").parent.mkdir()
    reading, anew = Reading(tmp_path / "**/metrics.csv"), "acc,step,val_loss\n,1,0.5\n,2,0.4\n0.9,3,0.3\n"
    for text in ("step,val_loss\n1,0.5\n2,0.4\n", "", anew[:28], anew):
        path.write_text(text)
        reading.poll()

    assert reading.poll(last=True) == [(1, 0.5), (2, 0.4), (3, 0.3)]
    assert reading.reports[-1].metrics == {"acc": 0.9}


def test_a_file_that_holds_only_the_latest_values(tmp_path):
    reading = Reading(path := tmp_path / "latest.json")
    for epoch in (1, 1, 2, 3):
        path.write_text(f'{{"epoch": {epoch}, "val_loss": {epoch / 10}}}')
        reading.poll()

    assert reading.poll(last=True) == [(1, 0.1), (2, 0.2), (3, 0.3)]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (None, "the program wrote nothing to"),
        ("step,val_los\n1,0.5\n", "did you mean val_los?"),
        ("step,val_loss\n1,0,5\n", "does not fit the header"),
        ("step;val_loss\n1;1.234,5\n", "'1.234,5' under val_loss is not a plain number"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, text, said):
    reading = Reading(path := tmp_path / "m.csv")
    if text:
        path.write_text(text)

    assert reading.poll(last=True) == []
    assert said in reading.parser.why_none()


def event(step, tag, value, as_tensor=False):
    """tests/torch reads files that TensorBoard's own writer made."""

    def nested(field, data):
        return bytes([field << 3 | 2, len(data)]) + data

    number = struct.pack("<f", value)
    scalar = nested(8, b"\x08\x01" + nested(4, number)) if as_tensor else b"\x15" + number
    message = (
        b"\x09" + bytes(8) + bytes([0x10, step]) + nested(5, nested(1, nested(1, tag.encode()) + scalar))
    )
    return struct.pack("<Q", len(message)) + bytes(4) + message + bytes(4)


@pytest.mark.parametrize(("metric", "last"), [("loss", 0.3), ("validation/loss", 0.3), ("train/loss", 3)])
def test_event_files_in_pieces(tmp_path, metric, last):
    reading = Reading(tmp_path, "tensorboard", metric, stepMetric="epoch")
    for run, values in (("train", (9, 3)), ("validation", (0.9, 0.3))):
        (tmp_path / run).mkdir()
        data = b"".join(
            event(50 * n, "loss", value, as_tensor=n == 1) + event(50 * n, "epoch", n)
            for n, value in enumerate(values, 1)
        )
        for cut in (*range(5, len(data), 41), len(data)):
            (tmp_path / run / "events.out.tfevents.1").write_bytes(data[:cut])
            reading.poll()

    assert reading.poll(last=True) == [(1, round(3 * last, 1)), (2, last)]


@pytest.mark.parametrize(
    ("path", "said"),
    [("/app/m.csv", "would hide"), ("/m.csv", "would hide"), ("/mnt/trialyard/m.csv", "all trials share")],
)
def test_an_absolute_path_that_cannot_work_is_refused(path, said):
    template = {
        "image": "i",
        "command": ["python", "/app/t.py"],
        "bundles": [{"cpu": 1}],
        "storage": {"claimName": "c"},
    }
    spec = {
        "objective": {"metric": "m", "mode": "max", "source": {"file": path}},
        "parameters": [{"name": "x", "type": "int", "min": 0, "max": 1}],
        "maxTrials": 1,
        "trialTemplate": template,
    }

    (problem,) = problems_of(
        {"apiVersion": "trialyard.dev/v1", "kind": "TuningJob", "metadata": {"name": "j"}, "spec": spec}
    )

    assert said in str(problem)


@pytest.mark.parametrize(
    ("metric", "line", "value"),
    [
        ("accuracy", "After 3 rounds the accuracy (top-1) was 0.91 on 500 images", 0.91),
        ("accuracy", "reached 91.5% accuracy in 3.2 s", 91.5),
        ("val_loss", "[12:01] Validation Loss -> 1.5e-3, took 4.5 s", 0.0015),
        ("score", "it's done: F-measure is 0.5", 0.5),
    ],
)
def test_the_offered_pattern_reads_the_nearest_line(metric, line, value):
    log, parser = (
        f"loading 3 files\n{line}\nbye\n".encode(),
        ReportParser(Objective(metric=metric, mode="max")),
    )
    assert parser.read(log) == []

    said = parser.why_none()
    pattern = re.search(r"objective.pattern: '(.*)' would read", said)[1].replace("''", "'")

    assert repr(line) in said
    assert [
        each.value for each in ReportParser(Objective(metric=metric, mode="max", pattern=pattern)).read(log)
    ] == [value]
