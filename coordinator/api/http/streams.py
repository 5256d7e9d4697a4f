"""Answers that are sent as they come: an export as JSON Lines, and the live top as server-sent events."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any, ClassVar, Generic, TypeVar

from coordinator.api.calls import public_error
from coordinator.api.http.answers import answer_type, to_answer
from coordinator.api.http.exchange import Exchange
from coordinator.api.http.output import ENCODER, NO_STORE, STATUS_LINES, Error, error_body
from coordinator.api.tasks import fail_at_shutdown, race
from shardboard.types import Entry, Page

KEEP_ALIVE_S = 15.0
"""Well under the minute after which proxies drop a silent connection."""

Item = TypeVar("Item")


class Stream(Generic[Item]):
    """Takes the next item only when the connection has room for it, so a slow reader builds no queue."""

    content_type: ClassVar[str]
    operation: ClassVar[str]
    item_shape: ClassVar[Any]

    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._code = "CANCELLED"

    async def send(self, items: AsyncGenerator[Item, None], deadline: asyncio.Timeout | None) -> str:
        """Returns the call's code. The `deadline` is for the first item only."""
        exchange = self._exchange
        async with aclosing(items):
            # It is read before the status line goes out, so that an unknown board is still a 404.
            first = await anext(items, None)
            if deadline:
                deadline.reschedule(None)
            content_type = b"content-type: %b\r\n" % self.content_type.encode()
            exchange.start_stream(STATUS_LINES[200] + content_type + NO_STORE + b"x-accel-buffering: no\r\n")
            if exchange.method == "HEAD":
                return "OK"
            await race(self._write(first, items), self._hang_up())
        exchange.end_stream()
        return self._code

    async def _hang_up(self) -> None:
        await self._exchange.channel.is_gone.wait()

    async def _write(self, first: Item | None, rest: AsyncGenerator[Item, None]) -> None:
        try:
            await self._write_items(first, rest)
            self._code = "OK"
        except Exception as caught:
            error = public_error(caught, self.operation)
            self._code = error.code
            await self._exchange.write(self._encode_error(error_body(error)))

    async def _write_items(self, first: Item | None, rest: AsyncGenerator[Item, None]) -> None:
        if first is not None:
            await self._exchange.write(self._encode(first))
        async for item in rest:
            await self._exchange.write(self._encode(item))

    def _encode(self, item: Item) -> bytes:
        raise NotImplementedError

    def _encode_error(self, error: Error) -> bytes:
        raise NotImplementedError


class EntryLines(Stream[list[Entry]]):
    """An entry on each line. A failure after the first ends it with an error line."""

    content_type = "application/x-ndjson"
    operation = "export"
    item_shape = answer_type(Entry)

    def _encode(self, item: list[Entry]) -> bytes:
        return ENCODER.encode_lines(to_answer(item, answer_type(list[Entry])))

    def _encode_error(self, error: Error) -> bytes:
        return ENCODER.encode_lines([error])


class PageEvents(Stream[Page]):
    """Server-sent events, each with a page as its data. A failure ends it with an event named `error`."""

    content_type = "text/event-stream; charset=utf-8"
    operation = "watch_top"
    item_shape = answer_type(Page)

    async def _write_items(self, first: Page | None, rest: AsyncGenerator[Page, None]) -> None:
        self._exchange.is_endless = True
        shutdown = fail_at_shutdown(self._exchange.channel.draining)
        await race(super()._write_items(first, rest), self._keep_alive(), shutdown)

    async def _keep_alive(self) -> None:
        while True:
            await asyncio.sleep(KEEP_ALIVE_S)
            await self._exchange.write(b": keep-alive\n\n")

    def _encode(self, item: Page) -> bytes:
        return b"data: %b\n\n" % ENCODER.encode(to_answer(item, self.item_shape))

    def _encode_error(self, error: Error) -> bytes:
        return b"event: error\ndata: %b\n\n" % ENCODER.encode(error)


STREAMS: dict[str, type[Stream[Any]]] = {kind.operation: kind for kind in (EntryLines, PageEvents)}
"""How each operation that gives a stream is sent, by the name of its route."""
