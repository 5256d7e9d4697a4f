"""Exact ranks from the table of counts: when a board gets one, and that it never answers from the past."""

import asyncio
import random

import pytest
from prometheus_client import REGISTRY

from coordinator import Coordinator
from coordinator.reads import count_table, counting
from shardboard import Event, FailedPreconditionError
from tests.support.boards import backed_up
from tests.support.faults import tuned
from tests.support.model import eventually, load, population, standings

both_ledgers = pytest.mark.parametrize("ledger_kind", ["sqlite", "postgresql"])


@pytest.fixture
def settings(settings):
    return settings.model_copy(update={"read_patience_s": 30})


def ranked_by(source):
    return REGISTRY.get_sample_value("shardboard_exact_ranks_total", {"source": source})


async def filled(api, layout, size=2_000, board="b"):
    scores = population(size)
    await api.create_board(board, layout=layout, shards=4, exact_top=100)
    await load(api, board, scores, batch=1_000)
    return scores


async def used_the_table(api, scores, board="b"):
    """Checks the exact ranks of a sample. Returns whether no shard counted any."""
    want, before = standings(scores)[::3], ranked_by("shards")
    found = await api.ranks(board, [player for player, _, _ in want], mode="exact")
    assert [(s.player_id, s.score, s.rank) for s in found] == want
    assert {(s.exact, s.total, s.rank_high - s.rank_low) for s in found} == {(True, len(scores), 0)}
    return ranked_by("shards") == before


async def until_counted(api, scores, board="b"):
    """A wrong rank fails at once, also while the table is being counted."""
    async with asyncio.timeout(60):
        while not await used_the_table(api, scores, board):
            pass


async def change(api, scores, seed):
    rng = random.Random(seed)
    changed = {f"p{rng.randrange(2_200)}": rng.randrange(-500, 5_000) for _ in range(40)}
    results = await api.submit_many("b", [Event(player_id=p, value=v) for p, v in changed.items()])
    assert all(result.visible for result in results)
    scores |= changed
    for act in (api.remove, api.erase):
        gone = rng.choice(sorted(scores))
        assert await act("b", gone)
        del scores[gone]


@both_ledgers
@pytest.mark.parametrize("layout", ["hash", "tiered"])
async def test_the_table_shows_each_write_of_another_coordinator_at_once(coordinator, settings, layout):
    scores = await filled(coordinator, layout)
    async with Coordinator(settings) as reader:
        await until_counted(reader, scores)
        for seed in range(8):
            await change(coordinator, scores, seed)
            assert await used_the_table(reader, scores)
        leader = standings(scores)[0][0]
        await coordinator.ban("b", leader)
        assert await used_the_table(reader, {p: score for p, score in scores.items() if p != leader})
        await coordinator.unban("b", leader)
        await coordinator.reshard("b", shards=3)
        assert await used_the_table(reader, scores)


async def test_a_table_that_is_counted_under_writes_is_right(coordinator, settings, monkeypatch):
    monkeypatch.setattr(counting, "CHUNK", 150)
    scores = await filled(coordinator, "tiered")
    async with Coordinator(settings) as reader:
        ledger, seeds = reader._context.ledger, iter(range(100))
        real_read = ledger.read

        async def write_before_each_step(work):
            if getattr(work, "__name__", "") == "step":
                await change(coordinator, scores, next(seeds))
            return await real_read(work)

        monkeypatch.setattr(ledger, "read", write_before_each_step)
        await reader.rank_for_score("b", -10_000, mode="exact")
        assert next(seeds) > 10
        assert await used_the_table(reader, scores)


async def test_a_tiered_board_is_exact_at_every_depth_from_the_first_call(coordinator):
    scores = await filled(coordinator, "tiered")
    rows = standings(scores)
    for row in (2_000, 101, 1_234):
        player, score, rank = rows[row - 1]
        for found in (
            await coordinator.rank("b", player, mode="exact"),
            await coordinator.rank_for_score("b", score, mode="exact"),
            await coordinator.score_for_rank("b", row, mode="exact"),
        ):
            assert (found.score, found.rank, found.exact) == (score, rank, True)
    assert await coordinator.score_for_rank("b", 2_001, mode="exact") is None
    assert not (await coordinator.rank("b", rows[1_233][0])).exact
    with pytest.raises(FailedPreconditionError, match="top 100"):
        await coordinator.rank("b", rows[-1][0], around=1)


async def test_a_few_ranks_or_a_range_board_start_no_count(coordinator):
    for layout, players in (("hash", 100), ("range", 2_000), ("tiered", 0)):
        scores = await filled(coordinator, layout, board=layout)
        await coordinator.ranks(layout, list(scores)[:players] or ["absent"], mode="exact")
        assert not (await coordinator._boards._find(layout)).counts._tasks.running


async def test_past_the_limit_on_keys_the_shards_answer_and_the_memory_is_given_back(settings):
    async with tuned(settings, max_counted_keys=3_000) as api:
        distinct = {f"p{n}": n for n in range(2_000)}
        for board, layout in (("first", "hash"), ("second", "tiered")):
            await api.create_board(board, layout=layout, shards=4, exact_top=100)
            await load(api, board, distinct, batch=1_000)
        await until_counted(api, distinct, "first")
        with pytest.raises(FailedPreconditionError, match="table of counts"):
            await api.rank("second", "p0", mode="exact")
        assert REGISTRY.get_sample_value("shardboard_counted_keys") == 2_000

        distinct |= {f"new{n}": -n for n in range(1_500)}
        await load(api, "first", distinct, batch=1_000)

        async def shards_answer():
            return not await used_the_table(api, distinct, "first")

        await eventually(shards_answer)
        assert REGISTRY.get_sample_value("shardboard_counted_keys") == 0


async def test_a_table_that_the_log_has_left_behind_is_not_used(settings, monkeypatch):
    monkeypatch.setattr(count_table, "_FOLLOW_INTERVAL_S", 600)
    async with Coordinator(settings) as reader:
        scores = await filled(reader, "hash")
        await until_counted(reader, scores)
        async with tuned(settings, log_retention_s=0) as writer:
            await change(writer, scores, 1)

            def is_trimmed(session):
                state = session.board_named("b")
                return state.log_start == state.head

            await eventually(lambda: writer._context.ledger.read(is_trimmed))
        assert not await used_the_table(reader, scores)


async def test_a_table_is_not_carried_across_a_restore_of_the_ledger(settings, monkeypatch):
    monkeypatch.setattr(count_table, "_FOLLOW_INTERVAL_S", 600)
    async with Coordinator(settings) as reader:
        scores = await filled(reader, "hash")
        backup = backed_up(settings)
        await reader.submit("b", "lost", value=1)
        await until_counted(reader, scores | {"lost": 1})
        async with Coordinator(backup) as restored:
            await restored.top("b")
            await restored.submit("b", "kept", value=2)  # The log is as long as before, with another change.
            table = (await reader._boards._find("b")).counts
            monkeypatch.setattr(table, "_ledger", restored._context.ledger)
            assert await table.current() is None


async def test_an_unused_table_is_dropped(coordinator, monkeypatch):
    await until_counted(coordinator, await filled(coordinator, "hash"))
    assert REGISTRY.get_sample_value("shardboard_counted_keys") > 0
    monkeypatch.setattr(count_table, "_KEPT_UNUSED_S", 0)
    await eventually(lambda: asyncio.sleep(0, REGISTRY.get_sample_value("shardboard_counted_keys") == 0))
