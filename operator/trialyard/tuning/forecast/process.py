"""A Gaussian process over parameters and steps, after Swersky et al.'s freeze-thaw model (2014).

A score is the sum of a trend over the steps, a part that is smooth in the parameters and the step, a part
of the run's own that fades with the distance in steps, and noise.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, solve_triangular
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

from trialyard.tuning.forecast.encoding import Array, Indexes

# On matrices this small, more threads only take the event loop's CPU.
threadpool_limits(1, "blas")

# The settings are logarithms, with normal priors: the smooth part's size and its length over the steps, the
# same two of a run's own part, the noise, and then a length for each parameter.
_OVER_STEPS = np.log([0.9, 2.0, 0.45, 1.0, 0.1]), np.array([0.5, 0.5, 0.5, 0.5, 0.7])
# With one value a run, its own part is noise, of which there may be none.
_ONE_VALUE = np.log([1.2, 1.0, 1e-4, 1.0, 0.03]), np.array([0.7, 0.5, 0.5, 0.5, 1.5])
_LENGTH, _LENGTH_SPREAD = 0.7, 0.9
_LENGTHS_FROM = 5
_JITTER, _MOST_EVALUATIONS = 1e-6, 25


class Data(NamedTuple):
    # A row for each run, and for each column the number of its length.
    features: Array
    owners: Indexes
    # For each level: the logarithm of its step, from about -1 at the first to 0 at the last.
    times: Array
    # For each score. Runs and levels beyond the scores are awaited: they add certainty, and move no mean.
    runs: Indexes
    levels: Indexes
    scores: Array


class Prediction(NamedTuple):
    """Of the score at the last level."""

    mean: Array
    spread: Array
    # The part of the spread that the score at the next level would resolve.
    resolved: Array


class _Kernel:
    def __init__(self, data: Data, settings: Array) -> None:
        size, length, own_size, own_length, self.noise = np.exp(settings[:_LENGTHS_FROM])
        gaps = np.abs(data.times[:, None] - data.times)
        shape, slope = _matern(5 * (gaps / length) ** 2)
        # Runs differ less at early steps.
        growth = np.exp((data.times[:, None] + data.times) / 4)
        self.smooth = (size * growth) ** 2 * shape
        self.smooth_slope = (size * growth) ** 2 * slope * 5 * (gaps / length) ** 2
        self.own = own_size**2 * growth * np.exp(-gaps / own_length)
        self.own_slope = self.own * gaps / own_length
        self.trend = 1 + np.outer(data.times + 0.7, data.times + 0.7)
        self.scales = math.sqrt(5) * np.exp(-settings[_LENGTHS_FROM:])[data.owners]
        self.scaled = data.features * self.scales
        self.between, self.between_slope = _matern(_squared_distances(self.scaled, self.scaled))
        self.of_runs, self.of_levels = _pairs(self.between, data.runs), _pairs(self.smooth, data.levels)
        self.same_run = data.runs[:, None] == data.runs
        matrix = self.of_runs * self.of_levels + _pairs(self.trend, data.levels)
        left, right = self.same_run.nonzero()
        matrix[left, right] += self.own[data.levels[left], data.levels[right]]
        matrix.flat[:: len(matrix) + 1] += self.noise**2 + _JITTER
        self.root: Array = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)[0]


class Posterior:
    def __init__(self, data: Data, settings: Array) -> None:
        self._data, self._kernel, known = data, _Kernel(data, settings), len(data.scores)
        self._whitened = _solve(self._kernel.root[:known, :known], data.scores)

    def denoised(self) -> Array:
        """The scores, less what is taken for noise."""
        known = len(self._whitened)
        weights = solve_triangular(self._kernel.root[:known, :known], self._whitened, "T", lower=True)
        return np.asarray(self._data.scores - self._kernel.noise**2 * weights)

    def predict(self, features: Array, runs: Indexes, next_levels: Indexes) -> Prediction:
        """`runs` has -1 for a new point."""
        data, kernel = self._data, self._kernel
        near = _matern(_squared_distances(kernel.scaled, features * kernel.scales))[0][data.runs]
        same_run = data.runs[:, None] == runs

        def whitened(levels: Indexes) -> Array:
            smooth, own, trend = (
                k.take(levels, axis=1).take(data.levels, axis=0)
                for k in (kernel.smooth, kernel.own, kernel.trend)
            )
            return _solve(kernel.root, near * smooth + same_run * own + trend)

        prior, last = kernel.smooth + kernel.own + kernel.trend, whitened(np.array([-1]))
        mean = self._whitened @ last[: len(self._whitened)]
        spread = np.sqrt(np.maximum(prior[-1, -1] - (last * last).sum(axis=0), _JITTER))
        if len(data.times) == 1:
            return Prediction(mean, spread, spread)
        following = whitened(next_levels)
        variance = prior[next_levels, next_levels] + kernel.noise**2 - (following * following).sum(axis=0)
        covariance = prior[-1, next_levels] - (last * following).sum(axis=0)
        return Prediction(mean, spread, np.abs(covariance) / np.sqrt(np.maximum(variance, _JITTER)))


def fit(data: Data) -> Array:
    """The likeliest settings. They depend on the data alone, so a restarted operator finds the same."""
    means, spreads = _OVER_STEPS if len(data.times) > 1 else _ONE_VALUE
    count = int(data.owners.max()) + 1
    # Distances grow with the root of the number of parameters.
    means = np.append(means, np.full(count, math.log(_LENGTH * math.sqrt(count / 8))))
    spreads = np.append(spreads, np.full(count, _LENGTH_SPREAD))
    at_level = np.eye(len(data.times))[data.levels]
    in_run = np.eye(len(data.features))[data.runs]

    def cost(deviations: Array) -> tuple[float, Array]:
        kernel = _Kernel(data, means + spreads * deviations)
        inverse = lapack.dpotri(kernel.root, lower=True)[0]
        inverse += np.tril(inverse, -1).T
        weights = inverse @ data.scores
        # The cost's derivative by each entry of the kernel's matrix, summed below over those that are alike.
        by_entry = (inverse - np.outer(weights, weights)) / 2
        by_smooth = at_level.T @ (by_entry * kernel.of_runs) @ at_level
        by_own = at_level.T @ (by_entry * kernel.same_run) @ at_level
        by_pair = in_run.T @ (by_entry * kernel.of_levels) @ in_run * kernel.between_slope
        scaled = kernel.scaled
        by_feature = 2 * (by_pair.sum(axis=0) @ scaled**2 - (scaled * (by_pair @ scaled)).sum(axis=0))
        slopes = [
            2 * np.vdot(by_smooth, kernel.smooth),
            np.vdot(by_smooth, kernel.smooth_slope),
            2 * np.vdot(by_own, kernel.own),
            np.vdot(by_own, kernel.own_slope),
            2 * kernel.noise**2 * by_entry.trace(),
            *np.bincount(data.owners, by_feature),
        ]
        value = weights @ data.scores / 2 + np.log(kernel.root.diagonal()).sum() + deviations @ deviations / 2
        return float(value), spreads * slopes + deviations

    options = {"maxfun": _MOST_EVALUATIONS, "ftol": 1e-3, "maxls": 5}
    bounds = [(-3.5, 3.5)] * len(means)
    found = minimize(cost, np.zeros(len(means)), jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return np.asarray(means + spreads * found.x)


def _matern(squares: Array) -> tuple[Array, Array]:
    """Matérn 5/2, and its derivative by the logarithm of a length, for each unit of that length's square."""
    distances = np.sqrt(squares)
    decay = np.exp(-distances)
    return (1 + distances + squares / 3) * decay, (1 + distances) * decay / 3


def _squared_distances(left: Array, right: Array) -> Array:
    squares = (left * left).sum(axis=1)[:, None] + (right * right).sum(axis=1) - 2 * left @ right.T
    return np.asarray(np.maximum(squares, 0))


def _pairs(matrix: Array, indexes: Indexes) -> Array:
    return matrix.take(indexes, axis=1).take(indexes, axis=0)


def _solve(root: Array, right: Array) -> Array:
    return np.asarray(lapack.dtrtrs(root, right, lower=True)[0])
