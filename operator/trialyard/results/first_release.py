"""Release 0.1 kept no spec and no TrialGroups in a results folder, so they are made from what it did keep."""

import csv
import json
import re
from dataclasses import replace
from pathlib import Path

from trialyard.api.base import Json
from trialyard.api.fields import MAX_CHOICES, is_number
from trialyard.api.names import API_VERSION
from trialyard.api.times import stamp
from trialyard.results.env_values import REDACTED
from trialyard.results.job import Job, ReadError, Trial

_UID = "unknown"
# More distinct numbers than this are taken for draws from a range.
_MOST_LISTED = 12


def pieced_together(folder: Path) -> tuple[Job, list[Trial]]:
    status = json.loads((folder / "status.json").read_bytes())
    with (folder / "trials.csv").open(newline="", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    if len(rows) < max(status["done"], 1) or any(None in row.values() for row in rows):
        raise ReadError(f"{folder} is incomplete: trials.csv lacks some of the job's trials")
    if "best" in status and not (folder / "best.json").is_file():
        raise ReadError(f"{folder} is incomplete: it has no best.json")
    best = json.loads((folder / "best.json").read_bytes()) if "best" in status else {}
    log = folder / "failures.log"
    parts = re.split(r"^== (\S+): .*\n", log.read_text(errors="replace") if log.is_file() else "", flags=re.M)
    tails = {name: tail.strip() for name, tail in zip(parts[1::2], parts[2::2], strict=True)}
    texts = {name for name, value in best.get("params", {}).items() if isinstance(value, str)}
    groups = [_group(row, texts, tails.get(row["trial"])) for row in rows]
    metadata = {
        "name": rows[0]["trial"].rsplit("-", 2)[0],
        "namespace": "default",
        "uid": _UID,
        "generation": 0,
        "creationTimestamp": status.get("startTime") or stamp((folder / "status.json").stat().st_mtime),
    }
    stored = {"apiVersion": API_VERSION, "kind": "TuningJob", "metadata": metadata, "status": status}
    job = Job.read(stored | {"spec": _spec(groups, best)})
    return replace(job, saved_best=best), sorted(map(Trial.read, groups), key=lambda trial: trial.number)


def _group(row: dict[str, str], texts: set[str], tail: str | None) -> Json:
    def cells(prefix: str) -> dict[str, str]:
        return {
            key.removeprefix(prefix): cell for key, cell in row.items() if key.startswith(prefix) and cell
        }

    params = {name: _value(cell, name in texts) for name, cell in cells("params.").items()}
    step, value = (json.loads(row[key] or "null") for key in ("step", "value"))
    metrics = {name: float(cell) for name, cell in cells("metrics.").items()}
    status = {
        "phase": row["phase"],
        "reason": row["reason"] or None,
        "step": step,
        "value": value,
        "metrics": metrics,
        "attempt": int(row["attempt"]),
        "nodes": row["nodes"].split(),
        "runningSeconds": float(row["seconds"]),
        "logTail": tail,
        "history": [] if value is None else [{"step": step or 0, "value": value}],
        "checkpoint": {"path": row["checkpoint"], "step": step or 0} if row["checkpoint"] else None,
    }
    metadata = {"name": row["trial"], "ownerReferences": [{"uid": _UID}]}
    return {"metadata": metadata, "spec": {"params": params}, "status": status}


def _value(cell: str, is_text: bool) -> object:
    if not is_text and re.fullmatch(r"true|false|-?(0|[1-9]\d*)(\.\d+)?(e[-+]\d+)?", cell):
        return json.loads(cell)
    # The quote kept a spreadsheet from running it.
    return re.sub(r"^'(?=\s*[=+\-@]|[\t\r\n])", "", cell)


def _spec(groups: list[Json], best: Json) -> Json:
    # The rows are sorted from the best down.
    values = [each["status"]["value"] for each in groups if each["status"]["phase"] != "Failed"]
    falls = next((value < values[0] for value in values if value not in (None, values[0])), True)
    points = [each["spec"]["params"] for each in groups]
    names = dict.fromkeys(name for point in points for name in point)
    programs = best.get("programs") or [{"bundle": None, "image": "unknown", "env": {}, "command": []}]
    spec = {
        "objective": {"metric": best.get("metric", "value"), "mode": "max" if falls else "min"},
        "parameters": [
            _parameter(name, [point[name] for point in points if name in point]) for name in names
        ],
        "maxTrials": len(groups),
        "trialTemplate": {
            "bundles": [*map(_bundle, programs)],
            "storage": {"claimName": best["claim"], "keep": "all"} if best.get("claim") else None,
        },
    }
    seed = programs[0]["env"].get("TRIALYARD_SEED")
    return spec | ({"rerun": {"trial": best["trial"], "seed": int(seed)}} if seed else {})


def _parameter(name: str, seen: list[object]) -> Json:
    values = list({repr(value): value for value in seen}.values())
    numbers = [value for value in values if isinstance(value, int | float) and is_number(value)]
    if len(numbers) == len(values) > _MOST_LISTED:
        kind = "int" if all(isinstance(value, int) for value in numbers) else "float"
        return {"name": name, "type": kind, "min": min(numbers), "max": max(numbers)}
    listed = sorted(set(numbers)) if len(numbers) == len(values) else values[:MAX_CHOICES]
    return {"name": name, "type": "choice", "values": listed}


def _bundle(program: Json) -> Json:
    env = [{"name": name, "value": REDACTED} for name in program["env"] if not name.startswith("TRIALYARD_")]
    command = [word.replace("$", "$$") for word in program["command"]]
    return {
        "name": program["bundle"],
        "image": program["image"],
        "command": command or None,
        "env": env,
        "cpu": 1,
    }
