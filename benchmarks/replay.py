"""Replays recorded learning curves through the project's schedulers and searches.

    python -m benchmarks.replay FOLDER [--seeds N] [--tpe-seeds N]

FOLDER (or TRIALYARD_NMTLC_DIR) holds one JSON Lines file a table, a run to a line:
`{"params": {...}, "perplexity": [...]}`. README.md gives the method and the data's source.
"""

import argparse
import json
import math
import os
import statistics
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random

from benchmarks import driver
from benchmarks.driver import Run, Tuner
from trialyard.tuning.schedulers.rungs import asha_steps

FOLDER_VARIABLE = "TRIALYARD_NMTLC_DIR"
WORKERS, GRACE, FACTOR, TOLERANCE = 8, 1, 3, 1.02
RULES = {
    "FIFO": {},
    "stopping ASHA": {"asha": {"graceSteps": GRACE, "reductionFactor": FACTOR}},
    "promotion ASHA": {"asha": {"graceSteps": GRACE, "reductionFactor": FACTOR, "promotion": True}},
}
# Medians over 1,000 seeds from a separate simulation of the same rules, in the order of RULES.
# On robust19 its promotion figure matches ours without the closing carry of the best trial to its end.
REFERENCE = {
    "material-so-en": (1491, 314, 292),
    "ted-ru-en": (555, 144, 113),
    "robust19-ja-en": (10516, 907, 890),
    "finetune-fr-en": (38, 35, 34),
}


class Table:
    """Recorded runs. A parameter's values are its levels, and a point is a level of each."""

    def __init__(self, name: str, runs: Sequence[dict]) -> None:
        self.name = name
        self.curves = [run["perplexity"] for run in runs]
        # Most settings were trained twice. Which recording to take is one more choice, so that an
        # adaptive search can reach every run, as random order does.
        recordings: Counter[str] = Counter()
        self.params = []
        for run in runs:
            recordings[str(run["params"])] += 1
            self.params.append(run["params"] | {"recording": f"#{recordings[str(run['params'])]}"})
        self.levels = {key: sorted({params[key] for params in self.params}) for key in self.params[0]}
        self.target = TOLERANCE * min(map(min, self.curves))
        self.max_steps = max(map(len, self.curves))
        self._points = [self.point(params) for params in self.params]
        self._labels = [isinstance(levels[0], str) for levels in self.levels.values()]

    @classmethod
    def load(cls, path: Path) -> "Table":
        return cls(path.stem, [json.loads(line) for line in path.read_text().splitlines()])

    def point(self, params: dict) -> list[int]:
        return [levels.index(params[key]) for key, levels in self.levels.items()]

    def shuffled_rows(self, seed: int) -> list[int]:
        """So that the order of the file breaks no ties."""
        return Random(seed).sample(range(len(self.curves)), len(self.curves))

    def take_nearest(self, params: dict, unused: list[int]) -> int:
        """Not every combination was trained, and no run may be used twice."""
        wanted = self.point(params)

        def distance(row: int) -> int:
            pairs = zip(wanted, self._points[row], self._labels, strict=True)
            return sum(a != b if label else abs(a - b) for a, b, label in pairs)

        row = min(unused, key=distance)
        unused.remove(row)
        return row


class Trialyard(driver.Trialyard):
    def __init__(self, table: Table, seed: int, rule: str, algorithm: str = "random") -> None:
        if algorithm == "random":
            parameters = [{"name": "row", "type": "int", "min": 0, "max": len(table.curves) - 1}]
        else:
            parameters = [{"name": k, "type": "choice", "values": v} for k, v in table.levels.items()]
        unused = table.shuffled_rows(seed)

        def launch(params: dict) -> Run:
            row = params["row"] if algorithm == "random" else table.take_nearest(params, unused)
            return Run(table.params[row], table.curves[row])

        limits = {"maxTrials": len(table.curves), "maxSteps": table.max_steps, "parallelism": WORKERS}
        super().__init__(
            driver.job_spec(parameters, algorithm, scheduler=RULES[rule], **limits), seed, launch
        )


