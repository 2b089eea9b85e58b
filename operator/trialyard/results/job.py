"""A job and its trials, as the commands read them."""

import heapq
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from pydantic import ValidationError

from trialyard.api.base import Json, Params
from trialyard.api.names import CONFIRMS_LABEL, FIRST_RERUN, ID_ANNOTATION, rerun_place
from trialyard.api.nulls import spec_with_nulls
from trialyard.api.problems import explain
from trialyard.api.status import (
    Best,
    Condition,
    ConfirmedPoint,
    Result,
    TrialGroupStatus,
    TrialPhase,
    TuningJobStatus,
)
from trialyard.api.times import epoch
from trialyard.api.tuningjob import TuningJobSpec
from trialyard.model import conditions, ranking
from trialyard.results.env_values import Redactor
from trialyard.tuning.search.added import split_added

# Most of a stored trial's size, and of no use to a table.
_BULKY = ("history", "rungs", "lineage", "logTail", "conditions")


class ReadError(Exception):
    """The message is for the user."""


def id_of(stored: Json) -> str:
    """What names and seeds come from. Unlike the UID, it survives a restore from a backup."""
    metadata, status = stored["metadata"], stored.get("status") or {}
    return str(status.get("id") or (metadata.get("annotations") or {}).get(ID_ANNOTATION) or metadata["uid"])


def number_in(trial_name: str) -> int:
    suffix = trial_name.rpartition("-")[2]
    return int(suffix) if suffix.isdecimal() else 0


@dataclass(frozen=True, slots=True)
class Trial:
    name: str
    owner_uid: str | None
    job_id: str | None
    first_params: Params
    status: TrialGroupStatus
    # Its TrialGroup, less the job's template. Only of one that was read whole.
    stored: Json | None = None
    # Under `confirm`, the trial whose point it runs again.
    confirms: str | None = None

    @classmethod
    def read(cls, stored: Json, *, whole: bool = True) -> "Trial":
        status = stored.get("status") or {}
        if not whole:
            status = {key: value for key, value in status.items() if key not in _BULKY}
            status["attempts"] = status.get("attempts", [])[-1:]
        owners = stored["metadata"].get("ownerReferences") or [{}]
        return cls(
            stored["metadata"]["name"],
            owners[0].get("uid"),
            (stored["metadata"].get("annotations") or {}).get(ID_ANNOTATION),
            stored["spec"].get("params") or {},
            TrialGroupStatus.model_validate(status),
            stored=_without_template(stored) if whole else None,
            confirms=(stored["metadata"].get("labels") or {}).get(CONFIRMS_LABEL),
        )

    @property
    def number(self) -> int:
        return number_in(self.name)

    @property
    def is_rerun(self) -> bool:
        return self.number >= FIRST_RERUN

    @property
    def params(self) -> Params:
        """The parameters that gave its value. Under PBT they change as it trains."""
        result = ranking.result_of(self.status)
        return (result and result.params) or self.status.params or self.first_params

    def seconds_run(self, now: float) -> float:
        last = self.status.attempts[-1] if self.status.attempts else None
        ongoing = now - epoch(last.started_at) if last and last.started_at and not last.ended_at else 0
        return self.status.running_seconds + max(0, ongoing)


