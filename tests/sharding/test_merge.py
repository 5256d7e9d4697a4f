"""Merging what each shard lists around a point."""

from bisect import bisect_left

import hypothesis
from hypothesis import given
from hypothesis import strategies as st

from sharding.keys import END, START
from sharding.merge import Listing, Span, merge_rows, merge_windows


def merged(shards, span, before, after):
    listings = [listing(points, span) for points in shards]
    return merge_windows(span, listings, list(map(len, shards)), before, after)


def listing(points, span):
    """The answer of a shard that holds `points`."""
    index, (low, high) = bisect_left(points, span.anchor), (bisect_left(points, at) for at in span.limits())
    first = max(low, index - span.before)
    listed = points[first : min(high, index + span.after)]
    better = bisect_left(points, (listed[0][0], "")) if listed else first
    return Listing(index, first, better, [key for key, _ in listed], [player for _, player in listed])


@hypothesis.settings(max_examples=300)
@given(
    rows=st.lists(st.tuples(st.integers(0, 4), st.integers(0, 2)), min_size=8, max_size=40),
    anchor=st.tuples(st.integers(0, 4), st.sampled_from(["", "p2", "q"])) | st.sampled_from([START, END]),
    before=st.integers(0, 8),
    after=st.integers(0, 8),
    share=st.integers(1, 9),
    reach=st.none() | st.integers(0, 2),
)
def test_a_window_is_an_unbroken_stretch_of_the_standings(rows, anchor, before, after, share, reach):
    shards = [sorted((key, f"p{n}") for n, (key, home) in enumerate(rows) if home == s) for s in range(3)]
    everyone = sorted(point for shard in shards for point in shard)
    span = Span(anchor, max(1, min(share, before)), min(share, after), reach)
    window, complete = merged(shards, span, before, after)

    at = bisect_left(everyone, anchor)
    assert window.start + window.anchor_index == at
    assert window.points == everyone[window.start : window.start + len(window.points)]
    assert window.ranks() == [bisect_left(everyone, (key, "")) + 1 for key, _ in window.points]
    assert complete or share < max(before, after) or reach is not None
    if complete:
        assert window.points == everyone[max(0, at - before) : at + after]


@hypothesis.settings(max_examples=300)
@given(
    rows=st.lists(st.tuples(st.integers(0, 4), st.integers(0, 2)), min_size=8, max_size=30),
    stretches=st.lists(st.tuples(st.integers(0, 4), st.integers(0, 12)), min_size=3, max_size=3),
    position=st.integers(0, 30),
    count=st.integers(1, 5),
)
def test_rows_from_any_stretches_of_the_shards_are_right_or_refused(rows, stretches, position, count):
    shards = [sorted((key, f"p{n}") for n, (key, home) in enumerate(rows) if home == s) for s in range(3)]
    everyone = sorted(point for shard in shards for point in shard)
    listings = [
        listing(points, Span([*points, END][min(first, len(points))], 0, length))
        for points, (first, length) in zip(shards, stretches, strict=True)
    ]
    if window := merge_rows(listings, list(map(len, shards)), position, count):
        assert (window.start, window.points) == (position, everyone[position : position + count])
        assert window.ranks() == [bisect_left(everyone, (key, "")) + 1 for key, _ in window.points]
    whole = [listing(points, Span(START, 0, 99)) for points in shards]
    assert bool(merge_rows(whole, list(map(len, shards)), position, count)) == (position < len(everyone))


def test_a_player_caught_in_two_shards_is_listed_once():
    shards = [[(1, "a"), (2, "mover")], [(3, "b"), (4, "mover"), (5, "c")]]
    window, _ = merged(shards, Span(START, 1, 9), 0, 9)
    assert [player for _, player in window.points] == ["a", "mover", "b", "c"]
