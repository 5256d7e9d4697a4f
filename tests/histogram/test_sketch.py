"""The sketch on its own: its accuracy, and that its bounds always hold."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from histogram import Sketch

PLAYERS = 600_000
ALLOWED = 0.0005  # 0.05 percentile points

DISTRIBUTIONS = {
    "lognormal": lambda rng, n: rng.lognormal(8, 2, n),
    "pareto": lambda rng, n: 100 * rng.pareto(1.1, n),
    "half at zero": lambda rng, n: rng.lognormal(8, 2, n) * (rng.random(n) < 0.5),
    "narrow and far from zero": lambda rng, n: rng.normal(1e9, 5_000, n),
    "multiples of 100": lambda rng, n: 100 * np.round(rng.lognormal(3, 1, n)),
    "arriving in order": lambda _, n: np.arange(n),
}


def draw(name, size, seed=0):
    return -DISTRIBUTIONS[name](np.random.default_rng(seed), size).astype(np.int64)


def keys(values):
    return np.array(values, np.int64)


def worst_miss(sketch, present, asked):
    """In ranks. Fails if a true rank is outside its bounds."""
    true = np.searchsorted(np.sort(present), asked) + 1
    histogram = sketch.histogram()
    ranks, lows, highs = histogram.ranks(asked)
    assert histogram.total == len(present)
    assert np.all((lows <= true) & (true <= highs))
    assert np.all((lows >= 1) & (lows <= ranks) & (ranks <= highs) & (highs <= len(present) + 1))
    miss = np.abs(ranks - true).max()
    assert miss <= sketch.max_error
    return miss


def filled(present):
    sketch = Sketch()
    for chunk in np.array_split(present, 60):
        sketch.update(chunk)
    return sketch


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_estimates_are_within_five_hundredths_of_a_point(name):
    present = draw(name, PLAYERS)
    sketch = filled(present)
    assert 0 < sketch.max_error <= ALLOWED * PLAYERS
    assert worst_miss(sketch, present, np.sort(present)[::7]) <= ALLOWED * PLAYERS


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_the_key_at_a_rank_is_as_close(name):
    present = draw(name, PLAYERS)
    histogram, ordered = filled(present).histogram(), np.sort(present)
    slack = int(ALLOWED * PLAYERS)
    for rank in (*range(1, PLAYERS, 5_003), PLAYERS):
        assert ordered[max(0, rank - 1 - slack)] <= histogram.key_at(rank) <= ordered[: rank + slack][-1]


def test_estimates_hold_while_each_distribution_turns_into_the_next():
    present = draw("arriving in order", PLAYERS)
    sketch = filled(present)
    for seed, name in enumerate(DISTRIBUTIONS):
        target = draw(name, PLAYERS, seed)
        for part in np.array_split(np.arange(PLAYERS), 3):
            sketch.update(target[part], present[part])
            present[part] = target[part]
            assert worst_miss(sketch, present, np.sort(present)[::53]) <= ALLOWED * PLAYERS


def test_a_small_board_is_counted_exactly():
    present = draw("half at zero", 60_000)
    sketch = filled(present)
    assert (worst_miss(sketch, present, present), sketch.max_error) == (0, 0)


def test_the_stored_size_grows_far_slower_than_the_board():
    sketch = filled(draw("lognormal", 4_000_000))
    assert len(sketch.to_bytes()) < 4_000_000


def test_a_histogram_does_not_change_with_its_sketch():
    sketch = Sketch()
    sketch.update(keys([1, 2, 3]))
    before = sketch.histogram()
    sketch.update(keys([0, 0]), keys([3]))
    assert (before.ranks(keys([2]))[0].tolist(), before.total) == ([2], 3)
    assert (sketch.histogram().ranks(keys([2]))[0].tolist(), sketch.total) == ([4], 4)


any_keys = st.integers(-20, 20) | st.sampled_from([1 - 2**53, 2**53 - 2, 2**53 - 1])


@given(
    capacity=st.integers(2, 16),
    steps=st.lists(
        st.tuples(st.lists(any_keys, max_size=40), st.integers(0, 30), st.booleans()), max_size=15
    ),
)
def test_the_bounds_hold_for_any_history_however_small_the_sketch(capacity, steps):
    sketch, present = Sketch(capacity), []
    asked = keys([1 - 2**53, *range(-21, 22), 2**53 - 2, 2**53 - 1])
    for added, removals, look in steps:
        removed, present = present[:removals], present[removals:] + added
        sketch.update(keys(added), keys(removed))
        if look:
            worst_miss(sketch, keys(present), asked)
    restored = Sketch.from_bytes(sketch.to_bytes())
    assert restored.max_error == sketch.max_error
    for copy in (sketch, restored):
        worst_miss(copy, keys(present), asked)
