"""Makes a labelled Node Ready, as its kubelet and the node lifecycle controller would."""

import asyncio
from collections import Counter

from trialyard.api.base import Json
from trialyard.kube.kinds import NODE
from trialyard.placement.amounts import read_amounts
from trialyard.placement.charge import charge_of
from trialyard.sandbox.kubelet.status import Failure, timestamp
from trialyard.sandbox.objects import NODE_LABEL, NOT_READY, SIMULATED
from trialyard.sandbox.ports import LOOPBACK
from trialyard.sandbox.retries import RetryingApi

_DEFAULT_PODS = "110"


class Node:
    def __init__(self, client: RetryingApi, manifest: Json) -> None:
        self._client = client
        self.manifest = manifest
        self.name: str = manifest["metadata"]["name"]
        self.simulated = manifest["metadata"]["labels"][NODE_LABEL] == SIMULATED
        self.joined = asyncio.Event()
        self._path = NODE.path(None, self.name)
        self._used = Counter[str]()
        self._admitted: dict[str, dict[str, int]] = {}

    @property
    def allocatable(self) -> Json:
        status = self.manifest["status"]
        return {"pods": _DEFAULT_PODS, **status.get("capacity", {}), **status.get("allocatable", {})}

    async def join(self, log_port: int) -> None:
        """Runs once: whatever the user then does to the Node's taints or conditions stands."""
        uid = self.manifest["metadata"]["uid"]
        current: Json | None = self.manifest
        while current and current["metadata"]["uid"] == uid:
            version = {"resourceVersion": current["metadata"]["resourceVersion"]}
            if (
                current["status"].get("daemonEndpoints", {}).get("kubeletEndpoint", {}).get("Port")
                != log_port
            ):
                self.manifest = current
                await self._client.attempt(
                    "PATCH", f"{self._path}/status", {"metadata": version, "status": self._status(log_port)}
                )
            else:
                # Last, since this is what lets the scheduler in.
                defaults = {
                    "kubernetes.io/hostname": self.name[:63].rstrip("-."),
                    "kubernetes.io/os": "linux",
                }
                labels = defaults | current["metadata"].get("labels", {})
                taints = [taint for taint in current["spec"].get("taints", []) if taint["key"] != NOT_READY]
                change = {"metadata": {**version, "labels": labels}, "spec": {"taints": taints}}
                if await self._client.attempt("PATCH", self._path, change):
                    break
            before, current = current, await self._client.attempt("GET", self._path)
            if current and current["metadata"]["resourceVersion"] == before["metadata"]["resourceVersion"]:
                await asyncio.sleep(1)  # the write was refused, not overtaken
        self.joined.set()

    def _status(self, log_port: int) -> Json:
        now = timestamp()
        ready = {"type": "Ready", "status": "True", "reason": "KubeletReady"}
        return {
            "capacity": {"pods": _DEFAULT_PODS, **self.manifest["status"].get("capacity", {})},
            "allocatable": self.allocatable,
            "conditions": [{**ready, "lastHeartbeatTime": now, "lastTransitionTime": now}],
            "addresses": [{"$patch": "replace"}, {"type": "InternalIP", "address": LOOPBACK}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": log_port}},
            "nodeInfo": {"operatingSystem": "linux", "kubeletVersion": "sandbox"},
        }

    async def admit(self, uid: str, spec: Json) -> Failure | None:
        requests = dict(charge_of({"spec": spec}).requests)
        refusal = self._refusal(requests)
        if refusal:
            # The scheduler may have seen the Node grow before our watch did.
            self.manifest = await self._client.attempt("GET", self._path) or self.manifest
            refusal = self._refusal(requests)
        if not refusal:
            self._admitted[uid] = requests
            self._used.update(requests)
        return refusal

    def _refusal(self, requests: dict[str, int]) -> Failure | None:
        """The kubelet's last check that a pod bound to a node fits on it."""
        used, allocatable = self._used, read_amounts(self.allocatable)
        for resource, requested in requests.items():
            # As in the kubelet, only the scheduler guards a resource that the node does not list.
            if resource in allocatable and used[resource] + requested > allocatable[resource]:
                return Failure(
                    f"OutOf{resource}",
                    f"Pod was rejected: Node didn't have enough resource: {resource}, "
                    f"requested: {requested}, used: {used[resource]}, capacity: {allocatable[resource]}",
                )
        return None

    def release(self, uid: str) -> None:
        self._used.subtract(self._admitted.pop(uid, {}))
