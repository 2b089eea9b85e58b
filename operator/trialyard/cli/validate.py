"""`trialyard validate`."""

import click

from trialyard.cli.options import output_option

_FILE = click.Path(dir_okay=False, allow_dash=True)


@click.command("validate")
@click.argument("files", metavar="FILE...", nargs=-1, type=_FILE)
@click.option("--log", type=_FILE, help="A saved training log: show the reports that a job would read.")
@click.option("--config", type=_FILE, help="Pools and sizes to check: the operator's file or chart values.")
@output_option()
@click.pass_context
def command(
    ctx: click.Context, files: tuple[str, ...], log: str | None, config: str | None, output: str
) -> None:
    """Check manifests, with no cluster.

    Finds what the API server would refuse, and what would fail a job once applied. Objects of other kinds
    are passed over, and - is standard input. Exits with 1 if it finds an error.
    """
    if not files and (log or not config):
        ctx.fail("Name a manifest to check.")
    from trialyard.cli.validation.result import ValidationResult

    result = ValidationResult()
    result.check_manifests(files)
    if config:
        result.check_config(config)
    if log:
        result.read_log(log)
    result.print(as_json=output == "json")
    ctx.exit(0 if result.valid else 1)
