"""One job alone and beside each hostile job or namespace, and the operator's memory meanwhile."""

import math
import time
from dataclasses import dataclass
from statistics import median

from benchmarks.programs import hostile
from benchmarks.programs.trial import Call, Work, arrivals, now, read_calls
from benchmarks.rig import Options, cpu_seconds, forget_peak, fresh_cluster, peak_mebibytes, require
from benchmarks.table import SANDBOX, Row, Target, number
from benchmarks.tuners import python_template, submit, successive
from tests.controllers import neighbours
from tests.controllers.jobs import ENDED, Job
from tests.harness import Cluster, Operator, wait_for

_LATENCY, _FLAT = Target(2), Target(1.1)
# The operator reads a job that is over its share later. This many times the job's length is waited for that.
_LONGEST = 3

Period = tuple[float, float]


@dataclass(frozen=True)
class Visit:
    """A hostile job's stay."""

    began: float
    ended: float
    resident_before: float
    peak: float
    effect: str


def isolation(options: Options) -> list[Row]:
    """A job's decision and hand-over latency beside hostile jobs."""
    seconds = options.size(10, 2)
    megabytes = f"{seconds * hostile.BYTES_A_SECOND // 10**6} MB"
    titles = {
        "output": f"{megabytes} of output",
        "endless_line": f"one line of {megabytes}",
        "log_reports": f"{hostile.REPORTS_A_SECOND:,} reports a second by log",
        "sdk_reports": f"{hostile.REPORTS_A_SECOND:,} reports a second by SDK",
        "pattern": "a pathological `pattern`",
    }
    with fresh_cluster() as cluster:
        work = Work(10_000, 8, step_seconds=0.05, at_once=4, rule="asha", tied=True, folder=str(cluster.dir))
        cluster.add_nodes(1, cpu=work.at_once + 1)
        operator = cluster.start_operator()
        submit(cluster, work)
        wait_for(lambda: len(arrivals(work)) >= work.at_once, 120)
        stays = []
        for kind in titles:
            quiet_from = now()
            time.sleep(max(2, seconds / 2))
            quiet = quiet_from, now()
            with options.profiling(operator.pid, f"isolation-{kind}"):
                stays.append((quiet, _visit(cluster, operator, kind, seconds)))
        # A call is written down at its end, so one that the last visitor stalled is still to come.
        over = now()
        wait_for(
            lambda: len({call.pid for call in read_calls(work) if call.began > over}) >= work.at_once, 300
        )
        decisions, hand_overs = _waits(read_calls(work), work.rungs)

    rows = []
    for title, (quiet, visit) in zip(titles.values(), stays, strict=True):
        memory = visit.peak, visit.resident_before
        rows += [
            _latency(f"decision beside {title}", decisions, quiet, visit),
            _latency(f"hand-over beside {title}", hand_overs, quiet, visit),
            Row(f"peak memory with {title}", SANDBOX, "MiB", *memory, "just before", _FLAT, visit.effect),
        ]
    return rows


def teams(options: Options) -> list[Row]:
    """A job of 2 s beside all that another namespace can do."""
    rows = []
    with fresh_cluster() as cluster:
        neighbours.add_nodes(cluster)
        operator = cluster.start_operator(neighbours.CONFIG, ("--leader-elect",))
        usual = median(_job_seconds(cluster, "default") for _ in range(options.size(3, 1)))
        for neighbour in neighbours.NEIGHBOURS:
            namespace = cluster.new_namespace()
            with options.profiling(operator.pid, neighbour.__name__), neighbour(cluster, namespace) as pool:
                seconds = _job_seconds(cluster, pool)
                rows.append(
                    Row(f"a job beside {neighbour.__doc__}", SANDBOX, "s", seconds, usual, "alone", _LATENCY)
                )
                if neighbour is neighbours.many_jobs:
                    rows.append(_tiny_pods(cluster, len(cluster.list("TuningJob", namespace=namespace)) - 1))
            require(operator.running, f"the leader exited beside {neighbour.__doc__}")
            neighbours.clear(cluster, namespace)
        peak = peak_mebibytes(operator.pid)
    return [
        *rows,
        Row("peak memory through all these", SANDBOX, "MiB", peak, target=Target(300, absolute=True)),
    ]


def _job_seconds(cluster: Cluster, pool: str) -> float:
    began = now()
    job = neighbours.polite_job(cluster, pool, f"polite-{time.time_ns()}", seconds=2)
    while job.status.get("phase") not in ENDED and now() < began + 60:
        time.sleep(0.05)
    require(job.status.get("phase") != "Failed", f"the job failed: {job.status}")
    return now() - began


def _tiny_pods(cluster: Cluster, jobs: int) -> Row:
    before = neighbours.writes(cluster, "tuningjobs")
    for index in range(5):
        neighbours.add_tiny_pod(cluster, f"tiny-{index}")
        time.sleep(3)
    each = (neighbours.writes(cluster, "tuningjobs") - before) / jobs
    return Row(
        "five tiny pods, for each waiting job", SANDBOX, "writes", each, target=Target(2, absolute=True)
    )


def _visit(cluster: Cluster, operator: Operator, kind: str, seconds: float) -> Visit:
    mark = cluster.dir / f"begun-{kind}"
    objective = {"metric": "score", "mode": "max"} | (
        {"pattern": hostile.PATTERN} if kind == "pattern" else {}
    )
    forget_peak(operator.pid)
    resident = peak_mebibytes(operator.pid)
    template = python_template("hostile", kind, seconds, mark)
    job = Job(cluster, template, kind.replace("_", "-"), maxTrials=1, objective=objective)
    wait_for(mark.exists)
    began, cpu_before = now(), cpu_seconds(operator.pid)
    wait_for(lambda: job.status.get("phase") in ENDED or now() > began + _LONGEST * seconds, 600)
    ended, peak = now(), peak_mebibytes(operator.pid)
    load = (cpu_seconds(operator.pid) - cpu_before) / (ended - began)
    (trial,) = job.trials()
    require(trial["phase"] != "Failed", f"the hostile job failed: {trial}")
    state = "read to its end in" if trial["phase"] in ENDED else "still being read after"
    effect = f"{state} {ended - began:.0f} s, reports heard: {trial['reports']:,}, CPU {load:.0%}"
    for pod in job.pods():
        cluster.delete("Pod", pod["metadata"]["name"], grace=0)
    cluster.delete("TuningJob", job.name)
    wait_for(lambda: not job.pods())
    return Visit(began, ended, resident, peak, effect)


def _waits(calls: list[Call], rungs: list[int]) -> tuple[list[Period], list[Period]]:
    """The decisions and the hand-overs."""
    decisions = [
        (step.worked, step.reported) for call in calls for step in call.steps if step.number in rungs
    ]
    return decisions, [(old.ended, new.began) for old, new in successive(calls, lambda call: call.pid)]


def _during(waits: list[Period], period: Period) -> list[float]:
    """Milliseconds. A wait that overlaps the period counts whole, so that no stall is left out."""
    return [1000 * (ended - began) for began, ended in waits if ended > period[0] and began < period[1]]


def _latency(case: str, waits: list[Period], quiet: Period, visit: Visit) -> Row:
    both = _during(waits, (visit.began, visit.ended)), _during(waits, quiet)
    if not all(both):
        return Row(
            case, SANDBOX, "ms", math.nan, target=_LATENCY, note="the job stood still, so none was due"
        )
    beside, alone = (f"longest of {len(each)}: {number(max(each))}" for each in both)
    return Row(case, SANDBOX, "ms", *map(median, both), f"alone ({alone})", _LATENCY, beside)
