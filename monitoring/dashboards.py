"""The Grafana dashboards. `make generate-deploy` writes them out as JSON."""

import json
import string

from grafana_foundation_sdk.builders import bargauge, common, dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.common import (
    BigValueColorMode,
    BigValueGraphMode,
    DataSourceRef,
    StackingMode,
    VizOrientation,
)
from grafana_foundation_sdk.models.dashboard import DashboardCursorSync, DashboardLinkType, VariableRefresh

SOURCE = DataSourceRef(type_val="prometheus", uid="${datasource}")
POOL = 'pool=~"$pool"'
JOB = 'namespace="$namespace", tuningjob="$tuningjob"'


def gauge(name: str, selector: str = "") -> str:
    """One series for each set of Trialyard's own labels, also while a hand-over shows two leaders."""
    return f"max without (instance, pod) (trialyard_{name}{{{selector}}})"


def per_minute(name: str, selector: str, by: str) -> str:
    return f"60 * sum by ({by}) (rate(trialyard_{name}{{{selector}}}[$__rate_interval]))"


def chart(
    title: str, description: str, series: dict[str, str], unit: str = "short", stacked: bool = False
) -> timeseries.Panel:
    """`series` maps each legend to its query."""
    panel = timeseries.Panel().title(title).description(description).datasource(SOURCE).span(8).height(8)
    panel.unit(unit).legend(common.VizLegendOptions().show_legend(True))
    if stacked:
        panel.stacking(common.StackingConfig().mode(StackingMode.NORMAL)).fill_opacity(40).min(0)
    for letter, (legend, query) in zip(string.ascii_uppercase, series.items(), strict=False):
        panel.with_target(prometheus.Dataquery().ref_id(letter).expr(query).legend_format(legend).range())
    return panel


def number(title: str, query: str, latest: bool = False) -> stat.Panel:
    """With `latest`, the last value in the chosen period: a finished job's series end after an hour."""
    panel = stat.Panel().title(title).datasource(SOURCE).span(6).height(4).color_mode(BigValueColorMode.NONE)
    target = prometheus.Dataquery().ref_id("A").expr(query)
    panel.graph_mode(BigValueGraphMode.NONE).reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
    return panel.with_target(target.range() if latest else target.instant())


def hours(name: str, resource: str) -> bargauge.Panel:
    used = f'increase(trialyard_usage_seconds_total{{{POOL}, resource="{resource}"}}[$__range])'
    query = prometheus.Dataquery().ref_id("A").expr(f"sum by (namespace) ({used}) / 3600").instant()
    panel = bargauge.Panel().title(f"{name} hours").datasource(SOURCE).span(8).height(8).min(0).decimals(1)
    panel.description("What each namespace's trials requested in the chosen period, deleted jobs too.")
    return panel.orientation(VizOrientation.HORIZONTAL).with_target(query.legend_format("{{namespace}}"))


def gpus_busy(selector: str) -> timeseries.Panel:
    # A MIG slice has only the second.
    busy = "DCGM_FI_DEV_GPU_UTIL / 100 or DCGM_FI_PROF_GR_ENGINE_ACTIVE"
    # Scraped without honor_labels, the exporter's own pod takes these two labels.
    for label in ("namespace", "pod"):
        busy = f'label_replace({busy}, "{label}", "$1", "exported_{label}", "(.+)")'
    jobs = f"max by (namespace, pod, tuningjob) (trialyard_gpu_pod_info{{{selector}}})"
    query = f"avg by (namespace, tuningjob) ({busy} * on (namespace, pod) group_left (tuningjob) {jobs})"
    description = "The mean use of the GPUs that a job holds. It needs NVIDIA's DCGM exporter."
    series = {"{{namespace}}/{{tuningjob}}": query}
    return chart("How busy the GPUs are", description, series, "percentunit").min(0).max(1)


