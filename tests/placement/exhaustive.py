"""Small random clusters and groups, and a search of every assignment that shares no code with the planner."""

import itertools
from collections import Counter
from dataclasses import dataclass

from tests.placement.simulated_cluster import GPU, ZONE, sliced

LICENSE = "example.com/license"
STRATEGIES = ("Pack", "Spread", "StrictPack", "StrictSpread")
NO_SCHEDULE = [{"key": "reserved", "effect": "NoSchedule"}]


@dataclass
class Machine:
    name: str
    zone: str | None
    cpu: int
    memory: int
    licenses: int
    gpus: int
    replicas: int
    tainted: bool
    busy_cpu: int

    @property
    def labels(self):
        return ({ZONE: self.zone} if self.zone else {}) | (sliced(self.replicas) if self.replicas > 1 else {})

    @property
    def resources(self):
        return {
            name: units
            for name, units in ((GPU, self.gpus * self.replicas), (LICENSE, self.licenses))
            if units
        }

    def holds(self, pods):
        shared = self.replicas > 1
        for gpu in (pod["gpu"] for pod in pods if "gpu" in pod):
            if (gpu < 1) != shared or (shared and gpu > 1 / self.replicas):
                return False
        return not pods or (
            not self.tainted
            and sum(pod["cpu"] for pod in pods) <= self.cpu - self.busy_cpu
            and sum(int(pod.get("memory", "0Gi")[:-2]) for pod in pods) <= self.memory
            and sum(pod.get("resources", {}).get(LICENSE, 0) for pod in pods) <= self.licenses
            and sum(max(pod["gpu"], 1) for pod in pods if "gpu" in pod) <= self.gpus * self.replicas
        )


def random_machines(rng, most=5):
    return [
        Machine(
            name=f"node-{number + 1}",
            zone=rng.choice(["a", "a", "b", "b", "c", None]),
            cpu=rng.choice([4, 5, 6, 7, 10]),
            memory=rng.choice([4, 6, 9]),
            licenses=rng.choice([0, 2, 3]),
            gpus=rng.choice([0, 1, 2]),
            replicas=rng.choice([1, 2, 4]),
            tainted=rng.random() < 0.1,
            busy_cpu=rng.choice([0, 0, 1, 2]),
        )
        for number in range(rng.randint(2, most))
    ]


def random_template(rng, most_bundles=4):
    bundles = []
    for _ in range(rng.randint(1, most_bundles)):
        bundle = {"cpu": rng.randint(1, 4), "count": rng.choice([1, 1, 1, 2])}
        extras = {
            "memory": (0.5, f"{rng.randint(1, 5)}Gi"),
            "gpu": (0.15, rng.choice([0.25, 0.5, 1])),
            "resources": (0.15, {LICENSE: rng.randint(1, 2)}),
        }
        bundles.append(bundle | {key: value for key, (odds, value) in extras.items() if rng.random() < odds})
    key = ZONE if rng.random() < 0.35 else "kubernetes.io/hostname"
    return {"bundles": bundles, "strategy": rng.choice(STRATEGIES), "topologyKey": key}


def pods_of(template):
    return [bundle for bundle in template["bundles"] for _ in range(bundle["count"])]


def keeps_strategy(template, machines):
    """`machines` holds the machine of each of one trial's pods."""
    domains = [each.zone if template["topologyKey"] == ZONE else each.name for each in machines]
    if len(domains) == 1 or not template["strategy"].startswith("Strict"):
        return True
    return None not in domains and len(set(domains)) == (
        1 if template["strategy"] == "StrictPack" else len(domains)
    )


def has_room(pods, machines):
    loads = {}
    for pod, machine in zip(pods, machines, strict=False):
        loads.setdefault(machine.name, (machine, []))[1].append(pod)
    return all(machine.holds(load) for machine, load in loads.values())


def assignments(template, machines, chosen=()):
    pods = pods_of(template)
    if len(chosen) == len(pods):
        yield chosen
    elif all(any(machine.holds([pod]) for machine in machines) for pod in pods if not chosen):
        for machine in machines:
            longer = (*chosen, machine)
            load = [pod for pod, each in zip(pods, longer, strict=False) if each is machine]
            if machine.holds(load) and keeps_strategy(template, longer):
                yield from assignments(template, machines, longer)


def most_at_once(template, machines, limit):
    ways, pods = list(assignments(template, machines)), pods_of(template)
    for trials in range(1, limit + 1):
        choices = itertools.combinations_with_replacement(ways, trials)
        if not any(has_room(pods * trials, sum(choice, ())) for choice in choices):
            return trials - 1
    return limit


def is_whole(template, bundles_of_pods):
    return Counter(bundles_of_pods) == {at: bundle["count"] for at, bundle in enumerate(template["bundles"])}
