"""One attempt of one trial: all that its pods have in common."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from trialyard.api.base import Params
from trialyard.api.names import short_hash
from trialyard.api.status import Member, Step
from trialyard.manifests.definition import Definition
from trialyard.manifests.layout import Layout


@dataclass(frozen=True)
class Launch:
    definition: Definition
    trial: str
    trial_uid: str
    attempt: int
    params: Params
    seed: int
    members: Sequence[Member]
    start_step: Step = 0
    until_step: Step | None = None
    # Whether the program is to save at `until_step`.
    saves: bool = False
    # Absolute, as a status holds it.
    restore_dir: str | None = None
    # Whether to make sure first that the last attempt saved something.
    check_restore: bool = False
    # How long it has to save when it is evicted.
    grace_seconds: int = 30
    # How long its last pod may take to start.
    start_seconds: int = 600

    @property
    def checkpoint_dir(self) -> str | None:
        layout = Layout.of(self.definition)
        return layout.attempt_checkpoint(self.trial, self.attempt) if layout and self.saves else None

    @property
    def is_group(self) -> bool:
        return is_group(self.definition) or len(self.members) > 1

    @property
    def is_elastic(self) -> bool:
        return is_elastic(self.definition)

    @cached_property
    def service(self) -> str:
        return service_name(self.definition, self.trial, self.trial_uid)

    @cached_property
    def counts(self) -> list[int]:
        """Pods a bundle, with an elastic one at its full size."""
        return [
            bundle.count if bundle.gpu_total is None else sum(m.bundle == position for m in self.members)
            for position, bundle in enumerate(self.definition.template.bundles)
        ]

    def hostname(self, bundle: int, index: int) -> str:
        return f"{self.definition.template.bundle_name(bundle)}-{index}"

    def address(self, bundle: int, index: int) -> str:
        return f"{self.hostname(bundle, index)}.{self.service}.{self.definition.namespace}.svc"

    def rank(self, member: Member) -> int | None:
        bundles = self.definition.template.bundles
        if bundles[member.bundle].service:
            return None
        earlier = zip(bundles[: member.bundle], self.counts, strict=False)
        return sum(count for bundle, count in earlier if not bundle.service) + member.index


def is_group(definition: Definition) -> bool:
    """Whether a trial may have several pods."""
    first, *others = definition.template.bundles
    return bool(others) or first.count > 1 or first.gpu_total is not None


def is_elastic(definition: Definition) -> bool:
    return any(bundle.min_count is not None for bundle in definition.template.bundles)


def service_name(definition: Definition, trial: str, trial_uid: str) -> str:
    """It holds a hash of the owner's id, so it cannot be a Service of the user's or of an earlier owner."""
    name = trial if definition.job_name else definition.stem
    if name[0].isalpha() and "." not in name:
        return name
    return f"t-{name.replace('.', '-')[:55].rstrip('-')}-{short_hash(trial_uid)}"
