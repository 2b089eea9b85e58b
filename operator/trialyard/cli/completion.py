"""`trialyard completion`, and the names that a shell completes."""

from collections.abc import Sequence

import click
from click.shell_completion import get_completion_class

from trialyard.cli.options import Target
from trialyard.client.errors import TrialyardError

_TIMEOUT_SECONDS = 3


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def command(ctx: click.Context, shell: str) -> None:
    """Print the script that completes commands, options and job names.

    \b
    bash, in ~/.bashrc:    eval "$(trialyard completion bash)"
    zsh, in ~/.zshrc:      eval "$(trialyard completion zsh)"
    fish, in config.fish:  trialyard completion fish | source
    """
    completer = get_completion_class(shell)
    assert completer is not None
    click.echo(completer(ctx.find_root().command, {}, "trialyard", "_TRIALYARD_COMPLETE").source())


def names_in_cluster(target: Target, kinds: Sequence[str]) -> list[str]:
    """Nothing where the cluster does not answer: an error has no place in a half-typed line."""
    import asyncio

    from trialyard.client.cluster import KINDS, Cluster, in_cluster

    async def names(cluster: Cluster) -> list[str]:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            return [
                found["metadata"]["name"]
                for kind in kinds
                async for found in cluster.api.list(KINDS[kind], cluster.namespace)
            ]

    try:
        return in_cluster(target, names)
    except (TrialyardError, TimeoutError):
        return []
