"""Routing a log to shards: whether live or replayed late, each player ends up in exactly one place."""

from bisect import bisect_right

import hypothesis
from hypothesis import given
from hypothesis import strategies as st

from sharding.bands import with_bounds
from sharding.changes import Changes
from sharding.generation import SLOTS, home_shards, new_generation
from sharding.keys import START
from sharding.routing import route, route_again

SHARDS = 3

players, keys = st.sampled_from("abcdefgh"), st.integers(0, 4)
writes = st.dictionaries(players, keys | st.none(), min_size=1)
moves = st.lists(st.tuples(keys, players), min_size=SHARDS - 1, max_size=SHARDS - 1)


def play(stored, routes, cursors):
    """`stored` maps (shard, player, whether in a bucket) to a key."""
    for shard, edits in routes.items():
        for position, player, key, packed in zip(*edits, strict=True):
            if position > cursors[shard]:
                stored[shard, player, packed] = key
    return {place: key for place, key in stored.items() if key is not None}


def band(bounds, key, player):
    return bisect_right(bounds, (key, player)) - 1


def expected(generation, board):
    homes = dict(zip(board, home_shards(list(board), SHARDS), strict=True))
    places = {(homes[p], p, generation.layout != "hash"): key for p, key in board.items()}
    if generation.layout == "range":
        places |= {(band(generation.bounds, key, p), p, False): key for p, key in board.items()}
    return places


def changes_from(start, rows):
    return Changes(start, *([row[column] for row in rows] for column in range(3)))


@hypothesis.settings(max_examples=300)
@given(
    layout=st.sampled_from(["range", "hash", "tiered"]),
    commits=st.lists(writes | moves, min_size=3, max_size=10),
    data=st.data(),
)
def test_shards_hold_the_board_after_live_writes_and_after_a_replay(layout, commits, data):
    generation = new_generation(layout, SHARDS, 100, range(SLOTS))
    board, log, stored, stored_at = {}, [], {}, {0: {}}
    for commit in commits:
        old = generation.bounds
        if isinstance(commit, dict):
            rows = [(p, board.get(p), key) for p, key in commit.items() if key != board.get(p)]
            board = {p: key for p, key in (board | commit).items() if key is not None}
        else:
            new = (START, *sorted(commit))
            rows = [(p, k, k) for p, k in board.items() if old and band(old, k, p) != band(new, k, p)]
            if rows:
                generation = with_bounds(generation, new, len(log) + len(rows))
        stored = play(dict(stored), route(generation, changes_from(len(log), rows), old), [0] * SHARDS)
        log += rows
        stored_at[len(log)] = stored
        assert stored == expected(generation, board)

    cursors = {shard: data.draw(st.sampled_from(sorted(stored_at))) for shard in range(SHARDS)}
    lagging = {p: key for s, at in cursors.items() for p, key in stored_at[at].items() if p[0] == s}
    start = min(cursors.values())
    routes = route_again(generation, changes_from(start, log[start:]), cursors)
    assert play(lagging, routes, cursors) == expected(generation, board)
