"""Random matches, with edits, repeats, withdrawals and corrections, against the plain scorer."""

import random
from collections import Counter
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coordinator.contests import blobs, lineups
from coordinator.contests.arrays import Groups, paired, run_numbers, stable_order
from shardboard.contests import OwnerEntry, Prize, PrizeChange, Team
from tests.coordinator.contests.model import Model, entries_of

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
        await api.create_contests(
            "m", [contest], prizes=reversed(model.prizes[contest]), capacity=rng.choice([None, 999])
        )
    for _ in range(6):
        teams = []
        for team_id in rng.choices(team_ids, k=12):
            picks = rng.sample(range(athletes), size)
            roles = {"captain": picks[0], "vice_captain": picks[1], "owner_id": owner_of(team_id)}
            teams.append(Team(team_id=team_id, athletes=picks, **roles))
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
        await assert_counts(api, model)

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

    for revision in (2, 3):
        await api.reopen("m")
        for contest, team_id in rng.sample(sorted(model.entries), 6):
            assert await api.disqualify(contest, team_id, reason="a bot")
            model.entries.remove((contest, team_id))
        await assert_owners(api, model, final=False)
        if revision == 3:
            cancelled = rng.sample(sorted(model.prizes), 3)
            refunds = [
                entry for contest in cancelled for entry in sorted(model.entries) if entry[0] == contest
            ]
            for contest in cancelled:
                await api.cancel_contests("m", [contest])
                del model.prizes[contest]
            model.entries -= set(refunds)
            assert entries_of(await api.refunds("m")) == refunds
        changes = dict(zip(rng.sample(range(athletes), 2), rng.choices(values, k=2), strict=True))
        model.points = [changes.get(athlete, points) for athlete, points in enumerate(model.points)]
        await api.update_points("m", 5 * revision, changes)
        await model.assert_agrees(api, "m", 5 * revision)
        await assert_counts(api, model)

        settlement = await api.settle("m")
        assert (settlement.revision, settlement.checksum) == (revision, model.checksum())
        await model.assert_agrees(api, "m", 5 * revision, final=True)
        await assert_counts(api, model)
        await assert_owners(api, model, final=True)
        assert await api.results("m", revision=revision - 1) == results
        was = {(row.contest_id, row.team_id): row.prize for row in results}
        results = await api.results("m")
        now = {(row.contest_id, row.team_id): row.prize for row in results}
        assert list((await api.prize_changes("m")).entries) == [
            PrizeChange(*entry, owner_of(entry[1]), was[entry], now.get(entry, 0))
            for entry in sorted(was)
            if was[entry] != now.get(entry, 0)
        ]

    assert entries_of(await api.refunds("m")) == refunds
    await api.reopen("m")
    await api.cancel_match("m")
    refunds += sorted(model.entries)
    for offset in range(0, len(refunds) + 7, 7):
        page = await api.refunds("m", 7, offset=offset)
        assert (entries_of(page), page.total) == (refunds[offset : offset + 7], len(refunds))


def owner_of(team_id):
    return [None, 0, 2**63 - 1][team_id % 3]


async def assert_counts(api, model):
    counts = Counter(contest for contest, _ in model.entries)
    for contest in await api.list_contests("m"):
        assert contest.entries == counts[contest.contest_id]
        assert contest.cancelled == (contest.contest_id not in model.prizes)


async def assert_owners(api, model, *, final):
    standings = [model.standings(contest, final=final) for contest in model.prizes]
    expected = [
        OwnerEntry(
            row.team_id, row.score, row.contest_id, row.rank, len(rows), row.prize, row.projected_prize
        )
        for rows in standings
        for row in rows
        if owner_of(row.team_id) == 0
    ]
    pages = [await api.owner("m", 0, 3)]
    while pages[-1].next_cursor:
        pages.append(await api.owner("m", 0, 3, cursor=pages[-1].next_cursor))
    assert max(len(page.entries) for page in pages) <= 3
    listed = [entry for page in pages for entry in page.entries]
    assert listed == sorted(expected, key=lambda entry: (entry.team_id, entry.contest_id))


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