def silent(selector: str) -> timeseries.Panel:
    query = f"sum by (namespace, tuningjob) ({gauge('trials_silent', selector)})"
    description = "Running trials that have stopped reporting. `trialyard why JOB` names them."
    return chart("Silent trials", description, {"{{namespace}}/{{tuningjob}}": query}, stacked=True)


def waits_by_team() -> list[timeseries.Panel]:
    legend, by = "{{pool}}: {{namespace}}", "pool, namespace"
    count = f"sum by ({by}) ({gauge('trials_waiting', POOL)})"
    buckets = f"sum by ({by}, le) (rate(trialyard_trial_wait_seconds_bucket{{{POOL}}}[$__rate_interval]))"
    longest = f"histogram_quantile(0.95, {buckets})"
    return [
        chart("Who waits", "Pending trials, by pool and namespace.", {legend: count}, stacked=True),
        chart("Wait time by team", "The 95th percentile, of trials that started.", {legend: longest}, "s"),
    ]


def durations(title: str, description: str, histogram: str) -> timeseries.Panel:
    buckets = f"sum by (le) (rate(trialyard_{histogram}_bucket[$__rate_interval]))"
    quantiles = {"median": 0.5, "95th percentile": 0.95}
    series = {legend: f"histogram_quantile({share}, {buckets})" for legend, share in quantiles.items()}
    return chart(title, description, series, unit="s")


def pool_use(title: str, resource: str, unit: str = "short") -> timeseries.Panel:
    amounts = gauge("pool_resources", f'{POOL}, resource="{resource}"')
    description = "Requested by trials, by warm pods and by other pods, and free, in the chosen pools."
    return chart(title, description, {"{{state}}": f"sum by (state) ({amounts})"}, unit, stacked=True)


def waiting(selector: str = "") -> timeseries.Panel:
    query = f"sum by (reason) ({gauge('trials_waiting', selector)})"
    description = "`trialyard why NAME` gives the numbers behind a reason."
    return chart("Why trials wait", description, {"{{reason}}": query}, stacked=True)


def shares(selector: str) -> timeseries.Panel:
    description = "The largest fraction that a job holds of any one resource of its pool."
    series = {"{{pool}}: {{namespace}}/{{tuningjob}}": gauge("pool_share", selector)}
    return chart("Share of the pool", description, series, "percentunit").min(0).max(1)


def preemptions(selector: str) -> timeseries.Panel:
    query = per_minute("preemptions_total", selector, "namespace, tuningjob")
    description = "By the job that gave its room back."
    return chart("Preemptions a minute", description, {"{{namespace}}/{{tuningjob}}": query}, stacked=True)


def trials(phases: str, selector: str = "") -> str:
    matchers = ", ".join(filter(None, [f'phase=~"{phases}"', selector]))
    return f"sum({gauge('trials', matchers)})"


def choice(name: str, series: str) -> dashboard.QueryVariable:
    variable = dashboard.QueryVariable(name).datasource(SOURCE).query(f"label_values({series}, {name})")
    return variable.refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)


def board(name: str) -> dashboard.Dashboard:
    others = dashboard.DashboardLink("Trialyard").type(DashboardLinkType.DASHBOARDS).tags(["trialyard"])
    return (
        dashboard.Dashboard(f"Trialyard {name}")
        .uid(f"trialyard-{name}")
        .tags(["trialyard"])
        .time("now-3h", "now")
        .refresh("30s")
        .tooltip(DashboardCursorSync.CROSSHAIR)
        .link(others.keep_time(True))
        .with_variable(dashboard.DatasourceVariable("datasource").type("prometheus"))
    )


