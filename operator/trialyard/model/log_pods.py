"""Which finished pods stay for their logs: those of the best trials, and of the latest failures."""

from collections.abc import Iterable

from trialyard.model.pods import Pod
from trialyard.model.trial import Stage, Trial

KEPT_OF_EACH = 10


def log_pod_of(trial: Trial) -> Pod | None:
    """The pod that holds the log of a trial that has ended, if it is still there."""
    status, workload = trial.status, trial.workload
    if not (status.log_pod and status.phase.ended) or trial.deleted or workload.gone:
        return None
    pod = workload.pods.get((workload.namespace, status.log_pod))
    # With a second container it might never end, and would hold its room.
    can_stay = pod and pod.view and pod.view.one_container and not pod.view.deleting
    return pod if pod and can_stay and not (pod.gone or pod.to_delete) else None


def worth_keeping(trials: Iterable[Trial]) -> dict[Trial, Pod]:
    pods = {trial: pod for trial in trials if (pod := log_pod_of(trial))}
    failed = [trial for trial in pods if trial.stage is Stage.FAILED]
    others = [trial for trial in pods if trial.stage is not Stage.FAILED]
    failed.sort(key=lambda trial: (trial.status.completion_time or "", trial.index), reverse=True)
    others.sort(key=lambda trial: (trial.rank is None, trial.rank or (), trial.index))
    return {trial: pods[trial] for trial in failed[:KEPT_OF_EACH] + others[:KEPT_OF_EACH]}
