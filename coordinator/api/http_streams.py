"""Answers that are sent as they come: an export as JSON Lines, and the live top as server-sent events."""

import asyncio
from collections.abc import AsyncGenerator, Coroutine
from contextlib import ExitStack, aclosing
from typing import Any, ClassVar, Generic, Self, TypeVar

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from coordinator.api import http_answers as answers
from coordinator.api.calls import public_error
from coordinator.api.draining import until_drained
from coordinator.api.http_output import ENCODER, entry_object, error_body, page_object
from shardboard.types import Entry, Page

KEEP_ALIVE_S = 15.0
"""Well under the minute after which proxies drop a silent connection."""

Item = TypeVar("Item")


class Stream(Response, Generic[Item]):
    """Takes the next item only when the connection has room for it, so a slow reader builds no queue."""

    operation: ClassVar[str]
    item_shape: ClassVar[type]

    def __init__(self, first: Item | None, rest: AsyncGenerator[Item, None]) -> None:
        self._first, self._rest = first, rest
        self.held = ExitStack()
        """Released when the stream ends, however it does."""
        self.code = "CANCELLED"
        self.status_code = 200
        self.init_headers({"cache-control": "no-store", "x-accel-buffering": "no"})

    @classmethod
    async def open(cls, items: AsyncGenerator[Item, None]) -> Self:
        """Reads the first item before the status line goes out, so that an unknown board is still a 404."""
        return cls(await anext(items, None), items)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self.held:
            async with aclosing(self._rest):
                await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
                if scope["method"] == "HEAD":
                    self.code = "OK"
                else:
                    await _race(self._write(scope, send), _hang_up(receive))
        await send({"type": "http.response.body"})

    async def _write(self, scope: Scope, send: Send) -> None:
        await self._write_items(self._rest, send)

    async def _write_items(self, rest: AsyncGenerator[Item, None], send: Send) -> None:
        try:
            if self._first is not None:
                await _send_part(send, self._encode(self._first))
                self._first = None
            async for item in rest:
                await _send_part(send, self._encode(item))
            self.code = "OK"
        except Exception as caught:
            error = public_error(caught, self.operation)
            self.code = error.code
            await _send_part(send, self._encode_error(error_body(error)))

    def _encode(self, item: Item) -> bytes:
        raise NotImplementedError

    def _encode_error(self, error: answers.Error) -> bytes:
        raise NotImplementedError


class EntryLines(Stream[list[Entry]]):
    """An entry on each line. A failure after the first ends it with an error line."""

    media_type = "application/x-ndjson"
    operation = "export"
    item_shape = answers.Entry

    def _encode(self, item: list[Entry]) -> bytes:
        return ENCODER.encode_lines(map(entry_object, item))

    def _encode_error(self, error: answers.Error) -> bytes:
        return ENCODER.encode_lines([error])


class PageEvents(Stream[Page]):
    """Server-sent events, each with a page as its data. A failure ends it with an event named `error`."""

    media_type = "text/event-stream"
    operation = "watch_top"
    item_shape = answers.Page

    async def _write(self, scope: Scope, send: Send) -> None:
        scope["is_endless"] = True
        async with aclosing(until_drained(self._rest, scope["state"]["draining"])) as pages:
            await _race(self._write_items(pages, send), _keep_alive(send))

    def _encode(self, item: Page) -> bytes:
        return b"data: %b\n\n" % ENCODER.encode(page_object(item))

    def _encode_error(self, error: answers.Error) -> bytes:
        return b"event: error\ndata: %b\n\n" % ENCODER.encode(error)


async def _race(*jobs: Coroutine[Any, Any, None]) -> None:
    """Runs them until one ends."""
    async with asyncio.TaskGroup() as group:
        _, others = await asyncio.wait(map(group.create_task, jobs), return_when=asyncio.FIRST_COMPLETED)
        for task in others:
            task.cancel()


async def _send_part(send: Send, part: bytes) -> None:
    await send({"type": "http.response.body", "body": part, "more_body": True})


async def _keep_alive(send: Send) -> None:
    while True:
        await asyncio.sleep(KEEP_ALIVE_S)
        await _send_part(send, b": keep-alive\n\n")


async def _hang_up(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
