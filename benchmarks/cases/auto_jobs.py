"""`auto` in real jobs."""

import json
from pathlib import Path
from statistics import fmean

from benchmarks import curves
from benchmarks.rig import Options, fresh_cluster, operated, peak_mebibytes
from benchmarks.table import SANDBOX, Row, Target
from benchmarks.tuners import python_template
from tests.controllers.jobs import SHARED, Job, sdk
from tests.harness import Cluster

_STEP_SECONDS = 0.25


def _real_steps(cluster: Cluster, table: curves.Table, path: Path, seed: int) -> int:
    """By the trials' own count, until one has reported the target."""
    name, cap = f"{table.family[:8]}-{seed}", curves.CAP * table.max_steps
    folder = cluster.dir / name
    folder.mkdir()
    job = Job(
        cluster,
        python_template("curve", path, folder, _STEP_SECONDS, storage=SHARED),
        name,
        objective={"metric": "loss", "mode": "min", "summary": "best", "goal": table.target},
        parameters=table.parameters,
        search={"algorithm": "auto", "seed": seed},
        maxTrials=len(table.curves),
        maxSteps=table.max_steps,
        maxTotalSteps=cap,
    )
    job.ended(timeout=900)
    reached = [json.loads(line) for line in (folder / "steps").read_text().splitlines()]
    return reached.index(True) + 1 if True in reached else cap


def tables(options: Options) -> list[Row] | str:
    """The first table of each family as real jobs, beside its replay."""
    spaces = [path for folder in curves.folders_given() for path in sorted(folder.rglob("*.space.json"))]
    firsts = {path.parent: path.with_suffix("").with_suffix(".jsonl") for path in reversed(spaces)}
    if not firsts:
        return f"tables was skipped: {curves.FOLDER_VARIABLE} names no folder of learning curves."
    rows, seeds = [], range(options.size(3, 1))
    with fresh_cluster() as cluster:
        cluster.add_nodes(1, cpu=curves.WORKERS)
        cluster.add_claim()
        with operated(options, cluster, "tables"):
            for path in sorted(firsts.values()):
                table = curves.Table(path)
                real = [_real_steps(cluster, table, path, seed) for seed in seeds]
                (replayed,) = curves.run([table], {"auto": options.size(10, 1)})
                case, note = f"auto on {table.name}: to the target", ", ".join(map(str, real))
                rows.append(
                    Row(case, SANDBOX, "steps", fmean(real), fmean(replayed.costs), "replayed", note=note)
                )
    return rows


def memory(options: Options) -> list[Row]:
    """The operator's peak memory with 20 auto jobs at once."""
    count, trials = options.size((20, 16), (2, 12))
    with fresh_cluster() as cluster:
        cluster.add_nodes(2, cpu=count)
        cluster.add_claim()
        with operated(options, cluster, "memory") as operator:
            spec = {"search": {"algorithm": "auto"}, "maxTrials": trials, "maxSteps": 9, "parallelism": 1}
            template = sdk(cluster, template={"storage": SHARED}, seconds=0.1)
            for job in [Job(cluster, template, f"job-{n}", **spec) for n in range(count)]:
                job.ended(timeout=900)
            case = f"peak memory with {count} auto jobs of {trials} trials at once"
            return [
                Row(case, SANDBOX, "MiB", peak_mebibytes(operator.pid), target=Target(300, absolute=True))
            ]
