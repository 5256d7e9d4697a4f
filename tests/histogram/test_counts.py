"""Exact counts, against a sorted list."""

from bisect import bisect_left

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from histogram import counts

KEYS = st.integers(-5, 40) | st.sampled_from([1 - 2**53, 2**53 - 1])


def keys(items):
    return np.array(items, np.int64)


@given(
    st.lists(st.tuples(st.lists(KEYS, max_size=30), st.lists(st.integers(0, 99), max_size=20)), max_size=20)
)
def test_counts_equal_a_sorted_list_after_any_changes(batches):
    runs, held, probes = (), [], [-(2**53), *range(-6, 42), 2**53 - 1, 2**53]
    for added, leaving in batches:
        held = sorted(held + added)
        removed = [held.pop(at % len(held)) for at in leaving if held]
        runs = counts.compacted((*runs, counts.run_of(keys(added), keys(removed))))
        assert counts.total(runs) == len(held)
        assert counts.count_below(runs, keys(probes)).tolist() == [bisect_left(held, key) for key in probes]
    assert [counts.key_at(runs, row) for row in range(1, len(held) + 1, 7)] == held[::7]


def test_memory_follows_the_distinct_keys_and_not_the_changes():
    rng = np.random.default_rng(1)
    held = rng.integers(10**9, size=20_000)
    runs = (counts.run_of(held, keys([])),)
    for _ in range(1_000):
        at, new = rng.choice(len(held), 50, replace=False), rng.integers(10**9, size=50)
        runs = counts.compacted((*runs, counts.run_of(new, held[at])))
        held[at] = new
        assert len(runs) <= 4
        assert counts.stored_keys(runs) <= 1.15 * len(held)


@pytest.mark.parametrize("distinct", [300, 10**9])
def test_a_tie_near_a_position_is_within_a_few_rows_and_truly_counted(distinct):
    rng = np.random.default_rng(1)
    parts = [rng.integers(distinct, size=size) for size in (100_000, 10_000, 500)]
    runs, held = tuple(counts.run_of(part, keys([])) for part in parts), np.sort(np.concatenate(parts))
    for position in (0, len(held) - 1, *rng.integers(len(held), size=300).tolist()):
        key, ahead, tied = counts.tie_near(runs, position)
        assert (ahead, ahead + tied) == (held.searchsorted(key), held.searchsorted(key, "right"))
        assert ahead - 8 <= position < ahead + tied + 8
    assert counts.tie_near(runs, len(held)) is counts.tie_near((), 0) is None
