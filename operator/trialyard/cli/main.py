"""The `trialyard` command. A subcommand's module loads only when it is run."""

import importlib
import sys
from pathlib import Path

import click
from click.shell_completion import CompletionItem

from trialyard.cli.errors import Failure
from trialyard.cli.options import CLUSTER_OPTIONS
from trialyard.client.errors import TrialyardError

# The summaries stand here so that `--help` imports no subcommand.
COMMANDS = {
    "Tune": {
        "init": "Write a commented manifest to start from.",
        "convert": "Print the job for a Katib Experiment or a W&B sweep.",
        "validate": "Check manifests, with no cluster.",
        "plan": "Say how many trials would run at once, and where.",
        "run": "Apply a job, follow it and print its best trial.",
    },
    "Steer a job": {
        "suspend": "Have its trials save, give up their pods and wait.",
        "resume": "Let a suspended or stopped job go on.",
        "stop": "End a job with the best that it has, or one trial.",
        "retry": "Run failed trials again, if need be with more memory.",
        "add": "Have a job try a point next.",
        "rerun": "Run one trial again, or train it further.",
    },
    "Read a job": {
        "status": "Show progress, the leading trials and why others wait.",
        "why": "Say why a job or a trial waits.",
        "trials": "List the trials as a table, JSON or CSV.",
        "best": "Show the best trial and how to repeat it.",
        "history": "Print the trials' curves as a table, JSON or CSV.",
        "logs": "Print a trial's output, running or finished.",
        "pull": "Fetch a job's best checkpoint and results into a folder.",
        "report": "Write a job's charts to one HTML file.",
        "export": "Copy a job's trials to MLflow or TensorBoard.",
        "ui": "Show the namespace's jobs, live, in a browser.",
    },
    "Share a cluster": {
        "pools": "Show each pool's room, and who holds it.",
        "usage": "Show CPU and GPU hours by namespace and job.",
    },
    "Set up": {
        "sandbox": "Start or stop a local cluster.",
        "operator": "Run the operator in the foreground.",
        "schema": "Print the manifests' JSON Schema, for editors.",
        "completion": "Print the script that completes commands in a shell.",
    },
}
_SUMMARIES = {name: summary for section in COMMANDS.values() for name, summary in section.items()}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_SUMMARIES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _SUMMARIES:
            return None
        command: click.Command = importlib.import_module(f"trialyard.cli.{cmd_name}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        """Hands options that came before the subcommand on to it, if it takes them."""
        if args[0] not in _SUMMARIES and not ctx.resilient_parsing:
            ctx.fail(_no_such_command(args[0]))
        name, command, rest = super().resolve_command(ctx, args)
        taken = {flag for parameter in (command.params if command else ()) for flag in parameter.opts}
        handed = [f"--{key}={value}" for key, value in ctx.params.items() if value and f"--{key}" in taken]
        return name, command, handed + rest

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # `| head`: click ends quietly
        except TrialyardError as error:
            raise Failure(str(error)) from error
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            raise Failure(f"{where}{error.strerror or error}") from error
        except KeyboardInterrupt:
            ctx.exit(130)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _SUMMARIES))
        for title, summaries in COMMANDS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), summary) for name, summary in summaries.items()])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        if incomplete.startswith("-"):
            return super().shell_complete(ctx, incomplete)
        return [
            CompletionItem(name, help=text)
            for name, text in _SUMMARIES.items()
            if name.startswith(incomplete)
        ]


def _no_such_command(name: str) -> str:
    from difflib import get_close_matches

    close = get_close_matches(name, _SUMMARIES, n=1)
    return f"No such command {name!r}." + (f" Did you mean {close[0]!r}?" if close else "")


@click.group(
    cls=LazyGroup, params=list(CLUSTER_OPTIONS), context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(package_name="trialyard", message="trialyard %(version)s")
def trialyard(**_handed_on: str | None) -> None:
    """Tune hyperparameters on Kubernetes."""


def main() -> None:
    as_plugin = Path(sys.argv[0]).stem == "kubectl-trialyard"
    trialyard(prog_name="kubectl trialyard" if as_plugin else "trialyard", complete_var="_TRIALYARD_COMPLETE")
