"""Seeds that come out the same after a restart."""

from trialyard.api.names import FIRST_RERUN, rerun_place, short_hash
from trialyard.api.tuningjob import TuningJobSpec


def _seed_from(text: str) -> int:
    # Below 2**31, which every library takes.
    return int(short_hash(text, 8), 16) >> 1


def job_seed(spec: TuningJobSpec | None, workload_id: str) -> int:
    """`spec` is None for a TrialGroup applied alone."""
    return _seed_from(workload_id) if spec is None or spec.search.seed is None else spec.search.seed


def seed_in_job(spec: TuningJobSpec, job_id: str, index: int) -> int:
    return spec.rerun.seed if spec.rerun else trial_seed(job_seed(spec, job_id), index)


def trial_seed(seed_of_job: int, index: int) -> int:
    """The reruns of `confirm` have the same seeds for every point."""
    which = index if index < FIRST_RERUN else f"confirm/{rerun_place(index)[1]}"
    return _seed_from(f"{seed_of_job}/{which}")
