"""A folder that `trialyard run --code` has shipped."""

from typing import Annotated

from pydantic import Field

from trialyard.api.fields import Matches, ObjectName
from trialyard.api.rules import Checked, Rule

MAX_SECRETS = 4
Sha256 = Annotated[str, Field(max_length=64), Matches("^[0-9a-f]{64}$", "must be a SHA-256, in hex")]
ArchiveName = Annotated[
    str,
    Field(max_length=128),
    Matches("^[0-9a-z][-0-9a-z.]*$", "must be a file's name, of lower-case letters, digits, '-' and '.'"),
]


class Code(Checked):
    hash: Sha256
    """The SHA-256 of the names and contents of the folder's files."""
    commit: str | None = Field(default=None, max_length=80)
    """The git commit that was checked out. It ends in `-dirty` if the folder differed from it."""
    digest: Sha256
    """The SHA-256 of the archive, which each pod checks before it unpacks it."""
    secrets: list[ObjectName] | None = Field(default=None, min_length=1, max_length=MAX_SECRETS)
    """The Secrets that hold a small archive, in order."""
    file: ArchiveName | None = None
    """A larger archive, in the folder `.code` of `storage`."""

    rules = (
        Rule(
            "",
            "takes one of secrets and file",
            cel="has(self.secrets) != has(self.file)",
            holds=lambda code: (code.secrets is None) != (code.file is None),
        ),
    )
