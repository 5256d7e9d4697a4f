"""The log and the event ids are trimmed, and a shard that needed them is rebuilt."""

import asyncio
from contextlib import closing

import apsw

from coordinator import Coordinator
from coordinator.upkeep import trimming
from coordinator.upkeep.trimming import trim
from tests.support.boards import BOARD, add_points, assert_sound, filled, recorded, until_idle
from tests.support.events import stored_events
from tests.support.faults import Steps, bar_from_jobs, tuned
from tests.support.model import eventually, standings
from tests.support.nodes import command, generations, mark_shards, rebuilt_shards


def rows(settings, table):
    """Not through `sqlite3`: a second copy of SQLite in one process breaks the first one's locks."""
    with closing(apsw.Connection(settings.ledger_url.removeprefix("sqlite:///"))) as connection:
        return connection.execute(f"SELECT count(*) FROM {table}").get


async def until_log_holds(api, at_most):
    async def is_short():
        state = await recorded(api)
        return state.head - state.log_start <= at_most

    await eventually(is_short)


async def test_the_log_empties_once_its_changes_are_old(settings, cluster, layout):
    async with tuned(settings, log_retention_s=0) as api:
        scores = await filled(api, layout)
        await until_idle(api)
        mark_shards(cluster)
        await api.submit(BOARD, "p1", value=7)  # the other shards' cursors must not be left behind
        scores["p1"] = 7
        await until_log_holds(api, 0)
        assert rows(settings, "log") == 0

    async with Coordinator(settings) as api:
        assert all(result.visible for result in await add_points(api, scores, seed=1))
        await assert_sound(api, cluster, scores)
        _, score, rank = standings(scores)[100]
        estimate = await api.rank_for_score(BOARD, score, mode="approx")
    assert estimate.rank_low <= rank <= estimate.rank_high
    assert estimate.total == len(scores)
    assert rebuilt_shards(cluster) == 0


async def test_one_trim_cuts_a_long_log_in_short_transactions(settings, monkeypatch):
    monkeypatch.setattr(trimming, "_CHANGES_PER_STEP", 50)
    async with Coordinator(settings) as loader:
        await filled(loader, "hash", size=300)
        await until_idle(loader)
    async with tuned(settings, log_retention_s=600, log_max_changes=0) as api:
        monkeypatch.setattr(trimming, "trim", lambda *_: asyncio.sleep(0))  # Upkeep must leave it to us.
        board, before = await api._boards._find(BOARD), await recorded(api)
        await trim(api._context, board.projection, board.estimator)
        after = await recorded(api)
    assert (after.log_start, after.revision - before.revision) == (300, 6)


async def test_a_young_log_is_cut_to_its_size_limit(settings, cluster):
    async with tuned(settings, log_max_changes=100) as api:
        scores = await filled(api, "hash")
        for seed in range(40):
            await add_points(api, scores, seed)
        await until_log_holds(api, 150)
        state = await recorded(api)
        assert state.head > 1_000
        assert state.head - state.log_start >= 100
        assert rows(settings, "log") <= 7
        await assert_sound(api, cluster, scores)


async def test_a_shard_left_behind_the_trimmed_log_is_rebuilt(settings, cluster, layout):
    async with Coordinator(settings) as loader:
        scores = await filled(loader, layout)
        await until_idle(loader)
    mark_shards(cluster)

    async with tuned(settings, log_max_changes=0, read_patience_s=0.02) as api:
        command(cluster.addresses[1], "CONFIG", "SET", "maxmemory", 1)
        assert not any(result.visible for result in await add_points(api, scores, seed=1))
        await until_log_holds(api, 0)
        command(cluster.addresses[1], "CONFIG", "SET", "maxmemory", 0)
        await eventually(lambda: assert_sound(api, cluster, scores))
    assert rebuilt_shards(cluster) == 1


async def test_the_log_is_kept_for_a_reshard_that_needs_it(settings, cluster):
    eager = {"log_retention_s": 0, "log_max_changes": 0, "lease_s": 60}
    async with tuned(settings, **eager) as builder, tuned(settings, **eager) as writer:
        bar_from_jobs(writer)
        scores = await filled(builder, "hash")
        await until_idle(builder)
        old, log_starts = generations(cluster), []

        async def write_and_trim(step):
            if step == "shards" and not log_starts and generations(cluster) != old:
                await add_points(writer, scores, seed=1)
                board = writer._boards._by_name[BOARD]
                await trim(writer._context, board.projection, board.estimator)
                log_starts.append((await recorded(writer)).log_start)

        Steps(builder, write_and_trim)
        await builder.reshard(BOARD, layout="range")
        assert log_starts == [300]
        await until_log_holds(builder, 0)
        await assert_sound(builder, cluster, scores)


async def test_event_ids_are_forgotten_after_their_retention(settings):
    async with Coordinator(settings) as api:
        await api.create_board(BOARD, shards=1)
        await add_points(api, {}, seed=1)
        await api.submit(BOARD, "ann", delta=5, event_id="match-1")
    async with Coordinator(settings) as api:
        assert (await api.submit(BOARD, "ann", delta=5, event_id="match-1")).duplicate
        assert await api._context.ledger.read(stored_events) == 31

    async def are_forgotten():
        return await api._context.ledger.read(stored_events) == 0

    async with tuned(settings, event_retention_s=0.01) as api:
        await eventually(are_forgotten)
        again = await api.submit(BOARD, "ann", delta=5, event_id="match-1")
    assert (again.score, again.duplicate) == (10, False)
