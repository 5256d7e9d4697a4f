"""Answers a connection's requests in turn, and bounds the time and memory that it takes outside a call."""

import asyncio
from collections import deque
from contextvars import Context
from functools import partial
from time import monotonic
from typing import cast

from coordinator.api.http.application import Application
from coordinator.api.http.channel import Channel, DateHeader
from coordinator.api.http.exchange import Exchange
from coordinator.api.http.output import RefusedError
from coordinator.api.http.overload import Turns
from coordinator.api.http.parser import RequestParser

HEAD_TIMEOUT_S = 30
IDLE_TIMEOUT_S = 75
"""Longer than the minute for which load balancers keep an idle connection."""
MIN_IDLE_S = 5
"""A connection that has had no call for this long may be closed to make room for a new one."""
SURPLUS_S = 5
"""How long a connection past the limit may stay."""
_PROBES = ("/healthz", "/readyz", "/metrics")
"""These are answered past the limit too, or a flood would get the coordinator restarted."""


class Connections:
    """The connections of one server, and what they share."""

    def __init__(self, application: Application, most: int) -> None:
        self.application, self.most = application, most
        self.loop, self.date, self.draining = asyncio.get_running_loop(), DateHeader(), asyncio.Event()
        self.open: set[Connection] = set()
        self.surplus: set[Connection] = set()
        """Those of the open ones that came past the limit, and get one answer."""
        self.calls: dict[Exchange, asyncio.Task[None]] = {}
        """A call goes on if its caller hangs up."""
        self.arriving = 0
        """The calls whose tasks have yet to begin, and so to take their places."""
        self.turns = Turns()
        self._long_idle: list[Connection] = []

    def sweep(self) -> None:
        """One sweep each second costs less than a timer for each request."""
        now = monotonic()
        self.date.update()
        self.application.refusals.forget_if_unused()
        for connection in list(self.open):
            connection.close_if_expired(now)
        self._long_idle = [
            connection for connection in self.open - self.surplus if connection.is_long_idle(now)
        ]

    def make_room(self) -> bool:
        """Returns whether there is room for one more. Idle callers cannot keep a new one out."""
        if len(self.open) - len(self.surplus) < self.most:
            return True
        while self._long_idle:
            if (connection := self._long_idle.pop()) in self.open and connection.is_long_idle(monotonic()):
                connection.channel.transport.abort()
                return True
        return False


