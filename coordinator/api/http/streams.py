"""Answers that are sent as they come: an export as JSON Lines, and the live top as server-sent events."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import ExitStack, aclosing
from typing import Any, ClassVar, Generic, Self, TypeVar

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from coordinator.api.calls import public_error
from coordinator.api.http.answers import answer_type, to_answer
from coordinator.api.http.output import ENCODER, Error, error_body
from coordinator.api.tasks import fail_at_shutdown, race
from shardboard.types import Entry, Page

KEEP_ALIVE_S = 15.0
"""Well under the minute after which proxies drop a silent connection."""

Item = TypeVar("Item")


class Stream(Response, Generic[Item]):
    """Takes the next item only when the connection has room for it, so a slow reader builds no queue."""

    operation: ClassVar[str]
    item_shape: ClassVar[Any]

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
                    await race(self._write(scope, send), _hang_up(receive))
        await send({"type": "http.response.body"})

    async def _write(self, scope: Scope, send: Send) -> None:
        try:
            await self._write_items(scope, send)
            self.code = "OK"
        except Exception as caught:
            error = public_error(caught, self.operation)
            self.code = error.code
            await _send_part(send, self._encode_error(error_body(error)))

    async def _write_items(self, scope: Scope, send: Send) -> None:
        if self._first is not None:
            await _send_part(send, self._encode(self._first))
            self._first = None
        async for item in self._rest:
            await _send_part(send, self._encode(item))

    def _encode(self, item: Item) -> bytes:
        raise NotImplementedError

    def _encode_error(self, error: Error) -> bytes:
        raise NotImplementedError


class EntryLines(Stream[list[Entry]]):
    """An entry on each line. A failure after the first ends it with an error line."""

    media_type = "application/x-ndjson"
    operation = "export"
    item_shape = answer_type(Entry)

    def _encode(self, item: list[Entry]) -> bytes:
        return ENCODER.encode_lines(to_answer(item, answer_type(list[Entry])))

    def _encode_error(self, error: Error) -> bytes:
        return ENCODER.encode_lines([error])


class PageEvents(Stream[Page]):
    """Server-sent events, each with a page as its data. A failure ends it with an event named `error`."""

    media_type = "text/event-stream"
    operation = "watch_top"
    item_shape = answer_type(Page)

    async def _write_items(self, scope: Scope, send: Send) -> None:
        scope["is_endless"] = True
        shutdown = fail_at_shutdown(scope["state"]["draining"])
        await race(super()._write_items(scope, send), _keep_alive(send), shutdown)

    def _encode(self, item: Page) -> bytes:
        return b"data: %b\n\n" % ENCODER.encode(to_answer(item, self.item_shape))

    def _encode_error(self, error: Error) -> bytes:
        return b"event: error\ndata: %b\n\n" % ENCODER.encode(error)


STREAMS: dict[str, type[Stream[Any]]] = {kind.operation: kind for kind in (EntryLines, PageEvents)}
"""How each operation that gives a stream is sent, by the name of its route."""


async def _send_part(send: Send, part: bytes) -> None:
    await send({"type": "http.response.body", "body": part, "more_body": True})


async def _keep_alive(send: Send) -> None:
    while True:
        await asyncio.sleep(KEEP_ALIVE_S)
        await _send_part(send, b": keep-alive\n\n")


async def _hang_up(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
