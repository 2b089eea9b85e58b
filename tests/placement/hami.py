"""A stand-in for HAMi: its node annotations, its webhook, and a scheduler that fits pods by card."""

import json
import threading
from collections import Counter

from tests.harness import ApiError
from tests.harness.webhook import Webhook

GPU, ALLOCATED = "nvidia.com/gpu", "hami.io/vgpu-devices-allocated"
MEMORY, PERCENT, CORES = f"{GPU}mem", f"{GPU}mem-percentage", f"{GPU}cores"
SLOTS = 10


def registered(cards, old=False):
    """The annotations of a node with these cards, given as MiB by id."""
    if old:
        text = "".join(
            f"{name},{SLOTS},{mib},100,NVIDIA-A100,0,true,0,hami-core:" for name, mib in cards.items()
        )
    else:
        common = {"count": SLOTS, "devcore": 100, "type": "NVIDIA-A100", "health": True}
        text = json.dumps([{"id": name, "devmem": mib, **common} for name, mib in cards.items()])
    return {"hami.io/node-nvidia-register": text}


def shares(pod):
    parts = pod["metadata"].get("annotations", {}).get(ALLOCATED, "").replace(";", "").split(":")
    return [
        (name, int(mib), int(cores)) for name, _, mib, cores in (each.split(",") for each in parts if each)
    ]


def _limits(pod):
    limits = pod["spec"]["containers"][0].get("resources", {}).get("limits", {})
    return {name: int(amount.replace("k", "000")) for name, amount in limits.items() if name.startswith(GPU)}


def _mutate(pod):
    if GPU not in (limits := _limits(pod)):
        return []
    patch = [{"op": "add", "path": "/spec/schedulerName", "value": "hami-scheduler"}]
    if CORES not in limits and MEMORY not in limits and limits.get(PERCENT, 100) == 100:
        path = f"/spec/containers/0/resources/limits/{CORES.replace('/', '~1')}"
        patch.append({"op": "add", "path": path, "value": "100"})
    return patch


class Hami:
    def __init__(self, cluster):
        self.refused = set()
        self._cluster, self._cards, self._stop = cluster, {}, threading.Event()
        self._webhook = Webhook(cluster, ["pods"], patches=lambda request: _mutate(request["object"]))
        self._thread = threading.Thread(target=self._run)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()
        self._webhook.close()

    def add_node(self, cards, old=False):
        (name,) = self._cluster.add_nodes(1, cpu=32, simulated=True)
        self._cards[name] = cards
        self._cluster.patch("Node", name, {"metadata": {"annotations": registered(cards, old)}})
        slots = {GPU: str(SLOTS * len(cards))}
        self._cluster.patch(
            "Node", name, {"status": {"capacity": slots, "allocatable": slots}}, None, "status"
        )

    def _run(self):
        while not self._stop.wait(0.1):
            pods = [
                each
                for each in self._cluster.list("Pod")
                if each["status"]["phase"] in ("Pending", "Running")
            ]
            held = [share for pod in pods for share in shares(pod)]
            for pod in pods:
                if pod["spec"]["schedulerName"] == "hami-scheduler" and "nodeName" not in pod["spec"]:
                    self._schedule(pod, held)

    def _schedule(self, pod, held):
        name, limits = pod["metadata"]["name"], _limits(pod)
        required = pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
        (node,) = required["nodeSelectorTerms"][0]["matchExpressions"][-1]["values"]
        only = pod["metadata"]["annotations"].get("nvidia.com/use-gpuuuid")
        users, fitting = Counter(card for card, _, _ in held), []
        # It spreads, unless told which cards to use.
        for card, total in sorted(self._cards.get(node, {}).items(), key=lambda item: users[item[0]]):
            mib, cores = limits.get(MEMORY) or total * limits.get(PERCENT, 100) // 100, limits.get(CORES, 0)
            used_mib, used_cores = (sum(each[at] for each in held if each[0] == card) for at in (1, 2))
            fits = used_mib + mib <= total and used_cores + max(cores, 1) <= 100
            if fits and users[card] < (1 if cores == 100 else SLOTS) and card in (only or card).split(","):
                fitting.append((card, mib, cores))
        if len(chosen := fitting[: limits[GPU]]) < limits[GPU]:
            self.refused.add(name)
            return
        text = "".join(f"{card},NVIDIA,{mib},{cores}:" for card, mib, cores in chosen) + ";"
        api, binding = self._cluster.api, {"metadata": {"name": name}, "target": {"name": node}}
        try:
            self._cluster.patch("Pod", name, {"metadata": {"annotations": {ALLOCATED: text}}})
            api.request("POST", api.path("Pod", self._cluster.namespace, name, "binding"), binding)
        except ApiError as error:
            assert error.status in (404, 409)
        held += chosen
