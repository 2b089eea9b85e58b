"""`trialyard sandbox`: a local cluster."""

import shlex
import signal
from pathlib import Path
from typing import Any

import click

from trialyard import sandbox
from trialyard.sandbox.lifecycle import DEFAULT_NODES

_directory = click.option(
    "--dir",
    "directory",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The sandbox's folder.",
)


@click.group("sandbox")
def command() -> None:
    """Run a local cluster that needs neither root nor Docker."""


@command.command()
@_directory
@click.option("--nodes", type=int, default=DEFAULT_NODES, show_default=True, help="How many nodes; may be 0.")
@click.option(
    "--cpus", type=float, help="CPUs of each node.  [default: its share of this computer's, at least 2]"
)
@click.option("--gpus", type=int, default=0, help="Time-sliced GPUs that each node advertises.")
@click.option(
    "--gpu-replicas", type=int, default=2, show_default=True, help="Slices of each GPU; 1 is unshared."
)
@click.option("--simulated", is_flag=True, help="Pods turn Running with no process.")
@click.option(
    "--config",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The operator's configuration.",
)
@click.option("--no-operator", is_flag=True, help="Start the cluster alone.")
@click.option(
    "--scheduler-qps", type=click.IntRange(1), help="kube-scheduler's API rate.  [default: its own, 50]"
)
def up(directory: Path, no_operator: bool, **options: Any) -> None:
    """Start a sandbox, and return when it is ready. Its pods run in the current folder."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        started = sandbox.up(directory, operator=not no_operator, **options)
    except sandbox.SandboxError as error:
        raise click.ClickException(str(error)) from error
    click.echo("The sandbox is ready. To use it:")
    click.echo(f"  export KUBECONFIG={shlex.quote(str(started.kubeconfig))}")
    click.echo(f'  export PATH={shlex.quote(str(started.kubectl.parent))}:"$PATH"')
    click.echo("To end it:")
    click.echo(f"  trialyard sandbox down --dir {shlex.quote(str(started.directory))}")


@command.command()
@_directory
def down(directory: Path) -> None:
    """End a sandbox and all its processes. Its volumes and logs stay in the folder."""
    try:
        was_running = sandbox.down(directory)
    except sandbox.SandboxError as error:
        raise click.ClickException(str(error)) from error
    click.echo("The sandbox is down." if was_running else f"No sandbox is running in {directory}.")