def cluster_dashboard() -> dashboard.Dashboard:
    phases = {phase: trials(phase) for phase in ("pending", "running")}
    per_node = {"{{node}}": gauge("node_trials")}
    slots = {"{{state}}": f"sum by (state) ({gauge('gpu_slots')})"}
    held = f'rate(trialyard_usage_seconds_total{{{POOL}, resource="gpu"}}[$__rate_interval])'
    gpus = {"{{namespace}}": f"sum by (namespace) ({held})"}
    who_waits, how_long = waits_by_team()
    return (
        board("cluster")
        .with_variable(choice("pool", "trialyard_pool_resources").multi(True).include_all(True))
        .with_panel(number("Pending", phases["pending"]))
        .with_panel(number("Running", phases["running"]))
        .with_panel(number("Paused", trials("paused")))
        .with_panel(number("Leaders", "sum(trialyard_leader)"))
        .with_row(dashboard.Row("Trials"))
        .with_panel(chart("Pending and running", "Pending trials would run if there were room.", phases))
        .with_panel(waiting())
        .with_panel(chart("Trials per node", "Trials that have a pod on the node.", per_node, stacked=True))
        .with_row(dashboard.Row("Room"))
        .with_panel(pool_use("CPU", "cpu"))
        .with_panel(pool_use("Memory", "memory", "bytes"))
        .with_panel(chart("GPU slots", "A slot is a GPU, or a share of one.", slots, stacked=True))
        .with_row(dashboard.Row("Teams"))
        .with_panel(hours("GPU", "gpu"))
        .with_panel(hours("CPU", "cpu"))
        .with_panel(chart("GPUs held", "By each namespace's trials and warm pods.", gpus, stacked=True))
        .with_panel(who_waits.span(12))
        .with_panel(how_long.span(12))
        .with_row(dashboard.Row("Jobs"))
        .with_panel(shares(POOL).span(12))
        .with_panel(preemptions(POOL).span(12))
        .with_panel(gpus_busy(POOL).span(12))
        .with_panel(silent(POOL).span(12))
        .with_row(dashboard.Row("Delays"))
        .with_panel(durations("Wait time", "How long a trial waited before it ran.", "trial_wait_seconds"))
        .with_panel(durations("Refill time", "From one trial's end to the next's start.", "refill_seconds"))
        .with_panel(durations("Planning time", "One pass of the planning loop.", "planning_seconds"))
    )


def job_dashboard() -> dashboard.Dashboard:
    best = f"max({gauge('best_objective', JOB)})"
    phases = {"{{phase}}": f"sum by (phase) ({gauge('trials', JOB)})"}
    decisions = {"{{decision}}": per_minute("decisions_total", JOB, "decision")}
    return (
        board("job")
        .with_variable(choice("namespace", "trialyard_trials"))
        .with_variable(choice("tuningjob", 'trialyard_trials{namespace="$namespace"}'))
        .with_panel(number("Best value", best, latest=True))
        .with_panel(number("Running", trials("running", JOB), latest=True))
        .with_panel(number("Ended", trials("succeeded|stopped|failed", JOB), latest=True))
        .with_panel(number("Reports skipped", f"sum(trialyard_skipped_reports_total{{{JOB}}})", latest=True))
        .with_row(dashboard.Row("Search"))
        .with_panel(chart("Trials by phase", "As in the job's status.", phases, stacked=True))
        .with_panel(chart("Best value", "The objective of the best trial so far.", {"best": best}, "none"))
        .with_panel(chart("Decisions a minute", "What the scheduler decided.", decisions, stacked=True))
        .with_row(dashboard.Row("Room"))
        .with_panel(waiting(JOB))
        .with_panel(shares(JOB))
        .with_panel(preemptions(JOB))
        .with_panel(gpus_busy(JOB).span(12))
        .with_panel(silent(JOB).span(12))
    )


def dashboards() -> dict[str, str]:
    """Each dashboard's JSON, by file name."""
    boards = {"cluster.json": cluster_dashboard(), "job.json": job_dashboard()}
    return {
        name: json.dumps(builder.build(), cls=JSONEncoder, indent=1, sort_keys=True) + "\n"
        for name, builder in boards.items()
    }
