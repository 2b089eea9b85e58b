"""Replays tables of learning curves under `auto` and its rivals, and counts the steps to each table's target.

    python -m benchmarks.curves [FOLDER...] [--seeds N] [--cache FILE]

A FOLDER (by default those in TRIALYARD_CURVES_DIR and TRIALYARD_NMTLC_DIR) holds a family's tables, or a
folder for each family. README.md gives their form, the method and the data's sources.
"""

import argparse
import json
import math
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import fmean, geometric_mean, median, variance

import numpy as np

from benchmarks import replay
from benchmarks.driver import ASHA, Optuna, Run, Trialyard, Tuner, job_spec, train
from trialyard.api.tuningjob import TuningJobSpec
from trialyard.tuning.schedulers.rungs import asha_steps

FOLDER_VARIABLE = "TRIALYARD_CURVES_DIR"
WORKERS, CAP, NEARNESS = 4, 40, 0.05
BASELINE = "random, ASHA"


class Table:
    def __init__(self, path: Path) -> None:
        self.family, self.name = path.parent.name, path.stem
        runs = [json.loads(line) for line in path.read_text().splitlines()]
        if (space := path.with_suffix(".space.json")).exists():
            described = json.loads(space.read_text())
            self.parameters, self._weights = described["parameters"], np.array(described["weights"])
            points, curves = [run["params"] for run in runs], [run["loss"] for run in runs]
        else:
            grid = replay.Table(self.name, runs)
            self.parameters = [{"name": k, "type": "choice", "values": v} for k, v in grid.levels.items()]
            points, curves, self._weights = grid.params, grid.curves, np.ones(len(grid.levels))
        self.curves = [[math.inf if loss is None else loss for loss in curve] for curve in curves]
        self.max_steps = max(map(len, curves))
        bests = list(map(min, self.curves))
        self.target = min(bests) + NEARNESS * (median(bests) - min(bests))
        self._points = np.array([self._scaled(point) for point in points])

    def spec(self, algorithm: str, **fields: object) -> TuningJobSpec:
        return job_spec(
            self.parameters, algorithm, maxTrials=len(self.curves), maxSteps=self.max_steps, **fields
        )

    def distances(self, params: dict) -> np.ndarray:
        return (self._points - self._scaled(params)) ** 2 @ self._weights

    def launcher(self, seed: int) -> Callable[[dict], Run]:
        """A point gets the nearest unused run, and the tuner is not told which."""
        # So that the order of the file breaks no ties.
        penalties = np.random.default_rng(seed).random(len(self.curves)) * 1e-12

        def launch(params: dict) -> Run:
            row = (self.distances(params) + penalties).argmin()
            penalties[row] = math.inf
            return Run(params, self.curves[row])

        return launch

    def _scaled(self, params: dict) -> list[float]:
        return [
            _share(each, params[each["name"]]) if each["name"] in params else 0.5 for each in self.parameters
        ]


def _share(parameter: dict, value: float) -> float:
    if values := parameter.get("values"):
        return values.index(value) / max(1, len(values) - 1)
    warp = math.log if parameter.get("log") else float
    return (warp(value) - warp(parameter["min"])) / (warp(parameter["max"]) - warp(parameter["min"]))


def _own(table: Table, seed: int, algorithm: str, checkpoints: bool = True, **fields: object) -> Tuner:
    return Trialyard(table.spec(algorithm, **fields), seed, table.launcher(seed), checkpoints)


def _optuna(table: Table, seed: int) -> Tuner:
    from optuna import pruners, samplers

    pruner = pruners.HyperbandPruner(min_resource=1, max_resource=table.max_steps, reduction_factor=3)
    rungs = set(asha_steps(1, 3, table.max_steps))
    return Optuna(table.spec("random"), table.launcher(seed), samplers.TPESampler(seed=seed), pruner, rungs)


METHODS: dict[str, Callable[[Table, int], Tuner]] = {
    BASELINE: partial(_own, algorithm="random", scheduler=ASHA),
    "auto": partial(_own, algorithm="auto"),
    "auto, no checkpoints": partial(_own, algorithm="auto", checkpoints=False),
    "TPE, ASHA": partial(_own, algorithm="tpe", scheduler=ASHA),
    "Optuna's TPE, Hyperband": _optuna,
}


