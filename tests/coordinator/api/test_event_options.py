"""An event's `version` and a batch's `if_absent`, over every protocol."""

import asyncio

import pytest

from shardboard import Client, Event
from shardboard.v1 import leaderboards_pb2 as pb
from tests.support.http import body


@pytest.fixture(params=["http", "grpc", "async client", "blocking client"])
async def send(request, coordinator, server, http, stub, client):
    """Sends (player, value, version) triples, and returns each one's (score, stale, skipped)."""
    await coordinator.create_board("b", shards=1)

    def blocking(events, **flags):
        with Client(server.grpc_address, timeout_s=60) as connected:
            return connected.submit_many("b", events, **flags)

    async def send_batch(*triples, **flags):
        events = [dict(zip(("player_id", "value", "version"), triple, strict=True)) for triple in triples]
        if request.param == "http":
            answer = body(await http.post("/v1/boards/b/scores", json={"events": events, **flags}))
            return [(r["score"], r["stale"], r["skipped"]) for r in answer["results"]]
        if request.param == "grpc":
            events = [event | {"value": str(event["value"])} for event in events]
            answer = await stub.SubmitBatch(pb.SubmitBatchRequest(board="b", events=events, **flags))
            results = [outcome.result for outcome in answer.results]
        elif request.param == "async client":
            results = await client.submit_many("b", [Event(**event) for event in events], **flags)
        else:
            results = await asyncio.to_thread(blocking, [Event(**event) for event in events], **flags)
        return [(int(r.score), r.stale, r.skipped) for r in results]

    return send_batch


async def test_versions_and_if_absent(send):
    results = await send(("a", 10, 0), ("a", 5, 0), ("a", 7, None))
    assert results == [(10, False, False), (10, True, False), (7, False, False)]
    assert await send(("a", 1, None), ("z", 2, None), if_absent=True) == [(7, False, True), (2, False, False)]


async def test_history_has_the_versions(client):
    await client.create_board("b", shards=1)
    for version in 2, 0:
        await client.submit("b", "a", value=1, version=version)
    assert {(e.version, e.stale) for e in (await client.history("b", "a")).events} == {(2, False), (0, True)}
