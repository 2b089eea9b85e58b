"""What `trialyard validate` finds in the files that it is given, and how it prints that."""

import math
import os
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

import click

from trialyard.api.base import Json
from trialyard.api.config import parse_config
from trialyard.api.documents import MAX_FILE_BYTES, Document, DocumentError, read_documents
from trialyard.api.names import SDK_MARKER
from trialyard.api.problems import Problem
from trialyard.api.tuningjob import TuningJobSpec
from trialyard.cli.console import show, show_json, table
from trialyard.cli.validation.warnings import warnings
from trialyard.client.manifest import checked
from trialyard.manifests.sidecar import sidecar_arguments
from trialyard.reporting.parser import LogReport, ReportParser
from trialyard.results.text import number, one_line, plural
from trialyard.sidecar.source import Source

_REPORTS_AT_EACH_END = 15


@dataclass(frozen=True)
class Finding:
    file: str
    line: int | None
    field: str
    message: str
    severity: Literal["error", "warning"] = "error"

    def __str__(self) -> str:
        place = self.file if self.line is None else f"{self.file}:{self.line}"
        return one_line(": ".join(filter(None, (place, self.severity, self.field, self.message))))


@dataclass(frozen=True)
class Passed:
    file: str
    kind: str
    name: str


@dataclass(frozen=True)
class LogReading:
    job: str
    metric: str
    reports: list[LogReport]


class ValidationResult:
    def __init__(self) -> None:
        self._findings: list[Finding] = []
        self._passed: list[Passed] = []
        self._jobs: list[tuple[str, TuningJobSpec]] = []
        self._readings: list[LogReading] = []

    @property
    def valid(self) -> bool:
        return not any(finding.severity == "error" for finding in self._findings)

    def check_manifests(self, files: Sequence[str]) -> None:
        for file in files:
            try:
                documents = read_documents(self._read(file, MAX_FILE_BYTES + 1))
            except DocumentError as error:
                self._findings.append(Finding(file, error.line, "", error.cause))
                continue
            for document in documents:
                self._check(file, document)
        if files and self.valid and not self._passed:
            self._findings.append(Finding(", ".join(files), None, "", "holds no TuningJob or TrialGroup"))

    def check_config(self, file: str) -> None:
        errors = len(self._findings)
        parsed = parse_config(self._read(file, MAX_FILE_BYTES + 1), or_values=True)
        if isinstance(parsed, list):
            self._add(file, parsed, "error")
        elif len(self._findings) == errors:
            self._add(file, parsed.warnings, "warning")
            self._passed.append(Passed(file, "configuration", "in the chart's values" * parsed.from_values))

    def read_log(self, file: str) -> None:
        if not self.valid:
            return
        if not self._jobs:
            self._findings.append(Finding(file, None, "", "--log needs a TuningJob, for its objective"))
        data = (
            b""
            if os.path.isdir(file) and any(spec.objective.source for _, spec in self._jobs)
            else self._read(file)
        )
        for name, spec in self._jobs if self.valid else ():
            parser = ReportParser(spec.objective)
            reports = parser.read(_as_the_sidecar_prints(file, data, spec) if spec.objective.source else data)
            self._readings.append(LogReading(name, spec.objective.metric, reports))
            for remark in _log_remarks(spec, parser, reports, sdk=SDK_MARKER.encode() in data):
                self._findings.append(Finding(file, None, "", remark, "warning"))
            if not reports:
                self._findings.append(Finding(file, None, "", _no_report(spec, parser)))

    def print(self, *, as_json: bool) -> None:
        if as_json:
            findings, passed = ([asdict(item) for item in items] for items in (self._findings, self._passed))
            logs = [_reading_json(reading) for reading in self._readings]
            show_json({"valid": self.valid, "problems": findings, "passed": passed, "logs": logs})
            return
        for item in self._passed:
            click.echo(one_line(f"{item.file}: {item.kind} {item.name}".rstrip() + " is valid"))
        for reading in self._readings:
            _show_reading(reading)
        for finding in self._findings:
            click.echo(str(finding), err=True)

    def _read(self, file: str, limit: int = -1) -> bytes:
        try:
            with click.open_file(file, "rb") as stream:
                return bytes(stream.read(limit))
        except OSError as error:
            self._findings.append(Finding(file, None, "", str(error.strerror or error)))
            return b""

    def _check(self, file: str, document: Document) -> None:
        self._add(file, warnings(document), "warning")
        spec = checked(document)
        if isinstance(spec, list):
            self._add(file, spec, "error")
            return
        name = document.body["metadata"].get("name") or document.body["metadata"]["generateName"]
        self._passed.append(Passed(file, document.body["kind"], name))
        if isinstance(spec, TuningJobSpec):
            self._jobs.append((name, spec))

    def _add(self, file: str, problems: list[Problem], severity: Literal["error", "warning"]) -> None:
        self._findings += [Finding(file, p.line, p.field, p.message, severity) for p in problems]


def _log_remarks(
    spec: TuningJobSpec, parser: ReportParser, reports: list[LogReport], *, sdk: bool
) -> list[str]:
    remarks = list(parser.warnings.values())
    if sdk:
        remarks.append(
            "this program imports the SDK, so the operator takes its reports from there, not the log"
        )
    if past := next((report for report in reports if report.step > (spec.max_steps or math.inf)), None):
        remarks.append(
            f"step {past.step} is past maxSteps ({spec.max_steps}), so the trial would be stopped there"
        )
    return remarks


def _as_the_sidecar_prints(path: str, data: bytes, spec: TuningJobSpec) -> bytes:
    assert spec.objective.source
    if path == "-" or not (os.path.isfile(path) or os.path.isdir(path)):
        # A pipe has no name to tell its format by, so it is read as the source's own file would be.
        with tempfile.TemporaryDirectory() as scratch:
            copy = Path(scratch, f"tfevents{Path(spec.objective.source.path).suffix}")
            copy.write_bytes(data)
            return _as_the_sidecar_prints(str(copy), data, spec)
    kind, metrics, steps = sidecar_arguments(spec.objective)
    folder = os.path.dirname(path) or "." if kind == "tensorboard" and os.path.isfile(path) else path
    return "\n".join(Source(kind, folder, metrics, steps).read(last=True)).encode(errors="replace") + b"\n"


def _no_report(spec: TuningJobSpec, parser: ReportParser) -> str:
    missing = "matches objective.pattern" if spec.objective.pattern else f"holds {spec.objective.metric}"
    return f"no line {missing}, so a trial would fail as NoMetric; {parser.why_none()}"


def _reading_json(reading: LogReading) -> Json:
    reports = [
        # JSON has no NaN.
        {"step": r.step, "value": r.value if math.isfinite(r.value) else None, "metrics": r.metrics}
        for r in reading.reports
    ]
    return {"job": reading.job, "metric": reading.metric, "reports": reports}


def _show_reading(reading: LogReading) -> None:
    if not reading.reports:
        return
    rows = table("STEP", reading.metric, "OTHER METRICS", right=("STEP", reading.metric))
    ends = _REPORTS_AT_EACH_END
    for position, report in enumerate(reading.reports):
        if position < ends or position >= len(reading.reports) - ends:
            others = " ".join(f"{name}={number(value)}" for name, value in report.metrics.items())
            rows.add_row(str(report.step), str(report.value), others)
        elif position == ends:
            rows.add_row("...", "", f"{len(reading.reports) - 2 * ends} more; -o json lists all")
    show(f"\n{reading.job} would read {plural(len(reading.reports), 'report')}:")
    show(rows)