class Optuna(driver.Study):
    """Optuna's TPE with its defaults, and its successive-halving pruner on the same rungs."""

    def __init__(self, table: Table, seed: int) -> None:
        import optuna

        pruner = optuna.pruners.SuccessiveHalvingPruner(min_resource=GRACE, reduction_factor=FACTOR)
        super().__init__(
            optuna.samplers.TPESampler(seed=seed), pruner, set(asha_steps(GRACE, FACTOR, table.max_steps))
        )
        # As in Trialyard's search, numbers keep their order and texts have none.
        self._space = {
            key: optuna.distributions.CategoricalDistribution(range(len(levels)))
            if isinstance(levels[0], str)
            else optuna.distributions.IntDistribution(0, len(levels) - 1)
            for key, levels in table.levels.items()
        }
        self._table = table
        self._unused = table.shuffled_rows(seed)

    def start(self, idle: bool) -> Run | None:
        if not self._unused:
            return None
        table, trial = self._table, self._study.ask(self._space)
        wanted = {key: table.levels[key][level] for key, level in trial.params.items()}
        row = table.take_nearest(wanted, self._unused)
        if table.params[row] != wanted:  # it learns from the run that was made, as Trialyard does
            self._study.tell(trial, state=self._states.FAIL)
            self._study.enqueue_trial(dict(zip(table.levels, table.point(table.params[row]), strict=True)))
            trial = self._study.ask(self._space)
        run = Run(table.params[row], table.curves[row])
        self._trials[run] = trial
        return run

    def _at_rung(self, run: Run) -> float:
        return run.loss


def steps_to_target(table: Table, tuner: Tuner) -> float:
    """The steps spent by all workers until a run reaches the target; infinite if none does."""
    steps = enumerate(driver.train(tuner, WORKERS), 1)
    return next((spent for spent, run in steps if run.loss <= table.target), math.inf)


@dataclass(frozen=True)
class Result:
    table: str
    method: str
    steps: list[float]
    """One for each seed. A miss is infinite, so it raises the median."""
    baseline: float | None
    baseline_name: str

    @property
    def median(self) -> float:
        return statistics.median(self.steps)

    @property
    def misses(self) -> int:
        return self.steps.count(math.inf)

    @property
    def ratio(self) -> float | None:
        return self.median / self.baseline if self.baseline else None


def replay(table: Table, tuner: Callable[[Table, int], Tuner], seeds: Iterable[int]) -> list[float]:
    return [steps_to_target(table, tuner(table, seed)) for seed in seeds]


def run(folder: Path, seeds: int = 1000, tpe_seeds: int = 40) -> list[Result]:
    results = []
    for table in map(Table.load, sorted(folder.glob("*.jsonl"))):
        by_rule = {}
        for rule, reference in zip(RULES, REFERENCE.get(table.name, [None] * len(RULES)), strict=True):
            steps = replay(table, partial(Trialyard, rule=rule), range(seeds))
            by_rule[rule] = Result(table.name, f"random, {rule}", steps, reference, "reference")
        results += by_rule.values()
        adaptive = {
            "TPE, stopping ASHA": partial(Trialyard, rule="stopping ASHA", algorithm="tpe"),
            "Optuna's TPE and pruner": Optuna,
        }
        for method, tuner in adaptive.items() if tpe_seeds else []:
            steps = replay(table, tuner, range(tpe_seeds))
            results.append(Result(table.name, method, steps, by_rule["stopping ASHA"].median, "random ASHA"))
    return results


def as_markdown(results: Sequence[Result]) -> str:
    lines = ["| table | method | median steps | misses | ratio |", "| --- | --- | --- | --- | --- |"]
    for result in results:
        ratio = f"{result.ratio:.2f} of {result.baseline_name}" if result.ratio else ""
        misses = f"{result.misses} of {len(result.steps)}"
        lines.append(f"| {result.table} | {result.method} | {result.median:,.0f} | {misses} | {ratio} |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path, default=os.environ.get(FOLDER_VARIABLE))
    parser.add_argument("--seeds", type=int, default=1000)
    parser.add_argument("--tpe-seeds", type=int, default=40)
    arguments = parser.parse_args()
    if arguments.folder is None or not any(arguments.folder.glob("*.jsonl")):
        print(f"Skipped: no learning curves. Give their folder as an argument or in {FOLDER_VARIABLE}.")
        return
    print(as_markdown(run(arguments.folder, arguments.seeds, arguments.tpe_seeds)))


if __name__ == "__main__":
    main()
