"""One test's view of the shared control plane."""

import contextlib
import itertools
import os
import subprocess
import sys

from prometheus_client.parser import text_string_to_metric_families

from tests.harness.api import ApiError
from tests.harness.operator import Operator
from tests.harness.waiting import wait_for
from trialyard.api.names import GROUP
from trialyard.sandbox import objects
from trialyard.sandbox.credentials import kubeconfig

ALL_NAMESPACES = "*"

_numbers = itertools.count(1)
_AT_ONCE = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}
_MERGE = {"Content-Type": "application/merge-patch+json"}


@contextlib.contextmanager
def _unless_missing():
    try:
        yield
    except ApiError as error:
        if error.status != 404:
            raise


class Cluster:
    """Kinds are spelled as in manifests. `namespace` defaults to the test's own; "*" lists all."""

    def __init__(self, sandbox, api, folder):
        self.sandbox = sandbox
        self.api = api
        self.dir = folder
        self.operators = []
        self._namespaces = []
        self._cluster_objects = set()
        self._node_numbers = itertools.count(1)
        self.namespace = self.new_namespace()
        self.kubeconfig = self._write_kubeconfig(sandbox.token, self.namespace)

    def _path(self, kind, namespace, name=None, subresource=None):
        namespace = None if namespace == ALL_NAMESPACES else namespace or self.namespace
        return self.api.path(kind, namespace, name, subresource)

    def apply(self, obj, namespace=None, dry_run=False):
        """Creates or updates, with kubectl's strict field validation."""
        kind, name = obj["kind"], obj["metadata"].get("name")
        namespace = namespace or obj["metadata"].get("namespace")
        query = {"fieldValidation": "Strict", "dryRun": "All" if dry_run else None}
        try:
            stored = self.api.request("POST", self._path(kind, namespace), obj, **query)
        except ApiError as error:
            if error.status != 409:
                raise
            return self.api.request("PATCH", self._path(kind, namespace, name), obj, _MERGE, **query)
        if not dry_run and not self.api.is_namespaced(kind):
            self._cluster_objects.add((kind, stored["metadata"]["name"]))
        return stored

    def get(self, kind, name, namespace=None):
        with _unless_missing():
            return self.api.request("GET", self._path(kind, namespace, name))
        return None

    def list(self, kind, labels=None, namespace=None):
        """`labels` is a selector such as "a=b", or a dict."""
        if isinstance(labels, dict):
            labels = ",".join(f"{key}={value}" for key, value in labels.items())
        return self.api.request("GET", self._path(kind, namespace), labelSelector=labels)["items"]

    def live_pods(self, labels=None, namespace=None):
        """Less the finished ones, which may stay for their logs."""
        pods = self.list("Pod", labels, namespace)
        return [pod for pod in pods if pod["status"]["phase"] not in ("Succeeded", "Failed")]

    def patch(self, kind, name, merge_patch, namespace=None, subresource=None):
        path = self._path(kind, namespace, name, subresource)
        return self.api.request("PATCH", path, merge_patch, _MERGE, fieldValidation="Strict")

    def delete(self, kind, name, grace=None, namespace=None):
        """Does not wait. An object that is already gone is no error."""
        with _unless_missing():
            self.api.request(
                "DELETE", self._path(kind, namespace, name), {**_AT_ONCE, "gracePeriodSeconds": grace}
            )

    def evict(self, pod, namespace=None):
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
        self.api.request("POST", self._path("Pod", namespace, pod, "eviction"), eviction)

    def open_log(self, pod, namespace=None, **query):
        """The log as a binary stream; the query is the API's, such as follow="true"."""
        return self.api.open("GET", self._path("Pod", namespace, pod, "log"), **query)

    def log(self, pod, namespace=None, **query):
        with self.open_log(pod, namespace, **query) as stream:
            return stream.read().decode(errors="replace")

    def server_metric(self, name):
        """The API server's own samples of this name."""
        with self.api.open("GET", "/metrics") as answer:
            lines = [line for line in answer.read().decode().splitlines() if line.startswith(name + "{")]
        families = text_string_to_metric_families("\n".join(lines))
        return [sample for family in families for sample in family.samples]

    def logs_followed(self):
        """By all clients."""
        requests = self.server_metric("apiserver_longrunning_requests")
        return sum(each.value for each in requests if each.labels["subresource"] == "log")

    def new_namespace(self):
        name = f"test-{next(_numbers)}"
        self.api.request("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
        self._namespaces.append(name)
        wait_for(lambda: self.get("ServiceAccount", "default", name))
        return name

    def add_nodes(
        self, count, cpu=4, memory="64Gi", simulated=False, labels=None, taints=None, resources=None
    ):
        """Named node-1, node-2 and so on within a test. Returns when they are schedulable."""
        names = [f"node-{next(self._node_numbers)}" for _ in range(count)]
        capacity = {"cpu": cpu, "memory": memory, **(resources or {})}
        for name in names:
            self.apply(
                objects.node(name, capacity, labels or {}, simulated=simulated) | {"spec": {"taints": taints}}
            )

        def joined():
            nodes = [node for node in self.list("Node") if node["metadata"]["name"] in wanted]
            return all(
                taint["key"] != objects.NOT_READY
                for node in nodes
                for taint in node["spec"].get("taints", [])
            )

        wanted = set(names)
        wait_for(joined)
        return names

    def add_claim(self, name="shared", access="ReadWriteMany", namespace=None):
        """Returns the claim's folder, once it is bound."""
        spec = {"accessModes": [access], "resources": {"requests": {"storage": "1Gi"}}}
        self.apply(
            {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec},
            namespace,
        )
        wait_for(lambda: self.get("PersistentVolumeClaim", name, namespace)["status"]["phase"] == "Bound")
        return self.sandbox.volume_dir(namespace or self.namespace, name)

    def start_operator(self, config=None, args=(), kubeconfig=None, wait=True, prelude=None, forked=False):
        folder = self.dir / f"operator-{len(self.operators)}"
        operator = Operator(folder, kubeconfig or self.kubeconfig, config, args, forked)
        self.operators.append(operator)
        return operator.start(wait, prelude)

    def kubectl(self, *args, input=None, check=True, **options):
        cache = f"--cache-dir={self.sandbox.directory / 'kubectl-cache'}"
        return self._run([self.sandbox.kubectl, cache, *args], input=input, check=check, **options)

    def trialyard(self, *args, check=True, **options):
        return self._run([sys.executable, "-m", "trialyard", *args], check=check, **options)

    def _run(self, argv, check, env=None, **options):
        env = {**os.environ, "KUBECONFIG": str(self.kubeconfig), **(env or {})}
        options = {"capture_output": True, "text": True, "errors": "replace", "timeout": 240, **options}
        result = subprocess.run(list(map(str, argv)), env=env, **options)
        assert not check or result.returncode == 0, f"{result.args} failed:\n{result.stdout}\n{result.stderr}"
        return result

    def user_kubeconfig(self, namespace=None):
        """Of a user who may edit things in one namespace, and has no right outside it."""
        namespace = namespace or self.namespace
        rbac = {"apiVersion": "rbac.authorization.k8s.io/v1"}
        rules = [{"apiGroups": [GROUP], "resources": ["tuningjobs", "trialgroups"], "verbs": ["*"]}]
        self.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "user"}}, namespace)
        self.apply({**rbac, "kind": "Role", "metadata": {"name": "tune"}, "rules": rules}, namespace)
        subjects = [{"kind": "ServiceAccount", "name": "user", "namespace": namespace}]
        for kind, role in (("ClusterRole", "edit"), ("Role", "tune")):
            reference = {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": role}
            binding = {
                "kind": "RoleBinding",
                "metadata": {"name": role},
                "subjects": subjects,
                "roleRef": reference,
            }
            self.apply({**rbac, **binding}, namespace)
        return self.account_kubeconfig("user", namespace)

    def account_kubeconfig(self, account, namespace=None):
        """Of an existing ServiceAccount."""
        answer = self.api.request(
            "POST", self._path("ServiceAccount", namespace, account, "token"), {"spec": {}}
        )
        return self._write_kubeconfig(answer["status"]["token"], namespace or self.namespace)

    def _write_kubeconfig(self, token, namespace):
        path = self.dir / f"kubeconfig-{len(list(self.dir.glob('kubeconfig-*')))}"
        path.write_text(
            kubeconfig(self.sandbox.server, self.sandbox.authority.read_bytes(), token, namespace)
        )
        return path

    def close(self):
        """Leaves nothing that the next test's operator or scheduler could see."""
        for operator in self.operators:
            operator.close()
        # First, since a terminating namespace admits no new pod.
        for namespace in self._namespaces:
            self.delete("Namespace", namespace)
        for kind, name in self._cluster_objects:
            if kind != "Node":
                self.delete(kind, name)
        for kind in ("TuningJob", "TrialGroup", "Pod", "Node"):
            wait_for(lambda kind=kind: self.delete_all(kind), what=f"every {kind} to go")

    def delete_all(self, kind, namespace=ALL_NAMESPACES):
        """At once, whatever their finalizers. Returns whether none was left to delete."""
        left = [item["metadata"] for item in self.list(kind, namespace=namespace)]
        for metadata in left:
            if metadata.get("finalizers"):
                with _unless_missing():
                    self.patch(
                        kind, metadata["name"], {"metadata": {"finalizers": None}}, metadata.get("namespace")
                    )
        for namespace in {metadata.get("namespace") for metadata in left}:
            self.api.request("DELETE", self._path(kind, namespace), _AT_ONCE)
        return not left
