"""When a job has had too many failed trials, and what it says of the latest."""

from collections.abc import Iterable

from trialyard.api.reasons import TrialReason
from trialyard.model.trial import Stage, Trial

# With no maxFailedTrials, a job fails when this many trials have failed before any other ended.
OPENING_TRIALS = 5


class FailureLimit:
    def __init__(self, failed: dict[Trial, None]) -> None:
        """`failed` is the job's own index of its failed trials, the latest last."""
        self._failed = failed
        # How many failed before any other ended. None once one has.
        self._opening: int | None = 0
        # Kept here, since a stored trial sheds its message.
        self._latest_cause: str | None = None

    def passed(self, most: int | None) -> str | None:
        """Why the job fails, if it does. `most` is maxFailedTrials."""
        if most is None:
            all_failed = (self._opening or 0) >= OPENING_TRIALS
            return f"the first {OPENING_TRIALS} trials to end all failed" if all_failed else None
        if len(self._failed) <= most:
            return None
        # A rerun's failure counts against its point instead.
        failed = sum(not trial.is_rerun for trial in self._failed)
        trials = "1 trial" if failed == 1 else f"{failed} trials"
        return f"{trials} failed, and maxFailedTrials is {most}" if failed > most else None

    def latest(self) -> str:
        trial = next(reversed(self._failed))
        detail = self._latest_cause or trial.status.reason
        return f"The latest was {trial.name}" + (f": {detail}" if detail else "")

    def note_end(self, trial: Trial) -> None:
        status = trial.status
        if trial.stage is Stage.FAILED:
            self._opening = None if self._opening is None else self._opening + 1
            self._latest_cause = (
                f"{status.reason}: {status.message}" if status.message else self._latest_cause
            )
        elif (self._opening or 0) < OPENING_TRIALS and status.reason != TrialReason.SKIPPED:
            self._opening = None

    def note_retry(self, trial: Trial) -> None:
        self._latest_cause = None
        if trial.stage is Stage.FAILED and self._opening:
            self._opening -= 1

    def note_reopening(self) -> None:
        self._opening = self._opening and 0

    def recount(self, ended: Iterable[Trial]) -> None:
        """After a restart, which loads trials in any order."""
        stages = [trial.stage for trial in ended if trial.status.reason != TrialReason.SKIPPED]
        only_failures = len(stages) <= OPENING_TRIALS and all(stage is Stage.FAILED for stage in stages)
        self._opening = len(stages) if only_failures else None
