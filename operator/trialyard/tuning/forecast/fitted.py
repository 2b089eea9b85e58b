"""The model with its settings, given the trials as they stand now. This much is quick enough for the loop."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from trialyard.api.status import TrialPhase
from trialyard.tuning.forecast import gains
from trialyard.tuning.forecast.encoding import Array, Encoding, Indexes
from trialyard.tuning.forecast.evidence import Evidence, Outlook, Run
from trialyard.tuning.forecast.process import Data, Posterior

# A run that breaks a constraint has this chance to keep it in the end.
_CHANCE_TO_MEND = 0.02
# How strongly a level that has had more steps than the others is avoided. The model is often wrong about
# slow starters, and would then spend all on first steps.
_BALANCE = 1.0
# On another objective, a trial is as good if it is within this share of the usual range.
AS_GOOD = 0.04
_MOST_AWAITED = 64


class Points(NamedTuple):
    """New points, with their chance to keep the constraints and their expected losses on other objectives."""

    rows: Array
    chances: Array
    others: Array


class Inputs:
    """Turns trials into the model's data."""

    def __init__(self, evidence: Evidence, encoding: Encoding) -> None:
        self.evidence, self.encoding = evidence, encoding
        self.times = np.log(np.array(evidence.steps) / evidence.steps[-1]) / math.log(25)
        # Whether a trial is an earlier job's is one more input, since the program may have changed.
        self.owners = np.append(encoding.owners, [encoding.width] * bool(evidence.learned)).astype(np.intp)
        self._rows: dict[int, tuple[Run, Array]] = {}
        # How much of each range the earlier jobs covered. Widening a range makes no function smoother.
        self.extents = np.ones(encoding.width)
        if evidence.learned:
            rows = self.rows(evidence.learned)
            covered = np.fmax.reduce(rows) - np.fmin.reduce(rows)
            self.extents = np.where(encoding.is_range & (covered > 0), np.clip(1.2 * covered, 0.03, 1), 1)

    def rows(self, runs: Sequence[Run]) -> Array:
        known, rows = self._rows, {}
        for run in runs:
            entry = known.get(run.index)
            same = entry and entry[0].params == run.params
            rows[run.index] = entry if entry and same else (run, self.encoding.encode(run.params))
        # Replaced whole, since two threads use it.
        self._rows = known | rows if len(known) < 400 else rows
        return np.array([rows[run.index][1] for run in runs]).reshape(len(runs), self.encoding.width)

    def features(self, rows: Array, runs: Sequence[Run] = ()) -> Array:
        features = self.encoding.features(rows)
        if not self.evidence.learned:
            return features
        earlier = [run.index < 0 for run in runs] or [False] * len(rows)
        return np.column_stack([features / self.extents[self.encoding.owners], 0.3 * np.array(earlier)])

    def data(self, runs: Sequence[Run], awaited: Sequence[int] = ()) -> Data:
        """`awaited` has the places of those runs whose last value is yet to come."""
        first, last = min(self.evidence.first_finite, self.evidence.last), self.evidence.last
        points = [
            (place, level, loss)
            for place, run in enumerate(runs)
            for level, loss in run.points
            if level >= first or level == run.level
        ]
        places, levels, losses = zip(*points, strict=True)
        return Data(
            self.features(self.rows(runs), runs),
            self.owners,
            self.times,
            np.array([*places, *awaited], np.intp),
            np.array([*levels, *[last] * len(awaited)], np.intp),
            (gains.rank_scores if last else gains.value_scores)(np.array(losses)),
        )


