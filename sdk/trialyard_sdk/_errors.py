"""How the SDK fails, and how it warns."""

from __future__ import annotations

import sys


class TrialError(Exception):
    """The trial cannot go on. `reason` and the message reach its status."""

    def __init__(self, message: str, reason: str = "Error") -> None:
        super().__init__(message)
        self.reason = reason


class StorageError(TrialError):
    def __init__(self, message: str) -> None:
        super().__init__(message, "StorageError")


SKIPPED = "Skipped"


class Skip(SystemExit):
    """Leaves the training function past any `except Exception`, and ends a program with exit code 0."""


def describe(error: BaseException) -> TrialError:
    if isinstance(error, TrialError):
        return error
    return TrialError(f"{type(error).__name__}: {error}")


def warn(message: str) -> None:
    print(f"trialyard-sdk: {message}", file=sys.stderr, flush=True)
