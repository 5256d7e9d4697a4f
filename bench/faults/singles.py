"""Sends each event in a call of its own, as a game server in another language does."""

import asyncio

from shardboard import AsyncClient, Event, ShardboardError, SubmitResult
from shardboard.v1 import leaderboards_pb2 as pb
from shardboard.v1 import types_pb2
from shardboard.wire.codec import message_converter

_write_event = message_converter(Event, types_pb2.Event.DESCRIPTOR, in_request=True).write
_read_result = message_converter(SubmitResult, types_pb2.SubmitResult.DESCRIPTOR).read


async def submit_singly(
    client: AsyncClient, board: str, events: list[Event]
) -> list[SubmitResult | ShardboardError]:
    """The client's own `submit` would gather the calls into a batch, so this goes below it."""

    async def submit(event: Event) -> SubmitResult | ShardboardError:
        request = pb.SubmitRequest(board=board, event=_write_event(event))
        try:
            result: SubmitResult = _read_result(await client._call("Submit", request, writes=True))
        except ShardboardError as error:
            return error
        return result

    return await asyncio.gather(*map(submit, events))
