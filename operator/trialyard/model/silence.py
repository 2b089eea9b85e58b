"""A running trial that has stopped reporting. It is only pointed out: ending it is for `reportTimeout`."""

from collections.abc import Iterator

from trialyard.api.reasons import SILENT
from trialyard.api.times import epoch, stamp
from trialyard.model.clock import Clock
from trialyard.model.events import TrialEvent
from trialyard.model.trial import Stage, Trial
from trialyard.model.workload import Workload

_TIMES_USUAL, _LEAST_SECONDS = 10, 60.0


class FellSilent(TrialEvent):
    """It has reported nothing for ten times its usual time between reports, and at least a minute."""

    usual: float

    def change(self, trial: Trial, now: float) -> None:
        status = trial.status
        since = max(status.last_report_time or "", status.attempts[-1].started_at or "")
        usual = f"{self.usual:.0f}" if self.usual >= 10 else f"{self.usual:.2g}"
        status.reason = SILENT
        status.message = f"it has reported nothing since {since[:19]}Z, and a report usually takes {usual}s"
        trial.notify(SILENT, status.message, warning=True)


def heard(trial: Trial, now: float) -> None:
    status, workload, started_at = trial.status, trial.workload, trial.status.attempts[-1].started_at
    if started_at and (status.last_report_time or "") < started_at:
        workload.slowest_first_report = max(workload.slowest_first_report or 0, now - epoch(started_at))
    status.last_report_time = stamp(now)
    if status.reason == SILENT:
        status.reason = status.message = None


def due(trial: Trial, clock: Clock) -> Iterator[FellSilent]:
    status, attempt = trial.status, trial.attempt
    if trial.stage is not Stage.RUNNING or status.reason or status.message:
        return
    if not (attempt and (attempt.log_open or status.sdk)) or (usual := _usual_seconds(trial)) is None:
        return
    if clock.passed(attempt.heard_at + max(_TIMES_USUAL * usual, _LEAST_SECONDS)):
        yield FellSilent(trial, usual)


def silent(workload: Workload) -> list[Trial]:
    return [trial for trial in workload.stages[Stage.RUNNING] if trial.status.reason == SILENT]


def note(workload: Workload) -> list[str]:
    trials = silent(workload)
    if not trials:
        return []
    more = f" So are {len(trials) - 1} more." if len(trials) > 2 else " So is 1 more." * (len(trials) == 2)
    return [f"Trial {trials[0].name} is silent: {trials[0].status.message}.{more}"]


def _usual_seconds(trial: Trial) -> float | None:
    """The mean, which reports that come in bursts do not upset. A first report goes by the job's others."""
    status, started_at = trial.status, trial.status.attempts[-1].started_at
    if not (started_at and status.last_report_time and status.last_report_time >= started_at):
        return trial.workload.slowest_first_report
    ran = status.running_seconds + epoch(status.last_report_time) - epoch(started_at)
    return ran / max(status.reports, 1)
