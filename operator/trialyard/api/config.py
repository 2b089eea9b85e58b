"""The operator's configuration: pools and named sizes."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Literal, NamedTuple

from pydantic import AfterValidator, Field

from trialyard.api.bundles import Amounts, ClassName
from trialyard.api.documents import Document, DocumentError, read_documents
from trialyard.api.fields import (
    DNS_LABEL,
    DNS_SUBDOMAIN,
    LABEL_NAME,
    MAX_COUNT,
    MAX_GPUS,
    MAX_NAME,
    MAX_TRIALS,
    Cpu,
    Duration,
    LabelKey,
    LabelValue,
    Matches,
    Memory,
    Name,
    Number,
)
from trialyard.api.problems import Problem, check, dotted
from trialyard.api.rules import Checked, FieldPath, PythonOnly, Violation, above_zero, repeated
from trialyard.api.suggestions import did_you_mean

_MigProfile = Annotated[str, Matches(r"^[1-9]g\.[0-9]+gb[-+.a-z]*$", "must be a MIG profile such as 1g.10gb")]
_Resource = Annotated[
    str, Matches(f"^{DNS_SUBDOMAIN}/{LABEL_NAME}$", "must be a resource such as nvidia.com/gpu.shared")
]
_NAMESPACE_OR_ALL = Matches(rf"^(\*|{DNS_LABEL})$", "must be a namespace's name, or *")

# The chart's values beside `pools` and `sizes`. Helm checks these.
CHART_VALUES = frozenset(
    "affinity crds dashboards enabled fullnameOverride global helperImage image imagePullSecrets log "  # noqa: SIM905
    "nameOverride networkPolicy nodeSelector placeholders podAnnotations podLabels podSecurityContext "
    "priorityClassName prometheusRule rbac replicas resources securityContext serviceMonitor tls "
    "tolerations watchNamespaces".split()
)
# How the command line finds the ConfigMap that holds it.
CONFIG_LABEL, CONFIG_KEY = ("app.kubernetes.io/name", "trialyard"), "config.yaml"


class ConfigError(ValueError):
    """A configuration that cannot be used. The message names the line and the field."""


def _sharing_violations(sharing: "GpuSharing") -> list[Violation]:
    if sharing.kind == "hami":
        unwanted = ("replicas", "resource", "profiles")
        return [((name,), "has no meaning with hami") for name in unwanted if getattr(sharing, name)]
    needed, unused = ("profiles", "replicas") if sharing.kind == "mig" else ("replicas", "profiles")
    violations: list[Violation] = []
    if not getattr(sharing, needed):
        violations.append(((needed,), f"is required with {sharing.kind}"))
    if getattr(sharing, unused):
        violations.append(((unused,), f"has no meaning with {sharing.kind}"))
    return violations


class GpuSharing(Checked):
    kind: Literal["timeSlicing", "mps", "gke", "mig", "hami"]
    """NVIDIA's time-slicing, MPS or MIG, GKE's own sharing, or HAMi."""
    replicas: int | None = Field(default=None, ge=2, le=1024)
    """How many pods share one device. Required except with mig and hami."""
    resource: _Resource | None = None
    """The resource that the nodes advertise, where it is not nvidia.com/gpu."""
    profiles: list[_MigProfile] = Field(default_factory=list)
    """With mig, the profiles that the nodes offer, such as `1g.10gb`."""

    rules = (PythonOnly(_sharing_violations),)


class Limit(Checked):
    cpu: Cpu | None = None
    """The CPUs that its trials' pods may request in all."""
    memory: Memory | None = None
    """The memory that they may request."""
    gpu: Number | None = Field(default=None, ge=0, le=MAX_COUNT)
    """The GPUs that they may hold. A slice counts as its part of a device."""
    resources: dict[_Resource, Annotated[int, Field(ge=0, le=MAX_COUNT)]] = Field(default_factory=dict)
    """Other extended resources, such as `{example.com/license: 2}`."""

    rules = (
        PythonOnly(
            lambda limit: (
                (("resources", name), "is a GPU, which `gpu` limits")
                for name in limit.resources
                if name.startswith(("nvidia.com/gpu", "nvidia.com/mig-"))
            )
        ),
    )


