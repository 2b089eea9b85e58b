"""Fits the model and looks for the best new point. Only `outlooks` may be called on the event loop."""

import math
from collections.abc import Callable, Sequence
from itertools import accumulate
from random import Random

import numpy as np
from scipy.special import ndtr

from trialyard.api.base import Params
from trialyard.tuning.forecast import gains
from trialyard.tuning.forecast.encoding import Array, Encoding
from trialyard.tuning.forecast.evidence import MOST_POINTS, Evidence, Outlook, Run, refit_point
from trialyard.tuning.forecast.fitted import AS_GOOD, Forecast, Inputs, Points
from trialyard.tuning.forecast.process import Data, Posterior, fit
from trialyard.tuning.search.space import Space

_RANDOM, _NEAR_BEST, _BEST_TRIALS = 64, 64, 5
_NEAR, _DRAWN_AGAIN = 0.15, 0.35
# Where each trial runs to its end, the best candidates are refined, at these distances.
_REFINED, _FINER = 4, (0.1, 0.03, 0.01)
_RIVALS, _MOST_DECODED = 4, 48
# A prior counts as much as this many trials.
_PRIOR_TRIALS = 6
# The first trials after `learnFrom` stay near the earlier best, and try these shares of a new parameter.
_ADDED_SHARES = (0.51, 0.2, 0.8, 0.35)


