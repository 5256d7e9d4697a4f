"""Redis nodes that lose their data, their scripts, their memory or their life."""

import asyncio
from contextlib import suppress
from itertools import count

import pytest

from coordinator import Coordinator
from coordinator.local import LocalCluster
from shardboard import UnavailableError
from tests.support.boards import BOARD, add_points, assert_sound, filled, until_idle
from tests.support.faults import Crash, bar_from_jobs, tuned
from tests.support.model import assert_agrees, eventually, standings
from tests.support.nodes import (
    command,
    errors_sent,
    everywhere,
    generations,
    info,
    killed,
    mark_shards,
    rebuilt_shards,
)

LAYOUTS = ("hash", "range", "tiered")


async def assert_no_partial_answer(api, board, scores):
    """One of the board's shards is out of service."""
    want = standings(scores)
    players = [player for player, _, _ in want]
    for read in (
        lambda: api.ranks(board, players, mode="exact"),
        lambda: api.rank_for_score(board, 0, mode="exact"),
        lambda: api.top(board, len(want), fresh=True),
    ):
        with pytest.raises(UnavailableError):
            await read()
    for player, score, rank in want[::60]:
        with suppress(UnavailableError):
            standing = await api.rank(board, player)
            assert (standing.score, standing.total) == (score, len(want))
            assert standing.rank_low <= rank <= standing.rank_high
            assert standing.rank == rank or not standing.exact
    _, score, rank = want[100]
    estimate = await api.rank_for_score(board, score, mode="approx")
    assert not estimate.exact
    assert estimate.rank_low <= rank <= estimate.rank_high


async def shard_states(api, board=BOARD):
    return sorted(shard.state for shard in (await api.board_status(board)).shards)


async def test_a_flushed_node_is_rebuilt_unasked(coordinator, cluster, layout):
    scores = await filled(coordinator, layout)
    await until_idle(coordinator)
    mark_shards(cluster)
    before = generations(cluster)
    command(cluster.addresses[1], "FLUSHALL")

    async def is_rebuilt():
        return rebuilt_shards(cluster) == 1

    await eventually(is_rebuilt)
    await until_idle(coordinator)
    assert await shard_states(coordinator) == ["ready"] * 3
    await assert_sound(coordinator, cluster, scores)
    assert generations(cluster) == before


async def test_a_flushed_shard_is_not_taken_for_an_empty_one(settings, cluster, layout):
    async with Coordinator(settings) as loader:
        scores = await filled(loader, layout)
        await until_idle(loader)
    command(cluster.addresses[1], "FLUSHALL")
    async with tuned(settings, read_patience_s=0) as reader:
        bar_from_jobs(reader)
        await assert_no_partial_answer(reader, BOARD, scores)
        assert await shard_states(reader) == ["missing", "ready", "ready"]


async def test_writes_that_follow_the_loss_of_every_node_are_kept(coordinator, cluster, layout):
    scores = await filled(coordinator, layout)
    for seed in range(3):
        everywhere(cluster, "FLUSHALL")
        await add_points(coordinator, scores, seed)
    await assert_sound(coordinator, cluster, scores)


async def test_another_coordinator_finishes_a_repair_cut_short_at_any_step(settings, cluster):
    async with Coordinator(settings) as loader:
        scores = await filled(loader, "range")
        await until_idle(loader)

    async def repair(api):
        await api.top(BOARD, 300)
        await until_idle(api)

    for step in count(1):
        command(cluster.addresses[step % 3], "FLUSHALL")
        async with tuned(settings, lease_s=0.1) as doomed:
            if not await Crash(doomed, after=step).during(repair(doomed)):
                break
        async with Coordinator(settings) as heir:
            await add_points(heir, scores, step, events=5)
            await assert_sound(heir, cluster, scores)
    assert step > 6


async def test_flushed_scripts_fail_no_call(coordinator, cluster, layout):
    scores = await filled(coordinator, layout)
    before = errors_sent(cluster.addresses[0], "NOSCRIPT")

    everywhere(cluster, "SCRIPT", "FLUSH")
    assert all(result.visible for result in await add_points(coordinator, scores, seed=1))
    everywhere(cluster, "SCRIPT", "FLUSH")
    await assert_sound(coordinator, cluster, scores)
    assert errors_sent(cluster.addresses[0], "NOSCRIPT") > before


async def test_dropped_connections_fail_no_call(coordinator, cluster):
    scores = await filled(coordinator, "hash")
    assert all(everywhere(cluster, "CLIENT", "KILL", "TYPE", "normal"))
    await assert_agrees(coordinator, BOARD, scores)
    assert all(everywhere(cluster, "CLIENT", "KILL", "TYPE", "normal"))
    await add_points(coordinator, scores, seed=1)
    await assert_sound(coordinator, cluster, scores)


