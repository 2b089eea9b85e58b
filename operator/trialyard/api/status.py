"""What the operator writes. It is also all that the operator has to go on after a restart."""

from enum import StrEnum
from typing import Literal

from pydantic import Field

from trialyard.api.base import Params, StatusModel
from trialyard.api.reasons import WaitReason

# Steps may be fractional; a whole one stays an integer, in JSON too.
Step = int | float


class TrialPhase(StrEnum):
    PENDING = "Pending"
    RUNNING = "Running"
    PAUSED = "Paused"
    SUCCEEDED = "Succeeded"
    STOPPED = "Stopped"
    FAILED = "Failed"

    @property
    def ended(self) -> bool:
        return self in (TrialPhase.SUCCEEDED, TrialPhase.STOPPED, TrialPhase.FAILED)


class JobPhase(StrEnum):
    PENDING = "Pending"
    RUNNING = "Running"
    SUSPENDED = "Suspended"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"

    @property
    def ended(self) -> bool:
        return self in (JobPhase.SUCCEEDED, JobPhase.FAILED)


class Condition(StatusModel):
    type: str
    """A batch Job's Complete, Failed, Suspended, SuccessCriteriaMet or FailureTarget; else a warning."""
    status: Literal["True", "False"]
    """Whether the condition holds."""
    reason: str
    """The cause, in one word."""
    message: str = ""
    """The cause, in full."""
    last_transition_time: str
    """When the status last changed."""


class NodeGroup(StatusModel):
    count: int
    """How many nodes are alike in this way."""
    examples: list[str] = Field(default_factory=list)
    """The names of a few of them."""
    free: str = ""
    """What each has free of the resources that the trial needs."""
    lacks: str = ""
    """What keeps the trial off them."""


class Waiting(StatusModel):
    reason: WaitReason
    """Why trials wait."""
    message: str
    """The numbers behind the reason, and what would change the answer."""
    nodes: list[NodeGroup] = Field(default_factory=list)
    """The pool's nodes, alike ones folded together into a bounded number of rows."""


class Checkpoint(StatusModel):
    path: str
    """The folder, as the trial's pods see it."""
    step: Step
    """The steps done when it was saved."""


class Point(StatusModel):
    step: Step
    """The step of the report."""
    value: float | None = None
    """The objective. Absent where it was NaN or infinite."""
    decision: str | None = None
    """What the scheduler decided on this report: continue, stop, pause or exploit."""
    metrics: dict[str, float] | None = None
    """The metrics that `curves` names, at this step."""


class Rung(StatusModel):
    step: Step
    """The step at which the scheduler compares trials."""
    value: float | None = None
    """The value that the trial entered with. Absent where it was NaN or infinite."""
    reported_at: Step | None = None
    """The step of that value, where it is a later one."""
    broken: bool | None = None
    """Whether the trial broke a constraint then."""
    attempt: int | None = None
    """Under `auto`, which measures what a pause costs: the attempt that got there."""
    seconds: float | None = None
    """How long after that attempt was placed."""
    save_seconds: float | None = None
    """How much of that went to the checkpoint of this step."""


class Exploit(StatusModel):
    step: Step
    """The step of the donor's checkpoint, from which this member went on."""
    donor: str
    """The trial whose checkpoint was taken."""
    params: Params
    """The parameters after exploring."""
    donor_exploits: int = 0
    """How many exploits the donor had been through when it saved that checkpoint."""
    left_at: Step | None = None
    """The step that this member had reached."""
    left_value: float | None = None
    """The value that it was replaced for."""
    time: str | None = None
    """When it happened."""


class Result(StatusModel):
    step: Step
    """The step of the report."""
    value: float
    """Its value."""
    metrics: dict[str, float] | None = None
    """The other metrics of that step. One of `constraints` or `others` that the step lacks has its latest
    earlier value, or else its first later one."""
    not_finite: list[str] | None = None
    """Those of `constraints` and `others` that were NaN or infinite."""
    exploits: int = 0
    """How many exploits the trial had been through by then."""
    params: Params | None = None
    """The parameters at the time, where PBT has changed them since the start."""
    checkpoint: Checkpoint | None = None
    """The checkpoint saved with it."""


class Member(StatusModel):
    name: str
    """The pod's name."""
    bundle: int = 0
    """The position of its bundle in spec.bundles."""
    index: int = 0
    """Its position among that bundle's pods."""
    node: str
    """The node planned for it."""


class ResourceSeconds(StatusModel):
    cpu_seconds: float = 0
    """The CPUs that pods requested, times how long they held them."""
    gpu_seconds: float = 0
    """The same for GPUs. A slice counts as its part of a device."""


class Usage(ResourceSeconds):
    failed: ResourceSeconds | None = None
    """The part spent in attempts that failed."""
    preempted: ResourceSeconds | None = None
    """The part spent in attempts that were preempted or evicted, whether or not they had saved."""
    preemptions: int | None = None
    """How often the pool took back the room of a trial or of an elastic pod."""
    time: str | None = None
    """When this was counted. While pods run, that is at most ten minutes ago."""
    cpu: float | None = None
    """The CPUs that were held then."""
    gpu: float | None = None
    """The GPUs that were held then."""


class AttemptRecord(StatusModel):
    attempt: int
    """The attempt's number."""
    nodes: list[str] = Field(default_factory=list)
    """Where it ran; the first few nodes of a large group."""
    queued_at: str | None = None
    """Since when the trial had waited for room."""
    placed_at: str
    """When room was booked for it."""
    started_at: str | None = None
    """When all of its pods had started."""
    ended_at: str | None = None
    """When it gave up its pods."""
    reason: str | None = None
    """Why it ended."""
    usage: ResourceSeconds | None = None
    """What its pods held."""


