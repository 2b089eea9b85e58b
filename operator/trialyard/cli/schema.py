"""`trialyard schema`."""

import click

from trialyard.cli.console import show_json


@click.command("schema")
def command() -> None:
    """Print the manifests' JSON Schema, for editors.

    \b
    Save it, and name it on a manifest's first line:
      trialyard schema > trialyard.schema.json
      # yaml-language-server: $schema=trialyard.schema.json
    """
    from trialyard.generate.editor_schema import editor_schema

    show_json(editor_schema())
