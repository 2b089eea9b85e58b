"""How one trial's pods differ from its template's, so that a job's trials may have several shapes."""

from dataclasses import dataclass

from trialyard.api.status import TrialGroupStatus
from trialyard.api.trialgroup import TrialTemplate


@dataclass(frozen=True, slots=True)
class Variant:
    # As (bundle, quantity).
    memory: tuple[tuple[str, str], ...] = ()

    @classmethod
    def of(cls, status: TrialGroupStatus) -> "Variant | None":
        """None for a trial that is as its template says."""
        return cls(tuple(sorted(status.memory.items()))) if status.memory else None

    def applied_to(self, template: TrialTemplate) -> TrialTemplate:
        memory = dict(self.memory)
        bundles = [
            bundle.model_copy(update={"memory": memory.get(template.bundle_name(index), bundle.memory)})
            for index, bundle in enumerate(template.bundles)
        ]
        return template.model_copy(update={"bundles": bundles})
