"""A scrambled Sobol sequence: as random search, but spread evenly."""

from collections.abc import Sequence
from typing import Any

from trialyard.api.base import Params
from trialyard.tuning.search.random_search import RandomSearch
from trialyard.tuning.search.space import Space


class SobolSearch(RandomSearch):
    def __init__(self, space: Space, starts: Sequence[Params], seed: int) -> None:
        super().__init__(space, starts, seed)
        self._skipped = len(starts)
        self._engine: Any = None

    def first_choice(self, index: int) -> Params | None:
        # SciPy takes a second and tens of MiB to import, which other jobs need not pay.
        from scipy.stats import qmc

        engine = self._engine = self._engine or qmc.Sobol(len(self._space.dimensions), rng=self._seed)
        place = index - self._skipped
        if place < engine.num_generated:
            engine.reset()
        if place > engine.num_generated:
            engine.fast_forward(place - engine.num_generated)
        shares = dict(zip(self._space.dimensions, engine.random()[0].tolist(), strict=True))
        point = self._space.build(lambda dimension: dimension.axis.quantile(shares[dimension.name]))
        return None if self._space.excludes(point) else point