def steps_to_target(table: Table, tuner: Tuner) -> int | None:
    """The steps spent by all workers until a run reports the target. None is a miss."""
    steps = enumerate(islice(train(tuner, WORKERS), CAP * table.max_steps), 1)
    return next((spent for spent, run in steps if run.loss <= table.target), None)


@dataclass(frozen=True)
class Result:
    table: Table
    method: str
    steps: list[int | None]

    @property
    def costs(self) -> list[int]:
        return [each or CAP * self.table.max_steps for each in self.steps]


def load(folders: Iterable[Path]) -> list[Table]:
    return [Table(path) for folder in folders for path in sorted(folder.rglob("*.jsonl"))]


def run(tables: Sequence[Table], seeds: dict[str, int], cache: Path | None = None) -> list[Result]:
    """`cache` keeps each seed's result, so that a long run can be taken up again."""
    lines = cache.read_text().splitlines() if cache and cache.exists() else []
    known = {tuple(key): steps for *key, steps in map(json.loads, lines)}

    def steps(table: Table, method: str, seed: int) -> int | None:
        if (key := (table.name, method, seed)) not in known:
            known[key] = steps_to_target(table, METHODS[method](table, seed))
            if cache:
                with cache.open("a") as stream:
                    print(json.dumps([*key, known[key]]), file=stream)
        return known[key]

    return [
        Result(table, method, [steps(table, method, seed) for seed in range(count)])
        for method, count in seeds.items()
        for table in tables
        if count
    ]


def _figure(results: Sequence[Result], baselines: dict[Table, Result]) -> str:
    """The ratio with its standard error, and the share of misses."""
    misses = f"{fmean(each.steps.count(None) / len(each.steps) for each in results):.0%}"
    if results[0].method == BASELINE:
        return f"1 ({misses})"
    ratio = geometric_mean(fmean(each.costs) / fmean(baselines[each.table].costs) for each in results)
    costs = [each.costs for result in results for each in (result, baselines[result.table])]
    if min(map(len, costs)) < 2:
        return f"{ratio:.2f} ({misses})"
    error = math.sqrt(sum(variance(each) / len(each) / fmean(each) ** 2 for each in costs)) / len(results)
    return f"{ratio:.2f} ± {ratio * error:.2f} ({misses})"


def as_markdown(results: Sequence[Result]) -> str:
    baselines = {each.table: each for each in results if each.method == BASELINE}
    columns = {table.family: [t for t in baselines if t.family == table.family] for table in baselines}
    # Those of NMTLC are grids, and stand apart.
    ranged = [table for table in baselines if any("min" in each for each in table.parameters)]
    if len({table.family for table in ranged}) > 1:
        columns = {f"all {len(ranged)} tables": ranged, **columns}
    lines = [["method", "seeds", *columns], ["---"] * (2 + len(columns))]
    for method in dict.fromkeys(each.method for each in results):
        own = {each.table: each for each in results if each.method == method}
        figures = (_figure([own[table] for table in tables], baselines) for tables in columns.values())
        lines.append([method, str(len(next(iter(own.values())).steps)), *figures])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def folders_given() -> list[Path]:
    return [
        Path(os.environ[name]) for name in (FOLDER_VARIABLE, replay.FOLDER_VARIABLE) if os.environ.get(name)
    ]


def report(folders: Sequence[Path], seeds: int, rivals: int, baseline: int, cache: Path | None = None) -> str:
    if not (tables := load(folders)):
        return f"Skipped: no learning curves. Give their folder in {FOLDER_VARIABLE}."
    counts = {method: seeds if method.startswith("auto") else rivals for method in METHODS}
    return as_markdown(run(tables, counts | {BASELINE: baseline}, cache))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="*", type=Path, default=folders_given())
    parser.add_argument("--seeds", type=int, default=10, help="of auto")
    parser.add_argument("--rival-seeds", type=int, default=10, help="of the two TPEs")
    parser.add_argument("--baseline-seeds", type=int, default=1000)
    parser.add_argument("--cache", type=Path, help="keeps each seed's result, and is read first")
    given = parser.parse_args()
    print(report(given.folders, given.seeds, given.rival_seeds, given.baseline_seeds, given.cache))


if __name__ == "__main__":
    main()
