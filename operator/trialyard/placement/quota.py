"""ResourceQuotas. The API server charges them pod by pod, so a group is checked whole beforehand."""

from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import Literal, NamedTuple, TypeVar

from trialyard.api.base import Json
from trialyard.placement.amounts import CPU, MEMORY, PODS, amount_of, device_class_of, figure, is_shared_out
from trialyard.placement.charge import Charge
from trialyard.placement.node_rules import Requirement

Charges = Counter[Charge]
Stage = Literal["booked", "seen", "terminating"]
_Key = TypeVar("_Key")

_SERVICE_ITEMS = ("services", "count/services")
# Only the status knows these: the ledger has no Services, and no pods that have ended.
_UNSEEN_ITEMS = (*_SERVICE_ITEMS, "count/pods")


class Quota(NamedTuple):
    name: str
    hard: Mapping[str, int]
    used: Mapping[str, int]
    scopes: tuple[Requirement, ...] = ()

    def cost(self, charges: Charges, item: str) -> int:
        return sum(
            _items(charge).get(item, 0) * count
            for charge, count in charges.items()
            if all(_in_scope(scope, charge) for scope in self.scopes)
        )


class Shortfall(NamedTuple):
    quota: str
    item: str
    needed: int
    used: int
    hard: int

    def figure(self, amount: int) -> str:
        return figure(_resource(self.item), amount)


def read_quota(quota: Json) -> Quota:
    spec, status = quota.get("spec") or {}, quota.get("status") or {}
    scopes = [Requirement(scope, "Exists") for scope in spec.get("scopes") or ()] + [
        Requirement(each["scopeName"], each["operator"], tuple(each.get("values") or ()))
        for each in (spec.get("scopeSelector") or {}).get("matchExpressions") or ()
    ]
    # Admission goes by the status, which follows the spec after a moment.
    hard = _read_items(status.get("hard") or spec.get("hard"))
    return Quota(quota["metadata"]["name"], hard, _read_items(status.get("used")), tuple(scopes))


class Quotas:
    def __init__(self) -> None:
        self._quotas: dict[str, dict[str, Quota]] = {}
        self._charges: dict[tuple[str, Stage], Charges] = {}
        # By namespace, of the pods that are not Trialyard's.
        self._of_others: dict[str, Charges] = {}

    def apply_to(self, namespace: str) -> bool:
        return namespace in self._quotas

    def count_ended_pods(self, namespace: str) -> bool:
        return any("count/pods" in quota.hard for quota in self._quotas.get(namespace, {}).values())

    def put(self, namespace: str, quota: Quota) -> None:
        self._quotas.setdefault(namespace, {})[quota.name] = quota

    def remove(self, namespace: str, name: str) -> None:
        self._quotas.get(namespace, {}).pop(name, None)
        if not self._quotas.get(namespace):
            self._quotas.pop(namespace, None)

    def count(self, namespace: str, charge: Charge, stage: Stage, times: int, ours: bool) -> None:
        _tally(self._charges, (namespace, stage), charge, times)
        if not ours and stage == "seen":
            _tally(self._of_others, namespace, charge, times)

    def most(self, namespace: str, wanted: Charges, services: int) -> int | None:
        """How many times the quotas would take `wanted`, were there no trials. None for no limit."""
        others = self._of_others.get(namespace) or Counter()
        times = (
            max(hard - quota.cost(others, item), 0) // needed
            for quota in self._quotas.get(namespace, {}).values()
            for item, hard in quota.hard.items()
            if (needed := services if item in _SERVICE_ITEMS else quota.cost(wanted, item))
        )
        return min(times, default=None)

    def shortfall(
        self,
        namespace: str,
        wanted: Charges,
        services: int = 0,
        freed: Charges | None = None,
        settled: bool = False,
        for_message: bool = False,
    ) -> Shortfall | None:
        """The first limit that `wanted` would pass, once the pods in `freed` are gone.

        `settled` looks ahead to when the quota's status has caught up with the pods that went.
        The status may already have a pod that is still booked. Counting it twice is safe, but not true.
        """
        for quota in self._quotas.get(namespace, {}).values():
            for item, hard in quota.hard.items():
                needed = services if item in _SERVICE_ITEMS else quota.cost(wanted, item)
                if not needed:
                    continue
                used = self._used(namespace, quota, item, settled, for_message) - quota.cost(
                    freed or Counter(), item
                )
                if used + needed > hard:
                    return Shortfall(quota.name, item, needed, used, hard)
        return None

    def _used(self, namespace: str, quota: Quota, item: str, settled: bool, for_message: bool) -> int:
        def cost(stage: Stage) -> int:
            return quota.cost(self._charges.get((namespace, stage)) or Counter(), item)

        # The quota's watch and the pods' race each other, so either may know of a pod first.
        seen = cost("seen")
        used = max(quota.used.get(item, 0), seen)
        if settled and item not in _UNSEEN_ITEMS:
            used = min(used, seen + cost("terminating"))
        return max(used, seen + cost("booked")) if for_message else used + cost("booked")


def _tally(tallies: dict[_Key, Charges], key: _Key, charge: Charge, times: int) -> None:
    if (charges := tallies.get(key)) is None:
        charges = tallies[key] = Counter()
    charges[charge] += times
    if not charges[charge]:
        del charges[charge]
        if not charges:
            del tallies[key]


def _resource(item: str) -> str:
    return item.removeprefix("requests.").removeprefix("limits.")


def _read_items(items: Json | None) -> dict[str, int]:
    return {item: amount_of(_resource(item), quantity) for item, quantity in (items or {}).items()}


@lru_cache(maxsize=4096)
def _items(charge: Charge) -> dict[str, int]:
    items = {PODS: 1, "count/pods": 1}
    for resource, amount in charge.requests:
        if device_class := device_class_of(resource):
            item = f"{device_class}.deviceclass.resource.k8s.io/devices"
            items[item] = items.get(item, 0) + amount
        if is_shared_out(resource):
            items[f"requests.{resource}"] = amount
        if resource in (CPU, MEMORY, "ephemeral-storage") or resource.startswith("hugepages-"):
            items[resource] = amount
    # Quota ignores the limits of extended resources.
    return items | {f"limits.{resource}": amount for resource, amount in charge.limits if "/" not in resource}


def _in_scope(scope: Requirement, charge: Charge) -> bool:
    if scope.key == "PriorityClass":
        return scope.holds(charge.priority_class or None)
    return {
        "Terminating": charge.has_deadline,
        "NotTerminating": not charge.has_deadline,
        "BestEffort": charge.best_effort,
        "NotBestEffort": not charge.best_effort,
    }.get(scope.key, False)
