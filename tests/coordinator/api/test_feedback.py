"""`standing` and `metadata`, over every protocol."""

import asyncio
import json

import pytest

from coordinator.consumers.events import event_from_fields
from shardboard import Client, Event, InvalidArgumentError, UnavailableError
from shardboard.columns import EventColumns
from shardboard.v1 import leaderboards_pb2 as pb
from tests.support.http import JSON, body, refusal

METADATA = {"replay": 'é\0"', "id": 2**70, "laps": [1.5, None, {"won": True}]}
EVENT = {"player_id": "a", "value": 9, "event_id": "e", "metadata": METADATA}
MESSAGE = EVENT | {"value": "9", "metadata": json.dumps(METADATA, indent=1)}
SCORES = "/v1/boards/b/scores"


@pytest.fixture(autouse=True)
async def board(coordinator):
    await coordinator.create_board("b", shards=1)
    await coordinator.submit_many("b", [Event(player_id="a", value=0), Event(player_id="z", value=5)])


@pytest.mark.parametrize(
    ("path", "sent", "pick"),
    [
        (SCORES, EVENT, lambda answer: answer),
        (SCORES, {"events": [{}, EVENT]}, lambda answer: answer["results"][1]),
        ("/v1/scores", {"boards": {"b": [EVENT]}}, lambda answer: answer["boards"]["b"][0]),
    ],
)
async def test_over_http(http, path, sent, pick):
    result = pick(body(await http.post(path, params={"standing": "true"}, json=sent)))
    assert (result["previous_score"], result["standing"]["rank"], result["standing"]["label"]) == (
        0,
        1,
        "Top 50%",
    )
    entries = (await http.get("/v1/boards/b/top?metadata=true")).json()["entries"]
    assert [entry.get("metadata", "absent") for entry in entries] == [METADATA, "absent"]
    assert "metadata" not in (await http.get("/v1/boards/b/top")).text


@pytest.mark.parametrize("call", ["Submit", "SubmitBatch", "SubmitStream", "SubmitToBoards"])
async def test_over_grpc(stub, call):
    one = pb.SubmitRequest(board="b", event=MESSAGE, standing=True)
    if call == "Submit":
        result = await stub.Submit(one)
    elif call == "SubmitBatch":
        request = pb.SubmitBatchRequest(board="b", events=[MESSAGE], standing=True)
        result = (await stub.SubmitBatch(request)).results[0].result
    elif call == "SubmitStream":
        unasked = pb.SubmitRequest(board="b", event={"player_id": "z", "value": "4"})
        other, result = [outcome.result async for outcome in stub.SubmitStream(iter([unasked, one]))]
        assert not other.HasField("standing")
    else:
        request = pb.SubmitToBoardsRequest(boards={"b": {"events": [MESSAGE]}}, standing=True)
        result = (await stub.SubmitToBoards(request)).boards["b"].results[0].result
    assert (result.previous_score, result.standing.rank) == ("0", 1)
    (outcome,) = [
        o async for o in stub.RankStream(iter([pb.RankRequest(board="b", player_id="a", metadata=True)]))
    ]
    assert json.loads(outcome.standing.metadata) == METADATA


async def test_calls_that_share_a_batch_keep_their_order_and_get_what_they_asked_for(client):
    results = await asyncio.gather(*(client.submit("b", "a", delta=2, standing=n % 2 == 0) for n in range(4)))
    assert [(r.previous_score, r.score, r.standing is not None) for r in results] == [
        (0, 2, True),
        (None, 4, False),
        (4, 6, True),
        (None, 8, False),
    ]


async def test_through_the_clients(server, client):
    def blocking():
        with Client(server.grpc_address, timeout_s=60) as connected:
            return connected.submit("b", **EVENT, standing=True), connected.ranks("b", ["a"], metadata=True)

    result, (standing,) = await asyncio.to_thread(blocking)
    assert (result.previous_score, result.standing.rank, standing.metadata) == (0, 1, METADATA)
    assert (await client.rank("b", "a", metadata=True)).metadata == METADATA
    assert [chunk[0].metadata async for chunk in client.export("b", metadata=True)] == [METADATA]


async def test_a_standing_that_cannot_be_read_does_not_fail_the_write(coordinator, monkeypatch):
    async def unavailable(*_):
        raise UnavailableError("a shard is away")

    monkeypatch.setattr(coordinator, "rank_columns", unavailable)
    result = await coordinator.submit("b", "a", value=3, standing=True)
    assert (result.previous_score, result.score, result.standing) == (0, 3, None)


def nested(levels):
    return '{"a":' * (levels - 1) + "{}" + "}" * (levels - 1)


@pytest.mark.parametrize(
    ("text", "is_valid"),
    [
        ("{}", True),
        (json.dumps({"a": "é" * 508}, indent=4), True),
        (json.dumps({"a": "é" * 508 + "x"}), False),
        (nested(16), True),
        (nested(17), False),
        ('{"a":' + "[" * 5_000 + "]" * 5_000 + "}", False),
        ("[1]", False),
        ('"text"', False),
        ('{"a": 1e999}', False),
        ('{"a": "\\ud800"}', False),
    ],
    ids=lambda value: str(value)[:12],
)
async def test_every_way_in_has_the_same_limits(coordinator, http, text, is_valid):
    event = f'{{"player_id": "new", "value": 1, "event_id": "e", "metadata": {text}}}'
    for path, sent in (SCORES, event), ("/v1/scores", f'{{"boards": {{"b": [{event}]}}}}'):
        response = await http.post(path, content=sent, headers=JSON)
        assert body(response) if is_valid else refusal(response) == (400, "INVALID_ARGUMENT")
    columns = EventColumns(player_ids=["new"], amounts=["2"], is_delta=[False], metadata=[text])
    assert bool((await coordinator.submit_columns("b", columns)).errors) != is_valid
    standing = await coordinator.rank("b", "new", metadata=True)
    fields = [b"player_id", b"new", b"value", b"1", b"metadata", text.encode()]
    if is_valid:
        assert standing.metadata == json.loads(text) == json.loads(event_from_fields(fields)[8])
    else:
        assert standing is None
        with pytest.raises(InvalidArgumentError, match="metadata"):
            event_from_fields(fields)


@pytest.mark.parametrize(
    "event",
    [
        {"value": 1, "metadata": {"a": float("nan")}},
        {"value": 1, "metadata": {"a": object()}},
        {"value": 1, "metadata": "{}"},
        {"segments": {"region": "eu"}, "metadata": {}},
    ],
)
async def test_what_the_client_refuses(client, event):
    with pytest.raises(InvalidArgumentError, match="metadata"):
        await client.submit("b", "a", **event)
