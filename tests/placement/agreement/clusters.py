"""Small random clusters, each with a pod and up to two features that bear on where it may run."""

import itertools
import random

from tests.placement import dra
from trialyard.placement.node_rules import HOSTNAME, REQUIRED

COPY = "example.com/copy"
# The namespace of most pods that were there first. It has the label team=others.
OTHERS = "others"
PROVISIONER = "example.com/disks"
PRIORITIES = {"filler": -5, "urgent": 100, "polite": 100, "critical": 1000}
GPU = "nvidia.com/gpu"

# What a wait's message calls each feature.
FEATURES = {
    "pod_affinity": "pod affinity",
    "anti_affinity": "anti-affinity",
    "others_anti_affinity": "anti-affinity",
    "topology_spread": "topology spread",
    "late_volume": "claim data",
    "devices": "device",
    "priority": None,
    "quota": None,
}
# With both, the order in which pods come decides how many fit, so the scheduler has no one answer.
_CLASHES = [
    {"pod_affinity", "late_volume"},
    {"pod_affinity", "topology_spread"},
    {"late_volume", "topology_spread"},
]


def shared_objects():
    classes = (
        {
            "apiVersion": "scheduling.k8s.io/v1",
            "kind": "PriorityClass",
            "metadata": {"name": name},
            "value": value,
        }
        | ({"preemptionPolicy": "Never"} if name == "polite" else {})
        for name, value in PRIORITIES.items()
    )
    return [*classes, dra.device_class()]


def selecting(terms):
    return {"nodeSelectorTerms": [{"matchExpressions": terms}]}


