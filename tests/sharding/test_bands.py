"""Choosing a range board's bounds, and planning their moves."""

from bisect import bisect_right
from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from sharding.bands import Step, bounds_after, is_skewed, next_step, plan, quantile_bounds, with_bounds
from sharding.generation import SLOTS, new_generation
from sharding.keys import END, START

band_sizes = st.lists(st.just(0) | st.integers(0, 9) | st.integers(0, 5_000), min_size=1, max_size=20)


@given(st.lists(st.integers(0, 2), min_size=1, max_size=200), st.integers(1, 20))
def test_quantile_bounds_share_players_evenly_even_inside_a_tie(keys, bands):
    points = [(key, f"p{n}") for n, key in enumerate(keys)]
    bounds = quantile_bounds(points, bands)
    assert (len(bounds), bounds[0], list(bounds)) == (bands, START, sorted(bounds))
    sizes = Counter(bisect_right(bounds, point) for point in points)
    assert max(sizes.values()) == -(-len(points) // bands)


def test_with_no_sample_the_first_band_takes_everyone():
    assert quantile_bounds([], 3) == (START, END, END)


def test_a_board_is_skewed_only_past_a_quarter_over_the_mean_and_if_a_move_can_help():
    assert is_skewed([126, 74])
    assert not any(map(is_skewed, ([125, 75], [0, 0], [1, 0, 0], [2, 1, 1], [7])))


@given(band_sizes)
def test_a_plan_ends_unskewed_and_moves_nobody_twice(sizes):
    after, moved = plan(sizes)
    assert sum(after) == sum(sizes)
    assert not is_skewed(after)
    assert plan(after) == (after, 0)
    old, new = ([band for band, size in enumerate(both) for _ in range(size)] for both in (sizes, after))
    assert moved == sum(a != b for a, b in zip(old, new, strict=True))


@given(band_sizes, st.integers(50, 2_000))
def test_steps_are_bounded_pass_only_over_empty_bands_and_end_unskewed(sizes, most):
    allowance = sum(sizes)
    while step := next_step(sizes, most):
        low, high = sorted((step.source, step.target))
        assert 0 < step.count <= min(most, sizes[step.source])
        assert not any(sizes[low + 1 : high])
        sizes[step.source] -= step.count
        sizes[step.target] += step.count
        allowance -= step.count
        assert allowance >= 0
    assert not is_skewed(sizes)


def test_a_step_renews_the_version_of_just_the_bands_that_it_changes():
    bounds = (START, (10, "a"), (20, "a"), (20, "a"), (40, "a"))
    generation = with_bounds(new_generation("range", 5, 100, range(SLOTS)), bounds, 3)
    moved = with_bounds(generation, bounds_after(bounds, Step(source=1, target=3, count=1), (15, "z")), 8)
    assert moved.bounds == (START, (10, "a"), (15, "z"), (15, "z"), (40, "a"))
    assert moved.versions == (3, 8, 8, 8, 3)
