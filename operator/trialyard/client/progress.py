"""How a long transfer tells its caller where it is."""

from collections.abc import Callable

#: Called with the bytes that are done, and roughly those in all; 0 while that is not known.
Progress = Callable[[int, int], None]


def no_progress(_done: int, _total: int) -> None:
    pass
