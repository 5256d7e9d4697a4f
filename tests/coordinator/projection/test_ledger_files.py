"""Ledgers that Redis does not match: restored from a backup, or written by a newer version."""

import pytest
from msgspec.structs import replace

from coordinator import Coordinator
from shardboard import FailedPreconditionError
from sharding.generation import KEY_FORMAT
from tests.coordinator.cli.stack import shardboard
from tests.support.boards import BOARD, add_points, assert_sound, backed_up, filled, recorded, until_idle
from tests.support.faults import Crash, tuned
from tests.support.model import assert_agrees, eventually
from tests.support.nodes import everywhere, keys


async def with_redis_ahead(settings, layout):
    """Returns the backup's settings and scores. Redis has writes that came after it."""
    async with Coordinator(settings) as api:
        scores = await filled(api, layout)
        await until_idle(api)
        backup = backed_up(settings)
        assert all(result.visible for result in await add_points(api, dict(scores), seed=1))
    return backup, scores


async def test_redis_ahead_of_a_restored_ledger_is_rebuilt(settings, cluster, layout):
    backup, scores = await with_redis_ahead(settings, layout)
    async with Coordinator(backup) as api:
        await assert_sound(api, cluster, scores)


async def test_the_first_write_to_a_restored_ledger_is_not_taken_for_a_repeat(settings, cluster, layout):
    backup, scores = await with_redis_ahead(settings, layout)
    async with Coordinator(backup) as api:
        await add_points(api, scores, seed=2, events=100)
        await assert_sound(api, cluster, scores)


async def test_after_restore_covers_nodes_that_are_away_until_the_ledger_has_overtaken_them(
    settings, cluster
):
    """Their cursors are no longer ahead when they return, so nothing else would give them away."""
    backup, scores = await with_redis_ahead(settings, "hash")
    done = shardboard("ledger", "after-restore", SHARDBOARD_LEDGER_URL=backup.ledger_url)
    assert (done.returncode, done.stdout) == (0, "1 board will be rebuilt when a coordinator starts.\n")
    everywhere(cluster, "ACL", "SETUSER", "default", "-@scripting")
    try:
        async with tuned(backup, read_patience_s=0.2) as api:
            assert not any(result.visible for result in await add_points(api, scores, seed=2, events=100))
    finally:
        everywhere(cluster, "ACL", "SETUSER", "default", "+@all")
    async with Coordinator(backup) as api:
        await assert_sound(api, cluster, scores)


@pytest.mark.parametrize("old_shards", ["retired", "freed"])
async def test_a_ledger_restored_from_before_a_reshard_gets_its_shards_back(settings, old_shards):
    async with Coordinator(settings) as api:
        scores = await filled(api, "hash")
        await until_idle(api)
        backup = backed_up(settings)

        async def is_time():
            state = await recorded(api)
            return state.active.shards == 5 and (
                state.fenced if old_shards == "retired" else not state.retired
            )

        async def whole_job():
            await api.reshard(BOARD, shards=5)
            await until_idle(api)

        assert await Crash(api, when=is_time).during(whole_job())

    async with tuned(backup, read_patience_s=0.2) as api:
        await eventually(lambda: assert_agrees(api, BOARD, scores), patience_s=10)


async def upgrade_keys(api):
    """As a newer version would leave the board's record."""

    def save(session):
        state = session.board_named(BOARD)
        session.save_board(state.revised(active=replace(state.active, id="newer", format=KEY_FORMAT + 1)))

    await api._context.ledger.write(save)


async def test_a_board_with_a_newer_key_format_is_refused_and_others_are_served(settings, cluster):
    async with Coordinator(settings) as api:
        await filled(api, "hash")
        others = await filled(api, "hash", board="other")
        await upgrade_keys(api)
    before = keys(cluster)

    async with Coordinator(settings) as api:
        for call in (lambda: api.top(BOARD), lambda: api.submit(BOARD, "p1", delta=1)):
            with pytest.raises(FailedPreconditionError, match=f"format {KEY_FORMAT + 1}.*upgrade"):
                await call()
        assert (await recorded(api)).head == 300
        await assert_agrees(api, "other", others)
    assert keys(cluster) == before


async def test_a_running_coordinator_writes_nothing_once_the_key_format_is_newer(coordinator):
    await filled(coordinator, "hash")
    await upgrade_keys(coordinator)

    with pytest.raises(FailedPreconditionError, match="upgrade"):
        await coordinator.submit(BOARD, "p1", delta=1)
    assert (await recorded(coordinator)).head == 300
