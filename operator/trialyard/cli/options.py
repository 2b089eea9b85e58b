"""The options that commands share. Every start imports this, so it imports nothing heavy."""

import functools
from collections.abc import Callable
from typing import Any

import click

from trialyard.client.target import Target

__all__ = [
    "CLUSTER_OPTIONS",
    "Target",
    "cluster_options",
    "complete_names",
    "job_argument",
    "output_option",
    "set_option",
]

Handler = Callable[..., Any]

CLUSTER_OPTIONS = (
    click.Option(["-n", "--namespace"], metavar="NAME", help="The namespace; by default the context's."),
    click.Option(["--context"], metavar="NAME", help="The kubeconfig context to use."),
    click.Option(["--kubeconfig"], type=click.Path(), metavar="FILE", help="The kubeconfig file to use."),
)


def cluster_options(handler: Handler) -> Handler:
    """Adds kubectl's -n, --context and --kubeconfig, which reach the command as `target`."""

    @functools.wraps(handler)
    def with_target(namespace: str | None, context: str | None, kubeconfig: str | None, **rest: Any) -> Any:
        return handler(target=Target(namespace, context, kubeconfig), **rest)

    decorated: Handler = with_target
    for option in reversed(CLUSTER_OPTIONS):
        decorated = click.option(*option.opts, type=option.type, metavar=option.metavar, help=option.help)(
            decorated
        )
    return decorated


def output_option(*more_formats: str) -> Callable[[Handler], Handler]:
    """Adds -o, which reaches the command as `output`: "text", "json" or one of `more_formats`."""
    formats = click.Choice(["text", "json", *more_formats], case_sensitive=False)
    return click.option("-o", "--output", type=formats, default="text", help="How to print the answer.")


def set_option(handler: Handler) -> Handler:
    """Adds --set, which reaches the command as `settings`."""
    text = "Change a field, as in spec.maxTrials=8."
    return click.option("--set", "settings", multiple=True, metavar="FIELD=VALUE", help=text)(handler)


def job_argument(handler: Handler) -> Handler:
    """Adds JOB, which reaches the command as `name`, and which the shell can complete."""
    return click.argument("name", metavar="JOB", shell_complete=complete_names("TuningJob"))(handler)


def complete_names(*kinds: str) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    def complete(ctx: click.Context, _parameter: click.Parameter, incomplete: str) -> list[str]:
        from trialyard.cli.completion import names_in_cluster

        target = Target(*(ctx.params.get(field) for field in Target._fields))
        return [name for name in names_in_cluster(target, kinds) if name.startswith(incomplete)]

    return complete
