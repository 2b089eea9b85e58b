"""Holds each of the operator's writes against those before it."""

import asyncio
import json
from collections import Counter

from tests.controllers.jobs import ENDED
from trialyard.api.names import PLANNED_NODE_ANNOTATION, ROLE_LABEL, TRIAL_LABEL
from trialyard.api.units import parse_quantity


class Witness:
    def __init__(self, node_cpus):
        self.lock = asyncio.Lock()
        self.violations = []
        self._node_cpus = node_cpus

    async def before(self, method, path, body, get):
        """Compares with what the API server holds, since a write can land though its answer is lost."""
        _, _, rest = path.partition("/namespaces/")
        namespace, plural, name = [*rest.split("/"), None][:3]
        groups = f"/apis/trialyard.dev/v1/namespaces/{namespace}/trialgroups"
        self._stored = None
        if (method, plural) == ("PUT", "trialgroups"):
            self._stored = (await get(f"{groups}/{name}")).get("status", {})
        elif (method, plural) == ("POST", "pods"):
            pod = json.loads(body)
            if pod["metadata"]["labels"][ROLE_LABEL] == "trial":
                status = (await get(f"{groups}/{pod['metadata']['labels'][TRIAL_LABEL]}")).get("status", {})
                # A one-pod trial's first attempt needs only its TrialGroup, which was just read.
                first = (
                    not status and "subdomain" not in pod["spec"] and pod["metadata"]["name"].endswith("-1")
                )
                self._expect(
                    first or _holds(status, pod["metadata"]["name"]),
                    "a pod came before its attempt was stored",
                    path,
                )
                self._check_room(pod, (await get(path))["items"])
        elif (method, plural) == ("DELETE", "pods") and json.loads(body).get("gracePeriodSeconds") != 0:
            statuses = [group.get("status", {}) for group in (await get(groups))["items"]]
            unannounced = any(_holds(status, name) and "leaving" not in status for status in statuses)
            self._expect(not unannounced, "a pod was deleted before the reason was stored", name)

    def landed(self, method, path, body):
        if self._stored is None:
            return
        old, new = self._stored, json.loads(body)["status"]
        # Who got its pod may be added afterwards.
        unchanged = {"successor": new.get("successor"), **old} == {"successor": None, **new}
        self._expect(old.get("phase") not in ENDED or unchanged, "an ended trial changed", path, old, new)
        self._expect(new["reports"] >= old.get("reports", 0), "reports were lost", path, old, new)
        kept = ["lineage"] if "pbt" in path else ["rungs"]
        for field in kept:
            earlier = old.get(field, [])
            self._expect(
                new[field][: len(earlier)] == earlier, f"a decision in {field} changed", path, old, new
            )
        if new["cursor"]["reported"] and new["pods"]:
            self._expect(new["metrics"]["attempt"] == new["attempt"], "an old attempt was heard", path, new)

    def _check_room(self, pod, others):
        booked = Counter()
        for each in {each["metadata"]["name"]: each for each in (pod, *others)}.values():
            node = each["metadata"].get("annotations", {}).get(PLANNED_NODE_ANNOTATION)
            if node and each.get("status", {}).get("phase") not in ("Succeeded", "Failed"):
                booked[node] += parse_quantity(each["spec"]["containers"][0]["resources"]["requests"]["cpu"])
        self._expect(max(booked.values()) <= self._node_cpus, "a node was overbooked", booked)

    def _expect(self, holds, *what):
        if not holds:
            self.violations.append(what)


def _holds(status, pod):
    return any(member["name"] == pod for member in status.get("pods", ()))
