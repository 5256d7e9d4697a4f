"""Ends a stream that has no end of its own when the server shuts down."""

import asyncio
from collections.abc import AsyncGenerator
from typing import TypeVar

from shardboard.errors import UnavailableError

T = TypeVar("T")


async def until_drained(items: AsyncGenerator[T, None], draining: asyncio.Event) -> AsyncGenerator[T, None]:
    drain = asyncio.ensure_future(draining.wait())
    following = None
    try:
        while True:
            following = asyncio.ensure_future(anext(items))
            await asyncio.wait([following, drain], return_when=asyncio.FIRST_COMPLETED)
            if drain.done():
                raise UnavailableError("the coordinator is shutting down; connect again")
            yield following.result()
    finally:
        for task in filter(None, (drain, following)):
            task.cancel()
        await asyncio.gather(*filter(None, (drain, following)), return_exceptions=True)
        await items.aclose()
