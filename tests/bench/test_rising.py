"""The check of answers that were given under writes, tried on planted mistakes."""

import numpy as np
import pytest

from bench.checks import Claims, WrongAnswerError
from bench.population import Population, player_ids
from bench.rising import RisingChecks
from shardboard import Entry

LOADED = Population(2_000, "points")
BEFORE = LOADED.after(LOADED.sample(300, seed=1), 20_000)
WRITTEN = LOADED.sample(300, seed=2)
DURING, AFTER = BEFORE.after(WRITTEN[:150], 20_000), BEFORE.after(WRITTEN, 20_000)
EVERYONE = np.arange(LOADED.size)


def standings(population):
    scores, (ranks, rows) = population.scores(EVERYONE).tolist(), population.places(EVERYONE)
    return [Entry(player_ids(EVERYONE[[at]])[0], scores[at], int(ranks[at])) for at in np.argsort(rows)]


def verify(entries, first_row, after=AFTER, slack=0):
    claims, checks = Claims(BEFORE), RisingChecks(LOADED)
    claims.listing(entries, first_row, len(entries))
    checks.add("a phase", claims, after, slack=slack)
    return checks.verify()


@pytest.mark.parametrize("instant", [BEFORE, DURING, AFTER])
def test_the_standings_of_any_instant_of_the_phase_pass(instant):
    assert verify(standings(instant), 1) == LOADED.size


def test_an_answer_from_outside_the_phase_fails():
    with pytest.raises(WrongAnswerError, match="score in a phase"):
        verify(standings(LOADED), 1)
    with pytest.raises(WrongAnswerError, match="score in a phase"):
        verify(standings(AFTER), 1, after=DURING)


@pytest.mark.parametrize("off_by", [-1, 1])
def test_with_no_writes_a_rank_or_a_row_that_is_off_by_one_fails_unless_it_has_slack(off_by):
    page = standings(BEFORE)[1_000:1_010]
    shifted = [Entry(entry.player_id, entry.score, entry.rank + off_by) for entry in page]
    with pytest.raises(WrongAnswerError, match="rank in a phase"):
        verify(shifted, None, after=BEFORE)
    with pytest.raises(WrongAnswerError, match="row in a phase"):
        verify(page, 1_001 + off_by, after=BEFORE)
    assert verify(shifted, 1_001 + off_by, after=BEFORE, slack=1) == len(page)