async def test_writes_are_accepted_while_a_node_is_dead_and_show_once_it_is_back(settings, cluster):
    """The node is the one in `redis_url`. A restart takes seconds, so one serves all three layouts."""
    async with Coordinator(settings) as loader:
        boards = {name: await filled(loader, name, board=name) for name in LAYOUTS}
    async with tuned(settings, read_patience_s=0.02) as api:
        await api.check_ready()
        async with killed(cluster, 0):
            for name, scores in boards.items():
                assert not any(result.visible for result in await add_points(api, scores, 1, board=name))
                await assert_no_partial_answer(api, name, scores)
                assert "unreachable" in await shard_states(api, name)
            assert [node.reachable for node in (await api.status()).nodes].count(False) == 1

        for name, scores in boards.items():
            await eventually(lambda name=name, scores=scores: assert_sound(api, cluster, scores, name))


async def test_a_full_node_takes_no_write_and_catches_up_once_it_has_room(settings, cluster, layout):
    async with Coordinator(settings) as loader:
        scores = await filled(loader, layout)
        await until_idle(loader)
        mark_shards(cluster)
        command(cluster.addresses[1], "CONFIG", "SET", "maxmemory", 1)
        await assert_agrees(loader, BOARD, scores)

    async with tuned(settings, read_patience_s=0.02) as api:
        assert not any(result.visible for result in await add_points(api, scores, seed=1))
        await assert_no_partial_answer(api, BOARD, scores)
        assert "behind" in await shard_states(api)

        command(cluster.addresses[1], "CONFIG", "SET", "maxmemory", 0)
        await eventually(lambda: assert_sound(api, cluster, scores))
    assert rebuilt_shards(cluster) == 0


async def test_a_board_can_be_deleted_to_make_room_on_full_nodes(coordinator, cluster, layout):
    await filled(coordinator, layout)
    everywhere(cluster, "CONFIG", "SET", "maxmemory", 1)
    await coordinator.delete_board(BOARD)

    async def is_freed():
        return not generations(cluster)

    await eventually(is_freed)


async def test_writes_that_a_failover_lost_are_replayed(settings, tmp_path):
    with LocalCluster(tmp_path / "pair", primaries=1, replicas=1) as pair:
        primary, replica = pair.addresses
        async with tuned(settings, redis_url=pair.url) as api:
            boards = {name: await filled(api, name, board=name) for name in LAYOUTS}
            for name in boards:
                await until_idle(api, name)
            for key in command(primary, "KEYS", "*:state"):
                command(primary, "HSET", key, "mark", 1)
            written = int(info(primary, "replication")["master_repl_offset"])

            async def has_copied():
                """A replica is in the slot table only once it has told the others of its progress."""
                known = len((await api.status()).nodes) == 2
                return known and int(info(replica, "replication")["slave_repl_offset"]) >= written

            await eventually(has_copied)
            command(replica, "CONFIG", "SET", "masterauth", "wrong", "masteruser", "nobody")
            assert command(primary, "CLIENT", "KILL", "TYPE", "replica") == 1
            for name, scores in boards.items():
                assert all(result.visible for result in await add_points(api, scores, 1, board=name))
            assert command(replica, "ROLE")[3] != "connected"

            pair.kill_node(0)
            await asyncio.to_thread(command, replica, "CLUSTER", "FAILOVER", "TAKEOVER")
            for name, scores in boards.items():
                await assert_agrees(api, name, scores)
            states = command(replica, "KEYS", "*:state")
            assert [command(replica, "HGET", key, "mark") for key in states] == ["1"] * 9


@pytest.mark.parametrize("knew_of_it", [False, True])
async def test_a_reader_on_the_new_primary_sees_what_the_old_one_took(
    settings, tmp_path, monkeypatch, knew_of_it
):
    """The reader would look at the ledger within a second anyway, so that is turned off."""

    async def has_copied():
        await reader._context.link.discover()
        written = int(info(primary, "replication")["master_repl_offset"])
        return (
            bool(reader._context.link.replicas)
            and int(info(replica, "replication")["slave_repl_offset"]) >= written
        )

    async def has_taken_over():
        await reader._context.link.discover()
        return [node.address for node in reader._context.link.primaries] == [replica]

    async def is_demoted():
        return info(primary, "replication")["role"] == "slave"

    async def nothing(*_):
        pass

    with LocalCluster(tmp_path / "pair", primaries=1, replicas=1) as pair:
        primary, replica = pair.addresses
        async with tuned(settings, redis_url=pair.url) as writer:
            await writer.create_board(BOARD, shards=1)
            await writer.submit(BOARD, "ann", value=1)
            monkeypatch.setattr("coordinator.projection.board._MAX_UNCHECKED_S", 10**6)
            monkeypatch.setattr("coordinator.upkeep.board.Upkeep.start", lambda _: None)
            monkeypatch.setattr("coordinator.service.registry.Registry._sweep", nothing)
            async with tuned(settings, redis_url=pair.url, read_patience_s=30) as reader:
                assert (await reader.rank(BOARD, "ann")).score == 1
                await eventually(has_copied)
                command(replica, "CONFIG", "SET", "masterauth", "wrong", "masteruser", "nobody")
                command(primary, "CLIENT", "KILL", "TYPE", "replica")
                assert (await writer.submit(BOARD, "ann", value=2)).visible
                await (await writer._boards._find(BOARD)).upkeep.aclose()  # or it would repair the shard
                command(replica, "CLUSTER", "FAILOVER", "TAKEOVER")
                await eventually(has_taken_over if knew_of_it else is_demoted)
                assert (await reader.rank(BOARD, "ann")).score == 2
