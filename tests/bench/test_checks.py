import numpy as np
import pytest
from msgspec.structs import replace

from bench.checks import Claims, WrongAnswerError
from bench.population import Population, player_ids
from shardboard import Entry, Standing

POPULATION = Population(100, "half-zero")
SCORES = dict(zip(player_ids(np.arange(100)), POPULATION.scores(np.arange(100)).tolist(), strict=True))
ENTRIES = [
    Entry(player, SCORES[player], 1 + sum(other > SCORES[player] for other in SCORES.values()))
    for player in sorted(SCORES, key=lambda player: (-SCORES[player], player))
]
TENTH = Standing(ENTRIES[9].score, 10, 100, True, 10, 10, ENTRIES[9].player_id)


def verify_standing(answer, *, exact):
    claims = Claims(POPULATION)
    claims.standings([TENTH.player_id], [answer], exact=exact)
    return claims.verify()


def verify_last_page(entries):
    claims = Claims(POPULATION)
    claims.listing(entries, 98, 3)
    return claims.verify()


def test_right_answers_pass():
    assert verify_standing(TENTH, exact=True).exact_answers == 1
    assert verify_last_page(ENTRIES[97:]).exact_answers == 3
    estimate = replace(TENTH, exact=False, rank=12, rank_high=13)
    assert verify_standing(estimate, exact=False).worst_estimate_error_points == 2


@pytest.mark.parametrize(
    "change", [{"rank": 11}, {"score": 1}, {"total": 99}, {"exact": False}, {"player_id": "u_000000100"}]
)
def test_a_wrong_standing_is_caught(change):
    with pytest.raises(WrongAnswerError):
        verify_standing(replace(TENTH, **change), exact=True)


@pytest.mark.parametrize(("low", "high"), [(11, 12), (8, 9)])
def test_bounds_that_miss_the_true_rank_are_caught(low, high):
    with pytest.raises(WrongAnswerError, match="the truth is 10"):
        verify_standing(replace(TENTH, exact=False, rank=low, rank_low=low, rank_high=high), exact=False)


@pytest.mark.parametrize("entries", [ENTRIES[96:99], ENTRIES[:96:-1], ENTRIES[98:]])
def test_a_shifted_reordered_or_short_page_is_caught_inside_a_tie(entries):
    with pytest.raises(WrongAnswerError):
        verify_last_page(entries)


@pytest.mark.parametrize("rank", [9, None])
def test_a_wrong_rank_from_a_baseline_is_caught(rank):
    claims = Claims(POPULATION)
    claims.ranks([TENTH.player_id], [rank])
    with pytest.raises(WrongAnswerError):
        claims.verify()
