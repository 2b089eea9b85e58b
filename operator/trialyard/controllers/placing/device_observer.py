"""Keeps the ledger true to DRA's objects, where the cluster has them. It only reads."""

import re
from collections.abc import Callable, Sequence

from trialyard.api.base import Json
from trialyard.kube import kinds
from trialyard.kube.client import Api, ApiError
from trialyard.kube.watch import Watch, why_missing
from trialyard.placement.devices.accounts import DeviceAccounts
from trialyard.placement.devices.claims import read_allocation

_OURS = re.compile(r"trialyard-[0-9a-f]{16}")
_Put = Callable[[str, str, Json | None], None]


class DeviceObserver:
    def __init__(
        self,
        api: Api,
        accounts: DeviceAccounts,
        namespaces: Sequence[str] | None,
        on_change: Callable[[], None],
        shapes_changed: Callable[[str], None],
    ) -> None:
        # Changes when the shapes of every namespace may be stale.
        self.version = 0
        self._api, self._accounts = api, accounts
        self._on_change, self._shapes_changed = on_change, shapes_changed
        # Claims of every namespace hold devices, watched or not.
        self._sources = [
            (kinds.DEVICE_CLASS, self._class, None),
            (kinds.RESOURCE_SLICE, self._slice, None),
            (kinds.RESOURCE_CLAIM, self._claim, None),
            (kinds.CLAIM_TEMPLATE, self._template, namespaces),
        ]
        self.watches = [self._watch(*source) for source in self._sources]

    async def read_once(self) -> None:
        for kind, put, namespaces in self._sources:
            try:
                for namespace in namespaces or (None,):
                    async for item in self._api.list(kind, namespace):
                        put(*_key(item), item)
            except ApiError as error:
                if not (why := why_missing(kind, error)):
                    raise
                self._accounts.catalog.missing = why
                return

    def _watch(self, kind: kinds.Kind, put: _Put, namespaces: Sequence[str] | None) -> Watch:
        return Watch(
            self._api,
            kind,
            lambda item: put(*_key(item), item),
            lambda namespace, name: put(namespace, name, None),
            namespaces,
            optional=True,
            on_missing_change=self._missing_changed,
        )

    def _missing_changed(self) -> None:
        self._accounts.catalog.missing = next((each.missing for each in self.watches if each.missing), "")
        self._everything_changed()

    def _class(self, _namespace: str, name: str, device_class: Json | None) -> None:
        catalog = self._accounts.catalog
        before = catalog.classes.get(name), catalog.served()
        catalog.put_class(name, device_class)
        if before != (catalog.classes.get(name), catalog.served()):
            self._everything_changed()

    def _everything_changed(self) -> None:
        self._accounts.refresh()
        self.version += 1
        self._on_change()

    def _slice(self, _namespace: str, name: str, resource_slice: Json | None) -> None:
        if self._accounts.refresh(self._accounts.slices.put(name, resource_slice)):
            self._on_change()

    def _claim(self, namespace: str, name: str, claim: Json | None) -> None:
        if self._accounts.put_claim(namespace, name, read_allocation(claim) if claim else None):
            self._on_change()

    def _template(self, namespace: str, name: str, template: Json | None) -> None:
        catalog = self._accounts.catalog
        before = catalog.templates.get((namespace, name))
        catalog.put_template(namespace, name, template)
        # No shape names one of Trialyard's own.
        if before != catalog.templates.get((namespace, name)) and not _OURS.fullmatch(name):
            self._shapes_changed(namespace)


def _key(item: Json) -> tuple[str, str]:
    return item["metadata"].get("namespace", ""), item["metadata"]["name"]
