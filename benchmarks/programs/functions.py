"""Standard test functions. As a program, it prints how near to their minima one of Optuna's samplers gets."""

import json
import math
import sys
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

TRIALS = 50
_HARTMANN_WEIGHTS = (1, 1.2, 3, 3.2)
_HARTMANN_3 = (
    ((3, 10, 30), (0.1, 10, 35), (3, 10, 30), (0.1, 10, 35)),
    ((3689, 1170, 2673), (4699, 4387, 7470), (1091, 8732, 5547), (381, 5743, 8828)),
)
_HARTMANN_6 = (
    (
        (10, 3, 17, 3.5, 1.7, 8),
        (0.05, 10, 17, 0.1, 8, 14),
        (3, 3.5, 1.7, 10, 17, 8),
        (17, 8, 0.05, 10, 0.1, 14),
    ),
    (
        (1312, 1696, 5569, 124, 8283, 5886),
        (2329, 4135, 8307, 3736, 1004, 9991),
        (2348, 1451, 3522, 2883, 3047, 6650),
        (4047, 8828, 8732, 5743, 1091, 381),
    ),
)


class Function(NamedTuple):
    at: Callable[[list[float]], float]
    ranges: list[tuple[float, float]]
    lowest: float


def branin(x: list[float]) -> float:
    valley = x[1] - 5.1 * x[0] ** 2 / (4 * math.pi**2) + 5 * x[0] / math.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * math.pi)) * math.cos(x[0]) + 10


def camel(x: list[float]) -> float:
    return (4 - 2.1 * x[0] ** 2 + x[0] ** 4 / 3) * x[0] ** 2 + x[0] * x[1] + (4 * x[1] ** 2 - 4) * x[1] ** 2


def hartmann(x: list[float]) -> float:
    wells = zip(_HARTMANN_WEIGHTS, *(_HARTMANN_3 if len(x) == 3 else _HARTMANN_6), strict=True)
    return -sum(
        weight * math.exp(-sum(a * (v - p / 10_000) ** 2 for a, v, p in zip(widths, x, centre, strict=True)))
        for weight, widths, centre in wells
    )


def rosenbrock(x: list[float]) -> float:
    return sum(100 * (b - a * a) ** 2 + (1 - a) ** 2 for a, b in pairwise(x))


def ackley(x: list[float]) -> float:
    spread, ripple = sum(v * v for v in x) / len(x), sum(math.cos(2 * math.pi * v) for v in x) / len(x)
    return 20 + math.e - 20 * math.exp(-0.2 * math.sqrt(spread)) - math.exp(ripple)


def levy(x: list[float]) -> float:
    *rest, last = w = [1 + (v - 1) / 4 for v in x]
    middle = sum((v - 1) ** 2 * (1 + 10 * math.sin(math.pi * v + 1) ** 2) for v in rest)
    return math.sin(math.pi * w[0]) ** 2 + middle + (last - 1) ** 2 * (1 + math.sin(2 * math.pi * last) ** 2)


FUNCTIONS = {
    "Branin": Function(branin, [(-5, 10), (0, 15)], 0.397887),
    "six-hump camel": Function(camel, [(-3, 3), (-2, 2)], -1.031629),
    "Hartmann 3": Function(hartmann, [(0, 1)] * 3, -3.862783),
    "Rosenbrock": Function(rosenbrock, [(-2, 2)] * 4, 0),
    # Off centre, so that trying the middle finds nothing.
    "Ackley": Function(ackley, [(-15, 30)] * 5, 0),
    "Hartmann 6": Function(hartmann, [(0, 1)] * 6, -3.322369),
    "Levy": Function(levy, [(-10, 10)] * 8, 0),
}


def _regret(function: Function, sampler: str, seed: int) -> float:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=getattr(optuna.samplers, sampler)(seed=seed))
    study.optimize(
        lambda trial: function.at(
            [trial.suggest_float(f"x{n}", *each) for n, each in enumerate(function.ranges)]
        ),
        n_trials=TRIALS,
    )
    return study.best_value - function.lowest


if __name__ == "__main__":
    seeds = range(int(sys.argv[2]))
    print(
        json.dumps({name: [_regret(f, sys.argv[1], seed) for seed in seeds] for name, f in FUNCTIONS.items()})
    )
