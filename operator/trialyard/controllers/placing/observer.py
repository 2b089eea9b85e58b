"""Keeps the ledger true to the cluster. It only reads."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from trialyard.api import names
from trialyard.api.base import Json
from trialyard.controllers.placing.device_observer import DeviceObserver
from trialyard.kube import kinds
from trialyard.kube.client import Api, ApiError
from trialyard.kube.watch import Watch, run_together, why_missing
from trialyard.placement.charge import Charge
from trialyard.placement.ledger import Ledger
from trialyard.placement.node_rules import read_node
from trialyard.placement.pods import read_pod
from trialyard.placement.quota import read_quota
from trialyard.placement.volumes import Volumes, read_claim, read_class

# Few pods need them, so roles that lack them cost only exactness: the scheduler's refusals fill the gap.
_OPTIONAL = (kinds.STORAGE_CLASS, kinds.NAMESPACE)


def _ignore(*_: object) -> None:
    pass


@dataclass(frozen=True, slots=True)
class Listeners:
    on_change: Callable[[], None] = _ignore
    # For Trialyard's own pods, less the placeholders, once the ledger has them.
    on_pod: Callable[[Json], None] = _ignore
    on_pod_gone: Callable[[str, str], None] = _ignore
    on_node_gone: Callable[[str], None] = _ignore
    # Sees each pod's metadata first, since its labels are the user's to change.
    mend_labels: Callable[[Json], None] = _ignore


class Observer:
    def __init__(
        self, api: Api, ledger: Ledger, namespaces: Sequence[str] | None, listeners: Listeners
    ) -> None:
        self.volumes = Volumes()
        # By namespace and name, the limits of each LimitRange.
        self.limit_ranges: dict[str, dict[str, list[Json]]] = {}
        self._ledger = ledger
        self._listeners = listeners
        self._own_pods: set[tuple[str, str]] = set()
        self._versions = Counter[str]()
        self._refused_by_quota: dict[str, set[Charge]] = {}
        self._api = api
        # Pods of every namespace hold room, watched or not.
        self._sources = [
            (kinds.NODE, self._node, self._node_gone, None),
            (kinds.POD, self._pod, self._pod_gone, None),
            (kinds.VOLUME, self._volume, self._volume_gone, None),
            (kinds.STORAGE_CLASS, self._class, self._class_gone, None),
            (kinds.NAMESPACE, self._namespace, self._namespace_gone, None),
            (kinds.QUOTA, self._quota, self._quota_gone, namespaces),
            (kinds.LIMIT_RANGE, self._limit_range, self._limit_range_gone, namespaces),
            (kinds.CLAIM, self._claim, self._claim_gone, namespaces),
        ]
        self.catalog = ledger.devices.catalog
        self._devices = DeviceObserver(
            api, ledger.devices, namespaces, listeners.on_change, self._shapes_changed
        )
        self._watches = [Watch(api, *source, optional=source[0] in _OPTIONAL) for source in self._sources]
        self._watches += self._devices.watches

    async def read_once(self) -> None:
        """In place of `run`, for a look at the cluster as it is now."""
        await self._devices.read_once()
        for kind, take_in, _, namespaces in self._sources:
            for namespace in namespaces or (None,):
                try:
                    async for item in self._api.list(kind, namespace):
                        take_in(item)
                except ApiError as error:
                    if not (kind in _OPTIONAL and why_missing(kind, error)):
                        raise

    async def run(self) -> None:
        await run_together(watch.run() for watch in self._watches)

    async def synced(self) -> None:
        for watch in self._watches:
            await watch.synced.wait()

    def shape_version(self, namespace: str) -> int:
        return self._versions[namespace] + self._devices.version

    def retry_when_quota_allows(self, namespace: str, charge: Charge) -> None:
        """A shape made without a dry run goes stale as soon as a dry run could succeed."""
        self._refused_by_quota.setdefault(namespace, set()).add(charge)

    def _shapes_changed(self, namespace: str) -> None:
        self._versions[namespace] += 1
        self._listeners.on_change()

    def _node(self, node: Json) -> None:
        if self._ledger.put_node(node["metadata"]["name"], read_node(node)):
            self._listeners.on_change()

    def _node_gone(self, _namespace: str, name: str) -> None:
        self._ledger.put_node(name, None)
        self._listeners.on_node_gone(name)
        self._listeners.on_change()

    def _pod(self, pod: Json) -> None:
        metadata = pod["metadata"]
        self._listeners.mend_labels(metadata)
        key, labels = (metadata["namespace"], metadata["name"]), metadata.get("labels") or {}
        changed = self._ledger.put_pod(*key, read_pod(pod))
        if names.OWNER_LABEL in labels and labels.get(names.ROLE_LABEL) != names.PLACEHOLDER_ROLE:
            self._own_pods.add(key)
            self._listeners.on_pod(pod)
        if changed:
            self._listeners.on_change()

    def _pod_gone(self, namespace: str, name: str) -> None:
        changed = self._ledger.put_pod(namespace, name, None)
        if (namespace, name) in self._own_pods:
            self._own_pods.remove((namespace, name))
            self._listeners.on_pod_gone(namespace, name)
        if changed:
            self._listeners.on_change()

    def _quota(self, quota: Json) -> None:
        self._ledger.quotas.put(quota["metadata"]["namespace"], read_quota(quota))
        self._quotas_changed(quota["metadata"]["namespace"])

    def _quota_gone(self, namespace: str, name: str) -> None:
        self._ledger.quotas.remove(namespace, name)
        self._quotas_changed(namespace)

    def _quotas_changed(self, namespace: str) -> None:
        charges = self._refused_by_quota.get(namespace, ())
        if any(self._ledger.quotas.shortfall(namespace, Counter([charge])) is None for charge in charges):
            del self._refused_by_quota[namespace]
            self._versions[namespace] += 1
        self._listeners.on_change()

    def _limit_range(self, limit_range: Json) -> None:
        metadata, limits = limit_range["metadata"], limit_range["spec"].get("limits") or []
        known = self.limit_ranges.setdefault(metadata["namespace"], {})
        if known.get(metadata["name"]) != limits:
            known[metadata["name"]] = limits
            self._shapes_changed(metadata["namespace"])

    def _limit_range_gone(self, namespace: str, name: str) -> None:
        self.limit_ranges.get(namespace, {}).pop(name, None)
        self._shapes_changed(namespace)

    def _claim(self, claim: Json) -> None:
        key, facts = (claim["metadata"]["namespace"], claim["metadata"]["name"]), read_claim(claim)
        if self.volumes.claims.get(key) != facts:
            self.volumes.claims[key] = facts
            self._shapes_changed(key[0])

    def _claim_gone(self, namespace: str, name: str) -> None:
        self.volumes.claims.pop((namespace, name), None)
        self._shapes_changed(namespace)

    def _volume(self, volume: Json) -> None:
        changed = self.volumes.put_volume(volume["metadata"]["name"], volume)
        # Without this reference its claim is not bound yet, and the claim's own change will follow.
        if changed and (claim := volume["spec"].get("claimRef")):
            self._shapes_changed(claim.get("namespace", ""))
        if changed:
            self._prospects_changed()

    def _volume_gone(self, _namespace: str, name: str) -> None:
        if self.volumes.put_volume(name, None):
            self._prospects_changed()

    def _class(self, item: Json) -> None:
        self.volumes.classes[item["metadata"]["name"]] = read_class(item)
        self._prospects_changed()

    def _class_gone(self, _namespace: str, name: str) -> None:
        self.volumes.classes.pop(name, None)
        self._prospects_changed()

    def _prospects_changed(self) -> None:
        for namespace in self.volumes.changed_prospects():
            self._shapes_changed(namespace)

    def _namespace(self, item: Json) -> None:
        metadata = item["metadata"]
        if self._ledger.put_namespace(metadata["name"], tuple((metadata.get("labels") or {}).items())):
            self._listeners.on_change()

    def _namespace_gone(self, _namespace: str, name: str) -> None:
        self._ledger.put_namespace(name, None)
