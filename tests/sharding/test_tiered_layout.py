"""The tiered layout: an exact top that survives its leaders, and estimates below it."""

import asyncio

import pytest

from coordinator import Coordinator
from shardboard import FailedPreconditionError
from sharding.generation import home_shards
from tests.support.model import all_pages, load, population, standings, triples

TOP = 100


@pytest.fixture
def settings(settings):
    """With no table of counts, every exact answer comes from the sorted sets."""
    return settings.model_copy(update={"max_counted_keys": 0})


async def create(coordinator, scores, shards=4):
    await coordinator.create_board("b", layout="tiered", shards=shards, exact_top=TOP)
    await load(coordinator, "b", scores, batch=500)


async def leaders(coordinator):
    return sum(shard.leaders for shard in (await coordinator.board_status("b")).shards)


async def watch_until_exact(coordinator, scores):
    """Fails at once on a wrong answer. Returns how many rounds of answers were not yet exact."""
    want, rounds = standings(scores)[:TOP], 0
    async with asyncio.timeout(20):
        while True:
            page, found, last, me = await asyncio.gather(
                coordinator.top("b", TOP, fresh=True),
                coordinator.ranks("b", [player for player, _, _ in want], mode="exact"),
                coordinator.top("b", 1, from_rank=len(want)),
                coordinator.rank("b", want[-1][0], around=1),
            )
            assert triples(page.entries) == want[: None if page.exact else len(page.entries)]
            assert triples(last.entries) == (want[-1:] if last.exact else [])
            for standing, (_, score, rank) in zip([*found, me], [*want, want[-1]], strict=True):
                assert (standing.score, standing.total) == (score, len(scores))
                assert standing.rank_low <= rank <= standing.rank_high
                assert standing.rank == rank or not standing.exact
            if all(answer.exact for answer in (page, last, me, *found)):
                assert triples(me.neighbours) == want[-3:]
                return rounds
            rounds += 1


async def test_only_the_leaders_are_sorted_and_the_pages_end_at_the_exact_top(coordinator):
    scores = population(3_000)
    await create(coordinator, scores)
    assert TOP <= await leaders(coordinator) <= 4 * TOP
    assert await all_pages(coordinator, "b", limit=30) == standings(scores)[:TOP]
    assert (await coordinator.top("b")).total == 3_000
    assert [row async for chunk in coordinator.export("b") for row in triples(chunk)] == standings(scores)


async def test_exact_questions_below_the_top_are_refused_and_estimates_are_not(coordinator):
    await create(coordinator, {f"p{rank}": -rank for rank in range(1, 2_001)})
    for rank in (TOP + 1, 2_000):
        for ask in (
            coordinator.rank("b", f"p{rank}", mode="exact"),
            coordinator.ranks("b", ["p1", f"p{rank}"], mode="exact"),
            coordinator.rank("b", f"p{rank}", around=1),
            coordinator.top("b", from_rank=rank),
            coordinator.rank_for_score("b", -rank, mode="exact"),
            coordinator.score_for_rank("b", rank, mode="exact"),
        ):
            with pytest.raises(FailedPreconditionError, match="top 100"):
                await ask
        me = await coordinator.rank("b", f"p{rank}")
        assert (me.score, me.rank, me.exact) == (-rank, rank, False)
    assert await coordinator.rank("b", "absent", mode="exact") is None


async def test_one_callers_refusal_does_not_fail_the_others_in_its_batch(coordinator):
    await create(coordinator, {f"p{rank}": -rank for rank in range(1, 1_001)})
    calls = (coordinator.rank("b", f"p{rank}", mode="exact") for rank in (1, 900, TOP) * 5)
    found = await asyncio.gather(*calls, return_exceptions=True)
    assert [getattr(me, "rank", type(me)) for me in found] == [1, FailedPreconditionError, TOP] * 5


async def test_a_player_from_far_below_is_exact_as_soon_as_they_lead(coordinator):
    scores = {f"p{rank}": -rank for rank in range(1, 2_001)}
    await create(coordinator, scores)
    scores["p2000"] = (await coordinator.submit("b", "p2000", delta=1_990)).score
    assert await watch_until_exact(coordinator, scores) == 0


