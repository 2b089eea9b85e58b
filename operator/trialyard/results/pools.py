"""Each pool's room, and what each namespace has of it, from as much as a user may read."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from trialyard.api.base import Json
from trialyard.api.config import Config, Pool
from trialyard.placement.finder import TRIAL_USES
from trialyard.placement.ledger import Ledger
from trialyard.results.usage import Listed
from trialyard.sharing.limits import limit_of
from trialyard.sharing.shares import Measures, capacity_of, dominant, in_units, measure_pods, measure_room


@dataclass(frozen=True)
class Seen:
    """What could be read. The ledger has the pods, and the nodes too if `nodes`."""

    config: Config | None
    ledger: Ledger
    workloads: list[Listed]
    # The one namespace whose jobs were listed; None for all.
    namespace: str | None
    nodes: bool
    all_pods: bool


@dataclass
class _Team:
    held: Counter[str] = field(default_factory=Counter)
    running: int = 0
    waiting: Counter[str] = field(default_factory=Counter)


def pool_records(seen: Seen) -> list[Json]:
    """What is not known is None."""
    teams: dict[str, dict[str, _Team]] = defaultdict(lambda: defaultdict(_Team))
    for workload in seen.workloads:
        account = seen.ledger.accounts.get(workload.metadata["uid"])
        entries = [each for each in account.entries if each.use in TRIAL_USES] if account else []
        running, pending, reason = _trials(workload)
        if entries or running or pending:
            team = teams[workload.pool][workload.namespace]
            team.held.update(measure_pods(seen.ledger, ((each.node, each.requests) for each in entries)))
            team.running += running
            team.waiting += Counter({reason: pending})
    pools = {pool.name: pool for pool in (seen.config.pools if seen.config else ())}
    return [
        _pool_record(seen, name, pools.get(name), teams[name])
        for name in [*pools, *sorted(teams.keys() - pools)]
    ]


def _trials(workload: Listed) -> tuple[int, int, str]:
    status = workload.status
    if workload.kind == "TuningJob":
        counts, reason = status.get("trials", {}), status.get("waiting", {}).get("reason")
        return counts.get("running", 0), counts.get("pending", 0), reason or "Pending"
    phase = status.get("phase", "Pending")
    return int(phase == "Running"), int(phase == "Pending"), status.get("reason") or "Pending"


def _pool_record(seen: Seen, name: str, pool: Pool | None, teams: dict[str, _Team]) -> Json:
    ledger, known = seen.ledger, pool is not None and seen.nodes
    in_pool, totals = ledger.nodes.pools().where(name), capacity_of(ledger, name)
    free = measure_room(ledger, ledger.free, in_pool & ledger.nodes.in_service())
    # A namespace that is idle is shown where it has a limit or a weight of its own.
    named: Iterable[str] = [*pool.limits.keys() - {"*"}, *pool.weights] if pool else ()
    idle = {each for each in ([seen.namespace] if seen.namespace else named) if pool and pool.admits(each)}
    weights = {each: pool.weights.get(each, 1.0) for each in teams} if pool else {}
    knows_due = pool is not None and pool.policy == "fairshare" and seen.namespace is None
    return {
        "pool": name,
        "policy": pool and pool.policy,
        "nodes": int(in_pool.sum()) if known else None,
        "total": _in_units(totals) if known else None,
        "free": _in_units(dict.fromkeys(totals, 0) | free) if known and seen.all_pods else None,
        "namespaces": [
            {
                "namespace": namespace,
                "held": _in_units(team.held),
                "share": round(dominant(team.held, totals), 4) if known else None,
                "fairShare": round(weights[namespace] / sum(weights.values()), 4)
                if knows_due and namespace in weights
                else None,
                "limit": _in_units(limit_of(pool, namespace)) if pool else None,
                "running": team.running,
                "waiting": dict(team.waiting),
            }
            for namespace, team in sorted(({each: _Team() for each in idle} | teams).items())
        ],
    }


def _in_units(measures: Measures) -> dict[str, float]:
    return {resource: round(in_units(resource, amount), 3) for resource, amount in sorted(measures.items())}
