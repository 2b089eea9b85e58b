"""A bundle: what one pod needs, and what it runs."""

import re
from typing import Annotated, ClassVar

from pydantic import Field

from trialyard.api.base import Json
from trialyard.api.fields import (
    DNS_SUBDOMAIN,
    IS_DNS_LABEL,
    LABEL_NAME,
    MAX_COUNT,
    MAX_GPUS,
    MAX_NAME,
    MAX_PODS,
    Cpu,
    Matches,
    Memory,
    Number,
)
from trialyard.api.rules import AnyRule, Checked, NoneOf, Rule
from trialyard.api.units import parse_quantity

_EXTENDED_RESOURCE = f"^{DNS_SUBDOMAIN}/{LABEL_NAME}$"
_WHOLE_GPU = "nvidia.com/gpu"
# The most that Kubernetes allocates to one claim.
MAX_DEVICES = 32

Image = Annotated[str, Field(max_length=2048), Matches(r"^[!-~]+$", "must be an image's name, with no space")]
ClassName = Annotated[
    str,
    Field(max_length=253),
    Matches(f"^{DNS_SUBDOMAIN}$", "must be a DeviceClass's name, such as gpu.nvidia.com"),
]
Arguments = Annotated[list[str], Field(max_length=4096)]
# A pod's hostname is its bundle's name and its index.
BundleName = Annotated[str, Field(max_length=MAX_NAME - len(f"-{MAX_PODS}")), IS_DNS_LABEL]


class EnvVar(Checked):
    name: Annotated[str, Field(max_length=253), Matches("^[ -<>-~]+$", "must be printable ASCII with no '='")]
    """The variable's name."""
    value: str | None = None
    """Its value, in which `${params.NAME}` and `$(NAME)` are replaced."""
    value_from: Json | None = None
    """Where its value comes from, as on a container: secretKeyRef, configMapKeyRef or fieldRef."""

    rules = (
        Rule(
            "valueFrom",
            "cannot be set together with value",
            cel="!has(self.value) || !has(self.valueFrom)",
            holds=lambda env: env.value is None or env.value_from is None,
        ),
    )


Env = Annotated[list[EnvVar], Field(max_length=512)]


class DeviceRequest(Checked):
    class_: ClassName = Field(alias="class")
    """The name of a DeviceClass, such as `gpu.nvidia.com`."""
    count: int = Field(default=1, ge=1, le=MAX_DEVICES)
    """How many of its devices a pod gets."""


class Amounts(Checked):
    """What a bundle and a named size both hold."""

    cpu: Cpu | None = None
    """The CPUs that a pod requests: `2`, `0.5` or `500m`. No limit is set."""
    memory: Memory | None = None
    """A pod's memory, as request and limit: `512Mi`, `4Gi`."""
    gpu: Number | None = Field(default=None, ge=0, le=MAX_GPUS)
    """A pod's GPUs: a whole number, or a fraction below 1 of one shared device."""
    resources: dict[str, Annotated[int, Field(ge=0, le=MAX_COUNT)]] = Field(
        default_factory=dict, max_length=16
    )
    """A pod's extended resources, in whole numbers: `{example.com/license: 2}`."""

    rules: ClassVar[tuple[AnyRule, ...]] = (
        Rule(
            "gpu",
            "must be a whole number, or a fraction below 1: a fraction cannot span two devices",
            cel=f"!has(self.gpu) || self.gpu < 1.0 || self.gpu > {MAX_GPUS}.0"
            " || self.gpu == double(int(self.gpu))",
            holds=lambda pod: pod.gpu is None or pod.gpu < 1 or pod.gpu == int(pod.gpu),
        ),
        NoneOf(
            "resources",
            "%s needs a domain, such as example.com/%s (cpu, memory and gpu are fields of their own)",
            cel="(has(self.resources) ? self.resources.filter(name, !name.contains('/')) : [])",
            offenders=lambda pod: (((name,), name) for name in pod.resources if "/" not in name),
        ),
        NoneOf(
            "resources",
            "%s is not the name of an extended resource, such as example.com/license",
            cel="(has(self.resources) ? self.resources.filter(name, name.contains('/')"
            f" && (!name.matches(r'{_EXTENDED_RESOURCE}') || name.contains('kubernetes.io/'))) : [])",
            offenders=lambda pod: (
                ((name,), name)
                for name in pod.resources
                if "/" in name and (not re.fullmatch(_EXTENDED_RESOURCE, name) or "kubernetes.io/" in name)
            ),
        ),
    )


