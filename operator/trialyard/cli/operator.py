"""`trialyard operator`."""

import contextlib
import logging
import re
import resource
from pathlib import Path
from typing import Any

import click

from trialyard.cli.errors import Failure

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_PORT = click.IntRange(1, 65535)
_LOOPBACK = re.compile(r"localhost|::1|127(\.\d+){3}")


@click.command("operator", context_settings={"show_default": True})
@click.option("--config", type=_FILE, help="Pools and sizes; reread when it changes.")
@click.option("--kubeconfig", help="The kubeconfig file.")
@click.option("--context", help="The kubeconfig's context.")
@click.option(
    "-n", "--namespace", "namespaces", multiple=True, help="Watch this one; may be repeated. Default: all."
)
@click.option(
    "--address", default="127.0.0.1", help="Where the three ports listen. Empty: IPv4 and IPv6, everywhere."
)
@click.option("--metrics-port", type=_PORT, default=9090, help="Serves /metrics and /readyz.")
@click.option(
    "--metrics-auth/--no-metrics-auth",
    default=None,
    help="Ask for a token that may get /metrics. Default: unless the address is loopback.",
)
@click.option("--report-port", type=_PORT, default=8080, help="Serves the SDK.")
@click.option("--health-port", type=_PORT, help="Serves /healthz.")
@click.option("--report-url", help="How pods reach the report port. Default: this machine's loopback.")
@click.option("--tls-secret", help="Serve TLS with the certificate in this Secret, which is made if missing.")
@click.option("--tls-cert", type=_FILE, help="Serve TLS with this certificate.")
@click.option("--tls-key", type=_FILE, help="The certificate's key.")
@click.option("--tls-ca", type=_FILE, help="The authority that pods are told to trust.")
@click.option("--upgrade-crds", is_flag=True, help="Bring older CRDs up to this version.")
@click.option("--leader-elect", is_flag=True, help="Lead only while holding a Lease.")
@click.option("--lease-namespace", help="The Lease's namespace. Default: the operator's own.")
@click.option("--lease-name", default="trialyard", help="The Lease's name.")
@click.option("--advertise-address", help="Where a standby reaches this replica.")
@click.option("--sidecar-image", default="trialyard", help="The operator's image, for objective.source.")
@click.option("--helper-image", default="busybox:1.37", help="An image with sh, for checkpoint clean-up.")
@click.option("--pause-image", default="registry.k8s.io/pause:3.10", help="For autoscaler placeholders.")
@click.option("--placeholder-priority-class", help="A PriorityClass below every trial's.")
@click.option("--log-format", type=click.Choice(["json", "text"]), default="json")
@click.option("--log-level", type=click.Choice(["debug", "info", "warning", "error"], False), default="info")
def command(log_format: str, log_level: str, **settings: Any) -> None:
    """Run the operator in the foreground."""
    import asyncio

    from trialyard.api.config import Config, ConfigError, load_config
    from trialyard.controllers.handlers import run_operator
    from trialyard.controllers.options import Options
    from trialyard.kube.client import ApiError, NoCluster
    from trialyard.kube.lease import LeaseLost
    from trialyard.kube.rights import NotInstalled

    if settings["metrics_auth"] is None:
        settings["metrics_auth"] = not _LOOPBACK.fullmatch(settings["address"])
    options = Options(**settings)
    if options.tls_secret and options.tls_cert:
        raise click.UsageError("give --tls-secret or --tls-cert, not both")
    if bool(options.tls_cert) != bool(options.tls_key):
        raise click.UsageError("--tls-cert and --tls-key go together")
    try:
        config = load_config(options.config.read_bytes()) if options.config else Config()
    except ConfigError as error:
        raise Failure(f"{options.config}: {error}") from error
    _set_up_logging(log_format, log_level)
    _allow_many_connections()
    try:
        asyncio.run(run_operator(options, config))
    except* (ApiError, LeaseLost, NoCluster, NotInstalled, OSError) as errors:
        first: BaseException = errors
        while isinstance(first, BaseExceptionGroup):
            first = first.exceptions[0]
        raise Failure(str(first)) from None


def _set_up_logging(log_format: str, level: str) -> None:
    from pythonjsonlogger.json import JsonFormatter

    handler = logging.StreamHandler()
    fields = "%(asctime)s %(levelname)s %(name)s %(message)s"
    renamed = {"asctime": "time", "levelname": "level", "name": "logger"}
    is_json = log_format == "json"
    handler.setFormatter(
        JsonFormatter(fields, rename_fields=renamed) if is_json else logging.Formatter(fields)
    )
    # Only our own loggers get the chosen level: libraries log whole requests when debugging.
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("trialyard").setLevel(level.upper())
    logging.captureWarnings(True)


def _allow_many_connections() -> None:
    """Each running trial holds one: its log stream, or its SDK's."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
