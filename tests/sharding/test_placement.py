"""Which node a shard goes to, and which shard and bucket a player does."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from redis.crc import key_slot

from sharding.buckets import bucket_indexes, buckets_for, split_pairs
from sharding.generation import SLOTS, home_shards, new_generation

PLAYERS = [f"player{n}" for n in range(20_000)]


@given(primaries=st.integers(1, 12), shards=st.integers(1, 64) | st.just(1_024))
def test_shards_are_dealt_evenly_however_the_slots_are_scattered(primaries, shards):
    slots = sorted(range(SLOTS), key=lambda slot: slot % primaries)
    tags = new_generation("hash", shards, 100, slots).tags
    held = Counter(key_slot(f"x{{{tag}}}y".encode()) % primaries for tag in tags)
    assert len(set(tags)) == shards
    # Primaries own equal shares only to within a slot, which can tip one shard over.
    assert max(held.values()) <= shards // primaries + 1


async def test_sixteen_shards_land_five_five_and_six_on_a_real_cluster(coordinator):
    await coordinator.create_board("b")
    nodes = Counter(shard.node for shard in (await coordinator.board_status("b")).shards)
    assert sorted(nodes.values()) == [5, 5, 6]


@pytest.mark.parametrize("shards", [2, 3, 16])
def test_sequential_ids_spread_evenly_over_shards(shards):
    sizes = Counter(home_shards(PLAYERS, shards))
    assert sorted(sizes) == list(range(shards))
    assert max(sizes.values()) < 1.1 * len(PLAYERS) / shards


def test_an_id_hashes_where_earlier_versions_stored_it():
    assert home_shards(["123456789"], 1_000) == [0xCBF43926 % 1_000]  # the CRC-32 check value
    assert bucket_indexes(["abc"], 2**16) == [0x3E36]  # SHA-1 a9993e36...


@given(st.integers(1, 300))
def test_a_new_bucket_takes_players_only_from_the_one_it_is_split_from(buckets):
    before, after = (bucket_indexes(PLAYERS[:3_000], count) for count in (buckets, buckets + 1))
    assert max(before) < buckets
    moves = {(old, new) for old, new in zip(before, after, strict=True) if old != new}
    assert moves == {tuple(split_pairs(buckets, 1))}


def test_several_splits_at_once_are_the_single_ones_in_order():
    assert split_pairs(3, 3) == [1, 3, 0, 4, 1, 5]


@pytest.mark.parametrize("size", [128, 8_100, 16_300, 20_000])
def test_no_bucket_outgrows_the_packed_encoding(size):
    assert max(Counter(bucket_indexes(PLAYERS[:size], buckets_for(size))).values()) < 512
