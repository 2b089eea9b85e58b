"""What jobs and lone TrialGroups have used, as their statuses say."""

from collections.abc import AsyncIterator
from typing import NamedTuple

from trialyard.api.base import Json
from trialyard.api.names import JOB_LABEL
from trialyard.api.status import ResourceSeconds, Usage
from trialyard.kube.client import Api
from trialyard.kube.kinds import TRIAL_GROUP, TUNING_JOB

HOURS = ("cpuHours", "gpuHours", "failedCpuHours", "failedGpuHours", "preemptedCpuHours", "preemptedGpuHours")
COLUMNS = ("namespace", "kind", "name", "pool", "phase", *HOURS, "preemptions")


class Listed(NamedTuple):
    kind: str
    namespace: str
    name: str
    pool: str
    metadata: Json
    status: Json


async def list_workloads(api: Api, namespace: str | None) -> AsyncIterator[Listed]:
    for kind, labels in ((TUNING_JOB, None), (TRIAL_GROUP, f"!{JOB_LABEL}")):
        async for item in api.list(kind, namespace, labels):
            metadata, template = item["metadata"], item["spec"].get("trialTemplate", item["spec"])
            names = metadata["namespace"], metadata["name"], template.get("pool", "default")
            yield Listed(kind.name, *names, metadata, item.get("status") or {})


def usage_record(workload: Listed) -> Json:
    """Its hours are None where nothing was counted: it is new, or it ended under release 0.1."""
    usage = Usage.model_validate(workload.status.get("usage", {}))
    parts = (usage, usage.failed or ResourceSeconds(), usage.preempted or ResourceSeconds())
    seconds = (each for part in parts for each in (part.cpu_seconds, part.gpu_seconds))
    hours = (round(each / 3600, 6) if usage.time else None for each in seconds)
    names = workload.namespace, workload.kind, workload.name, workload.pool
    values = (*names, workload.status.get("phase", "Pending"), *hours, usage.preemptions or 0)
    return dict(zip(COLUMNS, values, strict=True))
