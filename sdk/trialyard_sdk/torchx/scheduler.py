"""Runs a TorchX app as a TrialGroup, or as the trial of a TuningJob."""

from __future__ import annotations

import secrets
from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import cached_property
from typing import Any

import yaml
from torchx.schedulers.api import DescribeAppResponse, ListAppResponse, Scheduler, Stream, filter_regex
from torchx.specs import AppDef, AppDryRunInfo, runopts

from trialyard_sdk._protocol import Json
from trialyard_sdk.torchx import status
from trialyard_sdk.torchx.cluster import Cluster
from trialyard_sdk.torchx.logs import replica_log
from trialyard_sdk.torchx.manifest import TUNING_JOB, app_manifest, read_base
from trialyard_sdk.torchx.roles import dns_label

_OPTIONS: dict[str, tuple[type, str]] = {
    "namespace": (str, "the namespace to run in; by default that of the kubeconfig's current context"),
    "manifest": (str, "a file with a TuningJob or TrialGroup that lacks only the program"),
    "pool": (str, "the pool of nodes to run in"),
    "priority": (int, "the priority within the pool"),
    "strategy": (str, "how the replicas are placed: Pack, Spread, StrictPack or StrictSpread"),
    "storage": (str, "the PersistentVolumeClaim for checkpoints"),
    "service_account": (str, "the pods' ServiceAccount"),
}


class TrialyardScheduler(Scheduler):  # type: ignore[misc]
    """An app's id is `namespace:name`."""

    def __init__(self, session_name: str) -> None:
        super().__init__("trialyard", session_name)

    @cached_property
    def _cluster(self) -> Cluster:
        return Cluster()

    def _run_opts(self) -> runopts:
        options = runopts()
        for key, (type_, description) in _OPTIONS.items():
            options.add(key, type_=type_, help=description)
        return options

    def _submit_dryrun(self, app: AppDef, cfg: Mapping[str, Any]) -> AppDryRunInfo:
        if unknown := sorted(set(cfg) - set(_OPTIONS)):
            raise ValueError(f"unknown options {unknown}; the known ones are {', '.join(_OPTIONS)}")
        name = f"{dns_label(app.name, 36)}-{secrets.token_hex(4)}"
        base = read_base(cfg["manifest"]) if cfg.get("manifest") else None
        manifest = app_manifest(app, name, _settings(cfg), base)
        if cfg.get("namespace"):
            manifest["metadata"]["namespace"] = cfg["namespace"]
        return AppDryRunInfo(manifest, lambda request: yaml.safe_dump(request, sort_keys=False))

    def schedule(self, dryrun_info: AppDryRunInfo) -> str:
        metadata = dryrun_info.request["metadata"]
        namespace = metadata.get("namespace") or self._cluster.namespace
        self._cluster.create(namespace, dryrun_info.request)
        return f"{namespace}:{metadata['name']}"

    def describe(self, app_id: str) -> DescribeAppResponse | None:
        found = self._find(app_id)
        if found is None:
            return None
        description = status.describe(found)
        description.app_id = app_id
        return description

    def list(self) -> Any:
        namespace = self._cluster.namespace
        return [
            ListAppResponse(f"{namespace}:{each['metadata']['name']}", status.app_state(each))
            for each in self._cluster.launched(namespace)
        ]

    def _cancel_existing(self, app_id: str) -> None:
        found = self._find(app_id)
        if found is None:
            return
        if found["kind"] == TUNING_JOB:
            # Deleting the job would take its results with it.
            marked = {"annotations": {status.CANCELLED_ANNOTATION: "true"}}
            self._cluster.patch(found, {"metadata": marked, "spec": {"suspend": True}})
        else:
            self._cluster.patch(found, {"spec": {"stop": True}})

    def log_iter(
        self,
        app_id: str,
        role_name: str,
        k: int = 0,
        regex: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        should_tail: bool = False,
        streams: Stream | None = None,
    ) -> Iterable[str]:
        if streams not in (None, Stream.COMBINED):
            raise ValueError("Kubernetes serves stdout and stderr as one log: use the stream `combined`")
        found = self._find(app_id)
        if found is None:
            raise ValueError(f"there is no TrialGroup or TuningJob {app_id}")
        if found["kind"] == TUNING_JOB:
            raise ValueError(
                f"{app_id} is a TuningJob, and each of its trials has a log: find them with "
                f"`trialyard trials {found['metadata']['name']}`, and read one with `trialyard logs TRIAL`"
            )
        roles = status.role_names(found)
        if role_name not in roles:
            raise ValueError(f"{app_id} has no role {role_name!r}, only {', '.join(roles)}")
        lines = replica_log(self._cluster, found, roles.index(role_name), k, should_tail, since, until)
        return filter_regex(regex, lines) if regex else lines

    def _find(self, app_id: str) -> Json | None:
        namespace, _, name = app_id.rpartition(":")
        return self._cluster.find(namespace or self._cluster.namespace, name)


def _settings(cfg: Mapping[str, Any]) -> Json:
    settings = {key: cfg[key] for key in ("pool", "priority", "strategy") if cfg.get(key) is not None}
    if cfg.get("storage"):
        settings["storage"] = {"claimName": cfg["storage"]}
    if cfg.get("service_account"):
        settings["podTemplate"] = {"spec": {"serviceAccountName": cfg["service_account"]}}
    return settings


def create_scheduler(session_name: str, **kwargs: object) -> TrialyardScheduler:
    return TrialyardScheduler(session_name)
