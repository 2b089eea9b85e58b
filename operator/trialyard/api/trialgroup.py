"""A TrialGroup: the bundles of one trial, started all together or not at all."""

from collections.abc import Iterator
from enum import StrEnum
from posixpath import normpath
from typing import Annotated, ClassVar, Literal

from pydantic import ConfigDict, Field

from trialyard.api.base import Json, Model
from trialyard.api.bundles import Arguments, Bundle, Env, EnvVar, Image
from trialyard.api.code import Code
from trialyard.api.fields import (
    MAX_BUNDLES,
    MAX_COUNT,
    MAX_FILES_BYTES,
    MAX_PODS,
    Duration,
    LabelKey,
    Matches,
    Name,
    ObjectName,
    Point,
    ShapedLike,
    Spellings,
)
from trialyard.api.names import GROUP
from trialyard.api.rules import Checked, FieldPath, NoneOf, PythonOnly, Rule, Violation, above_zero, repeated
from trialyard.api.status import TrialGroupStatus
from trialyard.api.steering import GrowMemory

__all__ = [
    "HOSTNAME_LABEL",
    "Bundle",
    "EnvVar",
    "Storage",
    "Strategy",
    "TrialGroup",
    "TrialGroupSpec",
    "TrialTemplate",
    "spelled",
]

HOSTNAME_LABEL = "kubernetes.io/hostname"


class Strategy(StrEnum):
    PACK = "Pack"
    SPREAD = "Spread"
    STRICT_PACK = "StrictPack"
    STRICT_SPREAD = "StrictSpread"


def spelled(*strategies: Strategy) -> Spellings:
    """Each by its value, and by its member's name, which is how Ray spells it."""
    return Spellings({s.value: s for s in strategies} | {s.name: s for s in strategies})


_URL_PART = r"[^/.@:?#*\[\]\\\s][^/@:?#*\[\]\\\s]*"
StoreUrl = Annotated[
    str,
    Field(max_length=512),
    Matches(
        f"^(file:///|[a-z][a-z0-9]*://){_URL_PART}(/{_URL_PART})*/?$",
        "must look like s3://bucket/prefix, with no user, password, port, query or wildcard; "
        "credentials and the endpoint go into the pod's variables",
        in_cel=True,
    ),
]


class Storage(Checked):
    claim_name: ObjectName | None = None
    """A PersistentVolumeClaim in the same namespace. A ReadWriteOnce one confines all trials to a node."""
    url: StoreUrl | None = None
    """In place of claimName, a bucket such as `s3://bucket/prefix`. It needs the SDK, and fsspec's back
    end in the image. The pods' own credentials are used."""
    mount_path: Annotated[
        str,
        Field(max_length=1024),
        Matches("^/+[^/:][^:]*$", "must be an absolute path below /, with no ':'"),
    ] = "/mnt/trialyard"
    """Where the pods see the volume. With `url`, where they keep what is on its way to or from it."""
    keep: Literal["best", "all", "none"] = "best"
    """Whose last checkpoint outlives the job: the best trial's, every trial's or nobody's."""

    rules = (
        Rule(
            "",
            "takes one of claimName and url",
            cel="has(self.claimName) != has(self.url)",
            holds=lambda storage: (storage.claim_name is None) != (storage.url is None),
        ),
    )


class _Open(Checked):
    """Checks the fields that it names. The rest are the pod's, and the API server judges them there."""

    model_config = ConfigDict(extra="allow", validate_by_name=False)


class PodMetadata(_Open):
    labels: dict[str, str] = Field(default_factory=dict, max_length=256)
    """Labels for the pods."""

    rules = (
        NoneOf(
            "labels",
            f"%s cannot be set: labels under {GROUP}/ belong to Trialyard",
            cel=f"(has(self.labels) ? self.labels.filter(key, key.startsWith('{GROUP}/')) : [])",
            offenders=lambda metadata: (
                ((key,), key) for key in metadata.labels if key.startswith(f"{GROUP}/")
            ),
        ),
    )


class PodSpec(_Open):
    node_name: str | None = None
    """Never allowed: it would bypass the scheduler. Use nodeSelector or affinity."""

    rules = (
        Rule(
            "nodeName",
            "cannot be set, since it bypasses the scheduler; use nodeSelector or affinity",
            cel="!has(self.nodeName)",
            holds=lambda spec: spec.node_name is None,
        ),
    )


class PodTemplate(_Open):
    metadata: PodMetadata | None = None
    """Labels and annotations for the pods."""
    spec: PodSpec | None = None
    """Any fields of a pod's spec. A container named `trial` is merged with the one that runs the program."""

    rules = (
        Rule(
            "",
            "holds only metadata and spec; volumes, tolerations and the like go under spec",
            cel="size(dyn(self)) == (has(self.metadata) ? 1 : 0) + (has(self.spec) ? 1 : 0)",
            holds=lambda template: not template.model_extra,
        ),
    )


def _taken_default_names(template: "TrialTemplate") -> Iterator[tuple[FieldPath, str]]:
    defaults = {template.bundle_name(i) for i, bundle in enumerate(template.bundles) if bundle.name is None}
    return (
        ((i, "name"), bundle.name) for i, bundle in enumerate(template.bundles) if bundle.name in defaults
    )


def _bad_file_paths(template: "TrialTemplate") -> Iterator[Violation]:
    for path in template.files:
        if not path.startswith("/") or path != normpath(path) or path in ("/", "//") or ":" in path:
            yield (
                ("files", path),
                "must be a file's absolute path, such as /etc/train/config.yaml, with no ':'",
            )
        elif any(other.startswith(f"{path}/") for other in template.files):
            yield ("files", path), "is a folder of another file"


