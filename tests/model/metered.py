"""The simulation with pods that hold CPUs and GPUs, and a record of each pod's own times."""

import math
from dataclasses import dataclass, replace

from tests.model.simulation import BEGINNING, Simulation
from trialyard.model.usage import Totals


@dataclass
class Life:
    start: float
    end: float = math.inf


def measure(_node, requests):
    return dict(requests)["cpu"], dict(requests)["gpu"]


class Metered(Simulation):
    def __init__(self, cpu=2, gpu=0.5, namespace="n", totals=None, now=BEGINNING, **settings):
        self.cpu, self.gpu, self.namespace, self.lives = cpu, gpu, namespace, []
        # A name can come again, where a pod was lost before any status named it.
        self._life_of, self.starts = {}, []
        self.totals, self.operator_runs = totals or Totals(now, measure), True
        super().__init__(**settings)
        self.now = now

    def apply(self, event):
        changes = super().apply(event)
        self.starts += changes.starts
        return changes

    def pod_seconds(self):
        """What the pods' own times give."""
        return sum(min(life.end, self.now) - life.start for life in self.lives)

    def observe(self, name):
        """Kubernetes keeps times to the second."""
        if name not in self._life_of:
            self.lives.append(self._life_of.setdefault(name, Life(self.now)))
        process = self.processes.get(name)
        life = self._life_of[name] if process else self._life_of.pop(name)
        if process is None or process.view.over:
            life.end = min(life.end, self.now)
        if process:
            process.view = replace(
                process.view,
                requests=(("cpu", self.cpu), ("gpu", self.gpu)),
                bound_at=int(life.start),
                ended_at=int(life.end) if process.view.over else None,
            )
        if self.operator_runs:
            pod = self.pods.expect(self.namespace, name)
            super().observe(name)
            self.totals.observe(pod, self.job, self.now)

    def usage(self):
        return self.item["status"]["usage"]
