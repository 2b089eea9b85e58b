"""The messages of protocol v1. Unknown keys are ignored, so that a newer operator can add some."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

MARKER = "trialyard-sdk: reports go to the operator"
LARGEST_BODY = 1 << 20
LARGEST_REPORT = 64 << 10
CONTINUE, PAUSE, STOP = "continue", "pause", "stop"

Json = dict[str, Any]

_CONTINUED = b',"verdict":"continue"}'
_encode = json.JSONEncoder(separators=(",", ":")).encode


class Objective(NamedTuple):
    metric: str
    mode: str
    summary: str
    goal: float | None = None
    #: Each as (metric, lowest, highest).
    constraints: tuple[tuple[str, float, float], ...] = ()
    #: The metrics of `constraints` and `others`.
    further_metrics: tuple[str, ...] = ()


class Assignment(NamedTuple):
    """One turn of one trial: a call of `train`."""

    trial: str
    params: Json
    seed: int
    variables: dict[str, str]
    attempt: int = 0
    turn: int = 0
    objective: Objective | None = None
    max_steps: int | None = None
    start_step: float = 0
    params_changed: bool = False
    restore_dir: Path | None = None
    trial_dir: Path | None = None
    checkpoint_dir: Path | None = None
    log_file: Path | None = None
    best: float | None = None
    #: The further metrics at the best report, and at the latest.
    best_readings: tuple[tuple[str, float], ...] = ()
    latest_readings: tuple[tuple[str, float], ...] = ()
    decide_at: float | None = None
    save_at_decision: bool = False
    may_pause: bool = False
    save_last: bool = False
    elastic: bool = False

    @property
    def identity(self) -> Json:
        return {"trial": self.trial, "attempt": self.attempt, "turn": self.turn}


class Answer(NamedTuple):
    heard: int
    stored: int
    action: str
    decide_at: float | None
    keep: frozenset[str] | None


def read_assignment(message: Json, volume: Path | None) -> Assignment:
    def path(key: str) -> Path | None:
        return volume / message[key] if volume and message.get(key) else None

    objective, best, start = message.get("objective"), message.get("best"), message.get("startStep") or 0
    return Assignment(
        trial=message["trial"],
        params=message.get("params") or {},
        seed=message.get("seed") or 0,
        variables=message.get("variables") or {},
        attempt=message["attempt"],
        turn=message["turn"],
        objective=_read_objective(objective) if objective else None,
        max_steps=message.get("maxSteps"),
        start_step=int(start) if start == int(start) else start,
        params_changed=bool(message.get("paramsChanged")),
        restore_dir=path("restore"),
        trial_dir=path("trialDir"),
        checkpoint_dir=path("checkpointDir"),
        log_file=path("logFile"),
        best=None if best is None else float(best),
        best_readings=_readings(message.get("bestReadings")),
        latest_readings=_readings(message.get("latestReadings")),
        decide_at=message.get("decideAt"),
        save_at_decision=bool(message.get("saveAtDecision")),
        may_pause=bool(message.get("mayPause")),
        save_last=bool(message.get("saveLast")),
        elastic=bool(message.get("elastic")),
    )


def _read_objective(message: Json) -> Objective:
    def bound(value: float | None, otherwise: float) -> float:
        return otherwise if value is None else value

    constraints = tuple(
        (each["metric"], bound(each.get("min"), -math.inf), bound(each.get("max"), math.inf))
        for each in message.get("constraints") or ()
    )
    further = tuple(message.get("furtherMetrics") or ())
    return Objective(
        message["metric"], message["mode"], message["summary"], message.get("goal"), constraints, further
    )


def _readings(values: Json | None) -> tuple[tuple[str, float], ...]:
    return tuple((name, math.nan if value is None else value) for name, value in (values or {}).items())


def read_answer(message: Json) -> Answer:
    keep = message.get("keep")
    return Answer(
        heard=message["heard"],
        stored=message["stored"],
        action=message["action"],
        decide_at=message.get("decideAt"),
        keep=None if keep is None else frozenset(keep),
    )


def encode(message: Json) -> bytes:
    return _encode(message).encode()


def encode_report(
    seq: int,
    step: float,
    metrics: Mapping[str, float],
    checkpoint: str | None,
    save_seconds: float | None = None,
) -> bytes:
    # JSON has no NaN or infinities, so their JavaScript spellings go as strings.
    numbers = {name: value if math.isfinite(value) else _encode(value) for name, value in metrics.items()}
    report: Json = {"seq": seq, "step": step, "metrics": numbers}
    if checkpoint:
        report["checkpoint"] = checkpoint
    if save_seconds is not None:
        report["saveSeconds"] = round(save_seconds, 4)
    encoded = encode(report)
    if len(encoded) > LARGEST_REPORT:
        return encode({"seq": seq, "step": step, "skipped": True})
    return encoded


def with_continue(report: bytes) -> bytes:
    """The report with the verdict that it got, for an operator that restarts before it has stored it."""
    return report if report.endswith(_CONTINUED) else report[:-1] + _CONTINUED


def with_reports(fields: Json, reports: Iterable[bytes]) -> bytes:
    """`fields` plus a list of reports that were encoded when they were made."""
    return b'%s,"reports":[%s]}' % (encode(fields)[:-1], b",".join(reports))


def next_request(reusable: bool, finished: bytes | None) -> bytes:
    return b'{"buckets":true,"reusable":%s,"finished":%s}' % (
        b"true" if reusable else b"false",
        finished or b"null",
    )
