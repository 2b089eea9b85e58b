"""What both the terminal and the report say of a job in words."""

from collections.abc import Collection, Iterator

from trialyard.api.status import Condition, TrialPhase
from trialyard.results import winner
from trialyard.results.job import Job, Trial
from trialyard.results.text import one_line, plural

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
    if failed := next((trial for trial in trials if trial.status.phase == TrialPhase.FAILED), None):
        more = f" (and {status.trials.failed - 1:,} more)" if status.trials.failed > 1 else ""
        yield "Failed", f"{failed.name}{more}: {_shortened(one_line(job.redactor.text(reason_of(failed))))}"
    for condition in job.true_conditions:
        if condition.type in ("Complete", "Suspended") and condition.reason != "Completed":
            yield "Ended" if condition.type == "Complete" else "Note", _in_words(condition)
    yield from caveats(job) if job.ended else _warnings(job)


def caveats(job: Job) -> list[tuple[str, str]]:
    """Why the result may not be what it seems, each with a label."""
    return [*_warnings(job), *winner.notes(job)]


def _warnings(job: Job) -> Iterator[tuple[str, str]]:
    for condition in job.true_conditions:
        if condition.type == "Failed":
            yield "Ended", _in_words(condition)
    for condition in job.warnings:
        kind = "" if condition.type == condition.reason else f"{condition.type}: "
        yield "Warning", f"{kind}{condition.reason}: {condition.message}"


def _in_words(condition: Condition) -> str:
    return _shortened(": ".join(filter(None, (condition.reason, condition.message))))


def _shortened(text: str, longest: int = 400) -> str:
    """Keeps both ends: a traceback's cause stands last."""
    return text if len(text) <= longest else f"{text[: longest // 2]} ... {text[-longest // 2 :]}"
