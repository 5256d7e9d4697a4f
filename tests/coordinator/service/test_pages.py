"""The top, cursors, `from_rank` and neighbours."""

import asyncio
import itertools
import random

import pytest

from coordinator import Coordinator
from shardboard import Page
from tests.support.model import all_pages, assert_agrees, eventually, load, population, standings, triples

TEN = {f"p{rank}": 100 - rank for rank in range(1, 11)}


async def test_an_empty_board_has_one_empty_page(coordinator, create):
    await create()
    empty = Page(entries=(), total=0, next_cursor=None, prev_cursor=None)
    assert await coordinator.top("b") == empty
    assert await coordinator.top("b", from_rank=1) == empty
    assert await coordinator.rank("b", "ann", around=2) is None


@pytest.mark.parametrize("shards", [1, 16, 100])
async def test_the_standings_do_not_depend_on_the_shard_count(coordinator, create, shards):
    scores = population(1_500)
    await create(scores, shards=shards)
    await assert_agrees(coordinator, "b", scores, limit=400)


async def test_the_top_is_served_from_a_cache_unless_asked_fresh(coordinator, create, monkeypatch):
    await create(TEN)
    # The cache's clock all but stands still, so a slow machine cannot let the page expire.
    monkeypatch.setattr("coordinator.reads.pager.monotonic", itertools.count(step=1e-6).__next__)
    first = await coordinator.top("b", 5)
    await coordinator.submit("b", "new", value=500)
    assert await coordinator.top("b", 5) == first
    assert (await coordinator.top("b", 3)).entries == first.entries[:3]
    assert triples((await coordinator.top("b", 5, fresh=True)).entries) == standings(TEN | {"new": 500})[:5]


async def test_the_cache_expires_and_never_cuts_a_longer_page_short(coordinator, create, settings):
    await create(TEN)
    async with Coordinator(settings.model_copy(update={"top_cache_s": 0.1})) as reader:
        await reader.top("b", 2)
        assert triples((await reader.top("b", 10)).entries) == standings(TEN)
        await coordinator.submit("b", "new", value=500)

        async def newcomer_leads():
            return (await reader.top("b", 2)).entries[0].player_id == "new"

        await eventually(newcomer_leads)


async def test_concurrent_callers_each_get_their_own_length(coordinator, create):
    await create(TEN)
    pages = await asyncio.gather(*(coordinator.top("b", n, fresh=n % 2 == 0) for n in range(1, 13)))
    assert [triples(page.entries) for page in pages] == [standings(TEN)[:n] for n in range(1, 13)]
    assert [page.next_cursor is None for page in pages] == [False] * 9 + [True] * 3


async def test_a_tie_across_a_page_break_lists_each_player_once_at_the_shared_rank(coordinator, create):
    await create({"a": 9, "b": 5, "c": 5, "d": 5, "e": 1})
    first = await coordinator.top("b", 2)
    second = await coordinator.top("b", 3, cursor=first.next_cursor)
    assert triples(first.entries) == [("a", 9, 1), ("b", 5, 2)]
    assert triples(second.entries) == [("c", 5, 2), ("d", 5, 2), ("e", 1, 5)]
    assert (first.prev_cursor, second.next_cursor) == (None, None)


async def test_cursors_walk_back_over_the_same_pages_through_a_giant_tie(coordinator, create):
    scores = population(600, zeros=0.7)
    await create(scores)
    pages = [await coordinator.top("b", 37)]
    while pages[-1].next_cursor:
        pages.append(await coordinator.top("b", 37, cursor=pages[-1].next_cursor))
    assert [row for page in pages for row in triples(page.entries)] == standings(scores)

    page = pages.pop()
    while page.prev_cursor:
        page = await coordinator.top("b", 37, cursor=page.prev_cursor)
        assert page == pages.pop()
    assert not pages


async def test_a_cursor_keeps_its_place_when_players_come_and_go(coordinator, create):
    await create(TEN)
    cursor = (await coordinator.top("b", 3)).next_cursor
    await coordinator.remove("b", "p3")
    await load(coordinator, "b", {"x": 500, "y": 400})
    page = await coordinator.top("b", 2, cursor=cursor)
    assert triples(page.entries) == [("p4", 96, 5), ("p5", 95, 6)]
    back = await coordinator.top("b", 10, cursor=page.prev_cursor)
    assert [entry.player_id for entry in back.entries] == ["x", "y", "p1", "p2"]


async def test_a_page_that_has_emptied_still_leads_back(coordinator, create):
    await create({"a": 2, "b": 1})
    cursor = (await coordinator.top("b", 1)).next_cursor
    await coordinator.remove("b", "b")
    page = await coordinator.top("b", 1, cursor=cursor)
    assert (page.entries, page.next_cursor) == ((), None)
    assert triples((await coordinator.top("b", 1, cursor=page.prev_cursor)).entries) == [("a", 2, 1)]


async def test_a_cursor_works_on_another_coordinator_and_after_a_reshard(coordinator, create, settings):
    await create(TEN)
    cursor = (await coordinator.top("b", 3)).next_cursor
    await coordinator.reshard("b", shards=3)
    async with Coordinator(settings) as other:
        assert triples((await other.top("b", 3, cursor=cursor)).entries) == standings(TEN)[3:6]


async def test_from_rank_finds_any_row_also_inside_a_tie(coordinator, create):
    scores = population(3_000, zeros=0.5)
    await create(scores)
    want = standings(scores)
    for rank in (1, 2, 64, 65, 66, *range(97, 3_000, 211), 750, 751, 1_501, 2_999, 3_000, 3_001, 2**53):
        page = await coordinator.top("b", 4, from_rank=rank)
        assert (triples(page.entries), page.total) == (want[rank - 1 : rank + 3], 3_000)

    page = await coordinator.top("b", 4, from_rank=2_001)
    assert triples((await coordinator.top("b", 4, cursor=page.prev_cursor)).entries) == want[1_996:2_000]
    assert triples((await coordinator.top("b", 4, cursor=page.next_cursor)).entries) == want[2_004:2_008]


async def test_neighbours_are_centred_and_shift_at_the_ends_to_stay_full(coordinator, create):
    await create(TEN)
    for rank, around, first, last in [
        (2, 2, 1, 5),
        (10, 2, 6, 10),
        (5, 2, 3, 7),
        (5, 0, 5, 5),
        (5, 500, 1, 10),
    ]:
        me = await coordinator.rank("b", f"p{rank}", around=around)
        assert (me.score, me.rank, me.total, me.exact) == (100 - rank, rank, 10, True)
        assert triples(me.neighbours) == standings(TEN)[first - 1 : last]
    assert (await coordinator.rank("b", "p5")).neighbours is None


async def test_a_page_under_writes_is_sorted_and_lists_nobody_twice(coordinator, create):
    scores, rng = population(300), random.Random(1)
    await create(scores)

    async def write():
        for _ in range(30):
            moved = {player: rng.randrange(300) for player in rng.sample(sorted(scores), 30)}
            scores.update(moved)
            await load(coordinator, "b", moved)

    writing = asyncio.create_task(write())
    while not writing.done():
        page = await coordinator.top("b", 400, fresh=True)
        me = await coordinator.rank("b", "p7", around=20)
        assert (me.player_id, me.score, me.rank) in triples(me.neighbours)
        for entries in (page.entries, me.neighbours):
            assert len({entry.player_id for entry in entries}) == len(entries)
            assert list(entries) == sorted(entries, key=lambda entry: (-entry.score, entry.player_id))
    await writing
    assert await all_pages(coordinator, "b") == standings(scores)
