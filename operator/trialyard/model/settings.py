"""What may change under running trials: their priority and timeouts, and their pool's bounds on those."""

from dataclasses import replace

from pydantic.alias_generators import to_snake

from trialyard.api.base import Json
from trialyard.api.config import Pool
from trialyard.api.trialgroup import TrialTemplate
from trialyard.api.units import seconds
from trialyard.model.events import Then, WorkloadEvent
from trialyard.model.job import Job
from trialyard.model.trial import Notice, Stage, Trial
from trialyard.model.workload import Workload

_FIELDS = {field: to_snake(field) for field in TrialTemplate.changeable}


class TemplateChanged(WorkloadEvent):
    template: TrialTemplate

    def change(self, workload: Workload, now: float) -> None:
        values = {name: getattr(self.template, name) for name in _FIELDS.values()}
        if all(getattr(workload.template, name) == value for name, value in values.items()):
            return
        workload.template = workload.template.model_copy(update=values)
        workload.definition = replace(workload.definition, template=workload.template)
        # Its shape holds the priority, and finding it anew checks all three against the pool.
        workload.shape_version, workload.changes.check_workload = None, True
        if isinstance(workload, Job):
            written = workload.written_template | {field: values[name] for field, name in _FIELDS.items()}
            workload.written_template = {key: value for key, value in written.items() if value is not None}


class GroupEdited(WorkloadEvent):
    """A TrialGroup whose spec has been changed was seen, perhaps not for the first time."""

    trial: Trial
    spec: Json

    def change(self, workload: Workload, now: float) -> Then:
        values = {name: self.spec.get(field) for field, name in _FIELDS.items()}
        edited = workload.template.model_copy(update=values | {"priority": values["priority"] or 0})
        if not isinstance(workload, Job):
            yield TemplateChanged(edited)
        elif edited != workload.template and not self.spec.get("stop") and not self.trial.edit_refused:
            self.trial.edit_refused = workload.changes.check_workload = True
            message = f"the change to {self.trial.name} has no effect; change the job's trialTemplate"
            workload.notices.append(Notice("ChangeIgnored", message, warning=True))


class PoolRead(WorkloadEvent):
    pool: Pool

    def change(self, workload: Workload, now: float) -> None:
        timeouts = (
            _shorter(workload.template.timeout, self.pool.max_trial_timeout),
            _shorter(workload.template.report_timeout, self.pool.max_report_timeout),
        )
        if timeouts != (workload.timeout, workload.report_timeout):
            workload.timeout, workload.report_timeout = timeouts
            workload.changes.moved += workload.among(Stage.RUNNING)


def _shorter(*durations: str | None) -> str | None:
    return min(filter(None, durations), key=seconds, default=None)