class Pool(Checked):
    name: Name
    """What a trial's `pool` calls it. A trial that names none uses `default`."""
    node_selector: dict[LabelKey, LabelValue] = Field(default_factory=dict)
    """The labels of its nodes. A node belongs to the first pool that selects it."""
    namespaces: list[Name] | None = None
    """The namespaces that may use it. By default, all."""
    policy: Literal["fairshare", "fifo"] = "fairshare"
    """fairshare divides it between namespaces and then their jobs; fifo serves by priority, then by age."""
    weights: dict[Name, Annotated[float, Field(gt=0)]] = Field(default_factory=dict)
    """Under fairshare, each namespace's share in relation to the others. One not named has 1."""
    limits: dict[Annotated[str, AfterValidator(_NAMESPACE_OR_ALL.check)], Limit] = Field(
        default_factory=dict, json_schema_extra={"propertyNames": {"pattern": _NAMESPACE_OR_ALL.pattern}}
    )
    """The most `cpu`, `memory`, `gpu` and `resources` that each namespace holds here, such as
    `{vision: {gpu: 8}}`. `"*"` stands for each namespace that is not named."""
    max_trial_timeout: Duration | None = None
    """The longest `timeout` that a trial may ask for, and its default."""
    max_report_timeout: Duration | None = None
    """The longest `reportTimeout` that a trial may ask for, and its default."""
    max_priority: int = Field(default=0, ge=-MAX_COUNT, le=MAX_COUNT)
    """The highest priority that a trial may ask for."""
    preemption: bool = False
    """Whether running trials are reclaimed for a job below its share, or of higher priority."""
    reclaim_grace_period: Duration = "120s"
    """A pod's time to save and leave, when its room is reclaimed or its node drained."""
    queue_timeout: Duration | None = None
    """A TrialGroup applied alone, or a job with no pod, fails as QueueTimeout after waiting this long."""
    start_timeout: Duration = "10m"
    """A group whose pods are not all running by then is taken down whole and queued again."""
    gpus_per_pod: list[Annotated[int, Field(ge=1, le=MAX_GPUS)]] | None = Field(default=None, min_length=1)
    """The numbers of GPUs that a pod may have, such as `[1, 2, 4]`. By default, any."""
    scale_up_trials: int = Field(default=0, ge=0, le=MAX_TRIALS)
    """How many waiting trials a cluster autoscaler is shown, as placeholder pods."""
    gpu_sharing: GpuSharing | None = None
    """How its nodes share GPUs, so that placeholders ask for the right resource before any node exists."""
    gpu_device_class: ClassName | None = None
    """A DeviceClass, such as `gpu.nvidia.com`. A whole `gpu: N` is then claimed from it, through Dynamic
    Resource Allocation."""

    rules = tuple(map(above_zero, ("queueTimeout", "startTimeout", "maxTrialTimeout", "maxReportTimeout")))

    def admits(self, namespace: str) -> bool:
        return self.namespaces is None or namespace in self.namespaces


class Size(Amounts):
    rules = (
        *Amounts.rules,
        PythonOnly(
            lambda size: [] if size.cpu or size.memory or size.gpu or size.resources else [((), "is empty")]
        ),
    )


class Config(Checked):
    """From the chart's values or `trialyard operator --config FILE`, and read again when it changes."""

    pools: list[Pool] = Field(default_factory=lambda: [Pool(name="default")], min_length=1)
    """Sets of nodes, and how jobs share each. By default one, `default`, with every node."""
    sizes: dict[Annotated[str, Field(min_length=1, max_length=MAX_NAME)], Size] = Field(default_factory=dict)
    """Named sizes for a bundle's `size`. They add to the built-in ones, or replace them."""

    rules = (
        PythonOnly(
            lambda config: (
                (("pools", *path), f"the name {name} is used twice")
                for path, name in repeated(pool.name for pool in config.pools)
            )
        ),
    )

    def pool(self, name: str) -> Pool | None:
        return next((pool for pool in self.pools if pool.name == name), None)

    def warnings(self) -> Iterator[tuple[FieldPath, str]]:
        """Settings that have no effect."""
        for index, pool in enumerate(self.pools):
            for field, names in (("weights", pool.weights), ("limits", pool.limits)):
                for name in (each for each in names if each != "*" and not pool.admits(each)):
                    hint = did_you_mean(name, pool.namespaces or ())
                    message = f"has no effect, since pool {pool.name} does not admit namespace {name}{hint}"
                    yield ("pools", index, field, name), message


class ParsedConfig(NamedTuple):
    config: Config
    warnings: list[Problem]
    from_values: bool


def parse_config(data: bytes, or_values: bool = False) -> ParsedConfig | list[Problem]:
    """Reads it as a manifest is read. An empty file is the default configuration.

    With `or_values` it may be the chart's values, of which the pools and sizes are taken.
    """
    try:
        documents = read_documents(data) or [Document({})]
    except DocumentError as error:
        return [Problem(error.line, "", error.cause)]
    if len(documents) > 1:
        return [Problem(documents[1].line, "", "the configuration must be a single document")]
    document = documents[0]
    # Nobody would see a warning, and the first of two `pools` would vanish in silence.
    lost = [Problem(each.line, "", each.message) for each in document.warnings if each.loses_a_field]
    body = {key: value for key, value in document.body.items() if not (or_values and key in CHART_VALUES)}
    config = lost or check(Config, replace(document, body=body))
    if isinstance(config, list):
        return config
    warnings = [Problem(document.line_of(path), dotted(path), text) for path, text in config.warnings()]
    return ParsedConfig(config, warnings, body != document.body)


def load_config(text: str | bytes, or_values: bool = False) -> Config:
    parsed = parse_config(text.encode() if isinstance(text, str) else text, or_values)
    if isinstance(parsed, list):
        raise ConfigError("; ".join(f"line {problem.line}: {problem}" for problem in parsed[:5]))
    return parsed.config
