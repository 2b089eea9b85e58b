"""The planner with no cluster: nodes and pods go straight into its ledger, and its plans are carried out."""

import itertools
from collections import Counter
from dataclasses import dataclass, field

from trialyard.api.config import Config
from trialyard.api.status import Member
from trialyard.api.trialgroup import TrialTemplate
from trialyard.api.tuningjob import PlacementSpec
from trialyard.controllers.placing.admission import sample_of
from trialyard.manifests.definition import Definition
from trialyard.placement.node_rules import HOSTNAME, read_node
from trialyard.placement.pods import read_pod
from trialyard.placement.quota import read_quota
from trialyard.placement.shape import Invalid, Shape
from trialyard.placement.shape_builder import build_shape, forbidden_pod, size_bundles
from trialyard.placement.volumes import Volumes
from trialyard.sharing.demand import Demand, Holder
from trialyard.sharing.planner import Planner

GPU = "nvidia.com/gpu"
ZONE = "topology.kubernetes.io/zone"


def sliced(replicas, strategy="time-slicing"):
    return {f"{GPU}.sharing-strategy": strategy, f"{GPU}.replicas": str(replicas)}


@dataclass
class Trial:
    name: str
    pods: list[Member]
    started: float
    leaving: bool = False


@dataclass
class Job:
    name: str
    shape: Shape
    created: float
    waiting: int
    together: int = 0
    trials: dict[str, Trial] = field(default_factory=dict)
    warm: dict[str, Member] = field(default_factory=dict)

    @property
    def running(self):
        return sum(not trial.leaving for trial in self.trials.values())

    @property
    def nodes(self):
        return Counter(pod.node for trial in self.trials.values() for pod in trial.pods)

    def demand(self):
        def holders():
            return [Holder(t.name, tuple(t.pods), True, t.leaving, t.started) for t in self.trials.values()]

        together = 0 if self.trials else self.together
        shape = self.shape
        return Demand(
            shape.owner, shape.namespace, shape.owner, self.created, shape, self.waiting, together, holders
        )


