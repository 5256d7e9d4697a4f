"""A coordinator that has not heard of a move or a reshard is told by the shards, and asks again."""

import pytest

from coordinator import Coordinator
from coordinator.projection import board as projection
from sharding.shards import Condition
from tests.support.boards import BOARD, add_points, assert_sound, filled, recorded, skewed, until_idle
from tests.support.faults import Crash, OldMap, tuned
from tests.support.model import assert_agrees, standings, triples


@pytest.fixture
async def laggard(settings, monkeypatch):
    """However slow the machine, the age of its map never sends it to the ledger."""
    monkeypatch.setattr(projection, "_MAX_UNCHECKED_S", float("inf"))
    async with Coordinator(settings) as running:
        yield running


async def ranks_of_all(coordinator, want):
    return triples(await coordinator.ranks(BOARD, [player for player, _, _ in want], mode="exact"))


async def whole_top(coordinator, want):
    return triples((await coordinator.top(BOARD, len(want), fresh=True)).entries)


@pytest.mark.parametrize("read", [ranks_of_all, whole_top])
async def test_a_read_with_the_bounds_from_before_a_move_is_exact(coordinator, laggard, read):
    scores = await skewed(coordinator, 0)
    await assert_agrees(laggard, BOARD, scores)
    old_map = OldMap(laggard)
    assert (await coordinator.rebalance(BOARD)).moved

    assert await read(laggard, standings(scores)) == standings(scores)
    assert Condition.STALE in old_map.refusals


@pytest.mark.parametrize("read", [ranks_of_all, whole_top])
async def test_a_read_of_a_freed_generation_is_exact(coordinator, laggard, cluster, layout, read):
    scores = await filled(coordinator, layout)
    await assert_agrees(laggard, BOARD, scores)
    old_map = OldMap(laggard)
    await coordinator.reshard(BOARD, shards=5)
    await until_idle(coordinator)
    await add_points(coordinator, scores, seed=1)

    assert await read(laggard, standings(scores)) == standings(scores)
    assert old_map.refusals & {Condition.MISSING, Condition.STALE}
    await assert_sound(laggard, cluster, scores)


async def test_a_write_is_not_visible_until_the_old_generation_refuses_readers(settings, laggard):
    """The resharding coordinator dies just after the switch, with the old shards still in service."""
    async with tuned(settings, lease_s=0.1) as doomed:
        scores = await filled(doomed, "hash")
        await assert_agrees(laggard, BOARD, scores)
        old_map = OldMap(laggard)

        async def has_switched():
            return (await recorded(doomed)).active.shards == 5

        assert await Crash(doomed, when=has_switched).during(doomed.reshard(BOARD, shards=5))
        assert not (await recorded(doomed)).fenced

    async with Coordinator(settings) as heir:
        assert (await heir.submit(BOARD, "p1", value=10**6)).visible
        standing = await laggard.rank(BOARD, "p1", mode="exact")
    assert (standing.score, standing.rank) == (10**6, 1)
    assert old_map.refusals


async def test_a_write_from_an_old_map_lands_in_the_new_shards(coordinator, laggard, cluster):
    scores = await skewed(coordinator, 0)
    await add_points(laggard, scores, seed=2)  # a first write reads the ledger, to look for a restore
    await assert_agrees(laggard, BOARD, scores)
    old_map = OldMap(laggard)
    await coordinator.rebalance(BOARD)
    await coordinator.reshard(BOARD, layout="tiered", shards=2)
    await until_idle(coordinator)

    assert all(result.visible for result in await add_points(laggard, scores, seed=1))
    await assert_sound(coordinator, cluster, scores)
    assert Condition.MISSING not in old_map.refusals
