"""A TrialGroup: the bundles of one trial, started all together or not at all."""

from enum import StrEnum
from typing import Literal

from pydantic import Field

from trialyard.api.base import Json, Model, Params
from trialyard.api.fields import Duration, Number, Quantity
from trialyard.api.status import TrialGroupStatus


class Strategy(StrEnum):
    PACK = "Pack"
    SPREAD = "Spread"
    STRICT_PACK = "StrictPack"
    STRICT_SPREAD = "StrictSpread"

    @classmethod
    def _missing_(cls, value: object) -> "Strategy | None":
        """Ray's spellings are the members' names."""
        return cls.__members__.get(str(value))


class EnvVar(Model):
    name: str
    value: str | None = None
    value_from: Json | None = None


class Bundle(Model):
    name: str | None = None
    count: int = 1
    min_count: int | None = None
    cpu: Quantity | None = None
    memory: Quantity | None = None
    gpu: Number | None = None
    gpu_total: int | None = None
    size: str | None = None
    resources: dict[str, int] = Field(default_factory=dict)
    service: bool = False
    image: str | None = None
    command: list[str] | None = None
    args: list[str] | None = None
    env: list[EnvVar] = Field(default_factory=list)


class Storage(Model):
    claim_name: str
    mount_path: str = "/mnt/trialyard"
    keep: Literal["best", "all", "none"] = "best"


class TrialTemplate(Model):
    image: str | None = None
    command: list[str] | None = None
    args: list[str] | None = None
    env: list[EnvVar] = Field(default_factory=list)
    strategy: Strategy = Strategy.PACK
    topology_key: str = "kubernetes.io/hostname"
    bundles: list[Bundle]
    storage: Storage | None = None
    pool: str = "default"
    priority: int = 0
    retries: int = 0
    timeout: Duration | None = None
    report_timeout: Duration | None = None
    pod_template: Json | None = None

    def bundle_name(self, index: int) -> str:
        return self.bundles[index].name or f"bundle-{index}"


class TrialGroupSpec(TrialTemplate):
    params: Params = Field(default_factory=dict)
    stop: bool = False


class TrialGroup(Model):
    api_version: Literal["trialyard.dev/v1"] = "trialyard.dev/v1"
    kind: Literal["TrialGroup"] = "TrialGroup"
    metadata: Json
    spec: TrialGroupSpec
    status: TrialGroupStatus | None = None
