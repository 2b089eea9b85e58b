"""Adds up what pods request, times how long they hold it."""

import math
from dataclasses import dataclass, field

# A kubelet tells of a pod's end some time after it.
_END_SEEN_WITHIN = 30.0


@dataclass(eq=False, slots=True)
class Holding:
    """One pod's room, from its binding to its end."""

    cpu: float
    gpu: float
    since: float
    until: float = math.inf
    meters: list["Meter"] = field(default_factory=list)

    def end(self, until: float) -> None:
        self.until = until
        while self.meters:
            self.meters.pop().close(self)


class Meter:
    """Nothing before `start` counts, since that has been counted already.

    `earlier` is what was held at the start. Any of it that no pod is found for has vanished unseen, and
    counts until its `until` or the first reading.
    """

    def __init__(self, start: float, earlier: Holding | None = None) -> None:
        self._start, self._earlier = start, earlier
        self._counted_to: dict[Holding, float] = {}
        self._cpu = self._gpu = 0.0

    @property
    def has_unread(self) -> bool:
        """Whether a pod has ended since the last reading."""
        return bool(self._cpu or self._gpu)

    def held(self) -> tuple[float, float]:
        live = [each for each in self._counted_to if each.until == math.inf]
        return round(sum(each.cpu for each in live), 6), round(sum(each.gpu for each in live), 6)

    def follow(self, holding: Holding) -> None:
        if holding in self._counted_to:
            return
        self._counted_to[holding] = max(holding.since, self._start)
        if (earlier := self._earlier) and holding.since <= self._start < holding.until + _END_SEEN_WITHIN:
            earlier.cpu, earlier.gpu = max(earlier.cpu - holding.cpu, 0), max(earlier.gpu - holding.gpu, 0)

    def close(self, holding: Holding) -> None:
        self._count(holding, holding.until)
        del self._counted_to[holding]

    def read(self, now: float) -> tuple[float, float]:
        """The CPU seconds and GPU seconds since the last reading."""
        if vanished := self._earlier:
            self._earlier, vanished.until = None, min(vanished.until, now)
            self.follow(vanished)
            self.close(vanished)
        for holding in self._counted_to:
            self._count(holding, now)
        reading, self._cpu, self._gpu = (self._cpu, self._gpu), 0.0, 0.0
        return reading

    def _count(self, holding: Holding, now: float) -> None:
        if (seconds := min(holding.until, now) - self._counted_to[holding]) > 0:
            self._counted_to[holding] += seconds
            self._cpu += holding.cpu * seconds
            self._gpu += holding.gpu * seconds
