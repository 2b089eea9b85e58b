"""A TrialGroup's or TuningJob's status in TorchX's terms."""

from __future__ import annotations

import json

from torchx.schedulers.api import DescribeAppResponse
from torchx.specs import AppState, ReplicaStatus, Role, RoleStatus

from trialyard_sdk._protocol import Json
from trialyard_sdk.torchx.manifest import GROUP, ROLES_ANNOTATION, TUNING_JOB, template_of

CANCELLED_ANNOTATION = f"{GROUP}/torchx-cancelled"

_STATES = {
    None: AppState.SUBMITTED,
    "Pending": AppState.PENDING,
    "Paused": AppState.PENDING,
    "Suspended": AppState.PENDING,
    "Running": AppState.RUNNING,
    "Succeeded": AppState.SUCCEEDED,
    "Stopped": AppState.CANCELLED,
    "Failed": AppState.FAILED,
}


def _annotation(manifest: Json, key: str) -> str | None:
    value: str | None = (manifest["metadata"].get("annotations") or {}).get(key)
    return value


def app_state(manifest: Json) -> AppState:
    phase = manifest.get("status", {}).get("phase")
    if phase == "Suspended" and _annotation(manifest, CANCELLED_ANNOTATION):
        return AppState.CANCELLED
    return _STATES.get(phase, AppState.UNKNOWN)


def bundle_names(manifest: Json) -> list[str]:
    bundles = template_of(manifest)["bundles"]
    return [bundle.get("name") or f"bundle-{index}" for index, bundle in enumerate(bundles)]


def role_names(manifest: Json) -> list[str]:
    names: list[str] = json.loads(_annotation(manifest, ROLES_ANNOTATION) or "[]")
    return names or bundle_names(manifest)


def describe(manifest: Json) -> DescribeAppResponse:
    status, template, state = manifest.get("status", {}), template_of(manifest), app_state(manifest)
    roles = [
        Role(
            name=name,
            image=bundle.get("image") or template.get("image", ""),
            num_replicas=bundle.get("count", 1),
            min_replicas=bundle.get("minCount"),
            max_retries=template.get("retries", 0),
        )
        for name, bundle in zip(role_names(manifest), template["bundles"])
    ]
    replicas = [
        RoleStatus(
            role.name,
            [
                ReplicaStatus(pod.get("index", 0), state, role.name, hostname=pod["node"])
                for pod in status.get("pods", [])
                if pod.get("bundle", 0) == position
            ],
        )
        for position, role in enumerate(roles)
    ]
    return DescribeAppResponse(
        app_id=manifest["metadata"]["name"],
        state=state,
        num_restarts=max(0, status.get("attempt", 0) - 1),
        msg=_job_summary(status) if manifest["kind"] == TUNING_JOB else _cause(status),
        roles=roles,
        roles_statuses=replicas,
    )


def _cause(holder: Json) -> str:
    return ": ".join(holder[key] for key in ("reason", "message") if holder.get(key))


def _job_summary(status: Json) -> str:
    parts = [", ".join(f"{count} {phase}" for phase, count in status.get("trials", {}).items() if count)]
    if best := status.get("best"):
        parts.append(f"best is {best['trial']} with {best['value']}, {json.dumps(best['params'])}")
    parts.append(_cause(status.get("waiting") or {}))
    parts += [_cause(each) for each in status.get("conditions", []) if each["status"] == "True"]
    return "; ".join(filter(None, parts))
