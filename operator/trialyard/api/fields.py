"""The kinds of value that several models share, each with its check and its schema."""

from typing import Annotated

from pydantic import Field

MAX_TRIALS = 20_000
MAX_PARAMETERS = 256
MAX_CHOICES = 1_000
MAX_BUNDLES = 32
MAX_PODS = 1_024
MAX_NAME = 63

Number = int | float
Quantity = int | float | str
Duration = Annotated[str, Field(max_length=64)]
