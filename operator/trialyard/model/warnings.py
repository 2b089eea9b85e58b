"""What casts doubt on a job's result. Each doubt is a condition, and the job's last message repeats it."""

from trialyard.api.fields import MAX_COUNT
from trialyard.api.placeholders import parameters_named
from trialyard.api.reasons import TrialReason
from trialyard.api.status import Result, TrialPhase
from trialyard.model import conditions, reruns, standings, swept
from trialyard.model.events import JobEvent, Then
from trialyard.model.failure_limit import OPENING_TRIALS
from trialyard.model.job import Job
from trialyard.model.ranking import breaches, ran_to_end, result_of, violation
from trialyard.model.trial import ENDED, Notice, Stage, Trial
from trialyard.tuning.schedulers.base import rank_key

# The reason of CheckpointNotSaved where the trial's value was lost too, so that nobody knows the winner.
VALUE_LOST = "ValueLost"


class Warned(JobEvent):
    """The first warning of each type stands, unless a graver one `replaces` it."""

    type: str
    reason: str
    message: str
    replaces: bool = False

    def change(self, job: Job, now: float) -> None:
        held = conditions.holding(job.status.conditions, self.type)
        if held is None or (self.replaces and held.reason != self.reason):
            conditions.set_condition(job.status.conditions, self.type, self.reason, self.message, now)
            job.notices.append(Notice(self.type, self.message, warning=True))
            job.changes.check_workload = True


class ParamsRead(JobEvent):
    """A trial that ended without an error has read these from `trial.params`."""

    names: set[str]

    def change(self, job: Job, now: float) -> None:
        job.status.params_read = sorted(self.names.union(job.status.params_read or ()))
        if not _unread(job):
            job.status.conditions = conditions.without(job.status.conditions, conditions.UNUSED_PARAMETER)


def while_running(job: Job) -> Then:
    if job.count(*ENDED) >= min(OPENING_TRIALS, job.total) and (unread := _unread(job)):
        message = (
            f"no trial has read {', '.join(unread[:20])} from trial.params, so the search over it changes "
            "nothing; check the names in the program and in its defaults"
        )
        yield Warned(conditions.UNUSED_PARAMETER, "NeverRead", message)


def at_end(job: Job) -> Then:
    yield from while_running(job)
    if failed := job.count(Stage.FAILED):
        message = f"{failed} of {job.count(*ENDED)} trials failed. {job.failure_limit.latest()}"
        yield Warned(conditions.TRIALS_FAILED, "SomeFailed", message.partition("\n")[0])
    if count := sum(number not in job.trials for number in job.added):
        points = "an added point" if count == 1 else f"{count} added points"
        yield Warned(conditions.POINT_NOT_RUN, "JobEnded", f"it ended before {points} could run")
    best, storage = next(standings.of(job), None), job.template.storage
    if best is None or no_winner(job):
        return
    if doubt := _unconfirmed(job, best):
        yield Warned(conditions.NOT_CONFIRMED, *doubt)
    if job.objective.others and not job.front.shown():
        names = ", ".join(each.metric for each in job.objective.others)
        message = f"no trial has a finite value of each of objective.others ({names}), so there is no front"
        yield Warned(conditions.NO_FRONT, "NoMetric", message)
    result = result_of(best.status)
    assert result
    if unfinished := _unfinished(job, best, result):
        yield Warned(conditions.BEST_UNFINISHED, *unfinished)
    if storage and storage.keep != "none" and best.status.checkpoint and not result.checkpoint:
        kept = best.status.checkpoint
        message = (
            f"{best.name} has no checkpoint of step {result.step}, at which it was the best; "
            f"its checkpoint of step {kept.step} is {kept.path}"
        )
        yield Warned(conditions.CHECKPOINT_NOT_SAVED, conditions.OTHER_STEP, message)
    elif best.status.sdk and swept.was_removed(best, job.status.last_sweep):
        message = f"{best.name} was not the best when the job last ended, so storage.keep kept nothing of it"
        yield Warned(conditions.CHECKPOINT_NOT_SAVED, conditions.REMOVED_EARLIER, message)


