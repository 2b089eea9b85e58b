"""How well `auto` searches, and what its decisions cost. None of these needs a cluster."""

import json
import math
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from random import Random
from statistics import fmean, geometric_mean, median

from benchmarks.driver import ASHA, Run, Trialyard, job_spec, train
from benchmarks.programs.functions import FUNCTIONS, TRIALS
from benchmarks.rig import ROOT, Options, T, require
from benchmarks.table import Row, Target, number
from tests.controllers.jobs import example
from trialyard.api.status import Rung, TrialPhase
from trialyard.tuning.forecast.evidence import decision_steps

NO_CLUSTER = "none"
_DIGITS_STEPS = 135


def _regret_of_auto(name: str, seed: int) -> float:
    function, ranges, lowest = FUNCTIONS[name]
    parameters = [{"name": f"x{n}", "type": "float", "min": a, "max": b} for n, (a, b) in enumerate(ranges)]
    spec = job_spec(parameters, "auto", maxTrials=TRIALS)
    tuner = Trialyard(spec, seed, lambda params: Run(params, [function(list(params.values()))]))
    return min(run.loss for run in train(tuner, workers=1)) - lowest


def _regrets_of_optuna(sampler: str, seeds: int, packages: Path | str = "") -> dict[str, list[float]]:
    command = [sys.executable, "-m", "benchmarks.programs.functions", sampler, str(seeds)]
    done = subprocess.run(
        command, cwd=ROOT, env=os.environ | {"PYTHONPATH": str(packages)}, capture_output=True, text=True
    )
    require(done.returncode == 0, f"Optuna's {sampler} failed:\n{done.stderr[-2000:]}")
    return json.loads(done.stdout)


def functions(options: Options) -> str:
    """With no maxSteps, on test functions, beside Optuna's TPE and GP samplers."""
    seeds = options.size(5, 1)
    found = {"auto": {name: [_regret_of_auto(name, seed) for seed in range(seeds)] for name in FUNCTIONS}}
    found["Optuna's TPE"] = _regrets_of_optuna("TPESampler", seeds)
    if torch := next(ROOT.glob(".venv-torch/lib/python*/site-packages"), None):
        found["Optuna's GP"] = _regrets_of_optuna("GPSampler", options.size(3, 1), torch)
    note = "" if torch else "\n\nOptuna's GP sampler was skipped: `make test-torch` installs what it needs."
    return regrets_as_markdown(found) + note


def regrets_as_markdown(found: dict[str, dict[str, list[float]]]) -> str:
    medians = [[median(regrets[name]) for name in FUNCTIONS] for regrets in found.values()]
    lines = [["function", "dimensions", *found], ["---"] * (2 + len(found))]
    for (name, function), row in zip(FUNCTIONS.items(), zip(*medians, strict=True), strict=True):
        lines.append([name, str(len(function.ranges)), *map(number, row)])
    lines.append(["geometric mean", "", *(number(geometric_mean(column)) for column in medians)])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


class _Epochs(Sequence[float]):
    """The digits example's error after each epoch, trained when it is first asked for."""

    def __init__(self, data: list, params: dict, seed: int, length: int) -> None:
        from examples.digits.train import build_model

        self._data, self._model, self._length = data, build_model(**params, seed=seed), length
        self._errors: list[float] = []

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, epoch: int) -> float:
        images, held_out_images, labels, held_out_labels = self._data
        while len(self._errors) <= epoch:
            self._model.partial_fit(images, labels, classes=range(10))
            self._errors.append(1 - self._model.score(held_out_images, held_out_labels))
        return self._errors[epoch]


def digits_error(algorithm: str, seed: int, checkpoints: bool = False) -> float:
    """The lowest that any trial has reported within the steps."""
    from examples.digits.train import load_data

    job, data, seeds = example("digits/auto.yaml")[0]["spec"], load_data(), Random(seed)
    rule = {} if algorithm == "auto" else ASHA
    spec = job_spec(
        job["parameters"], algorithm, "last", scheduler=rule, maxTrials=1000, maxSteps=job["maxSteps"]
    )

    def launch(params: dict) -> Run:
        return Run(params, _Epochs(data, params, seeds.getrandbits(31), spec.max_steps))

    return min(
        run.loss for run in islice(train(Trialyard(spec, seed, launch, checkpoints), 4), _DIGITS_STEPS)
    )


