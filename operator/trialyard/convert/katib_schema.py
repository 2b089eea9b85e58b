"""The fields of a Katib Experiment (kubeflow.org/v1beta1), with Katib's defaults."""

from typing import Literal

from pydantic import ConfigDict, Field
from pydantic.alias_generators import to_camel

from trialyard.api.base import Json
from trialyard.convert.base import Foreign


class _Katib(Foreign):
    model_config = ConfigDict(alias_generator=to_camel)


class Setting(_Katib):
    name: str
    value: str


class Algorithm(_Katib):
    algorithm_name: str
    algorithm_settings: list[Setting] = Field(default_factory=list)

    @property
    def settings(self) -> dict[str, str]:
        return {each.name: each.value for each in self.algorithm_settings}


class Objective(_Katib):
    type: Literal["minimize", "maximize"]
    goal: float | None = None
    objective_metric_name: str
    # A trial's other metrics are kept anyway.
    additional_metric_names: list[str] = Field(default_factory=list)
    metric_strategies: list[Setting] = Field(default_factory=list)


class FeasibleSpace(_Katib):
    min: float | None = None
    max: float | None = None
    step: float | None = None
    values: list[str] = Field(default_factory=list, alias="list")
    distribution: Literal["uniform", "logUniform", "normal", "logNormal", "unknown"] = "uniform"


class Parameter(_Katib):
    name: str
    parameter_type: Literal["double", "int", "discrete", "categorical"]
    feasible_space: FeasibleSpace


class TrialParameter(_Katib):
    name: str
    reference: str
    description: str = ""


class TrialTemplate(_Katib):
    trial_spec: Json | None = None
    config_map: Json | None = None
    trial_parameters: list[TrialParameter] = Field(default_factory=list)
    primary_container_name: str = ""
    primary_pod_labels: dict[str, str] | None = None
    success_condition: str = ""
    failure_condition: str = ""
    retain: bool = False


class Collector(_Katib):
    kind: str = "StdOut"
    custom_collector: Json | None = None


class FileSystemPath(_Katib):
    path: str = ""
    kind: str = ""
    format: str = ""


class Filter(_Katib):
    metrics_format: list[str] = Field(default_factory=list)


class Source(_Katib):
    file_system_path: FileSystemPath = FileSystemPath()
    filter: Filter = Filter()
    http_get: Json | None = None


class MetricsCollector(_Katib):
    collector: Collector = Collector()
    source: Source = Source()


class ExperimentSpec(_Katib):
    objective: Objective
    algorithm: Algorithm
    parameters: list[Parameter] = Field(default_factory=list)
    early_stopping: Algorithm | None = None
    trial_template: TrialTemplate
    parallel_trial_count: int = 3
    max_trial_count: int | None = None
    max_failed_trial_count: int | None = None
    metrics_collector_spec: MetricsCollector = MetricsCollector()
    nas_config: Json | None = None
    # Raising maxTrials reopens any job.
    resume_policy: str = ""
