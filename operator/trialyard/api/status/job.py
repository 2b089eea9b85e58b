"""A TuningJob's status."""

from enum import StrEnum

from pydantic import Field

from trialyard.api.base import Params, StatusModel
from trialyard.api.status.common import (
    Checkpoint,
    Condition,
    Step,
    Usage,
    Waiting,
)


class JobPhase(StrEnum):
    PENDING = "Pending"
    RUNNING = "Running"
    SUSPENDED = "Suspended"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"

    @property
    def ended(self) -> bool:
        return self in (JobPhase.SUCCEEDED, JobPhase.FAILED)


class TrialCounts(StatusModel):
    pending: int = 0
    """Trials that would run now if there were room, whether or not their TrialGroup exists yet."""
    running: int = 0
    """Trials all of whose pods have started."""
    paused: int = 0
    """Trials that wait for the scheduler or for the job to resume, holding no pod."""
    succeeded: int = 0
    """Trials that ran to their end."""
    stopped: int = 0
    """Trials that were stopped early, or deleted before their end."""
    failed: int = 0
    """Trials that failed with no retry left."""


class Confirmed(StatusModel):
    mean: float
    """The mean of the objective over the seeds."""
    stddev: float | None = None
    """Their sample standard deviation. Absent for one seed."""
    seeds: int
    """How many seeds the mean is of."""
    failed: int | None = None
    """Under how many more the point failed, was not finite or broke a constraint."""


class Best(StatusModel):
    trial: str
    """The TrialGroup's name."""
    value: float
    """Its objective."""
    step: Step | None = None
    """The step of that value."""
    params: Params
    """Its parameters at that step."""
    metrics: dict[str, float] | None = None
    """Its other metrics at that step."""
    checkpoint: Checkpoint | None = None
    """Its checkpoint of that step, where it saved one and storage.keep keeps it."""
    reason: str | None = None
    """In `top`: why the trial ended."""
    confirmed: Confirmed | None = None
    """How its point did under the seeds of `confirm`."""


class FrontTrial(StatusModel):
    trial: str
    """The TrialGroup's name."""
    params: Params
    """Its parameters."""
    values: dict[str, float]
    """The objective and each of objective.others, by metric."""
    step: Step | None = None
    """The step of those values."""
    metrics: dict[str, float] | None = None
    """The metrics of objective.constraints."""
    checkpoint: Checkpoint | None = None
    """Its checkpoint of that step, where it saved one and storage.keep keeps it."""
    reason: str | None = None
    """Why the trial ended."""


class Rerun(StatusModel):
    seed: int
    """Which of the seeds it had, from 0."""
    value: float | None = None
    """Its objective, if it ran to its end and kept the constraints."""
    failed: bool | None = None
    """Whether it counts against the point. With neither this nor a value, the seed counts for no point."""


class ConfirmedPoint(Best):
    memory: dict[str, str] | None = None
    """By bundle, the memory that the trial had been given. Its reruns get the same."""
    reruns: list[Rerun] = Field(default_factory=list)
    """The reruns of this trial's point that have ended."""


class Confirmation(StatusModel):
    reason: str | None = None
    """Why the search ended. Absent while a reopened job searches again."""
    message: str | None = None
    """The reason in full."""
    points: list[ConfirmedPoint] = Field(default_factory=list)
    """The points that run again. The trials of the first are numbered from 20000, of the next from 20100."""


class EarlierJob(StatusModel):
    name: str
    """The job's name."""
    trials: int
    """How many of its trials were learned from."""
    best: Best | None = None
    """The best of them that keeps this job's constraints."""


class Learned(StatusModel):
    jobs: list[EarlierJob]
    """The jobs of search.learnFrom, as they were when they were read."""
    trials: str = ""
    """Their trials, as JSON, compressed with zlib, in base64."""


class DeletedTrials(StatusModel):
    count: int
    """How many TrialGroups were deleted."""
    total_steps: Step
    """The steps that they had trained."""


