"""Writes a results folder. Each file is replaced whole."""

import json
from collections.abc import Sequence
from pathlib import Path

from trialyard.api.status import TrialPhase
from trialyard.results import saved
from trialyard.results.best import best_json, best_trial_of
from trialyard.results.job import Job, Trial
from trialyard.results.report.page import render
from trialyard.results.trial_table import TrialTable


def write_results(
    folder: Path, job: Job, trials: Sequence[Trial], now: float, *, report: bool = True
) -> None:
    """All that the API server knows, into a folder that exists. `trials` must have been read whole."""
    write_file(folder / "trials.csv", TrialTable(job, trials, now, as_ended=True).csv())
    if best := best_trial_of(job, trials):
        write_file(folder / "best.json", json.dumps(best_json(job, best), indent=2) + "\n")
    else:
        (folder / "best.json").unlink(missing_ok=True)
    if failed := [(t.name, t.status) for t in trials if t.status.phase == TrialPhase.FAILED]:
        tails = (f"== {name}: {each.reason}\n{each.log_tail or each.message}\n" for name, each in failed)
        write_file(folder / "failures.log", job.redactor.text("\n".join(tails)))
    else:
        (folder / "failures.log").unlink(missing_ok=True)
    write_file(folder / "status.json", json.dumps(job.stored_status, indent=2) + "\n")
    write_file(folder / saved.TRIALS, saved.trials_text(job, trials))
    write_file(folder / saved.JOB, saved.job_text(job, len(trials), now))
    if report:
        write_file(folder / "report.html", render(job, trials, now))


def write_file(path: Path, text: str) -> None:
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.write_bytes(text.encode())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
