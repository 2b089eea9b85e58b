"""The state of jobs and pools, as metric samples."""

from collections import Counter
from collections.abc import Iterator, Sequence

from trialyard.controllers.jobs import trial_counts
from trialyard.controllers.rules import waits
from trialyard.controllers.state.job import Job
from trialyard.controllers.state.owner import Owner
from trialyard.controllers.state.trial import Stage
from trialyard.controllers.world import World
from trialyard.metrics import Sample
from trialyard.sharing.demand import Demand
from trialyard.tuning.schedulers.base import Decision


def samples(world: World, demands: Sequence[Demand]) -> Iterator[Sample]:
    usage = world.placer.usage(demands)
    on_node = Counter(dict.fromkeys(usage.nodes, 0))
    for uid, owner in world.owners.items():
        yield from _of_owner(owner)
        on_node.update(node for trial in owner.stages[Stage.RUNNING] for node in trial.status.nodes)
        if share := usage.shares.get(uid):
            yield "pool_share", (share[0], owner.workload.namespace, owner.workload.job_name), share[1]
    yield from (("node_trials", (node,), count) for node, count in on_node.items())
    yield from (("pool_resources", labels, value) for labels, value in usage.pool_resources.items())
    yield from (("gpu_slots", labels, value) for labels, value in usage.gpu_slots.items())


def _of_owner(owner: Owner) -> Iterator[Sample]:
    labels, pool = (owner.workload.namespace, owner.workload.job_name), owner.workload.template.pool
    yield from (("trials", (*labels, phase), count) for phase, count in trial_counts(owner))
    yield from (
        ("trials_waiting", (*labels, str(reason)), n) for reason, n in waits.counts_by_reason(owner).items()
    )
    yield "preemptions_total", (pool, *labels), owner.preemptions
    yield "skipped_reports_total", labels, owner.skipped_reports
    if isinstance(owner, Job):
        yield "job_info", (*labels, pool), 1
        yield from (("decisions_total", (*labels, each.value), owner.decisions[each]) for each in Decision)
        if best := owner.best():
            yield "best_objective", labels, best.value
