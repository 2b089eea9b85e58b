"""`trialyard pools`."""

from collections.abc import AsyncIterator
from typing import BinaryIO, TypeVar

import click

from trialyard.api.base import Json
from trialyard.api.config import Config
from trialyard.cli.console import show, show_json, table
from trialyard.cli.installed_config import config_option, installed_config, read_config
from trialyard.cli.options import Target, cluster_options, output_option
from trialyard.client.cluster import Cluster, in_cluster
from trialyard.kube.client import ApiError
from trialyard.kube.kinds import NODE, POD
from trialyard.placement.amounts import CPU, GPU, MEMORY, figure, is_extended
from trialyard.placement.ledger import Ledger
from trialyard.placement.node_rules import read_node
from trialyard.placement.pods import read_pod
from trialyard.results.pools import Seen, pool_records
from trialyard.results.text import plural
from trialyard.results.usage import list_workloads

T = TypeVar("T")


@click.command("pools")
@config_option
@output_option()
@cluster_options
def command(config: BinaryIO | None, output: str, target: Target) -> None:
    """Show each pool's room, and each namespace's holding, share, limit and waiting trials.

    What you may not read is left out. With rights in one namespace it shows that one.
    """
    given = read_config(config) if config else None
    records = pool_records(in_cluster(target, lambda cluster: _read(cluster, given)))
    if output == "json":
        show_json(records)
        return
    for position, record in enumerate(records):
        if position:
            show()
        _show(record)
    if not records:
        show("No trial runs or waits here.", stderr=True)


async def _read(cluster: Cluster, given: Config | None) -> Seen:
    api, ledger, namespace = cluster.api, Ledger(), None
    config = given or await installed_config(api)
    ledger.nodes.set_pools(config.pools if config else ())
    workloads = await _if_allowed(list_workloads(api, None))
    if workloads is None:
        namespace = cluster.namespace
        workloads = [each async for each in list_workloads(api, namespace)]
    nodes = await _if_allowed(
        (each["metadata"]["name"], read_node(each)) async for each in api.list(NODE, None)
    )
    for node in nodes or ():
        ledger.put_node(*node)
    all_pods = await _read_pods(cluster, ledger, None)
    if not all_pods:
        await _read_pods(cluster, ledger, cluster.namespace)
        namespace, workloads = (
            cluster.namespace,
            [each for each in workloads if each.namespace == cluster.namespace],
        )
    if namespace:
        show(
            f"Your rights reach only namespace {namespace}; `trialyard why JOB` gives its share.", stderr=True
        )
    return Seen(config, ledger, workloads, namespace, nodes is not None, all_pods)


async def _read_pods(cluster: Cluster, ledger: Ledger, namespace: str | None) -> bool:
    try:
        async for pod in cluster.api.list(POD, namespace):
            ledger.put_pod(pod["metadata"]["namespace"], pod["metadata"]["name"], read_pod(pod))
    except ApiError as error:
        if error.status != 403 or namespace:
            raise
        return False
    return True


async def _if_allowed(items: AsyncIterator[T]) -> list[T] | None:
    try:
        return [each async for each in items]
    except ApiError as error:
        if error.status != 403:
            raise
        return None


def _show(pool: Json) -> None:
    facts = [pool["policy"], None if pool["nodes"] is None else plural(pool["nodes"], "node")]
    facts += [pool["total"] and _amounts(pool["total"]), pool["free"] and f"free: {_amounts(pool['free'])}"]
    show(": ".join(filter(None, (f"Pool {pool['pool']}", "; ".join(filter(None, facts))))))
    rows = table(
        "NAMESPACE",
        "HOLDS",
        "SHARE",
        "FAIR",
        "LIMIT",
        "RUNNING",
        "WAITING",
        right=("SHARE", "FAIR", "RUNNING"),
    )
    for team in pool["namespaces"]:
        rows.add_row(
            team["namespace"],
            _amounts(team["held"]) or "nothing",
            *("-" if share is None else f"{share:.0%}" for share in (team["share"], team["fairShare"])),
            "-" if team["limit"] is None else _amounts(team["limit"]) or "none",
            str(team["running"]),
            ", ".join(f"{count} {reason}" for reason, count in team["waiting"].items()) or "0",
        )
    if pool["namespaces"]:
        show(rows)


def _amounts(amounts: dict[str, float]) -> str:
    shown = [*(each for each in (GPU, CPU, MEMORY) if each in amounts), *filter(is_extended, amounts)]
    return ", ".join(f"{figure(each if each == MEMORY else GPU, amounts[each])} {each}" for each in shown)
