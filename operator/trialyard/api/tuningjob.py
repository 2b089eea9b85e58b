"""A TuningJob: parameters, an objective, a scheduler and a trial template."""

from typing import Literal

from pydantic import Field

from trialyard.api.base import Json, Model, Params, Scalar
from trialyard.api.fields import Duration, Number
from trialyard.api.status import TuningJobStatus
from trialyard.api.trialgroup import Strategy, TrialTemplate


class Objective(Model):
    metric: str
    mode: Literal["max", "min"]
    goal: float | None = None
    summary: Literal["last", "best"] = "last"
    step_metric: str | None = None
    pattern: str | None = None


class When(Model):
    parameter: str
    values: list[Scalar]


class Parameter(Model):
    name: str
    type: Literal["float", "int", "choice"]
    min: Number | None = None
    max: Number | None = None
    log: bool = False
    step: Number | None = None
    values: list[Scalar] | None = None
    mutable: bool = True
    when: When | None = None


class SearchSpec(Model):
    algorithm: Literal["random", "grid", "tpe"] = "random"
    seed: int | None = None
    start_with: list[Params] = Field(default_factory=list)


class AshaSpec(Model):
    grace_steps: int = 1
    reduction_factor: int = 3
    promotion: bool = False


class MedianSpec(Model):
    grace_steps: int = 3
    min_trials: int = 5


class PbtSpec(Model):
    interval: int = 4
    quantile: float = 0.25
    resample_probability: float = 0.25
    synchronous: bool = False


class SchedulerSpec(Model):
    asha: AshaSpec | None = None
    median: MedianSpec | None = None
    pbt: PbtSpec | None = None


class PlacementSpec(Model):
    strategy: Strategy = Strategy.SPREAD
    topology_key: str = "kubernetes.io/hostname"
    together: bool = False


class WarmPods(Model):
    idle_timeout: Duration = "30s"
    reserve: int = 0


class TuningJobSpec(Model):
    objective: Objective
    parameters: list[Parameter]
    search: SearchSpec = Field(default_factory=SearchSpec)
    scheduler: SchedulerSpec = Field(default_factory=SchedulerSpec)
    max_trials: int | None = None
    max_steps: int | None = None
    parallelism: int | None = None
    placement: PlacementSpec = Field(default_factory=PlacementSpec)
    warm_pods: WarmPods = Field(default_factory=WarmPods)
    max_failed_trials: int | None = None
    timeout: Duration | None = None
    ttl_after_finished: Duration | None = None
    suspend: bool = False
    trial_template: TrialTemplate


class TuningJob(Model):
    api_version: Literal["trialyard.dev/v1"] = "trialyard.dev/v1"
    kind: Literal["TuningJob"] = "TuningJob"
    metadata: Json
    spec: TuningJobSpec
    status: TuningJobStatus | None = None
