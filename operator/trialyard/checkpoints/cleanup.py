"""When a workload's old checkpoints are removed, and which."""

from trialyard.checkpoints.references import names_to_keep
from trialyard.manifests.volume_pods import Removal
from trialyard.model import endings
from trialyard.model.clock import Clock
from trialyard.model.job import Job
from trialyard.model.trial import Trial
from trialyard.model.workload import Workload

_FEWEST_ATTEMPTS = 4
_TRIALS_A_POD = 1000
_MOST_FAILURES = 3
_ANY_ATTEMPT = 10**9
_RETRY_SECONDS = 10.0
# Where no rule saves at every decision little piles up, and a pod for every few short trials would cost more.
_UNHURRIED_SECONDS = 60.0


class Cleanup:
    def __init__(self) -> None:
        self.failures = 0
        self.running = False
        # Whether the volume has the finished job's result.
        self.result_written = False
        # The last removal in each untidy folder, so that the same one is not made twice.
        self._done: dict[Trial, Removal] = {}
        self._attempts_before = 0
        self._ended_at = 0.0

    @property
    def gave_up(self) -> bool:
        return self.failures >= _MOST_FAILURES

    def due(self, workload: Workload, clock: Clock) -> dict[Trial, Removal] | None:
        """None where it is not the time to look."""
        if workload.layout is None or workload.is_tidy or self.running:
            return None
        self.result_written &= workload.finished
        attempts = workload.attempts_ended - self._attempts_before
        if isinstance(workload, Job) and endings.awaits_save_check(workload, clock):
            ready = not workload.unsettled
        elif workload.volume_full and not workload.finished:
            ready = not any(trial.status.leaving for trial in workload.unsettled)
        elif workload.finished:
            ready = not workload.unsettled and not (self.gave_up and not attempts)
        else:
            ready = (self.failures > 0 or attempts >= max(_FEWEST_ATTEMPTS, workload.holding)) and (
                workload.scheduler.needs_checkpoints
                or clock.passed(max(workload.created, self._ended_at) + _UNHURRIED_SECONDS)
            )
        if not ready or not clock.passed(self._ended_at + _RETRY_SECONDS * self.failures):
            return None
        self._attempts_before, workload.volume_full = workload.attempts_ended, False
        return self.removals(workload)

    def owes_result(self, workload: Workload) -> bool:
        """A finished job's folder is to say whose it is, and which checkpoint is the best."""
        if not isinstance(workload, Job) or not workload.finished:
            return False
        return not self.result_written and bool(workload.status.best and workload.status.best.checkpoint)

    def ended(
        self, removals: dict[Trial, Removal], succeeded: bool, now: float, outage: bool = False
    ) -> None:
        """An outage is waited out, however long it takes."""
        self.running, self._ended_at = False, now
        self.failures = 0 if succeeded else max(self.failures, 1) if outage else self.failures + 1
        self._done |= removals if succeeded else {}

    def removals(self, workload: Workload) -> dict[Trial, Removal]:
        best, rule, removals = workload.best_candidates(), workload.scheduler, {}
        keep = workload.template.storage and workload.template.storage.keep
        settled = [each for each in workload.untidy if each.settled or workload.gone]
        # The leader comes first, since the pod says of the first whether it saved anything.
        for trial in sorted(settled, key=lambda each: each not in best[:1]):
            # A running attempt's checkpoints are left to the SDK, which knows what it is writing.
            kept = keep == "all" or (keep == "best" and trial in best)
            through = trial.status.attempt - bool(trial.status.pods or (trial.unheard and kept))
            if trial.deleted and trial.recorded and not through and keep != "all":
                # Nothing is left of it but its job's word that it has ended.
                through = _ANY_ATTEMPT
            removal = Removal(trial.name, through, names_to_keep(trial, best))
            may_have_saved = through and (trial.status.sdk or trial.deleted or rule.needs_checkpoints)
            if may_have_saved and removal != self._done.get(trial):
                removals[trial] = removal
                if len(removals) == _TRIALS_A_POD:
                    break
            # What the best trial keeps, or others hold, can fall out of use with no change to the trial.
            elif not (
                may_have_saved and removal.keep and (trial in best or trial.name in workload.borrowers)
            ):
                workload.untidy.discard(trial)
                self._done.pop(trial, None)
        return removals
