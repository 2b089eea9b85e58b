"""Asks Optuna's TPE sampler for one point, given trials in order of merit."""

from collections.abc import Container, Sequence
from random import Random
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState

from trialyard.api.base import Params, Value
from trialyard.api.fields import is_number
from trialyard.tuning.search.axes import Axis, Choice, Lattice
from trialyard.tuning.search.base import Observation
from trialyard.tuning.search.space import Dimension, Space

optuna.logging.set_verbosity(optuna.logging.WARNING)

# Past this many steps a range is as good as continuous.
_MOST_LEVELS = 10_000
# TPE takes the most promising of some candidates. In a finite space the best of many is the same few
# points over and over, so it is given fewer, and ranges wider.
_CANDIDATES, _CANDIDATES_IF_FINITE = 24, 6


def propose(
    space: Space, ranked: Sequence[Observation], unranked: Sequence[Observation], rng: Random
) -> Params:
    """`ranked` runs from best to worst. The search is steered away from `unranked`."""
    codes = {name: _Code(dimension.axis) for name, dimension in space.dimensions.items()}
    places: dict[int, int | None] = {trial.index: place for place, trial in enumerate(ranked)}
    trials = sorted([*ranked, *unranked], key=lambda trial: trial.index)
    history = [_frozen(n + 1, trial.params, places.get(trial.index), codes) for n, trial in enumerate(trials)]

    sampler = optuna.samplers.TPESampler(
        seed=rng.getrandbits(32),
        n_startup_trials=0,
        n_ei_candidates=_CANDIDATES if space.size is None else _CANDIDATES_IF_FINITE,
        multivariate=True,
        constant_liar=True,
    )
    storage = _History()
    study = optuna.create_study(storage=storage, sampler=sampler, study_name="search")
    asked = storage.get_trial(storage.create_new_trial(storage.get_study_id_from_name("search")))
    storage.trials = history
    proposed: Params = {}

    def choose(dimension: Dimension) -> Value:
        # Parameters that are always active together are modelled together.
        if dimension.name not in proposed:
            together = {
                other.name: codes[other.name].distribution
                for other in space.dimensions.values()
                if other.parent is dimension.parent and other.needs == dimension.needs
            }
            for name, code in sampler.sample_relative(study, asked, together).items():
                proposed[name] = codes[name].decode(code)
        return proposed[dimension.name]

    return space.build(lambda d: d.axis.sample(rng) if d.axis.size == 1 else choose(d))


class _History(optuna.storages.InMemoryStorage):
    """Serves trials as given. A study never lets a trial's value change, and ours change as they run."""

    trials: Sequence[FrozenTrial] = ()

    def get_all_trials(
        self, study_id: int, deepcopy: bool = True, states: Container[TrialState] | None = None
    ) -> list[FrozenTrial]:
        return [trial for trial in self.trials if states is None or trial.state in states]


class _Code:
    """A parameter as Optuna sees it: a label, a position in an order, or a share of a range."""

    def __init__(self, axis: Axis) -> None:
        self.distribution: BaseDistribution
        if isinstance(axis, Choice) and (ordered := axis.ordered()) and axis.size > 2:
            axis, self.distribution = Choice(ordered), IntDistribution(0, axis.size - 1)
        elif isinstance(axis, Choice):
            self.distribution = CategoricalDistribution(range(axis.size))
        elif isinstance(axis, Lattice) and not axis.scale.log and axis.size <= _MOST_LEVELS:
            self.distribution = IntDistribution(0, axis.size - 1)
        else:
            self.distribution = FloatDistribution(0, 1)
        self._axis = axis

    def encode(self, value: Value) -> float:
        if isinstance(self._axis, Choice):
            return self._axis.position(value) or 0
        assert is_number(value)
        if isinstance(self._axis, Lattice) and isinstance(self.distribution, IntDistribution):
            return self._axis.nearest_position(float(value))
        return self._axis.scale.share_of(float(value))

    def decode(self, code: Any) -> Value:
        if isinstance(self._axis, Choice):
            return self._axis.value(code)
        if isinstance(self._axis, Lattice) and isinstance(self.distribution, IntDistribution):
            return self._axis.value(code)
        return self._axis.nearest(self._axis.scale.at(code))


def _frozen(number: int, params: Params, place: int | None, codes: dict[str, _Code]) -> FrozenTrial:
    # TPE looks only at the order of values, and counts a running trial among the worse ones.
    return FrozenTrial(
        number=number,
        trial_id=number,
        state=TrialState.RUNNING if place is None else TrialState.COMPLETE,
        value=place,
        params={name: codes[name].encode(value) for name, value in params.items()},
        distributions={name: codes[name].distribution for name in params},
        datetime_start=None,
        datetime_complete=None,
        user_attrs={},
        system_attrs={},
        intermediate_values={},
    )