class TrialTemplate(Checked):
    image: Image | None = None
    """The container image, passed on unchanged. Required unless every bundle has its own."""
    command: Arguments | None = None
    """The program, as on a container. `${params.NAME}` is replaced by the parameter's value."""
    args: Arguments | None = None
    """Its arguments, as on a container. One that names an inactive parameter is left out."""
    pass_params: Literal["flags", "hydra"] | None = None
    """Appends every active parameter to the arguments, as `--lr=0.1` or as Hydra's `lr=0.1`."""
    files: dict[str, Annotated[str, Field(max_length=MAX_FILES_BYTES)]] = Field(
        default_factory=dict, max_length=32
    )
    """Text files in the container, by absolute path, with `${params.NAME}` replaced."""
    env: Env = Field(default_factory=list)
    """Its environment, as on a container. A variable that names an inactive parameter is left out."""
    strategy: Annotated[Strategy, spelled(*Strategy)] = Strategy.PACK
    """How this trial's pods lie among each other. Pack and Spread are preferences. StrictPack puts all in
    one domain, and StrictSpread each in its own. Ray's spellings, such as STRICT_PACK, mean the same."""
    topology_key: LabelKey = HOSTNAME_LABEL
    """The node label whose values are the domains of `strategy`."""
    bundles: list[Bundle] = Field(min_length=1, max_length=MAX_BUNDLES)
    """The trial's pods, which start all together or not at all. At most 1,024 pods in all."""
    storage: Storage | None = None
    """A shared volume for checkpoints and for each trial's own folder."""
    code: Code | None = None
    """The folder that is the program's working directory. `trialyard run --code` sets this."""
    pool: Name = "default"
    """The pool of nodes to run in, from the operator's configuration."""
    priority: int = Field(default=0, ge=-MAX_COUNT, le=MAX_COUNT)
    """Higher is served first, up to the pool's maxPriority."""
    retries: int = Field(default=0, ge=0, le=1000)
    """How often to start again after the program's own failure. An eviction or a lost node is free."""
    skip_exit_code: int | None = Field(default=None, ge=1, le=255)
    """A program that exits with this code ends its trial as Stopped, reason Skipped, with no value."""
    grow_memory: GrowMemory | None = None
    """Starts a trial again with more memory after OOMKilled, which spends no retry."""
    timeout: Duration | None = None
    """Stops the trial after this much running time, such as `2h`. One that has reported no value fails."""
    report_timeout: Duration | None = None
    """Fails an attempt after this long without a report, which spends a retry."""
    pod_template: Annotated[Json, ShapedLike(PodTemplate)] | None = None
    """A pod template for all else: volumes, tolerations, sidecars, a service account."""

    changeable: ClassVar[tuple[str, ...]] = ("priority", "timeout", "reportTimeout")
    rules = (
        Rule(
            "image",
            "is required, here or on every bundle",
            cel="has(self.image) || self.bundles.all(b, has(b.image))",
            holds=lambda trial: trial.image or all(bundle.image for bundle in trial.bundles),
        ),
        Rule(
            "bundles",
            f"a trial has at most {MAX_PODS} pods",
            cel=f"self.bundles.map(b, b.count).sum() <= {MAX_PODS}",
            holds=lambda trial: sum(bundle.count for bundle in trial.bundles) <= MAX_PODS,
        ),
        Rule(
            "bundles",
            "at least one must not be a service, or the trial would never end",
            cel="self.bundles.exists(b, !b.service)",
            holds=lambda trial: not all(bundle.service for bundle in trial.bundles),
        ),
        NoneOf(
            "bundles",
            "the name %s is used twice",
            cel="self.bundles.map(b, has(b.name)"
            " && !self.bundles.exists_one(c, has(c.name) && c.name == b.name), b.name)",
            offenders=lambda trial: repeated(bundle.name for bundle in trial.bundles),
        ),
        NoneOf(
            "bundles",
            "the name %s is taken: a bundle without a name is called after its position",
            cel="self.bundles.map(b, has(b.name) && b.name.matches('^bundle-[1-9]?[0-9]$')"
            " && int(b.name.substring(7)) < size(self.bundles)"
            " && !has(self.bundles[int(b.name.substring(7))].name), b.name)",
            offenders=_taken_default_names,
        ),
        Rule(
            "storage",
            "is required with code.file, which lies on it",
            cel="has(self.storage) || !has(self.code) || !has(self.code.file)",
            holds=lambda trial: trial.storage or not (trial.code and trial.code.file),
        ),
        PythonOnly(_bad_file_paths),
        above_zero("timeout"),
        above_zero("reportTimeout"),
    )

    def bundle_name(self, index: int) -> str:
        return self.bundles[index].name or f"bundle-{index}"


class TrialGroupSpec(TrialTemplate):
    params: Point = Field(default_factory=dict)
    """The trial's parameters: strings, numbers, booleans, lists, maps or null."""
    stop: bool = False
    """Set it to end the trial as Stopped."""

    changeable = ("stop", *TrialTemplate.changeable)


class TrialGroup(Model):
    """The pods of one trial, started all together or not at all. A TuningJob creates one for each trial;
    applied alone, it runs plain or distributed training."""

    api_version: Literal["trialyard.dev/v1"] = "trialyard.dev/v1"
    kind: Literal["TrialGroup"] = "TrialGroup"
    metadata: Json
    spec: TrialGroupSpec
    """What to run, and on what."""
    status: TrialGroupStatus | None = None
    """What has happened, written by the operator."""
