"""The operator's Prometheus metrics. Gauges are read at each scrape, so a deleted job's series go with it."""

from collections.abc import Callable, Iterable, Iterator

from prometheus_client import CollectorRegistry, Gauge, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

# The metric's name less its prefix, its label values and its value.
Sample = tuple[str, tuple[str, ...], float]

_JOB = ("namespace", "tuningjob")
_SAMPLED: dict[str, tuple[str, tuple[str, ...]]] = {
    "trials": ("Trials, by phase.", (*_JOB, "pool", "phase")),
    "trials_waiting": ("Pending trials, by why they wait.", (*_JOB, "pool", "reason")),
    "trials_silent": ("Running trials that have stopped reporting.", (*_JOB, "pool")),
    "silent_gpus": ("The GPUs that silent trials hold.", (*_JOB, "pool")),
    "gpu_pod_info": ("Always 1; ties a pod that holds a GPU to its job.", (*_JOB, "pool", "pod")),
    "usage_seconds_total": ("CPUs or GPUs requested, times how long.", ("pool", "namespace", "resource")),
    "pool_resources": ("A pool's resources, by who holds them.", ("pool", "resource", "state")),
    "gpu_slots": ("A node's GPUs, or slices where they are shared.", ("node", "state")),
    "node_trials": ("Trials running on a node.", ("node",)),
    "best_objective": ("The best value of a job's objective.", _JOB),
    "job_info": ("Always 1; ties a job to its pool.", (*_JOB, "pool")),
    "pool_share": ("A job's dominant share of its pool, from 0 to 1.", ("pool", *_JOB)),
    "decisions_total": ("The tuning rule's decisions.", (*_JOB, "decision")),
    "preemptions_total": ("Trials and elastic pods whose room was taken back.", ("pool", *_JOB)),
    "skipped_reports_total": ("Reports and log lines skipped for being over 64 KiB.", _JOB),
}
_WAITS = (0.01, 0.05, 0.25, 1, 2.5, 5, 15, 60, 300, 900, 3600, 14400)
_REFILLS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300)
_CYCLES = (0.0001, 0.0005, 0.001, 0.005, 0.01, 0.05, 0.1, 0.5, 1, 5)


class Metrics:
    def __init__(self) -> None:
        self.sample: Callable[[], Iterable[Sample]] = tuple
        registry = self._registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.leader = Gauge("trialyard_leader", "Whether this replica leads.", registry=registry)
        self.trial_wait = Histogram(
            "trialyard_trial_wait_seconds",
            "From wanting room to running.",
            ("pool", "namespace"),
            buckets=_WAITS,
            registry=registry,
        )
        self.refill = Histogram(
            "trialyard_refill_seconds",
            "From a trial's end to the start of its job's next, where one was waiting.",
            buckets=_REFILLS,
            registry=registry,
        )
        self.planning = Histogram(
            "trialyard_planning_seconds", "One planning cycle.", buckets=_CYCLES, registry=registry
        )
        registry.register(self)

    def collect(self) -> Iterator[Metric]:
        families = {
            name: (CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily)(
                f"trialyard_{name}", description, labels=labels
            )
            for name, (description, labels) in _SAMPLED.items()
        }
        # Summed, since a namespace's TrialGroups applied alone share one set of labels.
        totals: dict[tuple[str, tuple[str, ...]], float] = {}
        for name, labels, value in self.sample():
            totals[name, labels] = totals.get((name, labels), 0) + value
        for (name, labels), value in totals.items():
            if name == "usage_seconds_total":
                # So that a namespace's first wait is a rise from 0, which `rate` can see.
                self.trial_wait.labels(*labels[:2])
            families[name].add_metric(labels, value)
        yield from families.values()

    def render(self) -> bytes:
        return generate_latest(self._registry)