class Bundle(Amounts):
    name: BundleName | None = None
    """Names its pods: their hostnames are NAME-0, NAME-1 and so on. By default `bundle-` and its position."""
    count: int = Field(default=1, ge=1, le=MAX_PODS)
    """How many such pods the trial has."""
    min_count: int | None = Field(default=None, ge=1, le=MAX_PODS)
    """Makes the bundle elastic: it starts with at least this many pods, and grows to `count` in free room."""
    gpu_total: int | None = Field(default=None, ge=1, le=8 * MAX_PODS)
    """GPUs in all, cut into the fewest equal pods of a size that the pool allows. The other amounts are
    each pod's."""
    gpu_memory: Memory | None = None
    """The least memory that each of a pod's GPUs has to itself: `10Gi`. Without `gpu`, a pod gets the
    smallest slice or device with that much. A time slice has none."""
    devices: list[DeviceRequest] = Field(default_factory=list, max_length=8)
    """A pod's devices through Dynamic Resource Allocation: `[{class: gpu.nvidia.com, count: 1}]`."""
    size: str | None = Field(default=None, min_length=1, max_length=MAX_NAME)
    """A named size, such as `gpu.small`. An amount set beside it replaces the size's."""
    service: bool = False
    """Whether its pods only serve the others: they have no rank, and are stopped when the rest have ended."""
    image: Image | None = None
    """Replaces the trial's image."""
    command: Arguments | None = None
    """Replaces the trial's command."""
    args: Arguments | None = None
    """Replaces the trial's args."""
    env: Env = Field(default_factory=list)
    """Added to the trial's variables, replacing those of the same name."""

    @property
    def is_empty(self) -> bool:
        quantities = (parse_quantity(each or 0) for each in (self.cpu, self.memory, self.gpu_memory))
        return not any(
            (*quantities, self.gpu, self.gpu_total, self.size, self.devices, *self.resources.values())
        )

    rules = (
        *Amounts.rules,
        Rule(
            "",
            "the bundle is empty: give it cpu, memory, gpu, gpuTotal, devices, resources or a size",
            cel="has(dyn(self).cpu) || has(dyn(self).memory) || has(self.gpuTotal) || has(self.size)"
            " || has(dyn(self).gpuMemory) || (has(self.devices) && size(self.devices) > 0)"
            " || (has(self.gpu) && self.gpu > 0.0)"
            " || (has(self.resources) && self.resources.exists(name, self.resources[name] > 0))",
            holds=lambda bundle: (
                bundle.cpu is not None
                or bundle.memory is not None
                or bundle.gpu_memory is not None
                or any(
                    (bundle.gpu_total, bundle.size, bundle.gpu, bundle.devices, *bundle.resources.values())
                )
            ),
        ),
        Rule(
            "resources",
            f"{_WHOLE_GPU} cannot be set together with gpu or gpuTotal; keep one",
            cel=f"!has(self.resources) || !('{_WHOLE_GPU}' in self.resources)"
            " || !(has(self.gpuTotal) || (has(self.gpu) && self.gpu > 0.0))",
            holds=lambda bundle: _WHOLE_GPU not in bundle.resources or not (bundle.gpu or bundle.gpu_total),
        ),
        Rule(
            "gpuMemory",
            f"asks for a GPU, so it cannot be set together with gpu: 0 or with {_WHOLE_GPU} in resources",
            cel="!has(dyn(self).gpuMemory) || !((has(self.gpu) && self.gpu == 0.0)"
            f" || (has(self.resources) && '{_WHOLE_GPU}' in self.resources))",
            holds=lambda bundle: (
                bundle.gpu_memory is None or not (bundle.gpu == 0 or _WHOLE_GPU in bundle.resources)
            ),
        ),
        Rule(
            "minCount",
            "must not be above count",
            cel="!has(self.minCount) || self.minCount <= self.count",
            holds=lambda bundle: bundle.min_count is None or bundle.min_count <= bundle.count,
        ),
        Rule(
            "gpuTotal",
            "decides the pods and their GPUs, so it cannot be set together with gpu, count or minCount",
            cel="!has(self.gpuTotal) || (!has(self.gpu) && self.count == 1 && !has(self.minCount))",
            holds=lambda bundle: (
                bundle.gpu_total is None
                or (bundle.gpu is None and bundle.count == 1 and bundle.min_count is None)
            ),
        ),
    )
