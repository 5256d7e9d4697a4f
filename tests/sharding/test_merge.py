"""Merging what each shard lists around a point."""

from bisect import bisect_left

import hypothesis
from hypothesis import given
from hypothesis import strategies as st

from sharding.keys import END, START
from sharding.merge import merge_windows
from sharding.shards import Condition, Reply


def listing(points, anchor, before, after):
    """The reply of a shard that holds `points`."""
    index = bisect_left(points, anchor)
    first = max(0, index - before)
    listed = points[first : index + after]
    better = bisect_left(points, (listed[0][0], "")) if listed else first
    payload = [index, first, better, [key for key, _ in listed], [player for _, player in listed]]
    return Reply(Condition.OK, 0, len(points), 0, 0, *END, 0, -1, payload)


@hypothesis.settings(max_examples=300)
@given(
    rows=st.lists(st.tuples(st.integers(0, 4), st.integers(0, 2)), min_size=8, max_size=40),
    anchor=st.tuples(st.integers(0, 4), st.sampled_from(["", "p2", "q"])) | st.sampled_from([START, END]),
    before=st.integers(0, 8),
    after=st.integers(0, 8),
    share=st.integers(1, 9),
)
def test_a_window_is_an_unbroken_stretch_of_the_standings(rows, anchor, before, after, share):
    shards = [sorted((key, f"p{n}") for n, (key, home) in enumerate(rows) if home == s) for s in range(3)]
    everyone = sorted(point for shard in shards for point in shard)
    replies = [listing(shard, anchor, min(share, before) + 1, min(share, after)) for shard in shards]
    window, complete = merge_windows(replies, before, after)

    at = bisect_left(everyone, anchor)
    assert window.start + window.anchor_index == at
    assert window.points == everyone[window.start : window.start + len(window.points)]
    assert window.ranks() == [bisect_left(everyone, (key, "")) + 1 for key, _ in window.points]
    assert complete or share < max(before, after)
    if complete:
        assert window.points == everyone[max(0, at - before) : at + after]


def test_a_player_caught_in_two_shards_is_listed_once():
    shards = [[(1, "a"), (2, "mover")], [(3, "b"), (4, "mover"), (5, "c")]]
    window, _ = merge_windows([listing(shard, START, 1, 9) for shard in shards], 0, 9)
    assert [player for _, player in window.points] == ["a", "mover", "b", "c"]
