"""A board's life: created, rebuilt, resharded, deleted and created again."""

import asyncio

import pytest

from coordinator import Coordinator
from shardboard import AlreadyExistsError, InvalidArgumentError, NotFoundError
from tests.support.model import all_pages, assert_agrees, load, population


async def test_a_board_is_described_with_its_defaults_and_its_name_is_taken(coordinator, layout):
    board = await coordinator.create_board("b", layout=layout)
    assert (board.layout, board.shards, board.players, board.exact_top) == (layout, 16, 0, 100_000)
    assert (board.order, board.keep, board.ties, board.decimals) == ("desc", "latest", "shared", 0)
    with pytest.raises(AlreadyExistsError):
        await coordinator.create_board("b", order="asc")
    assert await coordinator.list_boards() == [board]
    assert await coordinator.get_board("b") == board


async def test_a_recreated_board_has_nothing_of_the_deleted_one(coordinator, create):
    await create(population(200))
    await coordinator.submit("b", "ann", delta=5, event_id="e1")
    await coordinator.rank("b", "ann", mode="approx")
    cursor = (await coordinator.top("b")).next_cursor
    assert (await coordinator.delete_board("b")).players == 201
    with pytest.raises(NotFoundError):
        await coordinator.top("b")
    assert await coordinator.list_boards() == []

    await create(order="asc")
    assert (await coordinator.top("b")).entries == ()
    assert not (await coordinator.submit("b", "ann", delta=7, event_id="e1")).duplicate
    me = await coordinator.rank("b", "ann", mode="approx")
    assert (me.score, me.rank, me.total) == (7, 1, 1)
    with pytest.raises(InvalidArgumentError):
        await coordinator.top("b", cursor=cursor)


@pytest.mark.parametrize("first_call", ["read", "write"])
async def test_another_coordinator_follows_a_name_to_its_new_board(coordinator, create, settings, first_call):
    await create({"old": 1})
    async with Coordinator(settings.model_copy(update={"check_interval_s": 1})) as other:
        assert await all_pages(other, "b") == [("old", 1, 1)]
        await coordinator.delete_board("b")
        await create({"new": 2}, order="asc", decimals=1)
        if first_call == "read":
            assert await all_pages(other, "b") == [("new", 2, 1)]
        await other.submit("b", "ann", value="1.5")
        assert await all_pages(other, "b") == [("ann", 1.5, 1), ("new", 2, 2)]


async def test_scores_and_event_ids_outlive_the_coordinator(settings, layout):
    scores = population(300)
    async with Coordinator(settings) as first:
        await first.create_board("b", layout=layout, shards=4)
        await load(first, "b", scores)
        await first.submit("b", "ann", delta=5, event_id="e1")
    async with Coordinator(settings) as second:
        assert (await second.submit("b", "ann", delta=5, event_id="e1")).duplicate
        await assert_agrees(second, "b", scores | {"ann": 5})


@pytest.mark.parametrize("in_place", [False, True])
async def test_a_rebuild_gives_the_same_standings(coordinator, create, in_place):
    scores = population(1_000)
    await create(scores)
    await coordinator.rebuild("b", in_place=in_place)
    await assert_agrees(coordinator, "b", scores)
    verification = await coordinator.verify("b")
    assert (verification.checked, verification.differences) == (1_000, 0)


async def test_a_reshard_to_each_layout_fails_no_call_and_loses_no_write(coordinator, create):
    scores = population(1_000)
    await create(scores)
    for target, shards in [("range", 3), ("tiered", 5), ("hash", 2)]:
        resharding = asyncio.create_task(coordinator.reshard("b", layout=target, shards=shards))
        while not resharding.done():
            player, score = f"n{len(scores)}", 10**6 + len(scores)
            scores[player] = score
            assert (await coordinator.submit("b", player, delta=score)).visible
            me = await coordinator.rank("b", player, mode="exact")
            assert (me.score, me.rank, me.total) == (score, 1, len(scores))
        board = await resharding
        assert (board.layout, board.shards) == (target, shards)
        await assert_agrees(coordinator, "b", scores)


async def test_a_standalone_redis_serves_as_well_as_a_cluster(settings, standalone_url, layout):
    scores = population(1_000)
    async with Coordinator(settings.model_copy(update={"redis_url": standalone_url})) as coordinator:
        await coordinator.create_board("b", layout=layout, shards=4)
        await load(coordinator, "b", scores)
        await coordinator.reshard("b", shards=3)
        await coordinator.remove("b", "p0")
        del scores["p0"]
        await assert_agrees(coordinator, "b", scores)
        assert (await coordinator.verify("b")).ok
        assert [node.role for node in (await coordinator.status()).nodes] == ["primary"]