class SimulatedCluster:
    def __init__(self, pools=None, sizes=None, **pool):
        self.config = Config.model_validate(
            {"pools": pools or [{"name": "default", **pool}], "sizes": sizes or {}}
        )
        self.planner = Planner(self.config)
        self.ledger = self.planner.ledger
        self.volumes = Volumes()
        self.jobs = {}
        self.now = 1000.0
        self.last = None
        self._numbers = itertools.count(1)

    def add_nodes(self, count, cpu=4, memory="64Gi", labels=None, resources=None, annotations=None, **spec):
        names = [f"node-{len(self.ledger.nodes.position) + each}" for each in range(1, count + 1)]
        for name in names:
            node = {
                "metadata": {
                    "name": name,
                    "labels": {HOSTNAME: name, **(labels or {})},
                    "annotations": annotations,
                },
                "spec": spec,
                "status": {"allocatable": {"cpu": cpu, "memory": memory, "pods": 110, **(resources or {})}},
            }
            self.ledger.put_node(name, read_node(node))
        return names

    def add_pod(self, node, daemon=False, namespace="others", spec=None, labels=None, **requests):
        name = f"pod-{next(self._numbers)}"
        pod = {
            "metadata": {
                "name": name,
                "namespace": namespace,
                "labels": labels,
                "ownerReferences": [{"kind": "DaemonSet"}] * daemon,
            },
            "spec": {"nodeName": node, "containers": [{"resources": {"requests": requests}}], **(spec or {})},
        }
        self.ledger.put_pod(namespace, name, read_pod(pod))
        return name

    def add_quota(self, namespace="team", used=None, **hard):
        quota = {"metadata": {"name": "budget"}, "spec": {"hard": hard}, "status": {"used": used}}
        self.ledger.quotas.put(namespace, read_quota(quota))

    def workload(self, bundles, name="job", namespace="team", placement=None, **fields):
        template = TrialTemplate.model_validate({"image": "train", "bundles": bundles, **fields})
        between = None if placement is None else PlacementSpec.model_validate(placement)
        return Definition(
            "TrialGroup" if between is None else "TuningJob", namespace, name, name, name, template, between
        )

    def shape(self, bundles, **fields):
        work = self.workload(bundles, **fields)
        sized = size_bundles(work.template, work.namespace, self.config)
        if isinstance(sized, Invalid):
            return sized
        pods = [sample_of(work, index, each) for index, each in enumerate(sized)]
        shape = build_shape(
            work.uid,
            work.namespace,
            work.template,
            work.placement,
            sized,
            pods,
            self.volumes,
            self.ledger.devices.catalog,
        )
        return forbidden_pod(shape, self.config) or shape

    def job(self, name, trials, *bundles, together=0, owner=None, **fields):
        """Jobs with the same `owner` stand for the shapes of one."""
        shape = self.shape(list(bundles), name=owner or name, **{"placement": {}, **fields})
        self.jobs[name] = Job(name, shape, next(self._numbers), trials, together)
        return self.jobs[name]

    def group(self, name, *bundles, **fields):
        return self.job(name, 1, *bundles, placement=None, **fields)

    def plan(self):
        """Plans until the planner has no more to do at once, and returns all that it reclaimed."""
        reclaims = []
        while True:
            self.last = self.planner.plan([job.demand() for job in self.jobs.values()], self.now)
            self._carry_out(self.last)
            reclaims += self.last.reclaims
            if self.last.again_in != 0:
                return reclaims

    def wait(self, job):
        return self.last.waits[job.shape.owner]()

    def end(self, job, trial=None, warm=False):
        """The trial's pods go, or its one pod stays warm. The oldest trial, unless one is named."""
        ended = job.trials.pop(trial or next(iter(job.trials)))
        for pod in ended.pods:
            if warm:
                job.warm[pod.name] = pod
                self.ledger.set_warm(job.shape.namespace, pod.name, True)
            else:
                self.ledger.put_pod(job.shape.namespace, pod.name, None)
        if not (job.trials or job.waiting or job.warm):
            del self.jobs[job.name]

    def let_go(self, reclaim):
        job = self._job_of(reclaim)
        trial = job.trials.get(reclaim.trial)
        if trial and reclaim.pods:
            trial.pods = [pod for pod in trial.pods if pod.name not in reclaim.pods]
            for name in reclaim.pods:
                self.ledger.put_pod(job.shape.namespace, name, None)
        elif trial:
            job.waiting += 1
            self.end(job, trial.name)

    def remove_retired(self):
        for job in self.jobs.values():
            for name in [
                name for name in job.warm if self.ledger.pod(job.shape.namespace, name) in self.ledger.leaving
            ]:
                self.ledger.put_pod(job.shape.namespace, job.warm.pop(name).name, None)

    def _carry_out(self, plan):
        for start in plan.starts:
            job = next(job for job in self.jobs.values() if job.shape is start.shape)
            job.waiting -= 1
            pods = [job.warm.pop(start.warm_pod)] if start.warm_pod else self._name(job, start.slots)
            trial = Trial(f"{job.name}-{next(self._numbers)}", pods, self.now)
            job.trials[trial.name] = trial
        for growth in plan.growths:
            job = self._job_of(growth)
            job.trials[growth.trial].pods += self._name(job, growth.slots)
        for reclaim in plan.reclaims:
            self._job_of(reclaim).trials[reclaim.trial].leaving |= not reclaim.pods

    def _job_of(self, change):
        return self.jobs[change.trial.rpartition("-")[0]]

    def _name(self, job, slots):
        members = []
        for slot in slots:
            name = f"{job.name}-pod-{next(self._numbers)}"
            self.ledger.name_booking(slot, job.shape.namespace, name)
            members.append(Member(name=name, bundle=slot.bundle, index=slot.index, node=slot.node))
        return members
