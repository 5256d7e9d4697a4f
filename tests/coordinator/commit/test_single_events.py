"""Single events that are scored as one batch keep their own results, errors and order."""

import asyncio

import pytest

from coordinator.commit import single_events
from shardboard import AlreadyExistsError, Event, InvalidArgumentError


@pytest.fixture
async def joined(coordinator, monkeypatch):
    """The size of each batch that is made of single events."""
    await coordinator.create_board("b", shards=2)
    await coordinator.submit("b", "first", value=1)
    sizes, parse = [], single_events.parse_events
    monkeypatch.setattr(
        single_events, "parse_events", lambda r, events: sizes.append(len(events.amounts)) or parse(r, events)
    )
    return sizes


async def test_each_caller_gets_their_own_result_or_error(coordinator, joined):
    first, bad, repeat, changed, other = await asyncio.gather(
        coordinator.submit("b", "ann", delta=5, event_id="e"),
        coordinator.submit("b", "bob", value="1.5"),
        coordinator.submit("b", "ann", delta=5, event_id="e"),
        coordinator.submit("b", "ann", delta=6, event_id="e"),
        coordinator.submit("b", "cy", value=2, version=1),
        return_exceptions=True,
    )
    assert joined == [5]
    results = [(r.player_id, r.score, r.duplicate, r.visible) for r in (first, repeat, other)]
    assert results == [("ann", 5, False, True), ("ann", 5, True, True), ("cy", 2, False, True)]
    assert (type(bad), type(changed)) == (InvalidArgumentError, AlreadyExistsError)


async def test_they_keep_their_places_among_other_writes(coordinator, joined):
    one, two, (three,), four, five, six = await asyncio.gather(
        coordinator.submit("b", "ann", delta=1),
        coordinator.submit("b", "ann", delta=1),
        coordinator.submit_many("b", [Event(player_id="ann", delta=1)]),
        coordinator.submit("b", "ann", delta=1),
        coordinator.submit("b", "ann", delta=1, standing=True),
        coordinator.submit("b", "ann", delta=1),
    )
    assert [result.score for result in (one, two, three, four, five, six)] == [1, 2, 3, 4, 5, 6]
    assert (joined, five.previous_score) == ([2, 1, 1], 4)


async def test_more_of_them_than_a_batch_holds_are_split(coordinator, joined, monkeypatch):
    monkeypatch.setattr(single_events, "MAX_BATCH", 4)
    results = await asyncio.gather(*(coordinator.submit("b", "ann", delta=1) for _ in range(10)))
    assert ([result.score for result in results], joined) == (list(range(1, 11)), [4, 4, 2])


async def test_an_event_with_segments_or_a_time_of_arrival_is_checked_alone(coordinator, joined):
    await coordinator.create_board("race", ties="earliest", max_score=100, shards=1)
    await coordinator.submit("race", "ann", value=1)
    await coordinator.submit("b", "ann", value=1, segments={"region": "eu"})
    assert joined == []
