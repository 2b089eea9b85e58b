"""Small pieces of English for messages."""

from collections.abc import Iterable


def listed(parts: Iterable[object], last: str = "and", most: int = 24) -> str:
    words = [str(part) for part in parts]
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1} more"]
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def having(count: int, noun: str) -> str:
    return f"{counted(count, noun)} {'has' if count == 1 else 'have'}"


def capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]