class Leaving(StatusModel):
    phase: TrialPhase
    """The phase that the trial takes once its pods have let go."""
    reason: str
    """The reason that it then shows."""
    message: str = ""
    """The message that it then shows."""
    since: str
    """When this was decided."""
    told: bool = False
    """Whether the SDK was told, so that the pods need no signal."""
    restart: bool | None = None
    """Whether the trial goes on from another checkpoint, so that it need not save."""
    grace_seconds: int | None = None
    """The pods' time to leave, where it is not their own."""


class Successor(StatusModel):
    trial: str
    """The trial that went on in the pod."""
    pod: str
    """The pod."""


class Cursor(StatusModel):
    turn: int = 0
    """Counts the times that the SDK was given this trial to train."""
    sequence: int = 0
    """The number of the last SDK report heard in this turn."""
    log_time: str | None = None
    """The timestamp of the last log line read."""
    log_lines: int = 0
    """How many lines with that timestamp were read."""
    numbered: bool = False
    """Whether the log's reports have carried steps."""
    log_state: str | None = None
    """What the log's reader needs to go on after the last report."""
    reported: bool = False
    """Whether this attempt, or with the SDK this turn, has reported the objective."""
    end_missing: bool | None = None
    """Whether the end of the attempt's log could not be read."""


class TrialGroupStatus(StatusModel):
    phase: TrialPhase = TrialPhase.PENDING
    """Where the trial is in its life."""
    reason: str | None = None
    """Why it waits, why it is being stopped, or why it ended."""
    message: str | None = None
    """The reason in full."""
    waiting: Waiting | None = None
    """Why a TrialGroup applied alone waits, node by node. For a job's trial, see the job."""
    attempt: int = 0
    """How many times its pods were started."""
    nodes: list[str] = Field(default_factory=list)
    """The nodes of the latest attempt."""
    step: Step | None = None
    """The latest step reported."""
    total_steps: Step | None = None
    """The steps that it has trained in all attempts, those trained twice included."""
    value: float | None = None
    """The objective: its last or its best value, as objective.summary says."""
    metrics: dict[str, float] = Field(default_factory=dict)
    """The last value of each other metric, up to 32."""
    not_finite: list[str] | None = None
    """The metrics of `constraints` and `others` whose last value was NaN or infinite."""
    params: Params | None = None
    """The parameters as they are now; PBT changes them."""
    history: list[Point] = Field(default_factory=list)
    """Every point that a decision rested on; the rest thinned to a bound."""
    curves: list[str] | None = None
    """The other metrics that history keeps, up to four: those that the objective names, then the first
    to be reported."""
    thinned: bool | None = None
    """Whether points were left out of history."""
    reports: int = 0
    """How many reports were heard, thinned ones included."""
    last_report_time: str | None = None
    """When the latest was heard."""
    skipped_reports: int = 0
    """How many reports or log lines were skipped for being over 64 KiB."""
    rungs: list[Rung] = Field(default_factory=list)
    """The values by which the scheduler compares this trial with others."""
    lineage: list[Exploit] = Field(default_factory=list)
    """The times that PBT replaced this member, oldest first."""
    exploits: int = 0
    """How many times PBT replaced it. A very long lineage loses its oldest entries."""
    peak: Result | None = None
    """The best report, under objective.summary: best."""
    earlier_peak: Result | None = None
    """The one before it, while a constraint's metric may yet be reported for the peak's step."""
    last: Result | None = None
    """The latest report of the objective, under objective.summary: last."""
    percent: bool | None = None
    """Whether the log gives the objective as a percentage."""
    checkpoint: Checkpoint | None = None
    """The checkpoint that the trial would resume from. Once it has ended, storage.keep applies."""
    restored_from: Checkpoint | None = None
    """The checkpoint that the running program started from."""
    pods: list[Member] = Field(default_factory=list)
    """The pods that the trial holds now."""
    pods_created: int = 0
    """How many pods this attempt has had."""
    attempts: list[AttemptRecord] = Field(default_factory=list)
    """The latest attempts, up to 32."""
    leaving: Leaving | None = None
    """Set while the attempt is being ended."""
    successor: Successor | None = None
    """Who got this trial's warm pod. It stands here so that a hand-over takes one write, not two."""
    failures: int = 0
    """How many retries the program has spent."""
    retry: int | None = None
    """The entry of its job's spec.retry, from 1, that last ran it again."""
    memory: dict[str, str] | None = None
    """By bundle, the memory that growMemory or a retry has given its pods."""
    failed_starts: int = 0
    """How many starts in a row have failed."""
    running_seconds: float = 0
    """The running time of the attempts that have ended."""
    usage: Usage | None = None
    """What its pods have held, in all attempts."""
    sdk: bool = False
    """Whether the program reports through the SDK."""
    cursor: Cursor = Field(default_factory=Cursor)
    """How far the attempt's reports have been heard, so that none counts twice."""
    exit_code: int | None = None
    """The exit code that last failed an attempt."""
    log_tail: str | None = None
    """The last lines of the log, kept once the pod is gone."""
    log_pod: str | None = None
    """The pod whose log has the last attempt's output, if the SDK keeps none. Those of the ten best trials
    and of the ten latest failures stay."""
    log_path: str | None = None
    """The file on the shared volume in which the SDK keeps the trial's whole output."""
    start_time: str | None = None
    """When the trial first ran."""
    completion_time: str | None = None
    """When it ended."""
    conditions: list[Condition] = Field(default_factory=list)
    """Complete or Failed, once it has ended; a stopped trial is Complete. And ReportsMissing, a warning."""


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
    """What must be raised to reopen a job that has maxTotalSteps or `confirm`."""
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
