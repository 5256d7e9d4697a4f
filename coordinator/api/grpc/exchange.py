"""One gRPC call's messages, and its place among `max_calls`, held only while it is owed an answer."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import ExitStack
from typing import Any

import grpc
from google.protobuf.message import Message

from coordinator.api.access.gate import Gate
from coordinator.api.grpc.decoding import decode
from shardboard.errors import DeadlineExceededError, InvalidArgumentError, ShardboardError
from shardboard.wire.packed import write_error

REQUEST_TIMEOUT_S = 60
"""How long the request of a call that takes only one may take to arrive."""


class Exchange:
    def __init__(
        self, gate: Gate, draining: asyncio.Event, context: grpc.aio.ServicerContext[Any, Any]
    ) -> None:
        """Refuses a caller with no key, or one for whom there is no room, before reading what they send."""
        headers: dict[str, Any] = dict(context.invocation_metadata() or ())
        self._gate, self.draining, self._context = gate, draining, context
        self._authorization = headers.get("authorization", "")
        self._place = ExitStack()
        self._unanswered = 0
        with gate.call(self._authorization) as operations:
            self.operations = operations

    def close(self) -> None:
        self._place.close()

    async def only_request(self, request_type: type[Message]) -> Message:
        """The call holds its place from the request's arrival until `close`."""
        try:
            async with asyncio.timeout(REQUEST_TIMEOUT_S):
                data = await self._context.read()
        except TimeoutError:
            raise DeadlineExceededError(f"the request did not arrive in {REQUEST_TIMEOUT_S} s") from None
        # gRPC cancels this task at the deadline, which takes the call out of any queue it is in.
        if self._context.time_remaining() == 0:
            raise DeadlineExceededError("the deadline passed before the call was begun")
        if data is grpc.aio.EOF:
            # A call that was cancelled reads the same way, but on that one this fails.
            await self._context.send_initial_metadata(())
            raise InvalidArgumentError("the call ended with no request")
        self._take_place()
        return decode(request_type, data)

    async def requests(self, request_type: type[Message], outcome: type[Any]) -> AsyncIterator[Message]:
        """Each request must get one `write`. One that finds no room is answered here, with its error."""
        while (data := await self._context.read()) is not grpc.aio.EOF:
            if not self._unanswered:
                try:
                    self._take_place()
                except ShardboardError as error:
                    await self._context.write(outcome(error=write_error(error)).SerializeToString())
                    continue
            self._unanswered += 1
            yield decode(request_type, data)

    async def write(self, response: Message) -> None:
        await self._context.write(response.SerializeToString())
        if self._unanswered:
            self._unanswered -= 1
            if not self._unanswered:
                self._place.close()

    def _take_place(self) -> None:
        self._place.enter_context(self._gate.call(self._authorization))
