"""`objective.others`: the ended trials that nothing beats on all objectives."""

import math
from collections.abc import Iterable
from operator import le

from trialyard.api.objective import Objective
from trialyard.api.status import TrialPhase
from trialyard.model.ranking import other_values, result_of, sort_key
from trialyard.model.trial import Trial
from trialyard.tuning.schedulers.base import rank_key

MOST_SHOWN = 32

# Whether the trial is unfinished, and then each objective. Lower is better.
_Costs = tuple[float, ...]


def _beats(one: _Costs, other: _Costs) -> bool:
    return one[0] < other[0] or (one != other and all(map(le, one, other)))


class Front:
    def __init__(self, objective: Objective) -> None:
        self._objective = objective
        self._members: dict[Trial, _Costs] = {}
        # Former members, each with the trial that beat it, until that one's end is stored.
        self._beaten: dict[Trial, Trial] = {}
        self._shown: list[Trial] | None = []

    def note(self, trial: Trial, everyone: Iterable[Trial]) -> None:
        """The trial's stage has changed."""
        if self._members.pop(trial, None):
            self._shown = None
            for each in everyone:
                self._offer(each)
        else:
            self._offer(trial)

    def kept(self) -> list[Trial]:
        """Those that may yet be shown."""
        self._beaten = {loser: winner for loser, winner in self._beaten.items() if not winner.settled}
        return [*self._members, *self._beaten]

    def shown(self) -> list[Trial]:
        """The best first. Of too many, the best on each objective and others that lie far apart."""
        if self._shown is None:
            ordered = sorted(self._members, key=lambda trial: (self._members[trial], trial.index))
            places = _far_apart([self._members[trial][1:] for trial in ordered])
            self._shown = [ordered[place] for place in sorted(places)]
        return self._shown

    def _offer(self, trial: Trial) -> None:
        costs = self._costs(trial)
        if costs is None or trial in self._members or any(_beats(c, costs) for c in self._members.values()):
            return
        for loser in [each for each, theirs in self._members.items() if _beats(costs, theirs)]:
            del self._members[loser]
            self._beaten[loser] = trial
        self._members[trial], self._shown = costs, None

    def _costs(self, trial: Trial) -> _Costs | None:
        status, objective = trial.status, self._objective
        counts = status.phase in (TrialPhase.SUCCEEDED, TrialPhase.STOPPED) and not trial.is_rerun
        if not (counts and objective.others and (key := sort_key(status, objective))):
            return None
        values = other_values(result_of(status), objective)
        others = [rank_key(value, each.mode) for value, each in zip(values, objective.others, strict=True)]
        return None if math.inf in others else (*key, *others)


def _far_apart(points: list[_Costs]) -> set[int]:
    everyone = range(len(points))
    if len(points) <= MOST_SHOWN:
        return set(everyone)
    columns = list(zip(*points, strict=True))
    widths = [max(column) - min(column) or 1 for column in columns]
    scaled = [[value / width for value, width in zip(point, widths, strict=True)] for point in points]
    ends = [column.index(min(column)) for column in columns]
    chosen, distances = set[int](), dict.fromkeys(everyone, math.inf)
    while len(chosen) < MOST_SHOWN:
        place = ends.pop() if ends else max(distances, key=distances.__getitem__)
        chosen.add(place)
        distances = {
            other: min(distance, math.dist(scaled[other], scaled[place]))
            for other, distance in distances.items()
            if other != place
        }
    return chosen
