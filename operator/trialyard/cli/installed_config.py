"""The operator's pools and sizes, for the commands that need them."""

from typing import BinaryIO

import click

from trialyard.api.config import CONFIG_KEY, CONFIG_LABEL, Config, ConfigError, load_config
from trialyard.api.documents import MAX_FILE_BYTES
from trialyard.cli.console import show
from trialyard.cli.errors import Failure
from trialyard.kube.client import Api, ApiError
from trialyard.kube.kinds import Kind

_CONFIG_MAP = Kind("v1", "ConfigMap", "configmaps")

config_option = click.option(
    "--config", type=click.File("rb"), help="The operator's configuration; by default the one in the cluster."
)


def read_config(file: BinaryIO) -> Config:
    return _load(file.name, file.read(MAX_FILE_BYTES + 1))


async def installed_config(api: Api) -> Config | None:
    """None, with a warning, where the user may not read it."""
    try:
        found = [
            each
            async for each in api.list(_CONFIG_MAP, None, "=".join(CONFIG_LABEL))
            if CONFIG_KEY in each.get("data", ())
        ]
    except ApiError as error:
        if error.status != 403:
            raise
        show(
            "Warning: you may not read the operator's pools and sizes; pass them with --config.", stderr=True
        )
        return None
    sources = [f"ConfigMap {each['metadata']['namespace']}/{each['metadata']['name']}" for each in found]
    if len(found) > 1:
        raise Failure(f"there are several configurations ({', '.join(sources)}); pass one with --config")
    return _load(sources[0], found[0]["data"][CONFIG_KEY]) if found else Config()


def _load(source: str, text: str | bytes) -> Config:
    try:
        return load_config(text, or_values=True)
    except ConfigError as error:
        raise Failure(f"{source}: {error}") from error
