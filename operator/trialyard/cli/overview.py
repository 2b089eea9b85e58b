"""The screen that `status` and `run` show."""

from collections import Counter
from collections.abc import Collection, Iterator

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from trialyard.api.status import JobPhase, TrialPhase
from trialyard.cli.analysis import progress
from trialyard.cli.analysis.job import Job, Trial
from trialyard.cli.analysis.timeline import natural_order
from trialyard.cli.console import table
from trialyard.cli.parameter_table import ParameterTable
from trialyard.cli.text import assignments, duration, number, one_line, plural, scalar

_LEADERS = 5
_LONGEST_NAME = 28
_NODES_NAMED = 8
_BAR_WIDTH = 30
_UNSEEN_SECONDS = 10
_CONDITION_LABELS = {
    "Complete": "Ended",
    "Failed": "Ended",
    "Suspended": "Note",
    "AmbiguousMetric": "Warning",
}
_PHASE_STYLES = {"Running": "cyan", "Succeeded": "green", "Failed": "red", "Stopped": "dim"}

NO_OPERATOR = (
    "No operator has taken it up: is Trialyard's operator running, and does it watch this namespace?"
)


def phase_text(phase: str) -> Text:
    return Text(phase, _PHASE_STYLES.get(phase, "yellow"))


def job_overview(job: Job, trials: Collection[Trial], now: float) -> RenderableType:
    parts: list[RenderableType] = [
        Text.assemble((job.name, "bold"), "  ", phase_text(job.status.phase), "  ", timing(job, trials, now)),
        Text.assemble(_bar(job, trials), f"  {done_of_total(job)}"),
        counts(job),
    ]
    if leaders := job.leaders(trials, _LEADERS):
        parts += ["", _leader_table(job, leaders)]
    rows = [("Nodes", _nodes(trials)), *remarks(job, trials, now)]
    if any(text for _, text in rows):
        parts += ["", labelled(*rows)]
    return Group(*parts)


def group_overview(trial: Trial) -> RenderableType:
    return Group(
        Text.assemble((trial.name, "bold"), "  ", phase_text(trial.status.phase)),
        labelled(*group_facts(trial)),
    )


def group_facts(trial: Trial) -> list[tuple[str, str]]:
    status = trial.status
    values = ({} if status.value is None else {"value": status.value}) | status.metrics
    return [
        ("Reason", reason_of(trial)),
        ("Attempt", str(status.attempt) if status.attempt > 1 else ""),
        ("Nodes", ", ".join(f"{node}: {plural(n, 'pod')}" for node, n in _pods_per_node(trial))),
        ("Step", "" if status.step is None else number(status.step)),
        ("Metrics", assignments(values)),
        ("Checkpoint", status.checkpoint.path if status.checkpoint else ""),
    ]


def _pods_per_node(trial: Trial) -> list[tuple[str, int]]:
    return Counter(pod.node for pod in trial.status.pods).most_common(_NODES_NAMED)


def labelled(*rows: tuple[str, str]) -> Table:
    result = table("", "")
    result.columns[0].no_wrap = True
    for label, text in rows:
        if text:
            result.add_row(Text(label, "bold"), text)
    return result


def timing(job: Job, trials: Collection[Trial], now: float) -> str:
    spent = duration(progress.elapsed(job, now))
    left = progress.seconds_left(job, trials, now)
    if job.ended:
        return f"in {spent}"
    return spent if left is None else f"{spent}, about {duration(max(1, left))} left"


def done_of_total(job: Job) -> str:
    status = job.status
    return f"{status.done:,} of {plural(status.total, 'trial')} done" if status.total else "no trials yet"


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
    if failed := next((trial for trial in trials if trial.status.phase == TrialPhase.FAILED), None):
        more = f" (and {status.trials.failed - 1:,} more)" if status.trials.failed > 1 else ""
        yield "Failed", f"{failed.name}{more}: {_shortened(one_line(reason_of(failed)))}"
    for condition in job.true_conditions:
        if (label := _CONDITION_LABELS.get(condition.type)) and condition.reason != "Completed":
            yield label, _shortened(": ".join(filter(None, (condition.reason, condition.message))))


def _shortened(text: str, longest: int = 400) -> str:
    """Keeps both ends: a traceback's cause stands last."""
    return text if len(text) <= longest else f"{text[: longest // 2]} ... {text[-longest // 2 :]}"


def _bar(job: Job, trials: Collection[Trial]) -> Text:
    succeeded = job.status.phase == JobPhase.SUCCEEDED
    filled = _BAR_WIDTH if succeeded else int(progress.fraction_done(job, trials) * _BAR_WIDTH)
    return Text.assemble("[", ("#" * filled, "green"), ("-" * (_BAR_WIDTH - filled), "dim"), "]")


def _leader_table(job: Job, leaders: list[Trial]) -> RenderableType:
    metric = scalar(job.metric)
    result = ParameterTable(("TRIAL", "PHASE", "STEP", metric), ("STEP", metric), job.parameter_names)
    for trial in leaders:
        status = trial.status
        result.add(
            (_short_name(trial), phase_text(status.phase), number(status.step), number(status.value)),
            trial.params,
        )
    return result


def _short_name(trial: Trial) -> str:
    """The job's name heads the screen, so a long one is not repeated in every row."""
    return trial.name if len(trial.name) <= _LONGEST_NAME else f"...{trial.name[-12:]}"


def _nodes(trials: Collection[Trial]) -> str:
    per_node = progress.trials_per_node(trials)
    if len(per_node) <= _NODES_NAMED:
        return ", ".join(f"{node}: {per_node[node]}" for node in sorted(per_node, key=natural_order))
    alike = sorted(Counter(per_node.values()).items(), reverse=True)
    return ", ".join(f"{plural(nodes, 'node')} with {plural(load, 'trial')}" for load, nodes in alike)