class Forecast:
    def __init__(
        self, inputs: Inputs, settings: Array, awaits: bool = False, as_good: float = AS_GOOD
    ) -> None:
        """If it `awaits`, new points keep away from those that are being trained."""
        self._inputs, self._evidence, self._as_good = inputs, inputs.evidence, as_good
        evidence, self.runs = inputs.evidence, inputs.evidence.chosen()
        running = [run for run in evidence.live() if run.phase is not TrialPhase.PAUSED] if awaits else []
        running = sorted(running[:_MOST_AWAITED], key=lambda run: run.index)
        self._places = {run.index: place for place, run in enumerate(self.runs)}
        unvalued = [run for run in running if run.index not in self._places]
        self._places |= {run.index: place for place, run in enumerate(unvalued, len(self.runs))}
        self._data = data = inputs.data([*self.runs, *unvalued], [self._places[run.index] for run in running])
        self._posterior = Posterior(data, settings)

        # Each run's latest score. Only this job's trials that keep the constraints are there to be beaten.
        self.scores = np.empty(len(self.runs))
        self.scores[data.runs[: len(data.scores)]] = (
            data.scores if evidence.last else self._posterior.denoised()
        )
        self._counts = np.array([run.index >= 0 and not evidence.breaks(run) for run in self.runs])
        self.others = self._others_of(self.runs)
        # With one value a run, what an awaited trial is expected to reach is as good as had.
        self._awaited_score = -math.inf
        if running and not (evidence.last or evidence.objective.constraints or self.others.size):
            places = data.runs[len(data.scores) :]
            self._awaited_score = self._posterior.predict(
                data.features[places], places, 0 * places
            ).mean.max()

    def of_points(self, points: Points) -> tuple[Array, Array]:
        """Their gains, and their expected scores."""
        gain, mean, _ = self._gains(*self._as_subjects(points, 0))
        return gain * points.chances, mean

    def outlooks(
        self, runs: Sequence[Run], delays: Sequence[float], rivals: Points, start_steps: float
    ) -> tuple[dict[int, Outlook], float]:
        """Those of unfinished trials, and the gain of the best new point. Each first costs its delay."""
        evidence = self._evidence
        places = np.array([self._places[run.index] for run in runs], np.intp)
        levels = np.array([min(run.level + 1, evidence.last) for run in runs], np.intp)
        at = np.array([0, *evidence.steps])[levels] - delays
        own = self._data.features[places], places, levels, at, self.others[places]
        new = self._as_subjects(rivals, start_steps)
        subjects: list[Any] = [np.concatenate(pair) for pair in zip(own, new, strict=True)]
        found = self._gains(*subjects)
        outlooks = {}
        for run, gain, mean, chance in zip(runs, *(each.tolist() for each in found), strict=False):
            keeps = _CHANCE_TO_MEND if evidence.breaks(run) else 1
            outlooks[run.index] = Outlook(gain * keeps, chance * keeps, (keeps == 1, mean))
        return outlooks, float((found[0][len(runs) :] * rivals.chances).max(initial=0))

    def _as_subjects(
        self, points: Points, start_steps: float
    ) -> tuple[Array, Indexes, Indexes, Array, Array]:
        first, count = self._data.levels.min(), len(points.rows)
        new = np.full(count, -1), np.full(count, first), np.full(count, -start_steps)
        return self._inputs.features(points.rows), *new, points.others

    def _gains(
        self, features: Array, runs: Indexes, levels: Indexes, at: Array, others: Array
    ) -> tuple[Array, Array, Array]:
        prediction, to_beat = self._posterior.predict(features, runs, levels), self._to_beat(others)
        chance = ndtr((prediction.mean - to_beat) / prediction.spread)
        if not self._evidence.last:
            return gains.improvement(prediction.mean - to_beat, prediction.spread), prediction.mean, chance
        steps = np.array(self._evidence.steps, float)
        gain = gains.gain_per_step(prediction, to_beat, steps[levels] - at, steps[-1] - steps[levels])
        # In full trials: what has been trained towards each level.
        spent = np.cumsum(self._evidence.ended_at[::-1])[::-1] * np.diff(steps, prepend=0) / steps[-1]
        return gain * (((1 + spent) / (1 + spent.mean())) ** -_BALANCE)[levels], prediction.mean, chance

    def _to_beat(self, others: Array) -> Array:
        """The best score of the trials that are as good on the other objectives."""
        scores = self.scores[self._counts] if self._counts.any() else self.scores
        if not others.size or not self._counts.any():
            return np.full(len(others), max(scores.max(), self._awaited_score))
        as_good = np.ones((len(others), len(scores)), bool)
        for own, known in zip(others.T, self.others[self._counts].T, strict=True):
            if len(finite := known[np.isfinite(known)]):
                as_good &= known <= own[:, None] + self._as_good * np.ptp(np.quantile(finite, [0.05, 0.95]))
        return np.asarray(np.where(as_good, scores, np.quantile(scores, 0.2)).max(axis=1))

    def _others_of(self, runs: Sequence[Run]) -> Array:
        unknown = (math.inf,) * len(self._evidence.objective.others)
        return np.array([run.others or unknown for run in runs]).reshape(len(runs), len(unknown))
