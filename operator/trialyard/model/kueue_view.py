"""What a trial needs to know of its Workload in Kueue, and the statuses that Kueue leaves to us to write."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from trialyard.api import names
from trialyard.api.base import Json
from trialyard.api.times import stamp
from trialyard.manifests.kueue import SIZE_ANNOTATION
from trialyard.placement.assigned import Assignment, Labels

# After any other eviction Kueue itself says when the Workload may queue again.
_REQUEUED_AT_ONCE = ("Preempted", "NodeFailures")


@dataclass(frozen=True, slots=True)
class KueueView:
    uid: str
    version: str
    # The UID of its job or lone TrialGroup; and its trial's name and UID.
    owner: str
    trial: str
    trial_uid: str
    size: Json
    active: bool
    # By pod set, in the order of the bundles.
    counts: dict[str, int]
    conditions: dict[str, Json]
    # Its podSetAssignments, while it holds quota.
    granted: list[Json]
    checks: list[Json]

    @classmethod
    def of(cls, item: Json) -> "KueueView":
        metadata, status = item["metadata"], item.get("status", {})
        conditions = {each["type"]: each for each in status.get("conditions", ())}
        # A job may have thousands that have finished.
        if conditions.get("Finished", {}).get("status") == "True":
            conditions, status = {"Finished": {"status": "True"}}, {}
        return cls(
            uid=metadata["uid"],
            version=metadata["resourceVersion"],
            owner=metadata["labels"][names.OWNER_LABEL],
            trial=metadata["labels"].get(names.TRIAL_LABEL, ""),
            trial_uid=next((each["uid"] for each in metadata.get("ownerReferences", ())), ""),
            size=json.loads(metadata.get("annotations", {}).get(SIZE_ANNOTATION, "{}")),
            active=item["spec"].get("active", True),
            counts={each["name"]: each["count"] for each in item["spec"]["podSets"]},
            conditions=conditions,
            granted=(status.get("admission") or {}).get("podSetAssignments", []),
            checks=status.get("admissionChecks", []),
        )

    def holds(self, condition: str) -> bool:
        return self.conditions.get(condition, {}).get("status") == "True"

    def message(self, condition: str) -> str:
        return str(self.conditions.get(condition, {}).get("message", ""))

    @property
    def admitted(self) -> bool:
        """Reserved quota is not enough: admission checks come after it."""
        return bool(self.granted) and self.holds("Admitted") and not self.holds("Evicted")

    @property
    def flavors(self) -> set[str]:
        return {name for each in self.granted for name in each.get("flavors", {}).values()}

    def why_waiting(self) -> str:
        if not self.active:
            return "the Workload is deactivated; set its spec.active to true, or stop the trial"
        if not self.holds("QuotaReserved"):
            return self.message("QuotaReserved")
        waits = [
            ": ".join(filter(None, (f"admission check {each['name']}", each.get("message"))))
            for each in self.checks
            if each.get("state") != "Ready"
        ]
        return "; ".join(["quota is reserved", *waits])

    def assignments(self, flavors: Mapping[str, Json]) -> Iterator[Assignment]:
        """For each bundle. `flavors` holds the specs of its ResourceFlavors."""
        granted = {each["name"]: each for each in self.granted}
        updates = [update for check in self.checks for update in check.get("podSetUpdates", ())]
        for (name, count), gpu in zip(self.counts.items(), self.size["gpus"], strict=True):
            specs = [flavors[each] for each in sorted(set(granted[name].get("flavors", {}).values()))]
            additions = [
                {"nodeSelector": spec.get("nodeLabels"), "tolerations": spec.get("tolerations")}
                for spec in specs
            ]
            yield Assignment(
                count=granted[name].get("count", count),
                gpu=(gpu[0], gpu[1]) if gpu else None,
                additions=(*additions, *(each for each in updates if each["name"] == name)),
                domains=tuple(_domains(granted[name].get("topologyAssignment") or {})),
            )

    def marked(self, condition: str, reason: str, message: str, now: float) -> Json:
        return self._patch([(condition, True, reason, message)], now)

    def requeued(self, now: float) -> Json:
        """Gives the quota of an evicted Workload back. Kueue waits for this, since the pods are ours."""
        reason, message = self.conditions["Evicted"].get("reason", "Evicted"), self.message("Evicted")
        changes = [
            ("QuotaReserved", False, "Pending", message),
            ("Admitted", False, "NoReservation", "The workload has no reservation"),
            ("PodsReady", False, "WaitForStart", "The trial has no pods"),
            ("Requeued", reason in _REQUEUED_AT_ONCE, reason, message),
        ]
        patch = self._patch(changes, now)
        patch["status"]["admission"] = None
        return patch

    def _patch(self, changes: list[tuple[str, bool, str, str]], now: float) -> Json:
        """The list is replaced whole, so the patch is good only for the version that was seen."""
        conditions = self.conditions | {
            kind: {
                "type": kind,
                "status": str(holds),
                "reason": reason,
                "message": message,
                "lastTransitionTime": stamp(now)[:19] + "Z",
            }
            for kind, holds, reason, message in changes
        }
        return {
            "metadata": {"resourceVersion": self.version},
            "status": {"conditions": [*conditions.values()]},
        }


def _domains(topology: Json) -> Iterator[tuple[Labels, int]]:
    """Kueue stores once what the domains of a slice share."""
    for part in topology.get("slices", ()):
        counts = part["podCounts"]
        for at in range(part["domainCount"]):
            values = (_value(level, at) for level in part["valuesPerLevel"])
            labels = tuple(zip(topology["levels"], values, strict=True))
            yield labels, counts["universal"] if "universal" in counts else counts["individual"][at]


def _value(level: Json, at: int) -> str:
    if "universal" in level:
        return str(level["universal"])
    each = level["individual"]
    return f"{each.get('prefix', '')}{each['roots'][at]}{each.get('suffix', '')}"
