"""Which checkpoints must stay."""

from collections.abc import Collection
from posixpath import basename

from trialyard.manifests.layout import Layout
from trialyard.model.trial import Trial


def names_to_keep(trial: Trial, best: Collection[Trial] = ()) -> list[str]:
    """In the trial's own folder. What a stored status names stays too, in case the operator dies now."""
    holders = [trial, *trial.workload.borrowers.get(trial.name, ())]
    paths = {
        path
        for holder in holders
        for path in (*holder.checkpoints_in_use(), *_as_stored(holder), *_kept_for_good(holder, best))
    }
    return sorted(
        basename(path) for path in (*paths, *trial.workload.lent) if Layout.saver_of(path) == trial.name
    )


def _as_stored(trial: Trial) -> Collection[str]:
    return () if trial.workload.gone else trial.stored.checkpoints


def _kept_for_good(trial: Trial, best: Collection[Trial]) -> list[str]:
    storage = trial.workload.template.storage
    if not storage or not trial.status.phase.ended:
        return []
    if storage.keep == "all":
        return [each.path for each in (trial.status.checkpoint, trial.best_checkpoint) if each]
    wanted = storage.keep == "best" and trial in best
    return [trial.best_checkpoint.path] if wanted and trial.best_checkpoint else []
