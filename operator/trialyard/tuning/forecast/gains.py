"""Scores that the model can fit, and what training a run further is expected to gain."""

import math

import numpy as np
from scipy.special import ndtr, ndtri

from trialyard.tuning.forecast.encoding import Array
from trialyard.tuning.forecast.process import Prediction

# A standard normal variable in ten parts, from the top down, where they are finest.
_EDGES = np.array([np.inf, 3, 2.45, 1.95, 1.45, 0.95, 0.45, -0.05, -0.6, -1.4, -np.inf])
_CHANCES = -np.diff(ndtr(_EDGES))
_OUTCOMES = np.diff(np.exp(-(_EDGES**2) / 2)) / math.sqrt(2 * math.pi) / _CHANCES
# Of the steps after the next decision, about this share is trained: there are further chances to stop.
_TRAINED_SHARE = 0.7


def ranks(losses: Array, among: Array) -> Array:
    """The share of `among` that each loss beats, with a tie as half."""
    ordered = np.sort(among)
    beaten_by = (np.searchsorted(ordered, losses) + np.searchsorted(ordered, losses, "right")) / 2
    return 1 - beaten_by / max(1, len(among))


def rank_scores(losses: Array) -> Array:
    """Neither scale nor divergence matters to ranks. The best lie far apart, and the poor close together."""
    return standardised(ndtri(0.5 + ranks(losses, losses) / 2))


def value_scores(losses: Array) -> Array:
    """Ranks would hide the shape of a smooth optimum, so only what is far above the median is flattened."""
    finite = losses[np.isfinite(losses)] / 4  # so that no difference overflows
    if not len(finite) or finite.min() == finite.max():
        return standardised(np.isfinite(losses).astype(float))
    least = finite.min()
    usual = max(np.median(finite[finite > least]) - least, (finite.max() - least) * 1e-300)
    return standardised(-np.log1p(np.minimum((np.minimum(losses / 4, finite.max()) - least) / usual, 20)))


def standardised(scores: Array) -> Array:
    return np.asarray((scores - scores.mean()) / (scores.std() or 1))


def improvement(lead: Array, spread: Array) -> Array:
    """The expected part above zero of a normal variable."""
    z = np.maximum(lead / spread, -30)
    return np.asarray(spread * (z * ndtr(z) + np.exp(-z * z / 2) / math.sqrt(2 * math.pi)))


def gain_per_step(prediction: Prediction, to_beat: Array, to_next: Array, after_next: Array) -> Array:
    """The expected improvement for each step trained, if a run goes past its next decision only when that
    pays. A new point is therefore cheap to try where early values tell much."""
    mean, spread, resolved = prediction
    rest = np.sqrt(np.maximum(spread**2 - resolved**2, 1e-4))
    gains = improvement(mean - to_beat + _OUTCOMES[:, None] * resolved, rest) * _CHANCES[:, None]
    costs = to_next + _CHANCES.cumsum()[:, None] * _TRAINED_SHARE * after_next
    return np.asarray((gains.cumsum(axis=0) / costs).max(axis=0))