class Forecaster:
    def __init__(self, space: Space, evidence: Evidence) -> None:
        self._evidence, self._encoding = evidence, Encoding(space)
        self._inputs = Inputs(evidence, self._encoding)
        self._settings = np.zeros(0)
        # Those of the models of constraints and other objectives.
        self._side_settings: dict[int, Array] = {}
        self._fitted_at = -1
        # The best new points of the last search, against which running and paused trials are weighed.
        self._rivals = self._unjudged(np.zeros((0, self._encoding.width)))

    @property
    def is_stale(self) -> bool:
        return refit_point(self._evidence) != self._fitted_at

    def outlooks(
        self, going: int | None, resume_steps: float, start_steps: float
    ) -> tuple[dict[int, Outlook], float]:
        """Those of the live trials, and a new one's gain. All but `going` would first have to resume."""
        forecast = Forecast(self._inputs, self._settings)
        live = [run for run in forecast.runs if run.index >= 0 and not run.phase.ended]
        delays = [0 if run.index == going else resume_steps for run in live]
        return forecast.outlooks(live, delays, self._rivals, start_steps)

    def propose(self, rng: Random, is_free: Callable[[Params], bool], number: int) -> Params | None:
        """The best point that is free, if one was found. `number` counts the points that it has drawn."""
        self._refit()
        generator = np.random.default_rng(rng.getrandbits(64))
        # Some draws fill the front's small gaps, and others look only at its large ones.
        forecast = Forecast(self._inputs, self._settings, awaits=True, as_good=AS_GOOD * 8 ** rng.random())
        judge = self._side_models(forecast)
        best = self._inputs.rows(self._leaders(forecast))
        random = self._encoding.from_priors(generator.random((_RANDOM, self._encoding.width)))
        rows = np.vstack([self._encoding.points(random), self._near(best, _NEAR_BEST, _NEAR, generator)])
        added = self._added_shares(number)
        if added is not None:
            around, distance = (best[:1], _FINER[-1]) if number % 2 else (best, _FINER[0])
            rows = self._near(around, _NEAR_BEST, distance, generator, drawn_again=0)

        def merit(rows: Array) -> Array:
            points = judge(rows)
            gain, mean = forecast.of_points(points)
            if added is not None:
                return np.asarray(mean + np.log(points.chances + 1e-300))
            weight = _PRIOR_TRIALS / max(1, self._evidence.valued + len(self._evidence.learned))
            return np.asarray(np.log(gain + 1e-300) + weight * self._encoding.log_prior(rows))

        merits = merit(rows)
        for distance in _FINER if added is None and not self._evidence.last else ():
            finer = self._near(
                rows[np.argsort(-merits)[:_REFINED]], _NEAR_BEST, distance, generator, distance
            )
            rows, merits = np.vstack([rows, finer]), np.append(merits, merit(finer))
        if added is not None:
            rows = self._encoding.points(np.where(np.isnan(added), rows, added))

        free: list[tuple[int, Params]] = []
        # In a small space most candidates are the same few points.
        distinct = {rows[place].tobytes(): place for place in np.argsort(-merits, kind="stable").tolist()}
        for place in list(distinct.values())[:_MOST_DECODED]:
            if is_free(point := self._encoding.decode(rows[place], rng.random)):
                free.append((place, point))
            if len(free) > (_RIVALS if self._evidence.last else 0):
                break
        self._rivals = judge(rows[[place for place, _ in free[1:]]])
        return free[0][1] if free else None

    def _refit(self) -> None:
        if (count := refit_point(self._evidence)) == self._fitted_at:
            return
        runs = self._evidence.chosen()
        if self._evidence.losses < MOST_POINTS:
            # Only the trials that there were at that point, so that a restart changes nothing.
            before = accumulate((len(run.points) * (run.index >= 0) for run in runs), initial=0)
            runs = [run for run, held in zip(runs, before, strict=False) if held < count or run.index < 0]
        self._settings, self._side_settings, self._fitted_at = fit(self._inputs.data(runs)), {}, count

    def _leaders(self, forecast: Forecast) -> list[Run]:
        """The best trials, and with other objectives the best of those that are good at each."""
        runs, scores = forecast.runs, forecast.scores - [9 * self._evidence.breaks(r) for r in forecast.runs]
        places = np.argsort(-scores, kind="stable")[:_BEST_TRIALS].tolist()
        for losses in forecast.others.T:
            places += [np.argmax(scores + weight * gains.ranks(losses, losses)) for weight in (2, 4, 16)]
        return [runs[place] for place in places]

    def _near(
        self,
        rows: Array,
        count: int,
        distance: float,
        generator: np.random.Generator,
        drawn_again: float = _DRAWN_AGAIN,
    ) -> Array:
        near = rows[np.arange(count) % len(rows)]
        distances = distance * self._inputs.extents * generator.uniform(0.3, 1.5, (count, 1))
        near += generator.normal(size=near.shape) * distances
        anew = np.isnan(near) | (generator.random(near.shape) < drawn_again)
        return self._encoding.points(np.where(anew, generator.random(near.shape), near))

    def _added_shares(self, number: int) -> Array | None:
        """For the first trials after `learnFrom`: a share for each parameter that was added, else NaN."""
        learned = self._evidence.learned
        if not learned or number >= len(_ADDED_SHARES):
            return None
        lacked = np.isnan(self._inputs.rows(learned)).all(axis=0)
        if not lacked.any() and number > 1:
            return None
        # Each in another order, so that they do not all rise together.
        shares = [_ADDED_SHARES[number and 1 + (number - 1 + turn) % 3] for turn in lacked.cumsum() - 1]
        return np.where(lacked, self._encoding.from_priors(np.array([shares]))[0], math.nan)

    def _unjudged(self, rows: Array) -> Points:
        return Points(
            rows, np.ones(len(rows)), np.full((len(rows), len(self._evidence.objective.others)), np.inf)
        )

    def _side_models(self, forecast: Forecast) -> Callable[[Array], Points]:
        """One for the constraints, and one for each other objective."""
        evidence, runs = self._evidence, forecast.runs
        none_kept = evidence.first_kept > evidence.last
        told = [r for r in runs if r.violation == 0 or (r.violation and (none_kept or evidence.breaks(r)))]
        keeps = None
        if any(run.violation for run in told):
            violations = np.array([run.violation for run in told])
            # Where all break them, the least broken still show the way.
            scores = np.where(violations > 0, gains.ranks(violations, violations[violations > 0]) - 1.5, 1)
            keeps = self._side_model(-1, told, scores)
        others = []
        for place, losses in enumerate(forecast.others.T):
            if (known := np.isfinite(losses)).any():
                scores = 3 * (gains.ranks(losses[known], losses[known]) - 0.5)
                model = self._side_model(place, [runs[at] for at in np.flatnonzero(known)], scores)
                others.append((place, model, losses[known]))

        def judge(rows: Array) -> Points:
            points = self._unjudged(rows)
            if not len(rows) or not (keeps or others):
                return points
            new = self._inputs.features(rows), np.full(len(rows), -1), np.zeros(len(rows), np.intp)
            if keeps:
                prediction = keeps.predict(*new)
                points.chances[:] = ndtr(prediction.mean / prediction.spread)
            for place, model, losses in others:
                points.others[:, place] = np.quantile(
                    losses, np.clip(0.5 - model.predict(*new).mean / 3, 0, 1)
                )
            return points

        return judge

    def _side_model(self, key: int, runs: Sequence[Run], scores: Array) -> Posterior:
        inputs, places = self._inputs, np.arange(len(runs))
        data = Data(
            inputs.features(inputs.rows(runs), runs), inputs.owners, np.zeros(1), places, 0 * places, scores
        )
        if key not in self._side_settings:
            self._side_settings[key] = fit(data)
        return Posterior(data, self._side_settings[key])
