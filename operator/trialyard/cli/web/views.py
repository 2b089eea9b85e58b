"""A job's summary and a trial's details, as the text that the page shows."""

from collections.abc import Collection, Mapping

from trialyard.api.base import Json, Params
from trialyard.api.placeholders import format_value
from trialyard.api.status import JobPhase
from trialyard.cli.status_screen import done_of_total, timing
from trialyard.model.retries import can_retry
from trialyard.results import summary
from trialyard.results.analysis import progress
from trialyard.results.analysis.lineage import schedule_of
from trialyard.results.job import Job, Trial
from trialyard.results.report.style import shortened
from trialyard.results.text import duration, number, scalar, visible
from trialyard.results.winner import confirmed_text


def job_summary(job: Job, trials: Collection[Trial], now: float) -> Json:
    """The list of jobs gives no trials."""
    status, best = job.status, job.status.best
    actions = {
        "suspend": not job.ended and not job.spec.suspend,
        "resume": job.spec.stop or (job.spec.suspend and not job.ended),
        "stop": not job.ended,
        "retry": status.trials.failed > 0,
    }
    return {
        "name": job.name,
        "phase": status.phase,
        "method": job.method,
        "age": duration(now - job.created),
        "timing": timing(job, trials, now),
        "fraction": 1 if status.phase == JobPhase.SUCCEEDED else progress.fraction_done(job, trials),
        "done": done_of_total(job),
        "counts": summary.counts(job),
        "metric": scalar(job.metric),
        "best": best and {"trial": best.trial, "value": number(best.value)},
        "confirmed": best and best.confirmed and confirmed_text(best.confirmed),
        "constraints": summary.constraints(job, trials),
        "remarks": [(label, visible(text)) for label, text in summary.remarks(job, trials, now)],
        "actions": [action for action, possible in actions.items() if possible],
    }


def unreadable_job(name: str, cause: str) -> Json:
    return {"name": name, "phase": JobPhase.FAILED, "remarks": [("Ended", visible(cause))], "fraction": 0}


def trial_details(job: Job, trial: Trial, others: Mapping[str, Trial], now: float) -> Json:
    status = trial.status
    facts = [
        ("Reason", status.reason),
        ("Breaks", job.breaches(trial)),
        (job.metric, None if status.value is None else number(status.value)),
        ("Step", None if status.step is None else number(status.step)),
        *((name, number(value)) for name, value in status.metrics.items()),
        ("Time", duration(trial.seconds_run(now))),
        ("Confirms", trial.confirms),
    ]
    segments = schedule_of(trial, others).segments if status.exploits else []
    actions = {"stop": not status.phase.ended, "retry": can_retry(status)}
    return {
        "name": trial.name,
        "phase": status.phase,
        "message": visible(job.redactor.text(status.message or "")),
        "facts": [(scalar(label), scalar(text)) for label, text in facts if text],
        "params": [(name, scalar(format_value(value))) for name, value in job.ordered(trial.params).items()],
        "attempts": [
            (str(each.attempt), ", ".join(each.nodes), scalar(each.reason or "-")) for each in status.attempts
        ],
        "lineage": [
            (f"{number(each.start)} to {number(each.end)}", each.trial, _assignments(job, each.params))
            for each in segments
        ],
        "actions": [action for action, possible in actions.items() if possible],
    }


def _assignments(job: Job, params: Params) -> str:
    return " ".join(f"{name}={shortened(value, 40)}" for name, value in job.ordered(params).items())
