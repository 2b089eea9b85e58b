"""A device is a set of counters, and whoever gets it, or a part of it, draws on them."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

Counters = tuple[tuple[str, int], ...]
Free = dict[str, int]


class Device(NamedTuple):
    id: str
    # The totals of the counters that it draws on. Devices cut from one card have some in common.
    counters: Counters
    # What it takes of them when it is handed out whole.
    takes: Counters
    # The resource as which shares count it, and how much of that it is.
    measure: str
    size: int
    # In bytes; 0 if it does not say.
    memory: int
    # What selectors see of it.
    description: str
    # Empty for a card of HAMi's.
    driver: str = ""
    tainted: bool = False
    on_several_nodes: bool = False


class Portion(NamedTuple):
    """What one pod gets of one device."""

    device: Device
    takes: Counters
    size: int
    # The lowest is handed out first.
    rank: tuple[int, ...] = ()
    # Where a pod's devices must be alike, they are all of one group.
    group: str | None = None

    def times(self, free: Free) -> int:
        return max(min(free[counter] // amount for counter, amount in self.takes if amount), 0)

    def take(self, free: Free, times: int = 1) -> None:
        for counter, amount in self.takes:
            free[counter] -= amount * times


class Ask(Protocol):
    """A pod's request for some devices."""

    @property
    def number(self) -> int:
        """How many devices; 0 for all that match on the node."""

    @property
    def resource(self) -> str:
        """The ledger's name for how many more devices a node could give to such requests."""

    def portions(self, devices: Sequence[Device]) -> list[Portion]:
        """What it would get of each device that matches."""

    def narrowed(self, chosen: Sequence[Portion]) -> "Ask":
        """As the pod is to ask, so that it gets what was chosen for it."""


def available(ask: Ask, portions: Sequence[Portion], free: Free) -> int:
    left, by_group = dict(free), dict[str | None, int]()
    for portion in portions:
        # One pod never has two portions of a device.
        times = portion.times(left) if ask.number == 1 else min(portion.times(left), 1)
        portion.take(left, times)
        by_group[portion.group] = by_group.get(portion.group, 0) + times
    return sum(n if group is None else n - n % (ask.number or 1) for group, n in by_group.items())


def choose(ask: Ask, portions: Sequence[Portion], free: Free) -> list[Portion]:
    """Takes them from `free`, all or none. The fullest device goes first, so that others stay whole."""
    wanted = ask.number or len(portions)
    ordered = sorted(portions, key=lambda each: (each.rank, each.times(free)))
    for group in dict.fromkeys(each.group for each in ordered):
        left, chosen = dict(free), list[Portion]()
        for portion in ordered:
            if portion.group == group and len(chosen) < wanted and portion.times(left):
                portion.take(left)
                chosen.append(portion)
        if len(chosen) == wanted:
            free.update(left)
            return chosen
    return []
