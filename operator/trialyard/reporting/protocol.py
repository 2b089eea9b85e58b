"""Version 1 of the SDK's protocol. Keys may be added to it; none may change its meaning or go."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from trialyard.api.base import Json, Model, Params
from trialyard.api.status import Step

MAX_BODY_BYTES = 1024 * 1024
LONG_POLL_SECONDS = 20.0

Action = Literal["continue", "stop", "pause"]
_MOST_STEPS = 2**53
_Step = Annotated[int, Field(ge=-_MOST_STEPS, le=_MOST_STEPS)] | Annotated[float, Field(allow_inf_nan=False)]
_Checkpoint = Annotated[str, Field(pattern=r"^a[0-9]{1,9}-t[0-9]{1,9}-[0-9]{1,15}$")]


class Refused(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Message(Model):
    model_config = ConfigDict(extra="ignore")

    def to_json(self) -> Json:
        return self.model_dump(mode="json")


class SdkReport(Message):
    seq: int = Field(ge=1)
    step: _Step
    metrics: dict[str, float] = Field(default_factory=dict)
    checkpoint: _Checkpoint | None = None
    save_seconds: float | None = Field(default=None, ge=0, le=1e9)
    skipped: bool = False
    verdict: Literal["continue"] | None = None


class Turn(Message):
    trial: str = Field(max_length=253)
    attempt: int
    turn: int
    reports: list[SdkReport] = Field(default_factory=list)


class Batch(Turn):
    waiting: bool = False
    keeps_verdicts: bool = False


class SdkError(Message):
    reason: Literal[
        "Error", "NoMetric", "NoCheckpoint", "StorageError", "StoreUnusable", "CheckpointMissing", "Skipped"
    ]
    message: str


class Finished(Turn):
    error: SdkError | None = None
    interrupted: bool = False
    log_tail: str | None = None
    checkpoint: _Checkpoint | None = None
    unread: list[str] | None = None

    @property
    def failed(self) -> bool:
        return self.error is not None and self.error.reason != "Skipped"


class NextRequest(Message):
    buckets: bool = False
    reusable: bool = False
    finished: Finished | None = None


class Receipt(Message):
    heard: int
    stored: int
    action: Action
    decide_at: Step | None
    keep: list[str] | None


class Idle(Message):
    action: Literal["wait", "exit"]


class Bounds(Message):
    metric: str
    min: float | None
    max: float | None


class Goal(Message):
    metric: str
    mode: str
    summary: str
    goal: float | None
    constraints: list[Bounds] = Field(default_factory=list)
    further_metrics: list[str] = Field(default_factory=list)


class Assignment(Message):
    action: Literal["train"] = "train"
    trial: str
    attempt: int
    turn: int
    params: Params
    seed: int
    objective: Goal | None
    max_steps: int | None
    start_step: Step
    params_changed: bool
    best: float | None
    # Of `constraints` and `others`, at the best report and at the latest. None is a value that is not finite.
    best_readings: dict[str, float | None] = Field(default_factory=dict)
    latest_readings: dict[str, float | None] = Field(default_factory=dict)
    decide_at: Step | None
    save_at_decision: bool
    may_pause: bool = False
    save_last: bool
    elastic: bool
    variables: dict[str, str]
    restore: str | None = None
    trial_dir: str | None = None
    checkpoint_dir: str | None = None
    log_file: str | None = None
