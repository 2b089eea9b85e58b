"""Matches pods to the sandbox's nodes. One watch of each kind serves them all."""

import asyncio
from collections import defaultdict

from trialyard.api.base import Json
from trialyard.kube.kinds import NODE, POD
from trialyard.kube.watch import Watch
from trialyard.sandbox.kubelet.host import Host
from trialyard.sandbox.kubelet.nodes import Node
from trialyard.sandbox.kubelet.pod import Pod
from trialyard.sandbox.kubelet.server import serve
from trialyard.sandbox.objects import NODE_LABEL, PROCESS, SIMULATED

PodKey = tuple[str, str]


def _key(pod: Json) -> PodKey:
    return pod["metadata"]["namespace"], pod["metadata"]["name"]


class Kubelet:
    def __init__(self, host: Host, tasks: asyncio.TaskGroup) -> None:
        self._host = host
        self._tasks = tasks
        self._log_port = 0
        self._nodes: dict[str, Node] = {}
        self._pods: dict[PodKey, Pod] = {}
        # By node name, also for nodes that do not exist: one may yet appear.
        self._bound: defaultdict[str, dict[PodKey, Json]] = defaultdict(dict)
        self._node_of: dict[PodKey, str] = {}

    async def start(self) -> None:
        self._log_port = await serve(self._host.layout.state, lambda *key: self._pods.get(key))
        api, ours = self._host.client.api, f"{NODE_LABEL} in ({PROCESS},{SIMULATED})"
        self._tasks.create_task(Watch(api, NODE, self._on_node, self._on_node_gone, labels=ours).run())
        self._tasks.create_task(
            Watch(api, POD, self._on_pod, self._on_pod_gone, fields="spec.nodeName!=").run()
        )
        self._tasks.create_task(self._host.memory.run())

    def has_joined(self, name: str) -> bool:
        return name in self._nodes and self._nodes[name].joined.is_set()

    def _on_node(self, manifest: Json) -> None:
        name = manifest["metadata"]["name"]
        if name in self._nodes:
            self._nodes[name].manifest = manifest
            return
        node = self._nodes[name] = Node(self._host.client, manifest)
        self._tasks.create_task(node.join(self._log_port))
        for pod in self._bound.get(name, {}).values():
            self._run(node, pod)

    def _on_node_gone(self, _namespace: str, name: str) -> None:
        """Its pods die unheard, and stay in the API until the pod garbage collector notices."""
        self._nodes.pop(name, None)
        for key in self._bound.get(name, {}):
            self._remove(key)

    def _on_pod(self, manifest: Json) -> None:
        key, node_name = _key(manifest), manifest["spec"]["nodeName"]
        manifest["metadata"].pop("managedFields", None)
        self._bound[node_name][key], self._node_of[key] = manifest, node_name
        if key in self._pods:
            self._pods[key].update(manifest)
        elif node_name in self._nodes:
            self._run(self._nodes[node_name], manifest)

    def _on_pod_gone(self, namespace: str, name: str) -> None:
        key = namespace, name
        node_name = self._node_of.pop(key)
        self._bound[node_name].pop(key, None)
        if not self._bound[node_name]:
            del self._bound[node_name]
        self._remove(key)

    def _run(self, node: Node, manifest: Json) -> None:
        pod = self._pods[_key(manifest)] = Pod(self._host, node, manifest)
        self._tasks.create_task(pod.run())

    def _remove(self, key: PodKey) -> None:
        if pod := self._pods.pop(key, None):
            pod.remove()
