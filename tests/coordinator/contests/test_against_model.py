"""Random matches, with edits, repeats and withdrawals, against the plain scorer."""

import random
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coordinator.contests import blobs, lineups
from coordinator.contests.arrays import Groups, paired, run_numbers, stable_order
from shardboard.contests import Prize, Team
from tests.coordinator.contests.model import Model

SHAPES = [
    # athletes, team size, captain, vice, the largest id, and what points are drawn from
    (22, 11, "2", "1.5", 10**6, [Decimal(tenths) / 10 for tenths in range(-45, 999)]),
    (4, 3, "2", "1.5", 50, [0, 1]),
    (53, 5, "1.25", "1", 2**63 - 1, [Decimal("0.001"), Decimal("-7.333"), 4]),
    (256, 32, "100", "99.99", 2**63 - 1, [-1_000_000, 1_000_000, Decimal("999999.999")]),
]


@pytest.mark.parametrize(("ledger_kind", "seed"), [*(("sqlite", n) for n in range(8)), ("postgresql", 2)])
async def test_every_read_and_the_settlement_equal_the_plain_scorer(api, small_steps, seed):
    rng = random.Random(seed)
    athletes, size, captain, vice, top_id, values = SHAPES[seed % len(SHAPES)]
    model = Model(captain, vice)
    await api.create_match(
        "m", athletes=athletes, team_size=size, captain_multiplier=captain, vice_multiplier=vice
    )
    team_ids, contest_ids = ([0, top_id, *(rng.randint(0, top_id) for _ in range(n))] for n in (30, 7))
    for contest in dict.fromkeys(contest_ids):
        cut = rng.randint(1, 4)
        bands = [Prize(1, cut, rng.randint(0, 999)), Prize(cut + rng.randint(1, 2), 12, rng.randint(0, 99))]
        model.prizes[contest] = bands[rng.randint(0, 2) :]
        await api.create_contests("m", [contest], prizes=reversed(model.prizes[contest]))
    for _ in range(6):
        teams = []
        for team_id in rng.choices(team_ids, k=12):
            picks = rng.sample(range(athletes), size)
            teams.append(Team(team_id=team_id, athletes=picks, captain=picks[0], vice_captain=picks[1]))
        await api.put_teams("m", teams)
        model.teams |= {team.team_id: team for team in teams}
        # With one large contest, its entries do not outnumber the line-ups, and are scored another way.
        weights = [30, 10, 3, 2] if seed < len(SHAPES) else [90, 1, 1, 1]
        contests = rng.choices(contest_ids, [*weights, 0, 1, 1, 0, 1], k=30)
        entries = [(contest, rng.choice(list(model.teams))) for contest in contests]
        await api.enter("m", entries)
        model.entries |= set(entries)
        leaving = rng.sample(sorted(model.entries), 3)
        await api.withdraw("m", leaving)
        model.entries -= set(leaving)

    frozen = await api.freeze("m")
    assert (frozen.teams, frozen.entries) == (len(model.teams), len(model.entries))
    model.points = [0] * athletes
    await model.assert_agrees(api, "m", 0)
    model.points = rng.choices(values, k=athletes)
    await api.post_points("m", 5, model.points)
    await model.assert_agrees(api, "m", 5)

    settlement = await api.settle("m")
    await model.assert_agrees(api, "m", 5, final=True)
    results = await api.results("m")
    assert results == [
        row for contest in sorted(model.prizes) for row in model.standings(contest, final=True)
    ]
    assert settlement.checksum == model.checksum()
    assert settlement.paid == sum(
        prize.amount
        for contest, prizes in model.prizes.items()
        for prize in prizes
        for rank in range(prize.first_rank, prize.last_rank + 1)
        if rank <= sum(entered == contest for entered, _ in model.entries)
    )


@given(st.lists(st.integers(-(2**63), 2**63 - 1) | st.integers(0, 3)))
def test_stable_order_is_a_stable_sort_for_narrow_and_wide_keys(keys):
    assert stable_order(np.array(keys, np.int64)).tolist() == sorted(range(len(keys)), key=keys.__getitem__)


@given(st.lists(st.integers(0, 2**63 - 1)) | st.lists(st.integers(-(2**46), 2**46)))
def test_a_blob_gives_back_its_column(column):
    assert blobs.Blob(blobs.encode(column=np.array(column, np.int64)))["column"].tolist() == column


def test_arrays_longer_than_one_step_are_grouped_and_shared_whole():
    rng = np.random.default_rng(0)
    groups = np.sort(rng.integers(0, 150_000, 200_000))
    starts = Groups.from_pairs(paired(groups, np.arange(len(groups))), 150_000).starts
    assert np.array_equal(starts, groups.searchsorted(np.arange(150_001)))
    assert np.array_equal(run_numbers(groups % 2 == 0), np.cumsum(groups % 2 == 0) - 1)

    rows = rng.integers(0, 4, (200_000, 5), np.uint8)
    distinct, numbers = lineups.deduplicate(rows)
    assert len(distinct) == 4**5
    assert np.array_equal(distinct[numbers], rows)
