"""Which cluster is meant. Every command imports this, so it imports nothing heavy."""

import shlex
from typing import NamedTuple


class Target(NamedTuple):
    """The cluster and namespace that the user named; None is what kubectl would take."""

    namespace: str | None = None
    context: str | None = None
    kubeconfig: str | None = None

    def command(self, *words: str, program: str = "trialyard") -> str:
        """A command line that reaches the same place, for the user to copy."""
        flags = zip(("-n", "--context", "--kubeconfig"), self, strict=True)
        return shlex.join(
            [program, *words, *(word for flag, value in flags if value for word in (flag, value))]
        )