def digits(options: Options) -> list[Row]:
    """The digits example at equal steps, beside TPE with ASHA."""
    seeds = range(options.size(10, 1))

    def error(algorithm: str, checkpoints: bool = False) -> float:
        return 100 * fmean(digits_error(algorithm, seed, checkpoints) for seed in seeds)

    case, rival = f"digits: lowest error in {_DIGITS_STEPS} epochs, mean of {len(seeds)} seeds", error("tpe")
    return [
        Row(f"{case}, {how}", NO_CLUSTER, "%", error("auto", saves), rival, "TPE with ASHA", Target(1))
        for how, saves in (("no checkpoints", False), ("with checkpoints", True))
    ]


def made_up_curve(params: dict, steps: int, rng: Random) -> list[float]:
    floor = sum((value - 0.3) ** 2 / place for place, value in enumerate(params.values(), 1))
    return [
        floor + (0.5 + params["x0"]) / math.sqrt(step) + rng.gauss(0, 0.02) for step in range(1, steps + 1)
    ]


class _Timed(Trialyard):
    """Notes the CPU time of each draw, with its fit, and of each verdict."""

    draws: list[float]
    verdicts: list[float]

    def start(self, idle: bool) -> Run | None:
        return _timed(lambda: super(_Timed, self).start(idle), self.draws)

    def goes_on(self, run: Run) -> bool:
        return _timed(lambda: super(_Timed, self).goes_on(run), self.verdicts if run.step >= run.due else [])


def _timed(work: Callable[[], T], seconds: list[float]) -> T:
    began = time.process_time()
    result = work()
    seconds.append(time.process_time() - began)
    return result


def _timings(stored: int, window: int) -> tuple[list[float], list[float]]:
    """Of `window` trials that follow so many stored ones, of which half got past each decision."""
    parameters = [{"name": f"x{n}", "type": "float", "min": 0, "max": 1} for n in range(8)]
    spec, rng = job_spec(parameters, "auto", "last", maxTrials=20_000, maxSteps=27), Random(0)
    tuner = _Timed(spec, 0, lambda params: Run(params, made_up_curve(params, 27, rng)))
    steps = decision_steps(27)
    for _ in range(stored):
        params = tuner.search.space.sample(rng)
        run, reached = Run(params, made_up_curve(params, 27, rng)), 1 + int(-math.log2(1 - rng.random()))
        run.step, trial = [*steps, 27][min(reached - 1, len(steps))], tuner.adopt(run)
        trial.rungs = [Rung(step=step, value=run.curve[step - 1]) for step in steps[:reached]]
        tuner.move(run, TrialPhase.SUCCEEDED if run.step == 27 else TrialPhase.STOPPED)
    # The first decision imports SciPy and hears of every stored trial, which is a restart's cost.
    tuner.draws, tuner.verdicts, training = [], [], train(tuner, workers=4)
    next(training)
    tuner.draws = []
    while len(tuner.runs) < stored + window:
        next(training)
    return tuner.draws, tuner.verdicts


def decisions(options: Options) -> list[Row]:
    """The CPU time of auto's decisions at trial 1,000 and at trial 10,000."""
    marks, window = options.size(((1000, 10_000), 120), ((200, 400), 30))
    (early_draws, early_verdicts), (draws, verdicts) = (_timings(mark, window) for mark in marks)
    case, early = f"auto at trial {marks[1]:,}", f"at trial {marks[0]:,}"
    figures = {
        "the dearest draw, with its fit": (max(draws), max(early_draws), Target(200, absolute=True)),
        "the dearest verdict": (max(verdicts), max(early_verdicts), Target(200, absolute=True)),
        "all decisions for one trial": (
            sum(draws + verdicts) / window,
            sum(early_draws + early_verdicts) / window,
            Target(1.2),
        ),
    }
    return [
        Row(f"{case}: {name}", NO_CLUSTER, "ms", 1000 * a, 1000 * b, early, target)
        for name, (a, b, target) in figures.items()
    ]
