"""Points as rows of numbers: for each parameter its share of the range, or NaN where it is inactive."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from trialyard.api.base import Params, Value
from trialyard.api.fields import is_number
from trialyard.tuning.search.axes import Axis, Choice, Lattice
from trialyard.tuning.search.space import Space

Array = NDArray[np.float64]
Indexes = NDArray[np.intp]

# Past this many steps a range is as good as continuous.
_MOST_STEPS = 256
# A choice with more values gets random codes of this length, which are about equally far apart too.
_LONGEST_CODE = 12


class _Column:
    def __init__(self, axis: Axis) -> None:
        self.axis, self.prior = axis, None if isinstance(axis, Choice) else axis.scale.prior
        # The shares that it can take, if they are few, and for a choice with no order, a code for each.
        self.shares: Array | None = None
        self.codes: Array | None = None
        if isinstance(axis, Choice):
            ordered = axis.ordered()
            self.axis, self.shares = Choice(ordered or axis.values), (np.arange(axis.size) + 0.5) / axis.size
            if not ordered and axis.size > _LONGEST_CODE:
                signs = np.random.default_rng(0).choice([-1.0, 1.0], (axis.size, _LONGEST_CODE))
                self.codes = signs / math.sqrt(4 * _LONGEST_CODE)
            elif not ordered and axis.size > 2:
                self.codes = np.eye(axis.size) / 2
        elif isinstance(axis, Lattice) and axis.size <= _MOST_STEPS:
            self.shares = np.array([axis.scale.share_of(axis.value(at)) for at in range(axis.size)])

    def encode(self, value: Value) -> float:
        """An earlier job's value may be none of today's."""
        axis = self.axis
        if not isinstance(axis, Choice):
            return min(max(axis.scale.extended_share_of(value), -1.0), 2.0) if is_number(value) else math.nan
        if (position := axis.position(value)) is not None:
            return (position + 0.5) / axis.size
        assert self.shares is not None
        numbers = [each for each in axis.values if is_number(each)]
        between = is_number(value) and len(numbers) == axis.size
        return float(np.interp(value, numbers, self.shares)) if is_number(value) and between else math.nan

    def decode(self, share: float) -> Value:
        axis = self.axis
        return axis.quantile(share) if isinstance(axis, Choice) else axis.nearest(axis.scale.at(share))


class Encoding:
    def __init__(self, space: Space) -> None:
        self._space = space
        self._columns = [_Column(dimension.axis) for dimension in space.dimensions.values()]
        self.places = {name: place for place, name in enumerate(space.dimensions)}
        self.width = len(self._columns)
        self._plain = [place for place, column in enumerate(self._columns) if column.codes is None]
        self._coded = [(place, c.codes) for place, c in enumerate(self._columns) if c.codes is not None]
        # For each feature, the parameter that it belongs to.
        self.owners = np.array([*self._plain, *(p for p, codes in self._coded for _ in codes[0])], np.intp)
        self.is_range = np.array([not isinstance(each.axis, Choice) for each in self._columns])
        # Each as its place, its parent's, and the parent's shares that activate it. Parents come first.
        self._conditions: list[tuple[int, int, Array]] = []
        dimensions = list(space.roots)
        for dimension in dimensions:
            dimensions += dict.fromkeys(child for each in dimension.children.values() for child in each)
            if dimension.parent:
                parent = self.places[dimension.parent.name]
                needs = np.array([self._columns[parent].encode(value) for value in dimension.needs])
                self._conditions.append((self.places[dimension.name], parent, needs))

    def encode(self, params: Params) -> Array:
        pairs = zip(self.places, self._columns, strict=True)
        return np.array(
            [column.encode(params[name]) if name in params else math.nan for name, column in pairs]
        )

    def decode(self, row: Array, otherwise: Callable[[], float]) -> Params:
        shares = [otherwise() if math.isnan(share) else share for share in row.tolist()]
        return self._space.build(
            lambda d: self._columns[self.places[d.name]].decode(shares[self.places[d.name]])
        )

    def from_priors(self, quantiles: Array) -> Array:
        rows = quantiles.copy()
        for place, column in enumerate(self._columns):
            if prior := column.prior:
                low, high = ndtr((np.array([0, 1]) - prior.mean) / prior.stdev)
                rows[:, place] = prior.mean + prior.stdev * ndtri(low + (high - low) * rows[:, place])
        return rows

    def log_prior(self, rows: Array) -> Array:
        """0 at the priors' means."""
        total = np.zeros(len(rows))
        for place, column in enumerate(self._columns):
            if prior := column.prior:
                total -= np.log1p(np.nan_to_num((rows[:, place] - prior.mean) / prior.stdev) ** 2 / 2)
        return total

    def points(self, rows: Array) -> Array:
        """The nearest rows that stand for points of the space."""
        rows = np.clip(rows, 0, 1)
        for place, column in enumerate(self._columns):
            if (shares := column.shares) is not None:
                rows[:, place] = shares[np.searchsorted((shares[1:] + shares[:-1]) / 2, rows[:, place])]
        for place, parent, needs in self._conditions:
            rows[~(rows[:, parent, None] == needs).any(axis=1), place] = math.nan
        return rows

    def features(self, rows: Array) -> Array:
        """What distances are measured in. An inactive parameter lies in the middle of its values."""
        inactive = np.isnan(rows)
        rows = np.where(inactive, 0.5, rows)
        blocks = [rows[:, self._plain]]
        for place, codes in self._coded:
            own = codes[(rows[:, place] * len(codes)).astype(np.intp)]
            blocks.append(np.where(inactive[:, place, None], codes.mean(axis=0), own))
        return np.hstack(blocks)
