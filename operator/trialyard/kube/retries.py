"""For the calls of the operator's start, which no work queue repeats."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import ParamSpec, TypeVar

from trialyard.kube.client import ApiError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


async def with_retries(
    call: Callable[Arguments, Awaitable[Result]], *args: Arguments.args, **kwargs: Arguments.kwargs
) -> Result:
    for pause in (0.1, 0.5, 1, 2, 4):
        try:
            return await call(*args, **kwargs)
        except ApiError as error:
            if not error.transient:
                raise
        await asyncio.sleep(pause)
    return await call(*args, **kwargs)
