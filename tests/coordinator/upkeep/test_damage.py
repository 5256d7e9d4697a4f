"""`verify` finds what has been changed in Redis by hand, and `rebuild` undoes it."""

import pytest

from sharding.buckets import bucket_indexes
from tests.support.boards import BOARD, Traffic, assert_sound, filled, until_idle
from tests.support.model import assert_agrees
from tests.support.nodes import command, generations, keys, mark_shards, rebuilt_shards


def plant_in_sorted_set(cluster):
    """A missing player, a wrong score and a stray. Returns their ids."""
    address, key = keys(cluster, "*:1:sorted")[0]
    missing, changed = command(address, "ZRANGE", key, 0, 1)
    command(address, "ZREM", key, missing)
    command(address, "ZINCRBY", key, -1, changed)
    command(address, "ZADD", key, -40, "stray")
    return {missing, changed, "stray"}


def stray_for(cluster, bucket):
    """An id that shard 1 would keep in that bucket."""
    address, key = keys(cluster, "*:1:state")[0]
    buckets = int(command(address, "HGET", key, "buckets"))
    ids = [f"stray{n}" for n in range(100)]
    return ids[bucket_indexes(ids, buckets).index(bucket)]


def plant_in_bucket(cluster):
    address, key = keys(cluster, "*:1:0")[0]
    stray = stray_for(cluster, bucket=0)
    missing, changed = [player for player in command(address, "HKEYS", key) if player][:2]
    command(address, "HDEL", key, missing)
    command(address, "HINCRBY", key, changed, -1)
    command(address, "HSET", key, stray, -40)
    return {missing, changed, stray}


@pytest.mark.parametrize("in_place", [False, True], ids=["beside", "in_place"])
@pytest.mark.parametrize(
    ("layout", "plant"),
    [
        ("hash", plant_in_sorted_set),
        ("range", plant_in_sorted_set),
        ("range", plant_in_bucket),
        ("tiered", plant_in_sorted_set),
        ("tiered", plant_in_bucket),
    ],
)
async def test_verify_names_damaged_players_and_rebuild_cures_them(
    coordinator, cluster, layout, plant, in_place
):
    scores = await filled(coordinator, layout)
    before, victims = generations(cluster), plant(cluster)

    found = await coordinator.verify(BOARD)
    assert (found.ok, found.checked, found.differences) == (False, 300, 3)
    assert {example.split("'")[1] for example in found.examples} == victims

    await coordinator.rebuild(BOARD, in_place=in_place)
    await assert_sound(coordinator, cluster, scores)
    assert (generations(cluster) == before) == in_place


async def test_verify_finds_a_player_who_is_in_two_shards(coordinator, cluster, layout):
    await filled(coordinator, layout)
    source, target = keys(cluster, "*:0:sorted")[0], keys(cluster, "*:1:sorted")[0]
    player, key = command(source[0], "ZRANGE", source[1], 0, 0, "WITHSCORES")
    command(target[0], "ZADD", target[1], key, player)

    (example,) = (await coordinator.verify(BOARD)).examples
    assert example.startswith(f"'{player}' in shard 1: expected nothing")


async def test_verify_finds_a_stray_in_a_bucket_that_no_lookup_would_try(coordinator, cluster):
    await filled(coordinator, "tiered", 1_000)
    address, key = keys(cluster, "*:1:0")[0]
    command(address, "HSET", key, stray_for(cluster, bucket=1), -40)

    assert (await coordinator.verify(BOARD)).differences == 1


async def test_verify_does_not_take_writes_in_flight_for_damage(coordinator, layout):
    scores = await filled(coordinator, layout)
    async with Traffic(coordinator, coordinator, scores).flowing():
        for _ in range(5):
            assert (await coordinator.verify(BOARD)).examples == ()


@pytest.mark.parametrize(
    ("layout", "part"), [("hash", "sorted"), ("hash", "state"), ("range", "0"), ("tiered", "0")]
)
async def test_an_evicted_key_is_noticed_and_rebuilt(coordinator, cluster, layout, part):
    scores = await filled(coordinator, layout)
    await until_idle(coordinator)
    mark_shards(cluster)
    address, key = keys(cluster, f"*:1:{part}")[0]
    assert command(address, "DEL", key) == 1

    await assert_agrees(coordinator, BOARD, scores)
    await assert_sound(coordinator, cluster, scores)
    assert rebuilt_shards(cluster) == 1
