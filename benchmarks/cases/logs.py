"""Whether the operator keeps answering while it opens the logs of many running trials."""

import time

from benchmarks.programs.trial import now
from benchmarks.rig import Options, fresh_cluster, require
from benchmarks.table import SIMULATED, Row
from tests.controllers.jobs import Job, shell
from tests.harness import Cluster, Operator, wait_for

_PER_NODE = 10
_PATIENCE = 300


def logs(options: Options) -> list[Row]:
    """A restart with 2,000 running trials, each with a log to follow."""
    nodes = options.size(200, 20)
    trials = nodes * _PER_NODE
    with fresh_cluster() as cluster:
        cluster.add_nodes(nodes, cpu=_PER_NODE, simulated=True)
        operator = cluster.start_operator()
        Job(cluster, shell(cluster, "true"), maxTrials=trials).until_counts(running=trials)
        _until_following(cluster, operator, trials)
        operator.kill()
        wait_for(lambda: not cluster.logs_followed())
        operator.start()
        began = now()
        silence = _until_following(cluster, operator, trials)
        took = now() - began
    return [
        Row(f"{trials:,} logs opened after a restart", SIMULATED, "s", took),
        Row("the operator's slowest answer to a probe meanwhile", SIMULATED, "s", silence),
    ]


def _until_following(cluster: Cluster, operator: Operator, count: int) -> float:
    """Returns the longest time that a readiness probe took."""
    began, longest = now(), 0.0
    while cluster.logs_followed() < count:
        require(now() - began < _PATIENCE, "the operator did not open every log")
        # Asking the API server for its metrics is dear, and asking the operator cheap.
        for _ in range(20):
            asked = now()
            operator.ready()
            longest = max(longest, now() - asked)
            time.sleep(0.05)
    return longest
