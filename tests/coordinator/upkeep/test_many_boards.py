"""Boards with no traffic cost little, however many there are, and are still repaired unasked."""

import asyncio
import socket

import pytest

from coordinator import Coordinator
from coordinator.ledger import LeaseRecord
from coordinator.local import LocalCluster
from coordinator.upkeep import patrol
from shardboard import Event
from tests.support.boards import recorded, until_idle
from tests.support.faults import tuned
from tests.support.model import eventually, load
from tests.support.nodes import command, everywhere, info, keys, killed

BOARDS = [f"board{n}" for n in range(30)]


def calls(addresses, name):
    stats = (info(address, "commandstats").get(f"cmdstat_{name}", "calls=0") for address in addresses)
    return sum(int(line.partition(",")[0].removeprefix("calls=")) for line in stats)


async def until_resting(coordinator):
    """All but the few that have a routine check. Also lets the patrol see the nodes as they are now."""

    async def resting():
        return len(coordinator._boards._patrol._resting) >= len(BOARDS) - patrol._ROUTINE_CHECKS

    for _ in range(3):
        await eventually(resting)
        await asyncio.sleep(0.1)


async def used_boards(coordinator):
    for board in BOARDS:
        await coordinator.create_board(board, shards=3)
        await coordinator.submit(board, "ada", value=1)
    await until_resting(coordinator)


def players_in_redis(cluster):
    """Each sorted set also holds one member that is no player."""
    return sum(command(address, "ZCARD", key) - 1 for address, key in keys(cluster, "*:sorted"))


async def until_repaired(cluster, players):
    """It looks only at Redis, so it prompts nothing."""

    async def repaired():
        return len(keys(cluster, "*:state")) == 3 * len(BOARDS) and players_in_redis(cluster) == players

    await eventually(repaired, 60)


@pytest.fixture
def no_routine_checks(monkeypatch):
    """With many boards, a board's turn is too far off to count on."""
    monkeypatch.setattr(patrol, "_ROUTINE_CHECKS", 0)


@pytest.mark.parametrize("ledger_kind", ["sqlite", "postgresql"])
async def test_a_round_visits_a_few_boards_however_many_were_just_used(coordinator, cluster):
    await used_boards(coordinator)
    everywhere(cluster, "CONFIG", "RESETSTAT")

    async def twenty_rounds():
        return calls(cluster.addresses[:1], "dbsize") >= 20

    await eventually(twenty_rounds, 60)
    rounds, probes = calls(cluster.addresses[:1], "dbsize"), calls(cluster.addresses, "evalsha")
    assert 0 < probes / 3 / rounds < len(BOARDS) / 4


@pytest.mark.usefixtures("no_routine_checks")
class TestEveryBoardIsRepairedUnasked:
    async def test_after_a_flush(self, coordinator, cluster):
        await used_boards(coordinator)
        command(cluster.addresses[1], "FLUSHALL")
        await until_repaired(cluster, len(BOARDS))

    async def test_after_one_key_is_lost(self, coordinator, cluster):
        await used_boards(coordinator)
        address, key = keys(cluster, "*:state")[0]
        command(address, "DEL", key)
        await until_repaired(cluster, len(BOARDS))

    async def test_after_a_restart(self, coordinator, cluster):
        await used_boards(coordinator)
        async with killed(cluster, 0):
            await until_resting(coordinator)
        await until_repaired(cluster, len(BOARDS))

    @pytest.mark.parametrize("ledger_kind", ["sqlite", "postgresql"])
    async def test_after_another_coordinator_dies_before_applying(self, coordinator, cluster, settings):
        await used_boards(coordinator)
        with socket.socket() as never_listens:
            never_listens.bind(("127.0.0.1", 0))
            url = f"redis://127.0.0.1:{never_listens.getsockname()[1]}"
            async with tuned(settings, redis_url=url, read_patience_s=0) as cut_off:
                assert not (await cut_off.submit(BOARDS[7], "bob", value=2)).visible
        await until_repaired(cluster, len(BOARDS) + 1)

    async def test_after_a_node_goes_back_to_older_data_with_as_many_keys(self, settings, tmp_path):
        with LocalCluster(tmp_path / "server", primaries=0, config={"enable-debug-command": "yes"}) as server:
            async with Coordinator(settings.model_copy(update={"redis_url": server.url})) as coordinator:
                await used_boards(coordinator)
                (address,) = server.addresses
                command(address, "SAVE")
                await coordinator.submit(BOARDS[7], "bob", value=2)
                await until_resting(coordinator)
                # Both at once, as after a failover to a replica that lagged.
                command(address, "DEBUG", "RELOAD", "NOSAVE")
                command(address, "DEBUG", "CHANGE-REPL-ID")
                assert players_in_redis(server) == len(BOARDS)
                await until_repaired(server, len(BOARDS) + 1)