class Connection(asyncio.Protocol):
    def __init__(self, shared: Connections) -> None:
        self._shared = shared
        self.running: Exchange | None = None
        self._waiting: deque[Exchange] = deque()
        self._is_refused = self._is_surplus = False
        self._timed_head = 0
        self._unsent_bytes = 0
        self._idle_since = monotonic()
        self._expires_at = self._idle_since + IDLE_TIMEOUT_S

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        shared = self._shared
        self.channel = Channel(cast(asyncio.Transport, transport), shared.date, shared.draining)
        self._parser = RequestParser(self.channel, self._on_request)
        if shared.draining.is_set():
            transport.close()
        elif not shared.make_room():
            if len(shared.surplus) >= shared.most:
                self.channel.transport.abort()
            shared.surplus.add(self)
            self._is_surplus, self._expires_at = True, monotonic() + SURPLUS_S
        shared.open.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._shared.open.discard(self)
        self._shared.surplus.discard(self)
        self._shared.turns.leave(self)
        self._parser.close()
        self._abandon_calls()

    def data_received(self, data: bytes) -> None:
        if self._is_refused:
            return
        parser = self._parser
        try:
            parser.feed(data)
        except RefusedError as refusal:
            self._refuse(refusal)
        if parser.is_in_head and self._timed_head != parser.heads_begun and not self._is_surplus:
            self._timed_head, self._expires_at = parser.heads_begun, monotonic() + HEAD_TIMEOUT_S

    def pause_writing(self) -> None:
        self.channel.has_room.clear()

    def resume_writing(self) -> None:
        self.channel.has_room.set()
        self._shared.loop.call_soon(self._start_next)

    def drain(self) -> None:
        """Closes the connection once its call, if it has one, is answered."""
        if self.running:
            self.running.keep_alive = False
        else:
            self.channel.close()

    def is_long_idle(self, now: float) -> bool:
        return not self.running and now - self._idle_since >= MIN_IDLE_S

    def close_if_expired(self, now: float) -> None:
        """A call in progress never expires here: a job or a stream may take any time."""
        if self.running or now < self._expires_at:
            return
        transport = self.channel.transport
        if self._parser.is_in_head and not (self._waiting or self._is_refused):
            self._refuse(RefusedError(408, f"the headers did not arrive within {HEAD_TIMEOUT_S} s"))
        # Closing waits until the last answer has been read, so a reader who has stopped is cut off.
        unsent_before, self._unsent_bytes = self._unsent_bytes, transport.get_write_buffer_size()
        if self._unsent_bytes and self._unsent_bytes == unsent_before:
            transport.abort()
        elif not self._waiting:
            self.channel.close()
        self._expires_at = now + IDLE_TIMEOUT_S

    def _on_request(self, exchange: Exchange) -> None:
        application = self._shared.application
        if self._is_surplus:
            self._on_surplus_request(exchange)
        elif self.running or self._waiting or not self.channel.has_room.is_set():
            self._waiting.append(exchange)
            self.channel.hold("pipeline")
        elif application.refusals.by_caller and application.refuse_unseen(exchange, self._shared.arriving):
            self._end(exchange)
        else:
            self._start(exchange)

    def _on_surplus_request(self, exchange: Exchange) -> None:
        is_first, self._is_refused = not self._is_refused, True
        exchange.keep_alive = False
        if is_first and exchange.path in _PROBES:
            self._start(exchange)
        elif is_first:
            refusal = RefusedError(429, f"{self._shared.most} connections are open already; retry later")
            if self._shared.turns.take():
                self._refuse(refusal)
            else:
                self._shared.turns.wait(self, partial(self._refuse, refusal))

    def _start_next(self) -> None:
        if self._waiting and not self.running and self.channel.has_room.is_set():
            self._start(self._waiting.popleft())
            if not self._waiting:
                self.channel.release("pipeline")

    def _start(self, exchange: Exchange) -> None:
        if not self.channel.transport.is_closing():
            self.running, shared = exchange, self._shared
            shared.arriving += 1
            # A new context, or a call would inherit the `ACTOR` of the one before it.
            shared.calls[exchange] = shared.loop.create_task(self._answer(exchange), context=Context())

    async def _answer(self, exchange: Exchange) -> None:
        self._shared.arriving -= 1
        try:
            await self._shared.application.answer(exchange)
        except BaseException:
            self.channel.transport.abort()
            raise
        finally:
            del self._shared.calls[exchange]
            self.running = None
        self._end(exchange)

    def _end(self, exchange: Exchange) -> None:
        self._idle_since = monotonic()
        self._expires_at = self._idle_since + IDLE_TIMEOUT_S
        if not exchange.keep_alive:
            self.channel.close()
        elif self._waiting:
            self._start_next()
        turns = self._shared.turns
        if not exchange.found_no_room:
            turns.note_answer(exchange.method)
        elif exchange.keep_alive and not (turns.take() or self._waiting or self.channel.is_gone.is_set()):
            self.channel.hold("turn")
            turns.wait(self, partial(self.channel.release, "turn"))

    def _refuse(self, refusal: RefusedError) -> None:
        """A caller who sends too much is left to finish, since a reset could destroy the unread answer."""
        self._is_refused = True
        running = self.running
        if self._waiting or (running and (running.is_whole or running.is_answered)):
            self.channel.transport.abort()  # The refusal would be taken for an earlier call's answer.
        else:
            head, body = refusal.response()
            self.channel.write(b"%b%bconnection: close\r\n\r\n%b" % (head, self.channel.date.line, body))
            if refusal.status == 400:
                self.channel.close()
        self._abandon_calls()

    def _abandon_calls(self) -> None:
        self._waiting.clear()
        self.channel.abandon()
        if self.running:
            self.running.wake()
