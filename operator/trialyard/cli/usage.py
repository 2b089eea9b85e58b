"""`trialyard usage`."""

import csv
import sys
from itertools import groupby
from operator import itemgetter

import click

from trialyard.api.base import Json
from trialyard.cli.console import show, show_json, table
from trialyard.cli.options import Target, cluster_options, output_option
from trialyard.client.cluster import Cluster, in_cluster
from trialyard.results.usage import COLUMNS, HOURS, list_workloads, usage_record

_NUMBERS = ("GPU HOURS", "CPU HOURS", "FAILED", "PREEMPTED")


@click.command("usage")
@click.option("-A", "--all-namespaces", is_flag=True, help="Those of every namespace.")
@output_option("csv")
@cluster_options
def command(all_namespaces: bool, output: str, target: Target) -> None:
    """Show the CPU and GPU hours of each job, and the part spent on attempts that failed or were preempted.

    It counts the jobs and lone TrialGroups that exist. For deleted ones too, or for a period, ask
    Prometheus for trialyard_usage_seconds_total.
    """

    async def read(cluster: Cluster) -> list[Json]:
        listed = list_workloads(cluster.api, None if all_namespaces else cluster.namespace)
        return sorted([usage_record(each) async for each in listed], key=itemgetter("namespace", "name"))

    records = in_cluster(target, read)
    if output == "json":
        show_json(records)
    elif output == "csv":
        # No cell can be a formula: each is a number or a Kubernetes name.
        writer = csv.DictWriter(sys.stdout, COLUMNS)
        writer.writeheader()
        writer.writerows(records)
    elif records:
        _show(records)
    else:
        show("No jobs." if all_namespaces else "No jobs here; -A looks in every namespace.", stderr=True)


def _show(records: list[Json]) -> None:
    rows = table("NAMESPACE", "JOB", "POOL", *_NUMBERS, right=_NUMBERS)
    for namespace, grouped in groupby(records, itemgetter("namespace")):
        jobs = list(grouped)
        for job in jobs:
            rows.add_row(namespace, job["name"], job["pool"], *_cells(job))
        if len(jobs) > 1:
            total = {column: sum(job[column] or 0 for job in jobs) for column in HOURS}
            rows.add_row(namespace, "(all)", "", *_cells(total), style="bold")
    show(rows)


def _cells(hours: Json) -> list[str]:
    """The parts are of the GPU hours or, where there are none, of the CPU hours."""
    if hours["cpuHours"] is None:
        return ["-"] * len(_NUMBERS)
    resource = "Gpu" if hours["gpuHours"] else "Cpu"
    whole = hours[f"{resource.lower()}Hours"] or 1
    parts = (f"{hours[f'{part}{resource}Hours'] / whole:.0%}" for part in ("failed", "preempted"))
    return [f"{hours['gpuHours']:,.2f}", f"{hours['cpuHours']:,.2f}", *parts]