class RandomCluster:
    """One copy. All that it has is named or labelled after its namespace, so copies stand side by side."""

    def __init__(self, seed, namespace):
        self.seed, self.namespace = seed, namespace
        self._rng = rng = random.Random(seed)
        self._numbers = itertools.count()
        self._zone = f"example.com/zone-of-{namespace}"
        self.objects, self.nodes, self._free = [], [], {}
        self.labels = {"app": "train"}
        # Whether the first pod's node decides how many fit, which Trialyard chooses and the scheduler draws.
        self.has_choice = False
        self.claim = self.reach = self.quota = None

        # Consecutive seeds take every feature in turn, and then none.
        self.features = list(FEATURES)[seed % (len(FEATURES) + 1) :][:1]
        second = rng.choice(list(FEATURES))
        if self.features and rng.random() < 0.4 and {*self.features, second} not in [*_CLASHES, {second}]:
            self.features.append(second)

        self._cpu = rng.choice([1000, 1500, 2000])
        resources = {"requests": {"cpu": f"{self._cpu}m", "memory": "1Gi"}, "limits": {"memory": "1Gi"}}
        self.bundle = {"cpu": f"{self._cpu}m", "memory": "1Gi"}
        if rng.random() < 0.15:
            self.bundle["gpu"] = resources["limits"][GPU] = 1
        self._resources = resources
        # With no kubelet, nothing takes the taint off a new node.
        tolerations = [{"key": "node.kubernetes.io/not-ready", "operator": "Exists"}]
        tolerations += [{"key": "reserved", "operator": "Exists"}] * (rng.random() < 0.3)
        self.spec = {"nodeSelector": {COPY: namespace}, "tolerations": tolerations}
        if rng.random() < 0.15:
            self.spec["nodeSelector"]["disk"] = "ssd"
        for _ in range(rng.randint(2, 4)):
            self._add_node()
        for feature in sorted(self.features, key=list(FEATURES).index):
            getattr(self, f"_{feature}")()
        for node in self.nodes:
            if rng.random() < 0.3:
                self._add_pod(node, cpu=rng.choice([500, 1000]))
        # More than can fit.
        self.trials = 1 + sum(
            int(each["status"]["capacity"]["cpu"]) * 1000 // self._cpu for each in self.nodes
        )

    def pod(self, name):
        container = {"name": "trial", "image": "test", "resources": self._resources}
        for given in self.spec.get("containers", ()):
            container["resources"] = self._resources | given["resources"]
        spec = self.spec | {"containers": [container]}
        return _core("Pod", name, self.namespace, self.labels, spec=spec)

    def job(self):
        pod_template = {"metadata": {"labels": self.labels}, "spec": self.spec}
        spec = {
            "objective": {"metric": "score", "mode": "max"},
            "parameters": [{"name": "x", "type": "float", "min": 0, "max": 1}],
            "maxTrials": self.trials,
            "trialTemplate": {
                "image": "test",
                "pool": self.namespace,
                "bundles": [self.bundle],
                "podTemplate": pod_template,
            },
        }
        job = _core("TuningJob", f"seed-{self.seed}", self.namespace, spec=spec)
        return job | {"apiVersion": "trialyard.dev/v1"}

    def volume(self, size, reach, access="ReadWriteMany", **spec):
        spec |= {
            "capacity": {"storage": f"{size}Gi"},
            "accessModes": [access],
            "storageClassName": self._storage_class,
            "nfs": {"server": "nfs", "path": "/"},
        }
        spec |= {"nodeAffinity": {"required": selecting(reach)}} if reach else {}
        return _core("PersistentVolume", self._name(), None, {COPY: self.namespace}, spec=spec)

    def _name(self):
        return f"{self.namespace}-{self.seed}-{next(self._numbers)}"

    def _add_node(self):
        rng, name = self._rng, self._name()
        labels = {COPY: self.namespace, HOSTNAME: name, "disk": rng.choice(["ssd", "ssd", "hdd"])}
        labels |= {self._zone: rng.choice("abc")} if rng.random() < 0.9 else {}
        capacity = {
            "cpu": rng.randint(2, 4),
            "memory": f"{rng.choice([2, 8, 8])}Gi",
            "pods": rng.choice([3, 110, 110]),
        }
        capacity |= {GPU: rng.randint(1, 2)} if rng.random() < (0.8 if "gpu" in self.bundle else 0.2) else {}
        spec = {"taints": [{"key": "reserved", "effect": "NoSchedule"}] * (rng.random() < 0.12)}
        self._free[name] = {"cpu": capacity["cpu"] * 1000, "pods": capacity["pods"]}
        self.nodes.append(_core("Node", name, None, labels, spec=spec, status={"capacity": capacity}))
        self.objects.append(self.nodes[-1])

    def _add_pod(self, node, cpu=0, labels=None, namespace=OTHERS, priority="critical", **spec):
        name = node["metadata"]["name"]
        free = self._free[name]
        if not free["pods"] or free["cpu"] < cpu:
            return
        free["pods"], free["cpu"] = free["pods"] - 1, free["cpu"] - cpu
        container = {"name": "main", "image": "test", "resources": {"requests": {"cpu": f"{cpu}m"}}}
        spec |= {"nodeName": name, "containers": [container], "terminationGracePeriodSeconds": 0}
        spec |= {"priorityClassName": priority} if priority else {}
        self.objects.append(_core("Pod", self._name(), namespace, labels, spec=spec))

    def _some_nodes(self, fewest=1):
        return self._rng.sample(self.nodes, self._rng.randint(fewest, 2))

    def _term(self, app, key=None, others=False):
        rng = self._rng
        selector = rng.choice(
            [
                {"matchLabels": {"app": app}},
                {"matchExpressions": [{"key": "app", "operator": "In", "values": [app, "unused"]}]},
            ]
        )
        term = {"labelSelector": selector, "topologyKey": key or rng.choice([HOSTNAME, self._zone])}
        scopes = [{"namespaces": [OTHERS]}, {"namespaceSelector": {"matchLabels": {"team": OTHERS}}}]
        return term | (rng.choice(scopes) if others else {})

    def _require(self, kind, term):
        self.spec.setdefault("affinity", {}).setdefault(kind, {}).setdefault(REQUIRED, []).append(term)

    def _with_pods_of(self, app, fewest):
        """A term that selects them, unless it looks in the wrong namespace."""
        elsewhere = self._rng.random() < 0.5
        for node in self._some_nodes(fewest):
            self._add_pod(node, labels={"app": app}, namespace=OTHERS if elsewhere else self.namespace)
        return self._term(app, others=elsewhere and self._rng.random() < 0.85)

    def _pod_affinity(self):
        if self._rng.random() < 0.6:
            self._require("podAffinity", self._with_pods_of("cache", fewest=self._rng.random() < 0.85))
            return
        self._require("podAffinity", self._term("train"))
        self.has_choice = True

    def _anti_affinity(self):
        kind = self._rng.choice(["own", "others", "both"])
        if kind != "own":
            self._require("podAntiAffinity", self._with_pods_of("noisy", fewest=1))
        if kind != "others":
            self._require(
                "podAntiAffinity",
                self._term("train", HOSTNAME if "topology_spread" in self.features else None),
            )

    def _others_anti_affinity(self):
        rng = self._rng
        for node in self._some_nodes():
            namespace = rng.choice([OTHERS, self.namespace])
            scope = rng.choice([{}, {"namespaces": [self.namespace]}, {"namespaceSelector": {}}])
            term = self._term(rng.choice(["train", "train", "train", "web"])) | scope
            self._add_pod(node, namespace=namespace, affinity={"podAntiAffinity": {REQUIRED: [term]}})

    def _topology_spread(self):
        rng = self._rng
        app = rng.choice(["train"] * 4 + ["web"])
        constraint = self._term(app) | {
            "maxSkew": rng.choice([1, 1, 2]),
            "whenUnsatisfiable": "DoNotSchedule",
        }
        options = [
            {"minDomains": rng.randint(2, 4)},
            {"nodeTaintsPolicy": "Honor"},
            {"matchLabelKeys": ["run"]},
        ]
        # By hostname that would count the other copies' nodes.
        options += [{"nodeAffinityPolicy": "Ignore"}] * (constraint["topologyKey"] != HOSTNAME)
        for option in options:
            constraint |= option if rng.random() < 0.25 else {}
        self.labels["run"] = "new"
        self.spec["topologySpreadConstraints"] = [constraint]
        for node in rng.choices(self.nodes, k=rng.randint(0, 3)):
            self._add_pod(
                node, labels={"app": app, "run": rng.choice(["new", "old"])}, namespace=self.namespace
            )

    def _late_volume(self):
        rng, self.has_choice = self._rng, True
        self._storage_class, self.claim = self._name(), f"data-{self.seed}"
        kind = rng.choice(["by node", "by zone", "provisioned"])
        access = "ReadWriteOnce" if kind == "by node" and rng.random() < 0.5 else "ReadWriteMany"
        storage_class = _core("StorageClass", self._storage_class, None, {COPY: self.namespace}) | {
            "apiVersion": "storage.k8s.io/v1",
            "volumeBindingMode": "WaitForFirstConsumer",
            "provisioner": PROVISIONER if kind == "provisioned" else "kubernetes.io/no-provisioner",
        }
        self.objects.append(storage_class)
        if kind == "provisioned":
            if zones := rng.sample("abc", rng.randint(0, 2)):
                storage_class["allowedTopologies"] = [
                    {"matchLabelExpressions": [{"key": self._zone, "values": zones}]}
                ]
                self.reach = [{"key": self._zone, "operator": "In", "values": zones}]
        else:
            # Of different sizes, of which 1 is too small.
            for size in rng.sample(range(1, 6), rng.randint(1, 3)):
                by_node = HOSTNAME, [rng.choice(self.nodes)["metadata"]["name"]]
                key, values = (
                    by_node if kind == "by node" else (self._zone, rng.sample("abc", rng.randint(1, 2)))
                )
                self.objects.append(
                    self.volume(size, [{"key": key, "operator": "In", "values": values}], access)
                )
        spec = {
            "accessModes": [access],
            "storageClassName": self._storage_class,
            "resources": {"requests": {"storage": "2Gi"}},
        }
        self.objects.append(_core("PersistentVolumeClaim", self.claim, self.namespace, spec=spec))
        self.spec["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": self.claim}}]

    def _devices(self):
        rng = self._rng
        for node in self.nodes:
            if devices := [dra.gpu(rng.choice(["40Gi", "80Gi"])) for _ in range(rng.randint(0, 3))]:
                self.objects.append(dra.resource_slice(node["metadata"]["name"], *devices))
        request = dra.exactly(*[dra.BIG] * (rng.random() < 0.4), count=rng.choice([1, 1, 2]))
        template = dra.claim_template(f"gpus-{self.seed}", request)
        template["metadata"]["namespace"] = self.namespace
        self.objects.append(template)
        self.spec |= dra.claiming(template["metadata"]["name"])["spec"]

    def _priority(self):
        rng = self._rng
        if name := rng.choice(["urgent", "urgent", "polite", None]):
            self.spec["priorityClassName"] = name
        for node in self.nodes:
            for _ in range(rng.randint(0, 2)):
                self._add_pod(node, cpu=rng.choice([1000, 2000]), priority=rng.choice(["filler", None]))

    def _quota(self):
        rng = self._rng
        if rng.random() < 0.5:
            self._add_pod(rng.choice(self.nodes), cpu=500, namespace=self.namespace)
        hard = rng.choice([{"pods": rng.randint(1, 5)}, {"requests.cpu": rng.randint(1, 6)}])
        # Last, or the pods before it might not pass.
        self.quota = _core("ResourceQuota", f"budget-{self.seed}", self.namespace, spec={"hard": hard})


def _core(kind, name, namespace, labels=None, **fields):
    metadata = {"name": name, "labels": labels or {}} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata, **fields}
