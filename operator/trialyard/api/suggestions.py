"""What a person probably meant."""

import difflib
from collections.abc import Iterable

_LONGEST = 256
# Comparing two words takes the product of their lengths, and a choice may have 1,000 long values.
_MOST_EFFORT = 200_000


def closest(word: str, known: Iterable[str]) -> str | None:
    """The known word that is most like it, case and separators aside."""
    by_key = {_key(candidate): candidate for candidate in reversed(list(known))}
    if len(_key(word)) * sum(map(len, by_key)) > _MOST_EFFORT:
        return by_key.get(_key(word))
    matches = difflib.get_close_matches(_key(word), by_key, n=1, cutoff=0.65)
    return by_key[matches[0]] if matches else None


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """The end of a message, or nothing if no known word is near."""
    match = closest(word, known)
    return "" if match is None else f"; did you mean {match}?"


def _key(word: str) -> str:
    return word[:_LONGEST].lower().replace("_", "").replace("-", "")
