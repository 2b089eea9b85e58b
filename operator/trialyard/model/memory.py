"""A trial gets other memory than its template's: from `growMemory`, or from a retry."""

import math

from trialyard.api.fields import Quantity
from trialyard.api.limits import MIB
from trialyard.api.names import TRIAL_CONTAINER
from trialyard.api.units import parse_quantity
from trialyard.model.events import TrialEvent
from trialyard.model.pods import Pod
from trialyard.model.trial import Trial
from trialyard.placement.amounts import MEMORY


def grow(trial: Trial, pod: Pod) -> str | None:
    """After this pod has run out of memory. Returns what its bundle now gets, if that is more."""
    template, status = trial.workload.template, trial.status
    member = next((each for each in status.pods if each.name == pod.name), None)
    ended = pod.view and pod.view.exit
    if not (template.grow_memory and member and ended and ended.container == TRIAL_CONTAINER):
        return None
    name, shape = template.bundle_name(member.bundle), trial.workload.shape
    # A named size or a LimitRange may be what gives it its memory.
    admitted = shape and dict(shape.cuts[0][member.bundle].charge.limits).get(MEMORY)
    had = parse_quantity(
        (status.memory or {}).get(name) or template.bundles[member.bundle].memory or admitted or 0
    )
    most = parse_quantity(template.grow_memory.max)
    if not 0 < had < most:
        return None
    mebibytes = math.ceil(had * parse_quantity(template.grow_memory.factor) / MIB)
    grown = f"{mebibytes}Mi" if mebibytes % 1024 else f"{mebibytes // 1024}Gi"
    grown = grown if mebibytes * MIB < most else str(template.grow_memory.max)
    status.memory = (status.memory or {}) | {name: grown}
    return grown


class Resized(TrialEvent):
    """A retry gives its pods this memory."""

    memory: Quantity
    entry: int

    def applies(self) -> bool:
        return (self.trial.status.memory, self.trial.status.retry) != (self._by_bundle(), self.entry)

    def change(self, trial: Trial, now: float) -> None:
        trial.status.memory, trial.status.retry = self._by_bundle(), self.entry

    def _by_bundle(self) -> dict[str, str]:
        template = self.trial.workload.template
        ranked = (index for index, bundle in enumerate(template.bundles) if not bundle.service)
        return (self.trial.status.memory or {}) | {template.bundle_name(i): str(self.memory) for i in ranked}
