"""How a command fails: one line on standard error, and no traceback."""

import click


class Failure(click.ClickException):
    """Says what went wrong and, where it can, what to do. The exit code is 1."""

    def __init__(self, message: str) -> None:
        # Imported here, so that `--help` loads no schema.
        from trialyard.results.text import one_line

        super().__init__(one_line(message))
