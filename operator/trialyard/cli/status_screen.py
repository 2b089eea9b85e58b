"""The screen that `status` and `run` show."""

from collections import Counter
from collections.abc import Collection

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from trialyard.api.status import JobPhase
from trialyard.cli.console import table
from trialyard.cli.parameter_table import ParameterTable
from trialyard.results.analysis import progress
from trialyard.results.analysis.timeline import natural_order
from trialyard.results.job import Job, Trial
from trialyard.results.summary import caveats, constraints, counts, reason_of, remarks
from trialyard.results.text import assignments, duration, number, plural, scalar
from trialyard.results.winner import confirmed_text

_TOP_TRIALS, _FRONT_TRIALS = 5, 8
_LONGEST_NAME = 28
_NODES_NAMED = 8
_BAR_WIDTH = 30
_PHASE_STYLES = {"Running": "cyan", "Succeeded": "green", "Failed": "red", "Stopped": "dim"}


def phase_text(phase: str) -> Text:
    return Text(phase, _PHASE_STYLES.get(phase, "yellow"))


def job_screen(
    job: Job, trials: Collection[Trial], now: float, *, before_best: bool = False
) -> RenderableType:
    """`before_best` leaves out what is printed with the best trial."""
    before_best = before_best and job.status.best is not None
    parts: list[RenderableType] = [
        Text.assemble((job.name, "bold"), "  ", phase_text(job.status.phase), "  ", timing(job, trials, now)),
        Text.assemble(_bar(job, trials), f"  {done_of_total(job)}"),
        counts(job),
    ]
    if top_trials := job.top_trials(trials, _TOP_TRIALS):
        parts += ["", _top_table(job, top_trials)]
    if job.status.front and not before_best:
        parts += ["", *front_table(job, _FRONT_TRIALS)]
    rows = [("Nodes", _nodes(trials)), ("Constraints", constraints(job, trials)), *remarks(job, trials, now)]
    rows = [row for row in rows if not (before_best and row in caveats(job))]
    if any(text for _, text in rows):
        parts += ["", labelled(*rows)]
    return Group(*parts)


def group_screen(trial: Trial) -> RenderableType:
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
    if status.total:
        done = f"{status.done:,} of {plural(status.total, 'trial')} done"
    else:
        done = f"{plural(status.done, 'trial')} done" if status.start_time else "no trials yet"
    budget = job.spec.max_total_steps
    return (
        f"{done}, {round(status.total_steps or 0, 2):,} of {plural(budget, 'step')} spent" if budget else done
    )


def _bar(job: Job, trials: Collection[Trial]) -> Text:
    succeeded = job.status.phase == JobPhase.SUCCEEDED
    filled = _BAR_WIDTH if succeeded else int(progress.fraction_done(job, trials) * _BAR_WIDTH)
    return Text.assemble("[", ("#" * filled, "green"), ("-" * (_BAR_WIDTH - filled), "dim"), "]")


def _top_table(job: Job, top_trials: list[Trial]) -> RenderableType:
    metric = scalar(job.metric)
    means = {each.trial: confirmed_text(each.confirmed) for each in job.status.top if each.confirmed}
    columns = ("TRIAL", "PHASE", "STEP", metric, *(["CONFIRMED"] if means else []))
    result = ParameterTable(columns, ("STEP", metric), job.parameter_names)
    for trial in top_trials:
        status, mean = trial.status, [means.get(trial.name, "")] if means else []
        cells = _short_name(trial.name), phase_text(status.phase), number(status.step), number(status.value)
        result.add((*cells, *mean), job.ordered(trial.params))
    return result


def front_table(job: Job, most: int | None = None) -> list[RenderableType]:
    """With its heading. Of more than `most` it shows both ends, and others evenly between."""
    front, metrics = (
        job.status.front or [],
        [job.metric, *(each.metric for each in job.spec.objective.others)],
    )
    heading = f"Front: {plural(len(front), 'trial')} that nothing beats on all objectives"
    if most and len(front) > most:
        front = [front[round(place * (len(front) - 1) / (most - 1))] for place in range(most)]
        heading += "; `trialyard best` lists all"
    names = tuple(map(scalar, metrics))
    result = ParameterTable(("TRIAL", *names), names, job.parameter_names)
    for each in front:
        result.add((_short_name(each.trial), *(number(each.values[name]) for name in metrics)), each.params)
    return [Text(heading), result]


def _short_name(name: str) -> str:
    """The job's name heads the screen, so a long one is not repeated in every row."""
    return name if len(name) <= _LONGEST_NAME else f"...{name[-12:]}"


def _nodes(trials: Collection[Trial]) -> str:
    per_node = progress.trials_per_node(trials)
    if len(per_node) <= _NODES_NAMED:
        return ", ".join(f"{node}: {per_node[node]}" for node in sorted(per_node, key=natural_order))
    alike = sorted(Counter(per_node.values()).items(), reverse=True)
    return ", ".join(f"{plural(nodes, 'node')} with {plural(load, 'trial')}" for load, nodes in alike)