@dataclass(frozen=True, slots=True)
class Job:
    name: str
    namespace: str
    uid: str
    id: str
    created: float
    generation: int
    spec: TuningJobSpec
    status: TuningJobStatus
    stored_status: Json
    redactor: Redactor
    stored: Json
    # Only of a folder of release 0.1, whose spec is pieced together from its results: its best.json.
    saved_best: Json | None = None

    @classmethod
    def read(cls, stored: Json) -> "Job":
        metadata, status = stored["metadata"], stored.get("status") or {}
        try:
            spec = TuningJobSpec.model_validate(
                split_added(spec_with_nulls(stored), status.get("startingPoints"))[0], extra="ignore"
            )
        except ValidationError as error:
            # The API server takes a few specs that cannot work, and the operator then fails the job.
            cause = explain(error, TuningJobSpec, ("spec",))
            raise ReadError(f"TuningJob {metadata['name']!r} cannot run: {cause}") from error
        redactor = Redactor(spec.trial_template)
        status = redactor.status(_with_typed_params(status, spec))
        return cls(
            metadata["name"],
            metadata["namespace"],
            metadata["uid"],
            id_of(stored),
            epoch(metadata["creationTimestamp"]),
            metadata["generation"],
            spec,
            TuningJobStatus.model_validate(status),
            status,
            redactor,
            stored,
        )

    @property
    def ended(self) -> bool:
        """A finished job whose maxTrials was just raised has not: its status is about to change."""
        retries = len(self.spec.retry) > (self.status.retried or 0) and not self.spec.stop
        return (
            self.status.phase.ended
            and (self.status.observed_generation or 0) >= self.generation
            and not retries
        )

    @property
    def spec_known(self) -> bool:
        return self.saved_best is None

    @property
    def metric(self) -> str:
        return self.spec.objective.metric

    @property
    def parameter_names(self) -> list[str]:
        return [parameter.name for parameter in self.spec.parameters]

    @property
    def true_conditions(self) -> list[Condition]:
        return [condition for condition in self.status.conditions if condition.status == "True"]

    @property
    def warnings(self) -> list[Condition]:
        return conditions.warnings(self.status.conditions)

    def owns(self, trial: Trial) -> bool:
        """A deleted job of the same name may have left trials with the same label."""
        return trial.owner_uid == self.uid or trial.job_id == self.id

    def breaches(self, trial: Trial) -> str | None:
        """The constraints that it breaks, in words."""
        return ranking.breaches(ranking.result_of(trial.status), self.spec.objective) or None

    def cost(self, value: float) -> float:
        """Lower is better, whatever the mode."""
        return -value if self.spec.objective.mode == "max" else value

    def sort_key(self, trial: Trial) -> tuple[int, bool, bool, tuple[float, ...], int]:
        """The status's best and the confirmed points first; reruns, and values that do not count, last."""
        first = [each.trial for each in (self.status.best, *self._confirmed) if each]
        place = first.index(trial.name) if trial.name in first else len(first)
        key = ranking.sort_key(trial.status, self.spec.objective)
        return place, key is None, trial.is_rerun, key or (), trial.number

    @property
    def _confirmed(self) -> list[Best]:
        return [each for each in self.status.top if each.confirmed]

    def with_values(self, trials: Iterable[Trial]) -> list[tuple[Trial, float]]:
        """Those whose value counts."""
        counted = (each for each in trials if ranking.sort_key(each.status, self.spec.objective) is not None)
        return [(trial, trial.status.value) for trial in counted if trial.status.value is not None]

    def with_deleted(self, trials: Collection[Trial]) -> list[Trial]:
        """Adds the best trials that only the job's status still records."""
        present = {trial.name for trial in trials}
        recorded = {each.trial: each for each in (self.status.best, *self.status.top) if each}
        return [*trials, *(self._recorded(each) for name, each in recorded.items() if name not in present)]

    def deleted(self, trials: Iterable[Trial]) -> int:
        """How many ended trials have no TrialGroup any more."""
        return max(0, self.status.done - sum(trial.status.phase.ended for trial in trials))

    def top_trials(self, trials: Collection[Trial], count: int) -> list[Trial]:
        """Each point once."""
        standing = {each.trial for each in self._confirmed}
        replaced = {point.trial for point in map(self.confirmed_point, standing) if point}
        counted = (
            trial
            for trial, _ in self.with_values(self.with_deleted(trials))
            if trial.name in standing or not (trial.is_rerun or trial.name in replaced)
        )
        return heapq.nsmallest(count, counted, key=self.sort_key)

    def confirmed_point(self, trial_name: str) -> ConfirmedPoint | None:
        """The point that this trial found, or ran again."""
        points, number = (
            self.status.confirmation.points if self.status.confirmation else [],
            number_in(trial_name),
        )
        if number >= FIRST_RERUN:
            points = points[rerun_place(number)[0] :][:1]
        return next((each for each in points if number >= FIRST_RERUN or each.trial == trial_name), None)

    def _recorded(self, best: Best) -> Trial:
        ended = {
            TrialPhase.SUCCEEDED: self.status.succeeded_indexes,
            TrialPhase.FAILED: self.status.failed_indexes,
        }
        phases = (phase for phase, ranges in ended.items() if _in_ranges(number_in(best.trial), ranges))
        status = TrialGroupStatus(
            phase=next(phases, TrialPhase.STOPPED),
            reason=best.reason,
            step=best.step,
            value=best.value,
            metrics=best.metrics or {},
            checkpoint=best.checkpoint,
            last=Result(step=best.step or 0, value=best.value, metrics=best.metrics),
        )
        point = self.confirmed_point(best.trial)
        confirms = point.trial if point and point.trial != best.trial else None
        return Trial(best.trial, self.uid, self.id, best.params, status, confirms=confirms)

    def ordered(self, params: Params) -> Params:
        return _as_given(params, self.spec)

    @property
    def method(self) -> str:
        if not self.spec_known:
            return "a search that is not on record"
        scheduler = self.spec.scheduler
        asha = "promotion ASHA" if scheduler.asha and scheduler.asha.promotion else "ASHA"
        rules = ((scheduler.asha, asha), (scheduler.median, "the median rule"), (scheduler.pbt, "PBT"))
        algorithm = self.spec.search.algorithm
        search = {"tpe": "TPE", "cmaes": "CMA-ES", "sobol": "Sobol"}.get(algorithm, algorithm)
        return " with ".join([f"{search} search", *(name for rule, name in rules if rule)])


def _without_template(group: Json) -> Json:
    metadata = {key: value for key, value in group["metadata"].items() if key != "managedFields"}
    spec = {key: value for key, value in group["spec"].items() if key in ("params", "stop")}
    return group | {"metadata": metadata, "spec": spec}


def _in_ranges(number: int, ranges: str | None) -> bool:
    """Ranges as on a batch Job: `0,3-5`."""
    bounds = (part.split("-") for part in (ranges or "").split(",") if part)
    return any(int(ends[0]) <= number <= int(ends[-1]) for ends in bounds)


def _as_given(params: Params, spec: TuningJobSpec) -> Params:
    """As the program got them. The API server sorts them by name, and gives 1.0 back as 1."""
    return {each.name: each.typed(params[each.name]) for each in spec.parameters if each.name in params}


def _with_typed_params(status: Json, spec: TuningJobSpec) -> Json:
    def typed(best: Json) -> Json:
        return best | {"params": _as_given(best["params"], spec)}

    best = {"best": typed(status["best"])} if status.get("best") else {}
    return status | best | {key: [*map(typed, status[key])] for key in ("top", "front") if status.get(key)}
