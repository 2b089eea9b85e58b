"""One replica's log, through however many pods it has."""

from __future__ import annotations

import time
from collections.abc import Iterator
from datetime import datetime, timezone

from torchx.specs.api import is_terminal

from trialyard_sdk._protocol import Json
from trialyard_sdk.torchx.cluster import Cluster, ClusterError
from trialyard_sdk.torchx.status import app_state, bundle_names

_POLL_SECONDS = 0.5


def replica_log(
    cluster: Cluster,
    group: Json,
    bundle: int,
    index: int,
    follow: bool,
    since: datetime | None,
    until: datetime | None,
) -> Iterator[str]:
    namespace, name = group["metadata"]["namespace"], group["metadata"]["name"]
    read: set[str] = set()
    while True:
        for pod in _started(cluster.pods(namespace, name, bundle_names(group)[bundle]), index):
            if pod not in read:
                try:
                    yield from _between(cluster.log(namespace, pod, follow), since, until)
                    read.add(pod)
                except ClusterError as error:
                    if error.status != 404:
                        raise
        if not follow or is_terminal(app_state(group)):
            break
        time.sleep(_POLL_SECONDS)
        latest = cluster.find(namespace, name)
        if latest is None:
            return
        group = latest
    if not read and (bundle, index) == (_first_ranked(group), 0):
        # The pod is gone, and the status has kept the end of rank 0's log.
        yield from (f"{line}\n" for line in group.get("status", {}).get("logTail", "").splitlines())


def _first_ranked(group: Json) -> int:
    return [bool(bundle.get("service")) for bundle in group["spec"]["bundles"]].index(False)


def _started(pods: list[Json], index: int) -> list[str]:
    """The replica's pods that have a log, oldest first. The pod of a one-pod trial has no hostname."""
    return [
        pod["metadata"]["name"]
        for pod in sorted(pods, key=lambda pod: pod["metadata"]["creationTimestamp"])
        if pod["spec"].get("hostname", "-0").endswith(f"-{index}")
        and any(
            container["name"] == "trial" and "waiting" not in container["state"]
            for container in pod["status"].get("containerStatuses", [])
        )
    ]


def _between(lines: Iterator[str], since: datetime | None, until: datetime | None) -> Iterator[str]:
    def second(moment: datetime) -> str:
        return moment.astimezone(timezone.utc).strftime("%Y-%m-%dT%H:%M:%S")

    first, last = second(since) if since else "", second(until) if until else None
    for line in lines:
        stamp, _, text = line.partition(" ")
        if last and stamp[: len(last)] > last:
            return
        if stamp >= first:
            yield text
