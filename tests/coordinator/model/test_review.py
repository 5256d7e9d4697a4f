"""The statistic behind review."""

import random

import pytest

from coordinator.model.review import Sample, SampleRecord, reason_for, size_of


def learnt(sizes, *, of_deltas=True, players=5_000):
    sample = Sample(SampleRecord(), of_deltas=of_deltas)
    for n, size in enumerate(sizes):
        sample.add(f"p{n % players}", size)
    return sample


def test_the_usual_is_the_99th_percentile_of_recent_sizes():
    rng = random.Random(1)
    sample = learnt([10**9] * 5_000 + [rng.uniform(0, 1_000) for _ in range(10_000)])
    assert 980 < sample.usual < 997


def test_nothing_is_beyond_the_usual_until_there_is_enough_history():
    assert not learnt([5] * 299).excess(1e15, 10)
    assert not learnt([5] * 10_000, players=29).excess(1e15, 10)
    assert not learnt([0] * 10_000).excess(1e15, 10)
    assert learnt([5] * 300).excess(51, 10)
    assert learnt([5] * 1_000, players=50).excess(51, 10)


def test_one_player_cannot_raise_the_usual_even_before_it_is_known():
    sample = Sample(SampleRecord(), of_deltas=True)
    for n in range(3_000):
        for _ in range(10):
            sample.add("cheat", 1e9)
        sample.add(f"p{n}", 5)
        assert sample.usual in (None, 5)
    assert sample.usual == 5


def test_a_stored_sample_goes_on_as_it_would_have():
    sizes = range(1, 1_000)
    stored = SampleRecord()
    for n, size in enumerate(sizes):
        sample = Sample(stored, of_deltas=True)
        sample.add(f"p{n}", size)
        stored = sample.record()
    assert stored == learnt(sizes).record()


@pytest.mark.parametrize(
    ("is_delta", "order", "usual", "amount", "reason"),
    [
        (True, "desc", 150, 1_500, None),
        (
            True,
            "desc",
            150,
            10**6,
            "6,667 times beyond the usual: nearly all recent deltas are within 150 of zero",
        ),
        (True, "asc", 0.1, -2, "20 times beyond the usual: nearly all recent deltas are within 0.1 of zero"),
        (False, "desc", 150, -(10**6), None),
        (False, "desc", 150, 3_000, "20 times beyond the usual: nearly all recent values are at most 150"),
        (False, "desc", 0, 3_000, None),
        (False, "desc", -80, -2, "40 times beyond the usual: nearly all recent values are at most -80"),
        (False, "asc", 80, 9, None),
        (False, "asc", 80, 10**6, None),
        (False, "asc", 80, 2, "40 times beyond the usual: nearly all recent values are at least 80"),
        (False, "asc", 80, 0, "far beyond the usual: nearly all recent values are at least 80"),
        (False, "asc", -8, -160, "20 times beyond the usual: nearly all recent values are at least -8"),
    ],
)
def test_what_is_flagged_and_why(is_delta, order, usual, amount, reason):
    sample = learnt([size_of(usual, is_delta, order)] * 400, of_deltas=is_delta)
    excess = sample.excess(size_of(amount, is_delta, order), 10)
    given = excess and reason_for(str(amount), is_delta, order, excess)
    assert given == (reason and f"{'delta' if is_delta else 'value'} {amount} is {reason}")
