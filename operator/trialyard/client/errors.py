"""How a call fails."""


class TrialyardError(Exception):
    """Says what went wrong and, where it can, what to do. A command prints it as one line."""