@pytest.mark.parametrize("shards", [1, 4])
async def test_no_wrong_rank_is_marked_exact_while_fallen_leaders_are_replaced(coordinator, shards):
    scores, inexact_rounds = population(4_000), 0
    await create(coordinator, scores, shards)
    for count in (10, 150, 500, 500, 500):
        fallen = {player: -1 for player, _, _ in standings(scores)[:count]}
        await load(coordinator, "b", fallen)
        scores |= fallen
        inexact_rounds += await watch_until_exact(coordinator, scores)
    assert inexact_rounds, "no read met a refill, so this test proved nothing"
    assert await leaders(coordinator) <= 6 * TOP
    assert (await coordinator.verify("b")).ok


async def test_the_top_stays_exact_as_leaders_are_removed_until_few_are_left(coordinator):
    scores = population(1_000)
    await create(coordinator, scores)
    for count in (20, 300, 300, 350):
        leaving = [player for player, _, _ in standings(scores)[:count]]
        assert all(await asyncio.gather(*(coordinator.remove("b", player) for player in leaving)))
        scores = {player: scores[player] for player in scores.keys() - leaving}
        await watch_until_exact(coordinator, scores)
    assert await all_pages(coordinator, "b") == standings(scores)


async def test_a_refill_misses_nobody_who_is_written_meanwhile(coordinator):
    scores = population(4_000)
    await create(coordinator, scores, shards=1)
    for wave in range(25):
        changed = {player: -1 for player, _, _ in standings(scores)[:80]}
        changed |= {f"new{wave}-{n}": score for n, score in enumerate(population(150, wave).values())}
        await load(coordinator, "b", changed)
        scores |= changed
        page = await coordinator.top("b", TOP, fresh=True)
        assert triples(page.entries) == standings(scores)[: TOP if page.exact else len(page.entries)]
    await watch_until_exact(coordinator, scores)
    assert (await coordinator.verify("b")).ok


async def test_a_giant_tie_at_the_cut_off_does_not_pull_the_board_into_the_sorted_sets(coordinator):
    scores = {f"p{n}": max(0, 30 - n) for n in range(4_000)}
    await create(coordinator, scores)
    for _ in range(2):  # as loaded, and after a refill
        await watch_until_exact(coordinator, scores)
        assert await leaders(coordinator) <= 6 * TOP
        last_of_the_tie, _, rank = standings(scores)[-1 if min(scores.values()) == 0 else -401]
        me = await coordinator.rank("b", last_of_the_tie, mode="exact")
        assert (me.score, me.rank, me.exact) == (0, rank, True)
        fallen = {player: -1 for player, _, _ in standings(scores)[:400]}
        await load(coordinator, "b", fallen)
        scores |= fallen


async def test_the_top_is_exact_when_one_shard_holds_all_of_it(coordinator):
    scores = population(2_000)
    homes = home_shards(list(scores), 8)
    scores = {p: score + 10**6 * (home == 0) for (p, score), home in zip(scores.items(), homes, strict=True)}
    await create(coordinator, scores, shards=8)
    await watch_until_exact(coordinator, scores)


async def test_a_new_leader_is_not_refused_by_a_coordinator_with_an_old_histogram(coordinator, settings):
    await create(coordinator, {f"p{rank}": -rank for rank in range(1, 4_001)}, shards=1)
    async with Coordinator(settings.model_copy(update={"check_interval_s": 1})) as other:
        for first in (1, 501, 1_001):
            successor = f"p{first + 500}"
            assert (await other.rank("b", successor, mode="approx")).rank > TOP
            await load(coordinator, "b", {f"p{rank}": -9_999 for rank in range(first, first + 500)})
            me = await other.rank("b", successor, mode="exact")
            assert me.rank == 1 or not me.exact


async def test_a_cursor_from_below_the_top_is_refused_after_a_reshard_to_tiered(coordinator):
    await coordinator.create_board("b", shards=4, exact_top=TOP)
    await load(coordinator, "b", {f"p{rank}": -rank for rank in range(1, 2_001)})
    inside, below = [await coordinator.top("b", 5, from_rank=rank) for rank in (TOP - 9, 1_500)]
    await coordinator.reshard("b", layout="tiered")
    last = await coordinator.top("b", 5, cursor=inside.next_cursor)
    assert ([entry.rank for entry in last.entries], last.next_cursor) == ([96, 97, 98, 99, 100], None)
    for cursor in (below.next_cursor, below.prev_cursor):
        with pytest.raises(FailedPreconditionError, match="top 100"):
            await coordinator.top("b", 5, cursor=cursor)
