"""The state of jobs and pools, as metric samples."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from trialyard.api.times import epoch
from trialyard.metrics import Sample
from trialyard.model import silence, waits
from trialyard.model.job import Job
from trialyard.model.job_status import trial_counts
from trialyard.model.pods import Pod
from trialyard.model.trial import HOLDING, Stage, Trial
from trialyard.model.usage import Totals
from trialyard.model.workload import Workload
from trialyard.sharing.occupancy import Occupancy
from trialyard.tuning.schedulers.base import Decision

# Long enough for a job's last values to be scraped and alerted on. Finished jobs may stay for years.
_FINISHED_SHOWN_SECONDS = 3600


def samples(
    workloads: Mapping[str, Workload], occupancy: Occupancy, totals: Totals, now: float
) -> Iterator[Sample]:
    on_node = Counter(dict.fromkeys(occupancy.nodes, 0))
    for uid, workload in workloads.items():
        ended = workload.status.completion_time if isinstance(workload, Job) else None
        if ended and epoch(ended) + _FINISHED_SHOWN_SECONDS < now:
            continue
        yield from _of_workload(workload)
        on_node.update(node for trial in workload.stages[Stage.RUNNING] for node in trial.status.nodes)
        if share := occupancy.shares.get(uid):
            yield "pool_share", (share[0], workload.namespace, workload.definition.job_name), share[1]
            # A counter that is first seen at 0 loses nothing to `increase`.
            totals.open(workload)
    yield from (("node_trials", (node,), count) for node, count in on_node.items())
    yield from (("pool_resources", labels, value) for labels, value in occupancy.pool_resources.items())
    yield from (("gpu_slots", labels, value) for labels, value in occupancy.gpu_slots.items())
    for labels, (cpu, gpu) in totals.read(now).items():
        yield "usage_seconds_total", (*labels, "cpu"), cpu
        yield "usage_seconds_total", (*labels, "gpu"), gpu


def _of_workload(workload: Workload) -> Iterator[Sample]:
    labels, pool = (workload.namespace, workload.definition.job_name), workload.template.pool
    yield from (("trials", (*labels, pool, phase), count) for phase, count in trial_counts(workload))
    for reason, count in waits.counts_by_reason(workload).items():
        yield "trials_waiting", (*labels, pool, str(reason)), count
    yield "preemptions_total", (pool, *labels), workload.preemptions
    yield "skipped_reports_total", labels, workload.skipped_reports
    if not workload.finished:
        silent = silence.silent(workload)
        yield "trials_silent", (*labels, pool), len(silent)
        yield "silent_gpus", (*labels, pool), sum(_gpus(_pods(silent)).values())
        for pod in _gpus([*_pods(workload.among(*HOLDING)), *workload.warm]):
            yield "gpu_pod_info", (*labels, pool, pod), 1
    if isinstance(workload, Job):
        yield "job_info", (*labels, pool), 1
        yield from (("decisions_total", (*labels, each.value), workload.decisions[each]) for each in Decision)
        if best := workload.status.best:
            yield "best_objective", labels, best.value


def _pods(trials: Iterable[Trial]) -> Iterator[Pod]:
    return (pod for trial in trials if trial.attempt for pod in trial.attempt.pods.values())


def _gpus(pods: Iterable[Pod]) -> dict[str, float]:
    return {pod.name: pod.holding.gpu for pod in pods if pod.holding and pod.holding.gpu and not pod.over}
