"""What both the terminal and the report say of a job in words."""

import math
from collections.abc import Collection, Iterator

from trialyard.api.status import Condition, TrialPhase
from trialyard.results import winner
from trialyard.results.job import Job, Trial
from trialyard.results.text import one_line, plural, scalar

_UNSEEN_SECONDS = 10
NO_OPERATOR = (
    "No operator has taken it up: is Trialyard's operator running, and does it watch this namespace?"
)


def counts(job: Job) -> str:
    status = job.status
    by_phase = status.trials.to_json()
    order = ("running", "pending", "paused", "succeeded", "stopped", "failed")
    text = ", ".join(f"{by_phase[phase]:,} {phase}" for phase in order if by_phase[phase]) or "none started"
    return (
        text
        if status.fits_at_once is None or job.ended
        else f"{text}; room for {status.fits_at_once:,} at once"
    )


def deleted_note(job: Job, trials: Collection[Trial]) -> str | None:
    """Not while it runs: a job may count a trial a moment before the trial's own status says so."""
    if job.ended and (count := job.deleted(trials)):
        return (
            f"The TrialGroups of {plural(count, 'trial')} were deleted; the job records only its best trials."
        )
    return None


def undrawn_note(job: Job, trials: Collection[Trial], command: str) -> str | None:
    """A trial is drawn only once there is room for it. `command` is the job's `why`."""
    # The job counts a paused trial that free room would resume as pending.
    listed = sum(trial.status.phase in (TrialPhase.PENDING, TrialPhase.PAUSED) for trial in trials)
    count = min(job.status.trials.pending, job.status.trials.pending + job.status.trials.paused - listed)
    if job.ended or count <= 0:
        return None
    wait = "waits and is" if count == 1 else "wait and are"
    return f"{plural(count, 'more trial')} {wait} not yet drawn; `{command}` tells why."


def constraints(job: Job, trials: Collection[Trial]) -> str:
    """The bounds, and the best of the trials that break one. Empty for a job with none."""
    bounds = ", ".join(
        f"{scalar(each.metric)} {side} {bound:g}"
        for each in job.spec.objective.constraints
        for side, bound in (("at least", each.min), ("at most", each.max))
        if bound is not None
    )
    broken = [trial for trial in trials if job.breaches(trial)] if bounds else []
    if not broken:
        return bounds
    first = min(
        broken, key=lambda each: math.inf if each.status.value is None else job.cost(each.status.value)
    )
    more = f" (and {len(broken) - 1:,} more)" if len(broken) > 1 else ""
    return f"{bounds}. Broken by {first.name}{more}: {one_line(job.breaches(first) or '')}"


def reason_of(trial: Trial) -> str:
    return ": ".join(filter(None, (trial.status.reason, trial.status.message)))


def remarks(job: Job, trials: Collection[Trial], now: float) -> Iterator[tuple[str, str]]:
    """Whatever the user should know beyond the numbers, each with a label."""
    status = job.status
    if not job.stored_status and now - job.created > _UNSEEN_SECONDS:
        yield "Waiting", NO_OPERATOR
    if status.waiting:
        yield "Waiting", f"{status.waiting.reason}: {status.waiting.message}"
    if status.note:
        yield "Note", status.note
    if not job.ended and status.confirmation and status.confirmation.reason:
        yield "Note", f"the search is over ({status.confirmation.message}), and its best points run again"
    failed = next((trial for trial in trials if trial.status.phase == TrialPhase.FAILED), None)
    # A job that its failures ended quotes one of them itself.
    if failed and not any(
        (each.type, each.reason) == ("Failed", "TrialsFailed") for each in job.true_conditions
    ):
        more = f" (and {status.trials.failed - 1:,} more)" if status.trials.failed > 1 else ""
        yield "Failed", f"{failed.name}{more}: {_shortened(one_line(job.redactor.text(reason_of(failed))))}"
    for condition in job.true_conditions:
        if condition.type in ("Complete", "Suspended") and condition.reason != "Completed":
            yield "Ended" if condition.type == "Complete" else "Note", _in_words(job, condition)
    yield from caveats(job) if job.ended else _warnings(job)


def caveats(job: Job) -> list[tuple[str, str]]:
    """Why the result may not be what it seems, each with a label."""
    return [*_warnings(job), *winner.notes(job)]


def _warnings(job: Job) -> Iterator[tuple[str, str]]:
    for condition in job.true_conditions:
        if condition.type == "Failed":
            yield "Ended", _in_words(job, condition)
    for condition in job.warnings:
        kind = "" if condition.type == condition.reason else f"{condition.type}: "
        yield "Warning", f"{kind}{condition.reason}: {condition.message}"


def _in_words(job: Job, condition: Condition) -> str:
    """Less the warnings that a job's last message repeats, which have lines of their own."""
    message = condition.message or ""
    for warning in job.warnings:
        message = message.replace(f"; {warning.message}", "").replace(f"\n{warning.message}", "")
    return _shortened(": ".join(filter(None, (condition.reason, message))))


def _shortened(text: str, longest: int = 400) -> str:
    """Keeps both ends: a traceback's cause stands last."""
    return text if len(text) <= longest else f"{text[: longest // 2]} ... {text[-longest // 2 :]}"