class Limits(StatusModel):
    trials: int
    """The most trials that the spec allowed."""
    total_steps: int | None = None
    """Its maxTotalSteps."""
    timeout: str | None = None
    """Its timeout."""


class Sweep(StatusModel):
    time: str
    """When the job had ended."""
    kept_trials: list[int] = Field(default_factory=list)
    """The numbers of the trials that kept a checkpoint."""


class Run(StatusModel):
    start_time: str
    """When the job started, or was resumed or reopened."""
    completion_time: str
    """When it then ended or was suspended."""


class TuningJobStatus(StatusModel):
    phase: JobPhase = JobPhase.PENDING
    """Where the job is in its life."""
    trials: TrialCounts = Field(default_factory=TrialCounts)
    """The trials, by phase."""
    done: int = 0
    """Trials that have succeeded, stopped or failed."""
    total: int | None = None
    """Trials in all: maxTrials, or fewer where the space has fewer points, and those of `confirm`. Absent
    while only a budget of steps or time bounds them."""
    total_steps: Step | None = None
    """The steps that the search's trials have trained, deleted trials and steps trained twice included."""
    deleted: DeletedTrials | None = None
    """The part of those that no TrialGroup shows any more."""
    ended_under: Limits | None = None
    """What must be raised to reopen the job, where `total` does not tell."""
    fits_at_once: int | None = None
    """How many of these trials the pool could hold, were it free of all trials."""
    waiting: Waiting | None = None
    """Why the pending trials wait."""
    note: str | None = None
    """What shapes the run: a population that takes turns, a claim that holds it to one node."""
    best: Best | None = None
    """The best trial so far. One that ran to its end goes before any other, and one whose program failed
    does not count."""
    top: list[Best] = Field(default_factory=list)
    """The best trials that have ended: up to five, or confirm.top if that is more."""
    front: list[FrontTrial] | None = None
    """With objective.others: up to 32 trials that nothing beats on all objectives, the best first."""
    confirmation: Confirmation | None = None
    """What `confirm` runs again, and how that has gone."""
    learned: Learned | None = None
    """What was read of the jobs in search.learnFrom. It outlives them."""
    succeeded_indexes: str | None = None
    """The numbers of the trials that succeeded, such as `0,3-5`."""
    stopped_indexes: str | None = None
    """The numbers of those that were stopped."""
    failed_indexes: str | None = None
    """The numbers of those that failed."""
    params_read: list[str] | None = None
    """The parameters that trials have read through the SDK."""
    usage: Usage | None = None
    """What its pods have held, warm ones and those of deleted trials too."""
    drawn: int = 0
    """Every trial numbered below this has been started, and is never drawn again."""
    starting_points: int | None = None
    """How many points search.startWith had when the job began."""
    added: list[int] | None = None
    """The numbers of the trials of the points that were appended since."""
    retried: int | None = None
    """How many entries of spec.retry have been carried out."""
    forgone: int | None = None
    """Trials that are left out: the job had ended early, and was reopened for a retry or a new point."""
    swept: bool = False
    """Whether the checkpoints that storage.keep does not name were removed after the job ended."""
    last_sweep: Sweep | None = None
    """Of a reopened job: which checkpoints were left after it last ended."""
    start_time: str | None = None
    """When the job started, or was last resumed or reopened. Its timeout counts from here."""
    completion_time: str | None = None
    """When it ended."""
    earlier_runs: list[Run] = Field(default_factory=list)
    """The times that it ran before it was resumed or reopened."""
    timeout_spent: float | None = None
    """The seconds of its timeout that were spent before that was raised."""
    id: str | None = None
    """What its trials' names, its seed and its folder come from: its first UID, also after a restore."""
    observed_uid: str | None = None
    """The UID of the object that this status was written for."""
    observed_generation: int | None = None
    """The generation of the spec that this status answers."""
    conditions: list[Condition] = Field(default_factory=list)
    """Complete, Failed and Suspended, as on a batch Job; and warnings about the result."""
