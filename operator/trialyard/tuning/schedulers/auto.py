"""`auto` as a rule: a trial goes on while no paused or new one promises clearly more for each step."""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import replace

from trialyard.api.reasons import TrialReason
from trialyard.api.status import Rung, Step, TrialPhase
from trialyard.api.tuningjob import TuningJobSpec
from trialyard.tuning.forecast.evidence import Outlook, Run
from trialyard.tuning.schedulers.base import GO_ON, Decision, JobView, Scheduler, TrialView, Verdict, show
from trialyard.tuning.schedulers.pause_cost import PauseCost, timed
from trialyard.tuning.search.auto import AutoSearch

# How many times more another trial must promise. A stop cannot be undone, so it takes more.
_TO_PAUSE, _TO_STOP = 1.2, 2.5
# Each paused trial keeps a checkpoint. One that promises less than this share of a new one is not kept.
_MOST_PAUSED, _HOPELESS = 32, 1e-4
# When no new trial is left: the least gain, in standard deviations of the scores, that a full trial is worth.
_LEAST_GAIN = 0.02


class AutoRule(Scheduler):
    def __init__(self, spec: TuningJobSpec, job: JobView) -> None:
        self._job, search = job, job.search
        assert spec.max_steps and isinstance(search, AutoSearch)
        self._search, self._evidence, self._max_steps = search, search.evidence, spec.max_steps
        search.has_rule = True
        self._steps = search.evidence.steps[:-1]
        self._has_storage = spec.trial_template.storage is not None
        self._by_best = spec.objective.summary == "best"
        self._pausing = PauseCost()
        self._paused: dict[int, TrialView] = {}
        # The best of the trials that have run to their end.
        self._finished: Run | None = None
        # The one that is to be carried to its end, whatever else is promised.
        self._carried: int | None = None
        # As of the last decision. Only the event loop changes these, so a plan can rely on them.
        self._outlooks: dict[int, Outlook] = {}
        self._to_resume: list[int] = []
        self._has_weighed = False

    @property
    def may_pause(self) -> bool:
        """Once a pause costs half a trial, hardly any is worth resuming, and saving for it is waste."""
        return self._has_storage and sum(self._pausing.costs) < self._max_steps / 2

    def moved(self, trial: TrialView) -> None:
        self._paused.pop(trial.index, None)
        if trial.status.params is None:
            return
        run = self._note(trial)
        if trial.paused_by_rule:
            self._paused[trial.index] = trial
        elif run.phase is TrialPhase.SUCCEEDED and run.loss < math.inf:
            self._finished = min(run, self._finished or run, key=self._rank)
        if run.phase in (TrialPhase.SUCCEEDED, TrialPhase.FAILED) and self._paused and self._has_weighed:
            self._weigh()

    def next_decision(self, trial: TrialView) -> Step | None:
        level = len(trial.rungs)
        return self._steps[level] if level < len(self._steps) else None

    def judge(self, trial: TrialView, step: Step, value: float | None, late: bool = False) -> Verdict:
        if self._by_best and value is not None and trial.status.value is not None:
            value = trial.status.value
        while (due := self.next_decision(trial)) is not None and step >= due:
            trial.rungs.append(
                timed(Rung(step=due, value=value, reported_at=step if step > due else None), trial)
            )
        run = self._note(trial)
        if step >= self._max_steps or not run.losses:
            return GO_ON
        at = f"at step {step:g} its value was {show(value)}"
        if value is None:
            usual = run.level < self._evidence.first_finite
            return GO_ON if usual else Verdict(Decision.STOP, TrialReason.EARLY_STOPPED, at)

        pauses = trial.save_seconds is not None and not late and self.may_pause
        of_new = self._weigh(run.index)
        # Some trial has to run to its end. A paused one still can, unless time runs out first.
        leads = not self._has_finished and self._leader([run, *self._evidence.live()]) is run
        if run.index == self._carried or (leads and (self._job.spec.timeout or not pauses)):
            return GO_ON
        if (own := self._outlooks.get(run.index)) is None:
            waits = pauses and self._undrawn
            why = (
                "too few trials have a value yet to tell how good that is"
                if waits
                else self._why_by_rank(run)
            )
        else:
            why = self._why_by_model(run, own, of_new, pauses)
            pauses &= leads or own.gain >= _HOPELESS * of_new
        if why is None:
            return GO_ON
        if pauses:
            return Verdict(Decision.PAUSE, TrialReason.AT_RUNG, f"{at}; {why}. It resumes if that changes")
        return Verdict(Decision.STOP, TrialReason.EARLY_STOPPED, f"{at}; {why}")

    def promotable(self) -> int:
        return sum(index in self._paused for index in self._to_resume)

    def promote(self) -> TrialView | None:
        index = next((index for index in self._to_resume if index in self._paused), None)
        return None if index is None else self._paused.pop(index)

    def slow_work(self) -> Callable[[], None] | None:
        forecaster = self._search.forecaster
        due = forecaster is None or (forecaster.is_stale and not self._undrawn)
        # With no trial left to draw, waiting would bring no more evidence.
        ready = self._search.knows_enough or (not self._undrawn and self._evidence.valued > 1)
        return self._search.refit if due and ready else None

    def review(self) -> list[tuple[TrialView, Verdict]]:
        if self._paused and not self._has_weighed:
            self._weigh()
        if len(self._paused) <= _MOST_PAUSED or not self._has_weighed:
            return []
        # One that has no outlook waited so long that the model no longer sees it.
        order = sorted(self._paused, key=lambda i: self._outlooks[i].gain if i in self._outlooks else 0)
        message = f"{_MOST_PAUSED} other paused trials promise more, and no more are kept"
        verdict = Verdict(Decision.STOP, TrialReason.NOT_PROMOTED, message)
        return [(self._paused[index], verdict) for index in order[:-_MOST_PAUSED]]

    def leader(self, paused: Sequence[TrialView]) -> TrialView | None:
        self._weigh()
        best = self._leader([self._evidence.runs[trial.index] for trial in paused])
        self._carried = best.index if best else None
        return next((trial for trial in paused if trial.index == self._carried), None)

    def settle(self) -> list[tuple[TrialView, Verdict]]:
        self._weigh()
        runs = [self._evidence.runs[index] for index in self._paused]
        resumed = [index for index in self._to_resume if index in self._paused]
        # No trial is left behind with a better value than the winner's.
        ahead = [run for run in runs if not self._finished or self._rank(run) < self._rank(self._finished)]
        if not resumed and (leader := self._leader(ahead)):
            resumed, self._carried = [leader.index], leader.index
        if resumed:
            return [(self._paused[i], Verdict(Decision.RESUME, TrialReason.PROMOTED)) for i in resumed]
        return [
            (trial, Verdict(Decision.STOP, TrialReason.NOT_PROMOTED, self._why_left(index)))
            for index, trial in self._paused.items()
        ]

    @property
    def _undrawn(self) -> float:
        affordable = self._job.steps_left >= self._max_steps
        return max(0, self._job.total - len(self._evidence.runs)) * affordable

    @property
    def _has_finished(self) -> bool:
        return self._finished is not None and not self._evidence.breaks(self._finished)

    def _note(self, trial: TrialView) -> Run:
        curve = tuple((rung.reported_at or rung.step, rung.value) for rung in trial.rungs)
        seen, status = self._job.observe(trial), trial.status
        if status.phase is TrialPhase.STOPPED and not curve and status.reason != TrialReason.SKIPPED:
            # It was cut off before its first decision, which says nothing of its point.
            run = Run(seen.index, seen.params, seen.phase)
        else:
            run = self._evidence.run_of(replace(seen, step=None, curve=curve))
        self._evidence.note(run)
        self._pausing.note(trial)
        return run

    def _weigh(self, going: int | None = None) -> float:
        """Brings the outlooks up to date, and returns the gain of a new trial."""
        if (forecaster := self._search.forecaster) is None:
            return 0
        costs = self._pausing.costs
        # The fewer trials are left to draw, the more each is worth.
        start_steps = self._max_steps / max(1, self._undrawn)
        if self._job.spec.timeout and not self._job.spec.max_total_steps:
            start_steps += costs.start
        self._outlooks, of_new = forecaster.outlooks(going, sum(costs), start_steps)
        if not self._undrawn:
            of_new = max(of_new, _LEAST_GAIN / self._max_steps)
        worth = (index for index, outlook in self._outlooks.items() if outlook.gain > of_new)
        self._to_resume, self._has_weighed = sorted(worth, key=lambda i: -self._outlooks[i].gain), True
        if (
            self._job.spec.timeout
            and not self._has_finished
            and (leader := self._leader(self._evidence.live()))
        ):
            self._to_resume = list(dict.fromkeys([leader.index, *self._to_resume]))
        return of_new

    def _rank(self, run: Run) -> tuple[bool, float]:
        return self._evidence.breaks(run), run.loss

    def _leader(self, runs: Sequence[Run]) -> Run | None:
        """The one that is expected to end best."""
        runs = [run for run in runs if run.loss < math.inf]
        if known := [run for run in runs if run.index in self._outlooks]:
            return max(known, key=lambda run: self._outlooks[run.index].standing)
        return min(runs, key=self._rank, default=None)

    def _why_by_rank(self, run: Run) -> str | None:
        """Until there is a model, the best third goes on."""
        if self._evidence.breaks(run):
            return "it breaks a constraint"
        # The first to arrive has no rival yet, but by now it has some at its earlier steps.
        for level, loss in reversed(run.losses):
            losses = self._losses_at(level)
            better, rivals = bisect_left(losses, loss), len(losses)
            if better >= max(1, rivals // 3):
                return f"{better} of {rivals} trials were better at step {self._evidence.steps[level]:g}"
            if rivals >= 3:
                break
        return None

    def _losses_at(self, level: int) -> list[float]:
        return sorted(loss for run in self._evidence.chosen() for at, loss in run.losses if at == level)

    def _why_by_model(self, run: Run, own: Outlook, of_new: float, pauses: bool) -> str | None:
        rival = next((i for i in self._to_resume if i in self._paused and i in self._outlooks), None)
        other = of_new if rival is None else self._outlooks[rival].gain
        # The dearer it is to resume, the more a pause is like a stop.
        lost = min(1, 2 * sum(self._pausing.costs) / self._max_steps) if pauses else 1
        if own.gain * (_TO_PAUSE + lost * (_TO_STOP - _TO_PAUSE)) >= other:
            return None
        if self._evidence.breaks(run):
            return "it breaks a constraint"
        # The model may be wrong, so the best trial at its step is not lost to a stop.
        if not pauses and len(losses := self._losses_at(run.level)) >= 3 and run.loss < losses[1]:
            return None
        if rival is None and not self._undrawn:
            return f"{_chance(own)}, which is too little for the steps that it still needs"
        instead = "a new trial" if rival is None else self._paused[rival].name
        return f"{_chance(own)}, and {instead} promises more for each step"

    def _why_left(self, index: int) -> str:
        outlook = self._outlooks.get(index)
        return (
            f"no new trial is left, and {_chance(outlook) if outlook else 'a better one has run to its end'}"
        )


def _chance(outlook: Outlook) -> str:
    percent = f"{outlook.chance:.0%}" if outlook.chance >= 0.01 else "under 1%"
    return f"its chance to end as the best is {percent}"
