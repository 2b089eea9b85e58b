"""The points that are appended to `search.startWith` after a job has begun."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

from trialyard.api.base import Json, Params
from trialyard.tuning.search.base import Observation, Search


def split_added(spec: Json, starting_points: int | None) -> tuple[Json, list[Params]]:
    """The spec as the job began with it, and those points. A bad one must not keep the job from opening."""
    points = spec.get("search", {}).get("startWith", [])
    if starting_points is None or len(points) <= starting_points:
        return spec, []
    search = spec["search"] | {"startWith": points[:starting_points]}
    return spec | {"search": search}, points[starting_points:]


class AroundAdded:
    """A search that draws by number gives the same points in the same order, whatever was put between."""

    def __init__(self, search: Search, numbers: Sequence[int]) -> None:
        self._search, self._numbers = search, numbers

    def draw(self, index: int, news: Sequence[Observation] = ()) -> Params:
        return self._search.draw(index - bisect_left(self._numbers, index), news)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._search, name)
