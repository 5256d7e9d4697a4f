"""What each kind of message does to a board."""

import pytest

from coordinator.consumers.events import event_from_fields
from coordinator.consumers.source import ORIGIN
from shardboard import Bounds, FailedPreconditionError, InvalidArgumentError
from tests.coordinator.consumers.queues import reasons
from tests.support.server import until
from tests.support.views import scores_in, until_archived


@pytest.mark.parametrize("queue", ["topic", "stream", "stream_in_cluster"], indirect=True)
async def test_after_an_hours_outage_every_good_message_counts_as_of_its_time(
    coordinator, client, queue, clock
):
    await coordinator.create_board("b", shards=2, windows=["daily"], bounds=Bounds(events_per_minute=3))
    clock.set("2026-10-10T23:30:00Z")
    await coordinator.submit("b", "early", delta=1)
    events = [{"player_id": "steady", "delta": 1}] * 180 + [
        {"player_id": "timed", "delta": 4, "time": "2026-10-10T12:00:00Z"},
        {"player_id": "a", "delta": 1.5},
        {"player_id": "a", "value": 10, "version": 2, "segments": {"region": "us"}},
        {"player_id": "a", "value": 5, "version": 1},
        {"player_id": "a", "segments": {"region": "eu"}},
        {"player_id": "twice", "delta": 2, "event_id": "e"},
        {"player_id": "twice", "delta": 2, "event_id": "e"},
        {"player_id": "a", "detla": 1},
        {"player_id": "x" * 300, "delta": 1},
        {"player_id": "a", "delta": 1, "time": "t" * 100},
        {"player_id": "a", "delta": 1},
    ]
    start_ms = int(clock.time.timestamp()) * 1000
    queue.send(events, [start_ms + 20_000 * n for n in range(len(events))])
    clock.advance(hours=2)
    await until_archived(coordinator, "daily:2026-10-10")

    async with queue.consumed(client) as consumer:
        await until(lambda: consumer.outcomes.total() == len(events))
    assert consumer.outcomes == {"counted": 185, "duplicate": 1, "stale": 1, "dead_letter": 4}
    assert await scores_in(coordinator, "daily:2026-10-10") == {"early": 1, "steady": 90, "timed": 4}
    assert await scores_in(coordinator, "daily") == {"steady": 90, "a": 11, "twice": 2}
    assert await scores_in(coordinator, None, "region=eu") == {"a": 11}
    said = reasons(queue.set_aside(4))
    assert [
        cause for cause in ("not a whole number", "detla", "256 bytes", "RFC 3339") if cause not in said
    ] == []
    assert queue.unacknowledged() == 0


async def test_with_no_dead_letter_a_bad_message_stops_the_consumer_and_is_not_acknowledged(
    coordinator, board, queue
):
    queue.send([{"player_id": "a", "delta": delta} for delta in (1, 0.5, 2)])
    named = rf"{queue.name} (partition \d offset 1|entry \d+-\d) was refused: delta 0.5 is not a whole number"
    with pytest.RaisesGroup(pytest.RaisesExc(FailedPreconditionError, match=named), flatten_subgroups=True):
        async with queue.consumed(coordinator, dead_letter=False):
            await until(lambda: False)
    assert queue.unacknowledged() == 2


async def test_a_kafka_message_of_any_bytes_is_set_aside_as_it_came(coordinator, board, topic):
    bad = [b"\xff{", None, b"[1]", b"x" * 2_000_000]
    topic.send([*bad, {"player_id": "a", "delta": 1}])
    async with topic.consumed(coordinator) as consumer:
        await until(lambda: consumer.outcomes.total() == 5)
    assert await scores_in(coordinator) == {"a": 1}
    *whole, cut = sorted(topic.set_aside(4), key=lambda letter: letter[ORIGIN])
    assert [(letter["value"], letter["trace"]) for letter in whole] == [(value, "t1") for value in bad[:3]]
    assert (cut["value"], cut["shardboard-cut"]) == (b"x" * 1_000, "true")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        (b"player_id \xff delta 1", "UTF-8"),
        (b"player_id a delta 1 delta 2", "twice"),
        (b"player_id a delta 1 value 2", "either"),
        (b"player_id a", "either"),
        (b"player_id a delta 1 segments region=eu", "JSON object"),
        (b'player_id a delta 1 segments {"region":1}', "JSON object"),
        (b"player_id a delta 1 event_id " + b"e" * 300, "256 bytes"),
        *(
            (b"player_id a value 1 %s %s" % (n, b"1" * 99), "64 characters")
            for n in (b"subscore", b"version")
        ),
    ],
)
def test_an_entry_that_holds_no_event_says_why(fields, cause):
    with pytest.raises(InvalidArgumentError, match=cause):
        event_from_fields(fields.split())


def test_an_empty_field_is_absent():
    fields = [b"player_id", b"a", b"value", b"0"]
    assert event_from_fields([*fields, b"delta", b"", b"event_id", b""]) == event_from_fields(fields)
