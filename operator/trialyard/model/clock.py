"""The time of one pass, and when the next one is due."""

import math
from dataclasses import dataclass


@dataclass(slots=True)
class Clock:
    now: float
    _due: float = math.inf

    def passed(self, deadline: float) -> bool:
        """A deadline still ahead is remembered, so asking is all it takes to be woken for it."""
        if deadline > self.now:
            self._due = min(self._due, deadline)
        return deadline <= self.now

    @property
    def next_pass_in(self) -> float | None:
        return None if self._due == math.inf else self._due - self.now
