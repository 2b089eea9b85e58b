"""Drives the operator's own searches and rules, or Optuna's, with learning curves in place of pods."""

import math
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from trialyard.api.status import TrialGroupStatus, TrialPhase
from trialyard.api.tuningjob import TuningJobSpec
from trialyard.tuning.schedulers import make_scheduler
from trialyard.tuning.schedulers.base import Decision, TrialView
from trialyard.tuning.search import Observation, make_search

ASHA = {"asha": {"graceSteps": 1, "reductionFactor": 3}}


@dataclass(eq=False)
class Run:
    # As the tuner knows them.
    params: dict
    # A loss for each step, infinite where training has diverged.
    curve: Sequence[float]
    step: int = 0
    best: float = math.inf
    # The next step at which the tuner wants to hear of it.
    due: float = math.inf

    @property
    def loss(self) -> float:
        return self.curve[self.step - 1]


class Tuner(Protocol):
    def start(self, idle: bool) -> Run | None:
        """What a free worker trains next, if anything."""

    def goes_on(self, run: Run) -> bool:
        """After each step."""


def job_spec(
    parameters: list[dict], algorithm: str, summary: str = "best", **fields: object
) -> TuningJobSpec:
    template = {"image": "none", "bundles": [{"cpu": 1}], "storage": {"claimName": "none"}}
    objective = {"metric": "loss", "mode": "min", "summary": summary}
    named = {"objective": objective, "parameters": parameters, "search": {"algorithm": algorithm}}
    return TuningJobSpec.model_validate({"parallelism": 4, "trialTemplate": template, **named, **fields})


def train(tuner: Tuner, workers: int) -> Iterator[Run]:
    """Each worker trains one step a tick. Yields a run after each of its steps."""
    running: list[Run] = []
    while True:
        while len(running) < workers and (run := tuner.start(idle=not running)):
            running.append(run)
        if not running:
            return
        for run in list(running):
            run.step += 1
            run.best = min(run.best, run.loss)
            yield run
            if not tuner.goes_on(run):
                running.remove(run)


class Trialyard:
    """Does to a rule and a search what the operator's model does. A pause is free."""

    steps_left = math.inf

    def __init__(
        self, spec: TuningJobSpec, seed: int, launch: Callable[[dict], Run], checkpoints: bool = True
    ) -> None:
        self.spec, self.search = spec, make_search(spec, seed)
        self.total = min(spec.max_trials, self.search.size or math.inf)
        self.scheduler = make_scheduler(spec, seed, self)
        self.runs: list[Run] = []
        self._launch, self._save_seconds = launch, 0 if checkpoints else None
        self._trials: dict[Run, TrialView] = {}
        self._changed: set[Run] = set()

    def observe(self, trial: TrialView) -> Observation:
        run = self.runs[trial.index]
        return Observation(trial.index, run.params, trial.status.phase, run.step or None, self._value(run))

    def start(self, idle: bool) -> Run | None:
        if work := self.scheduler.slow_work():
            work()
        for trial, _ in self.scheduler.review():
            self.move(self.runs[trial.index], TrialPhase.STOPPED)
        if trial := self.scheduler.promote():
            return self.move(self.runs[trial.index], TrialPhase.RUNNING)
        if len(self.runs) < self.total:
            return self.move(self._draw(), TrialPhase.RUNNING)
        for trial, verdict in self.scheduler.settle() if idle else []:
            if verdict.decision is Decision.RESUME:
                return self.move(self.runs[trial.index], TrialPhase.RUNNING)
        return None

    def goes_on(self, run: Run) -> bool:
        decision, trial = Decision.CONTINUE, self._trials[run]
        if run.step >= run.due:
            trial.status.value, trial.save_seconds = self._value(run), self._save_seconds
            decision = self.scheduler.judge(
                trial, run.step, run.loss if run.loss < math.inf else None
            ).decision
            run.due = self.scheduler.next_decision(trial) or math.inf
        if run.step == len(run.curve):
            self.move(run, TrialPhase.SUCCEEDED)
        elif decision is not Decision.CONTINUE:
            self.move(run, TrialPhase.PAUSED if decision is Decision.PAUSE else TrialPhase.STOPPED)
        return run.step < len(run.curve) and decision is Decision.CONTINUE

    def _value(self, run: Run) -> float | None:
        value = run.loss if run.step and self.spec.objective.summary == "last" else run.best
        return value if value < math.inf else None

    def _draw(self) -> Run:
        index, changed = len(self.runs), [self._trials[run] for run in self._changed]
        self._changed = {self.runs[each.index] for each in changed if each.status.phase is TrialPhase.RUNNING}
        news = map(self.observe, sorted(changed, key=lambda each: each.index) if self.search.adaptive else ())
        run = self._launch(self.search.draw(index, list(news)))
        self.adopt(run)
        return run

    def adopt(self, run: Run) -> TrialView:
        index = len(self.runs)
        self.runs.append(run)
        trial = self._trials[run] = TrialView(str(index), index, TrialGroupStatus(params=run.params))
        self.scheduler.adopt(trial)
        return trial

    def move(self, run: Run, phase: TrialPhase) -> Run:
        trial = self._trials[run]
        trial.status.phase = phase
        self.scheduler.moved(trial)
        self._changed.add(run)
        run.due = self.scheduler.next_decision(trial) or math.inf
        return run


class Study:
    """Optuna's. By default its pruner is told a run's best value so far at the `rungs`."""

    def __init__(self, sampler: object, pruner: object, rungs: Container[int]) -> None:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        # Hyperband's brackets come from the study's name.
        self._study = optuna.create_study(sampler=sampler, pruner=pruner, study_name="replay")
        self._states, self._rungs = optuna.trial.TrialState, rungs
        self._trials: dict[Run, optuna.Trial] = {}

    def goes_on(self, run: Run) -> bool:
        trial = self._trials[run]
        if run.step == len(run.curve):
            self._study.tell(trial, run.best)
            return False
        if run.step in self._rungs:
            trial.report(self._at_rung(run), run.step)
            if trial.should_prune():
                self._study.tell(trial, state=self._states.PRUNED)
                return False
        return True

    def _at_rung(self, run: Run) -> float:
        return run.best


class Optuna(Study):
    """A study that searches a job's parameters."""

    def __init__(
        self,
        spec: TuningJobSpec,
        launch: Callable[[dict], Run],
        sampler: object,
        pruner: object = None,
        rungs: Container[int] = (),
    ) -> None:
        super().__init__(sampler, pruner, rungs)
        self._spec, self._launch = spec, launch

    def start(self, idle: bool) -> Run | None:
        if len(self._trials) == self._spec.max_trials:
            return None
        trial, params = self._study.ask(), {}
        for each in sorted(self._spec.parameters, key=lambda each: each.when is not None):
            if each.when and params.get(each.when.parameter) not in each.when.values:
                continue
            if each.values and all(type(value) in (int, float) for value in each.values):
                # As in Trialyard's searches, numbers keep their order.
                params[each.name] = sorted(each.values)[trial.suggest_int(each.name, 0, len(each.values) - 1)]
            elif each.values:
                params[each.name] = trial.suggest_categorical(each.name, each.values)
            else:
                suggest = trial.suggest_int if each.type == "int" else trial.suggest_float
                params[each.name] = suggest(each.name, each.min, each.max, log=each.log)
        run = self._launch(params)
        self._trials[run] = trial
        return run
