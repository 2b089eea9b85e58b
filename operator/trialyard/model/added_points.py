"""A point that is appended to `search.startWith` gets the next trial number, on top of `maxTrials`."""

from pydantic import ValidationError

from trialyard.api.base import Params
from trialyard.api.fields import MAX_TRIALS
from trialyard.api.problems import explain
from trialyard.api.tuning import SearchSpec
from trialyard.api.tuningjob import TuningJobSpec
from trialyard.model.events import JobEvent, Then
from trialyard.model.job import Job
from trialyard.model.reopening import TrialRequested
from trialyard.model.trial import Notice
from trialyard.tuning.search.base import StartError
from trialyard.tuning.search.space import Space
from trialyard.tuning.search.starts import starting_points


def completed(spec: TuningJobSpec, point: Params, seed: int, space: Space | None = None) -> Params:
    """With what it leaves out drawn. ValueError says why it cannot run."""
    try:
        [point] = SearchSpec(start_with=[point]).start_with
        for name, problem in spec.point_problems(point):
            raise ValueError(f"{name}: {problem}")
        return starting_points(space or _space(spec), [point], seed)[0]
    except ValidationError as error:
        raise ValueError(explain(error, SearchSpec, ())) from error
    except StartError as error:
        raise ValueError(error.cause) from error


class PointsAdded(JobEvent):
    """Numbers are given in order to the points that can run, so the stored ones fit after a restart."""

    def change(self, job: Job, now: float) -> Then:
        if job.appended_read == len(job.appended):
            return
        status, space, requests = job.status, _space(job.spec), job.requests
        for point in job.appended[job.appended_read :]:
            numbers = status.added or []
            is_new, position = len(job.added) == len(numbers), job.appended_read
            if is_new and not job.takes_requests:
                break
            job.appended_read += 1
            try:
                params = completed(job.spec, point, job.seed + position + 1, space)
                number = _next_number(job) if is_new else numbers[len(job.added)]
            except ValueError as error:
                message = (
                    f"search.startWith[{len(job.spec.search.start_with) + position}] is ignored: {error}"
                )
                job.notices.append(Notice("InvalidSpec", message, warning=True))
                continue
            job.added[number] = params
            if is_new:
                status.added = [*numbers, number]
                job.requests += 1
                job.added_since_end += job.finished
        job.set_spec(job.spec)
        if job.requests > requests:
            yield TrialRequested()


def _space(spec: TuningJobSpec) -> Space:
    return Space(spec.parameters, spec.search.exclude)


def _next_number(job: Job) -> int:
    taken = (number for number in (*job.trials, *job.added) if number < MAX_TRIALS)
    # A search that learns goes by the real numbers, and its first ones are for its starting points.
    reserved = min(len(job.spec.search.start_with), job.total) if job.search.adaptive else 0
    if (number := max(max(taken, default=-1) + 1, reserved)) >= MAX_TRIALS:
        raise ValueError(f"a job has at most {MAX_TRIALS:,} trials")
    return number
