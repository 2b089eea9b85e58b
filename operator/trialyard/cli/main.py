"""The `trialyard` command. A subcommand's module loads only when it is run."""

import importlib

import click

COMMANDS = ("run", "status", "trials", "best", "why", "logs", "report", "plan", "validate", "init", "operator", "sandbox")


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"trialyard.cli.{cmd_name}").command
        return command


@click.group(cls=LazyGroup)
def main() -> None:
    """Tune hyperparameters on Kubernetes."""
