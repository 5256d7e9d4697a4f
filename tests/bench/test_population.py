import numpy as np
import pytest

from bench.counts import format_count, parse_count
from bench.population import DISTRIBUTIONS, Population, indexes_of, player_ids
from shardboard import InvalidArgumentError


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_the_streamed_count_equals_a_sort(distribution):
    population = Population(260_000, distribution)  # more than one chunk
    population = population.after(population.sample(500, seed=1), 100)
    scores = population.scores(np.arange(population.size))
    rows = np.argsort(np.argsort(-scores, kind="stable")) + 1
    asked = np.append(population.sample(200), [0, 249_999, 250_000, 259_999])

    places = population.places(asked)

    assert places.ranks.tolist() == [1 + (scores > scores[index]).sum() for index in asked]
    assert places.rows.tolist() == rows[asked].tolist()


def test_a_score_depends_only_on_the_seed_and_the_index():
    scores = Population(10_000).scores(np.arange(10_000))
    assert Population(10**9).scores(np.array([9_999, 42])).tolist() == [scores[9_999], scores[42]]
    assert (Population(10_000, seed=2).scores(np.arange(10_000)) != scores).mean() > 0.99
    assert len(set(scores.tolist())) > 9_900


def test_half_of_half_zero_is_at_zero():
    assert 0.48 < (Population(10_000, "half-zero").scores(np.arange(10_000)) == 0).mean() < 0.52


def test_deltas_add_up():
    before, everyone = Population(4), np.arange(4)
    after = before.after(np.array([1, 2, 1]), 5).after(np.array([2]), np.array([-7]))
    assert (after.scores(everyone) - before.scores(everyone)).tolist() == [0, 10, -2, 0]


def test_ids_have_eleven_characters_and_give_their_index_back():
    ids = player_ids(np.array([0, 42, 999_999_999]))
    assert ids == ["u_000000000", "u_000000042", "u_999999999"]
    assert indexes_of(ids).tolist() == [0, 42, 999_999_999]


def test_counts_are_read_and_written_as_people_write_them():
    assert [parse_count(text) for text in ("200M", "20k", "1.5m", "1,500")] == [2e8, 2e4, 1.5e6, 1500]
    assert [format_count(count) for count in (200_000_000, 999_999, 12)] == ["200M", "1M", "12"]


@pytest.mark.parametrize("text", ["", "many", "-1", "1.5", "1,5M", "1e9", "nan"])
def test_what_is_not_a_whole_count_is_refused(text):
    with pytest.raises(InvalidArgumentError, match="not a whole count"):
        parse_count(text)
