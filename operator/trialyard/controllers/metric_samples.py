"""The state of jobs and pools, as metric samples."""

from collections import Counter
from collections.abc import Iterator, Mapping

from trialyard.metrics import Sample
from trialyard.model import waits
from trialyard.model.job import Job
from trialyard.model.job_status import trial_counts
from trialyard.model.trial import Stage
from trialyard.model.workload import Workload
from trialyard.sharing.occupancy import Occupancy
from trialyard.tuning.schedulers.base import Decision


def samples(workloads: Mapping[str, Workload], occupancy: Occupancy) -> Iterator[Sample]:
    on_node = Counter(dict.fromkeys(occupancy.nodes, 0))
    for uid, workload in workloads.items():
        yield from _of_workload(workload)
        on_node.update(node for trial in workload.stages[Stage.RUNNING] for node in trial.status.nodes)
        if share := occupancy.shares.get(uid):
            yield "pool_share", (share[0], workload.namespace, workload.definition.job_name), share[1]
    yield from (("node_trials", (node,), count) for node, count in on_node.items())
    yield from (("pool_resources", labels, value) for labels, value in occupancy.pool_resources.items())
    yield from (("gpu_slots", labels, value) for labels, value in occupancy.gpu_slots.items())


def _of_workload(workload: Workload) -> Iterator[Sample]:
    labels, pool = (workload.namespace, workload.definition.job_name), workload.template.pool
    yield from (("trials", (*labels, phase), count) for phase, count in trial_counts(workload))
    for reason, count in waits.counts_by_reason(workload).items():
        yield "trials_waiting", (*labels, str(reason)), count
    yield "preemptions_total", (pool, *labels), workload.preemptions
    yield "skipped_reports_total", labels, workload.skipped_reports
    if isinstance(workload, Job):
        yield "job_info", (*labels, pool), 1
        yield from (("decisions_total", (*labels, each.value), workload.decisions[each]) for each in Decision)
        if best := workload.status.best:
            yield "best_objective", labels, best.value