@pytest.mark.usefixtures("no_routine_checks")
async def test_a_dead_coordinators_refill_is_taken_over_when_its_lease_ends(coordinator):
    await coordinator.create_board("b", layout="tiered", shards=1, exact_top=10)
    await load(coordinator, "b", {f"p{n}": n for n in range(500)})
    await until_idle(coordinator, "b")
    board_id, ledger = (await recorded(coordinator, "b")).id, coordinator._context.ledger
    orphan = LeaseRecord("refill", "dead", "refill", pin=0)
    assert await ledger.write(lambda session: session.take_lease(board_id, orphan, 600))
    await load(coordinator, "b", {f"p{n}": -1 for n in range(300, 500)})

    async def is_exact():
        return (await coordinator.top("b", 10, fresh=True)).exact

    await asyncio.sleep(1)
    assert not await is_exact()
    await ledger.write(lambda session: session.release_lease(board_id, orphan))
    await eventually(is_exact)


async def test_routine_checks_find_damage_that_leaves_no_sign(coordinator, cluster):
    await used_boards(coordinator)
    generation = (await recorded(coordinator, BOARDS[7])).active.id
    for address, key in keys(cluster, f"*{generation}:*:state"):
        command(address, "HDEL", key, "cursor")
        command(address, "HSET", key, "other", 1)

    async def rebuilt():
        return all(command(at, "HEXISTS", key, "cursor") for at, key in keys(cluster, "*:state"))

    await eventually(rebuilt, 60)


@pytest.mark.parametrize("ledger_kind", ["sqlite", "postgresql"])
async def test_verify_and_rebuild_take_small_views_in_batches(coordinator, cluster, monkeypatch):
    await coordinator.create_board("b", shards=1)
    events = [Event(player_id=f"p{n}", value=n, segments={"g": str(n % 300)}) for n in range(900)]
    await coordinator.submit_many("b", events)
    views = [(at, key) for at, key in keys(cluster, "*:sorted") if command(at, "ZCARD", key) == 4]
    victims = {"stray"}
    for (address, key), damage in zip(views, ["ZREM {}", "ZINCRBY -1 {}", "ZADD -5 stray"], strict=False):
        (player,) = command(address, "ZRANGE", key, 0, 0)
        victims |= {player} if "{}" in damage else set()
        verb, *words = damage.format(player).split()
        command(address, verb, key, *words)
    link, trips = coordinator._context.link, []
    run = link.run
    monkeypatch.setattr(patrol, "_ROUTINE_CHECKS", 0)
    monkeypatch.setattr(link, "run", lambda calls: trips.append(calls) or run(calls))

    found = await coordinator.verify("b")
    assert (found.checked, found.differences) == (1_800, 3)
    assert {example.split("'")[1] for example in found.examples} == victims
    assert len(trips) < len(views) / 2

    trips.clear()
    await coordinator.rebuild("b", in_place=True)
    assert len(trips) < len(views) / 2
    found = await coordinator.verify("b")
    assert (found.checked, found.differences) == (1_800, 0)
