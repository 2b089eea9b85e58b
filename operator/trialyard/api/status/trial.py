"""A TrialGroup's status."""

from enum import StrEnum

from pydantic import Field

from trialyard.api.base import Params, StatusModel
from trialyard.api.status.common import (
    Checkpoint,
    Condition,
    ResourceSeconds,
    Step,
    Usage,
    Waiting,
)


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
