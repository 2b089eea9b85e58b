"""Puts the findings and the charts of one job into one page that needs no network."""

from collections.abc import Iterator, Mapping, Sequence

from trialyard.results import summary
from trialyard.results.analysis import early_stopping, importance, progress, timeline
from trialyard.results.analysis.failures import failure_groups
from trialyard.results.analysis.lineage import Schedule
from trialyard.results.analysis.samples import failed_trials, samples
from trialyard.results.analysis.spending import spending
from trialyard.results.best import best_trial_of
from trialyard.results.job import Job, Trial
from trialyard.results.report import history_charts, objective_charts, outcome_charts, parameter_charts
from trialyard.results.report.document import Section, document
from trialyard.results.text import duration, number

_TOP_TRIALS = 10


def render(job: Job, trials: Sequence[Trial], now: float) -> str:
    winner = best_trial_of(job, trials)
    prediction = early_stopping.rung_prediction(job, trials)
    sections = list(_sections(job, trials, winner.schedule if winner else None, prediction, now))
    return document(
        "page.html",
        sections,
        now,
        job=job,
        winner=winner,
        counts=summary.counts(job),
        constraints=summary.constraints(job, trials),
        elapsed=duration(progress.elapsed(job, now)),
        savings=early_stopping.savings(job, trials),
        warnings=list(_warnings(job, trials, prediction, now)),
        exploits=sum(trial.status.exploits for trial in trials),
        failures=failure_groups(job, trials),
        top_trials=job.top_trials(trials, _TOP_TRIALS),
        all_trials=sorted(job.with_deleted(trials), key=job.sort_key),
        now=now,
    )


def _warnings(
    job: Job, trials: Sequence[Trial], prediction: early_stopping.RungPrediction | None, now: float
) -> Iterator[str]:
    if prediction and prediction.poor:
        rule = "asha" if job.spec.scheduler.asha else "median"
        yield (
            f"The ranking at step {number(prediction.first_step)} predicted later rungs poorly (rank "
            f"correlation {prediction.correlation:.2f}), so trials that start slowly may have been stopped. "
            f"Raise scheduler.{rule}.graceSteps, to {number(prediction.comparisons[0].step)} for a start."
        )
    if note := summary.deleted_note(job, trials):
        yield f"{note} The charts leave them out."
    for label, remark in summary.remarks(job, trials, now):
        # Failures have a section of their own.
        if label != "Failed" and (label != "Ended" or job.status.phase == "Failed"):
            yield f"{label}: {remark}"


def _sections(
    job: Job,
    trials: Sequence[Trial],
    schedule: Schedule | None,
    prediction: early_stopping.RungPrediction | None,
    now: float,
) -> Iterator[Section]:
    scheduler = job.spec.scheduler
    marked = "a member was replaced" if scheduler.pbt else "a trial was stopped"
    caption = f"A cross marks where {marked}. Point at the end of a curve for its parameters."
    yield Section("curves", "Learning curves", caption, [objective_charts.learning_curves(job, trials)])

    caption = "Each trial's value as it ended" + (
        ", and the values at each replacement." if scheduler.pbt else "."
    )
    results = timeline.results_over_time(job, trials, now)
    yield Section("best", "Best value over time", caption, [objective_charts.best_over_time(job, results)])

    yield from _outcome_sections(job, trials)

    if scheduler.pbt:
        caption = (
            "A row is a member. A weak one is replaced by a copy of a strong one, with changed parameters."
        )
        yield Section("family", "Family tree", caption, [history_charts.family_tree(job, trials, schedule)])

    stays = timeline.timeline(job, trials, now)
    caption = (
        "A node has a lane for each trial that it ever held at once. "
        f"This job's trials ran for {stays.busy_share:.0%} of the lanes' time; other pods are not shown."
    )
    if any(trial.status.attempt > len(trial.status.attempts) for trial in trials):
        caption += " Only a trial's latest attempts are on record, so early gaps may not have been idle."
    yield Section(
        "timeline",
        "Trials on nodes",
        caption,
        [history_charts.node_timeline(job, stays)],
        "No trial has started yet.",
    )

    found, failed = samples(job, trials), failed_trials(job, trials)
    shares = importance.importances(job, found)
    yield Section(
        "parallel",
        "Parallel coordinates",
        _parallel_caption(job),
        [parameter_charts.parallel_coordinates(job, found, failed, shares)],
    )
    against = parameter_charts.by_importance(job, shares) if found or failed else []
    yield Section(
        "against",
        "The value against each parameter",
        "Each axis spans the range that was searched. The star is the best trial."
        " Of very many trials, the best and a sample of the others are drawn.",
        [parameter_charts.value_against(job, parameter, found, failed) for parameter in against],
    )
    yield Section(
        "importance",
        "Parameter importance",
        _importance_caption(job, shares, len(found)),
        [parameter_charts.importance_bars(shares)],
        f"This needs at least {importance.FEWEST_SAMPLES} results that are not all alike.",
    )

    if scheduler.asha or scheduler.median:
        yield Section(
            "rungs",
            "Did the first rung predict the later ones?",
            _rungs_caption(prediction) if prediction else "",
            [objective_charts.first_rung(job, prediction)] if prediction else [],
            f"Fewer than {early_stopping.FEWEST_PAIRS} trials got to a later rung: too few to tell.",
        )


def _outcome_sections(job: Job, trials: Sequence[Trial]) -> Iterator[Section]:
    if confirmed := outcome_charts.confirmed_means(job):
        caption = "Each point ran again under new seeds. A bar reaches one standard deviation from the mean."
        yield Section("confirmed", "Confirmed means", caption, [confirmed])
    if job.spec.objective.others:
        caption = "No trial beats one on the front in every objective."
        yield Section("front", "The front", caption, outcome_charts.fronts(job, trials))
    if spent := spending(job, trials):
        budget = job.spec.max_total_steps
        caption = (
            f"The search had a budget of {budget:,} steps." if budget else "By what became of each trial."
        )
        yield Section("steps", "Where the steps went", caption, [outcome_charts.spending_bars(spent)])


def _parallel_caption(job: Job) -> str:
    line = "a member's stretch between replacements" if job.spec.scheduler.pbt else "a trial"
    caption = f"A line is {line}."
    if len(job.spec.parameters) > parameter_charts.MOST_AXES:
        shown = parameter_charts.MOST_AXES
        caption += f" These are the {shown} most important of {len(job.spec.parameters)} parameters."
    return caption


def _importance_caption(job: Job, shares: Mapping[str, float], count: int) -> str:
    caption = f"How much each parameter sets the best results apart, among {count:,} (PED-ANOVA)."
    if job.spec.scheduler.pbt:
        return (
            f"{caption} Under PBT later results are better anyway, so this shows where the population moved."
        )
    return f"{caption} With so few, read it as a hint." if count < 10 * len(shares) else caption


def _rungs_caption(prediction: early_stopping.RungPrediction) -> str:
    verdict = "Poorly" if prediction.poor else "Well enough"
    return (
        f"{verdict}: the mean rank correlation is {prediction.correlation:.2f}, where 1 is the same order, "
        f"0 is chance and under {early_stopping.POOR_CORRELATION} is poor. "
        "Only trials that went on can be compared."
    )
