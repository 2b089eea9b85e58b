"""The models that the chart's values.schema.json is generated from. The defaults are in values.yaml."""

from typing import Annotated, Any, Literal

from pydantic import Field

from trialyard.api.base import Json, Model
from trialyard.api.config import Config

Labels = dict[str, str]
Namespace = Annotated[str, Field(pattern=r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$", max_length=63)]
OptionalName = Annotated[str, Field(pattern=r"^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$", max_length=253)]


class Image(Model):
    repository: str = Field(min_length=1)
    tag: str = ""
    digest: str = Field("", pattern=r"^([a-z0-9]+:[a-f0-9]+)?$")
    pull_policy: Literal["Always", "IfNotPresent", "Never"]


class SecretName(Model):
    name: str


class Placeholders(Model):
    image: str = ""
    priority_class_name: OptionalName = ""


class Log(Model):
    level: Literal["debug", "info", "warning", "error"]
    format: Literal["json", "text"]


class Crds(Model):
    install: bool


class Rbac(Model):
    aggregate: bool


class Tls(Model):
    enabled: bool
    secret_name: OptionalName = ""


class NetworkPolicy(Model):
    enabled: bool
    metrics_from: list[Json] = Field(default_factory=list)


class LabelledOption(Model):
    enabled: bool
    labels: Labels = Field(default_factory=dict)


class ServiceMonitor(LabelledOption):
    interval: str = Field(pattern=r"^([0-9]+(ms|s|m|h))+$")


class Resources(Model):
    requests: dict[str, str | float] = Field(default_factory=dict)
    limits: dict[str, str | float] = Field(default_factory=dict)


class Values(Config):
    """The values of the Trialyard chart."""

    image: Image
    image_pull_secrets: list[SecretName] = Field(default_factory=list)
    name_override: OptionalName = ""
    fullname_override: OptionalName = ""
    replicas: int = Field(ge=0)
    watch_namespaces: list[Namespace]
    helper_image: str = ""
    placeholders: Placeholders
    log: Log
    crds: Crds
    rbac: Rbac
    tls: Tls
    network_policy: NetworkPolicy
    service_monitor: ServiceMonitor
    prometheus_rule: LabelledOption
    dashboards: LabelledOption
    resources: Resources
    pod_security_context: Json
    security_context: Json
    pod_annotations: Labels = Field(default_factory=dict)
    pod_labels: Labels = Field(default_factory=dict)
    priority_class_name: OptionalName = ""
    node_selector: Labels = Field(default_factory=dict)
    tolerations: list[Json] = Field(default_factory=list)
    affinity: Json = Field(default_factory=dict)
    # For a chart that is another's dependency: Helm adds `global`, and `enabled` is the usual condition.
    enabled: bool = True
    shared: Json = Field(default_factory=dict, alias="global")


def values_schema() -> Json:
    return {"$schema": "http://json-schema.org/draft-07/schema#", **_plain(Values.model_json_schema())}


def _plain(schema: Any) -> Any:
    """Drops the titles, which repeat the names, and the rules that only an API server reads."""
    if isinstance(schema, dict):
        return {
            key: _plain(value)
            for key, value in schema.items()
            if key not in ("title", "x-kubernetes-validations")
        }
    return [_plain(item) for item in schema] if isinstance(schema, list) else schema
