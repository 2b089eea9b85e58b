"""The trials of `learnFrom` jobs, in today's space."""

from collections.abc import Sequence
from random import Random

from trialyard.api.base import Params
from trialyard.api.status import TrialPhase
from trialyard.tuning.search.axes import Choice
from trialyard.tuning.search.base import Observation
from trialyard.tuning.search.space import Space, point_key


def fitted(space: Space, params: Params) -> Params:
    """The nearest values that the space has, or nothing if one lies outside it."""
    nearest: Params = {}
    for name, value in params.items():
        axis = space.dimensions[name].axis
        if isinstance(axis, Choice):
            if (position := axis.position(value)) is None:
                return {}
            nearest[name] = axis.value(position)
        elif isinstance(value, int | float) and not isinstance(value, bool):
            if not axis.scale.low <= value <= axis.scale.high:
                return {}
            nearest[name] = axis.nearest(value)
    return nearest


def points_done(space: Space, starts: Sequence[Params], earlier: Sequence[Observation]) -> list[Params]:
    """The space's own points that have a result, each once. One in `startWith` runs all the same."""
    done, rng = {}, Random(0)
    for trial in earlier:
        if trial.phase is not TrialPhase.FAILED and trial.value is not None and not trial.had_more:
            point = space.sample(rng, fitted(space, trial.params))
            if point_key(point) == point_key(trial.params) and not space.excludes(point):
                done[point_key(point)] = point
    for point in starts:
        done.pop(point_key(point), None)
    return list(done.values())