def _unconfirmed(job: Job, best: Trial) -> tuple[str, str] | None:
    """Why `confirm` does not bear the winner out, as (reason, message)."""
    confirm, confirmed, objective = job.spec.confirm, standings.confirmed(job).get(best), job.objective
    if confirm is None:
        return None
    if confirmed is None:
        return "NoReruns", f"no seed has a result for every point, so {best.name} won on its one run"
    if confirmed.failed:
        return "SeedsFailed", f"the winner failed or broke a constraint under {confirmed.failed} of its seeds"
    compared = len(reruns.compared(job.points, confirm.seeds))
    if confirmed.seeds < confirm.seeds or compared < len(job.points):
        seeds = f"{confirmed.seeds} of {confirm.seeds} seeds"
        return "FewerSeeds", f"{compared} of {len(job.points)} points were compared, under {seeds}"
    if standings.at_goal(job) and rank_key(confirmed.mean, objective.mode) > rank_key(
        objective.goal, objective.mode
    ):
        return "GoalMissed", f"one run reached the goal, but the winner's mean is {confirmed.mean:g}"
    return None


def _unfinished(job: Job, best: Trial, result: Result) -> tuple[str, str] | None:
    """Why more training might have given another winner, as (reason, message)."""
    objective = job.objective
    if objective.summary == "last" and not ran_to_end(best.status, objective):
        where = f"the best, {best.name}, stands at step {result.step}"
        return "NoTrialFinished", f"no trial is known to have run to its end; {where}"
    for trial in job.among(Stage.STOPPED):
        status = trial.status
        ahead = rank_key(status.value, objective.mode) < rank_key(result.value, objective.mode)
        if ahead and trial.rank and not job.points and status.reason in (TrialReason.TIMEOUT, "JobEnded"):
            had = f"had {status.value:g} at step {status.step}"
            return "BetterTimedOut", f"{trial.name} {had}, better than the best, when it was cut short"
    furthest = max(trial.status.step or 0 for trial in job.trials.values())
    # The largest maxSteps says that a trial's length is not known.
    if job.max_steps and 2 * furthest < job.max_steps < MAX_COUNT and not standings.at_goal(job):
        advice = (
            "If that is a whole run, lower maxSteps. If not, look for a crash in the logs: "
            "`train | tee log` hides one, unless the shell has `set -o pipefail`"
        )
        return "AllEndedEarly", f"no trial got past step {furthest} of {job.max_steps}. {advice}"
    return None


def no_winner(job: Job) -> tuple[str, str] | None:
    """Why a job that has done its work still fails, as (reason, message)."""
    best, unsaved = (
        next(standings.of(job), None),
        conditions.holding(job.status.conditions, conditions.CHECKPOINT_NOT_SAVED),
    )
    if best and best.status.phase is TrialPhase.FAILED and best.status.reason == TrialReason.STORAGE_ERROR:
        return (
            TrialReason.STORAGE_ERROR,
            f"{best.name} leads with {best.status.value:g}, but could not be saved",
        )
    if best and job.saves_checked.get(best) is False and job.layout:
        folder = job.layout.absolute(job.layout.checkpoints(best.name))
        return (
            "NoCheckpoint",
            f"{best.name} won, but saved nothing at its end; its earlier saves are in {folder}",
        )
    if unsaved and unsaved.reason == VALUE_LOST:
        return (
            TrialReason.STORAGE_ERROR,
            "a trial that could not save left no value, so the winner is not known",
        )
    if job.status.learned and not job.total:
        return "NoResult", "the jobs in search.learnFrom have run every point of the space"
    if (
        best is None
        and all(each.status.reason == TrialReason.SKIPPED for each in job.trials.values())
        and job.trials
    ):
        return "NoResult", "every trial was skipped"
    if best is None and (nearest := _nearest_to_constraints(job)):
        broken = breaches(result_of(nearest.status), job.objective)
        return "ConstraintsBroken", f"no trial keeps all constraints. The nearest is {nearest.name}: {broken}"
    if best is None and job.objective.constraints:
        names = ", ".join(
            dict.fromkeys([job.objective.metric, *(c.metric for c in job.objective.constraints)])
        )
        return "NoResult", f"no trial has values of {names} that count"
    if best is None:
        return "NoResult", f"no trial has a finite value of {job.objective.metric} that counts"
    return None


def _nearest_to_constraints(job: Job) -> Trial | None:
    excess = {trial: violation(result_of(trial.status), job.objective) or 0 for trial in job.trials.values()}
    return min((trial for trial in excess if excess[trial]), key=excess.__getitem__, default=None)


def _unread(job: Job) -> list[str]:
    if job.status.params_read is None or job.template.pass_params:
        return []
    # One that depends on another may not have been active yet.
    always = [each.name for each in job.spec.parameters if each.when is None]
    if set(always).issubset(job.status.params_read):
        return []
    used = {*job.status.params_read, *parameters_named(job.template.model_dump_json())}
    return [name for name in always if name not in used]
