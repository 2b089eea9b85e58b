"""The operator's configuration: pools and named sizes."""

from typing import Literal

import yaml
from pydantic import Field, ValidationError

from trialyard.api.base import Model
from trialyard.api.fields import Duration, Number, Quantity


class ConfigError(ValueError):
    """A configuration that cannot be used. The message names the field."""


class GpuSharing(Model):
    kind: Literal["timeSlicing", "mps", "gke", "mig"]
    replicas: int | None = None
    resource: str | None = None
    profiles: list[str] = Field(default_factory=list)


class Pool(Model):
    name: str
    node_selector: dict[str, str] = Field(default_factory=dict)
    namespaces: list[str] | None = None
    policy: Literal["fairshare", "fifo"] = "fairshare"
    weights: dict[str, float] = Field(default_factory=dict)
    max_priority: int = 0
    preemption: bool = False
    reclaim_grace_period: Duration = "120s"
    queue_timeout: Duration | None = None
    start_timeout: Duration = "10m"
    gpus_per_pod: list[int] | None = None
    scale_up_trials: int = 0
    gpu_sharing: GpuSharing | None = None


class Size(Model):
    cpu: Quantity | None = None
    memory: Quantity | None = None
    gpu: Number | None = None
    resources: dict[str, int] = Field(default_factory=dict)


class Config(Model):
    pools: list[Pool] = Field(default_factory=lambda: [Pool(name="default")])
    sizes: dict[str, Size] = Field(default_factory=dict)

    def pool(self, name: str) -> Pool | None:
        return next((pool for pool in self.pools if pool.name == name), None)


def load_config(text: str | bytes) -> Config:
    try:
        return Config.model_validate(yaml.safe_load(text) or {})
    except (yaml.YAMLError, ValidationError) as error:
        raise ConfigError(str(error)) from error
