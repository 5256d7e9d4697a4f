"""Owners, capacities, caps, and the count of a contest's entries."""

import asyncio

import numpy as np
import pytest
from msgspec.structs import replace

from coordinator import Coordinator
from coordinator.contests import held, roster
from coordinator.ledger.migrations import entrants
from coordinator.ledger.transfer import move_to_postgres
from shardboard import AlreadyExistsError, FailedPreconditionError, InvalidArgumentError
from shardboard.contests import Refund, TeamColumns
from tests.coordinator.contests.model import TEAMS, both_ledgers, open_match
from tests.support.server import until


async def limited_match(api, **limits):
    """Contest 7 has the limits and 8 has none. Teams 0 to 9 belong to owner 0, 10 to 19 to owner 1..."""
    await api.create_match("m")
    await api.create_contests("m", [7], **limits)
    await api.create_contests("m", [8])
    await api.put_teams("m", [replace(TEAMS[0], team_id=n, owner_id=n // 10) for n in range(60)] + TEAMS)


@both_ledgers
@pytest.mark.parametrize(("limits", "room"), [({"capacity": 25}, 25), ({"max_entries_per_owner": 3}, 18)])
async def test_a_limit_holds_under_concurrent_entries_on_two_coordinators(api, settings, limits, room):
    await limited_match(api, **limits)
    async with Coordinator(settings) as other:
        calls = [[api, other.contests][n % 2].enter("m", [(8, n), (7, n)]) for n in range(60)]
        outcomes = await asyncio.gather(*calls, return_exceptions=True)
    accepted = [n for n, outcome in enumerate(outcomes) if not isinstance(outcome, FailedPreconditionError)]
    assert len(accepted) == room
    for _ in ("open", "frozen"):
        assert [contest.entries for contest in await api.list_contests("m")] == [room, room]
        await api.freeze("m")
    for contest in (7, 8):
        assert [row.team_id for row in (await api.leaderboard(contest, 100)).entries] == accepted


@both_ledgers
async def test_a_repeat_takes_no_seat_and_a_withdrawal_frees_one(client):
    api = client.contests
    await limited_match(api, capacity=3, max_entries_per_owner=2)
    await api.enter("m", [(7, 0), (7, 1), (7, 0)])
    for entries, fault in (
        ([(7, 2)], "owner 0 would have 3 entries in contest 7, which allows 2"),
        ([(7, 10), (7, 11)], "contest 7 has no room for 2 more: it has 2 of 3 entries"),
        ([(7, 101)], "team 101 has no owner"),
    ):
        with pytest.raises(FailedPreconditionError, match=fault):
            await api.enter("m", entries)
    await api.enter("m", [(7, 1), (7, 10)])
    await api.withdraw("m", [(7, 11), (7, 101)])
    with pytest.raises(FailedPreconditionError, match="contest 7 is full"):
        await api.enter("m", [(7, 11)])
    await api.withdraw("m", [(7, 0), (7, 0)])
    assert (await api.get_contest(7)).entries == 2
    await api.enter("m", [(7, 2)])
    contest = await api.get_contest(7)
    assert (contest.entries, contest.capacity, contest.max_entries_per_owner) == (3, 3, 2)


@both_ledgers
async def test_limits_and_owners_cannot_change(client):
    api = client.contests
    await limited_match(api, capacity=3)
    await api.create_contests("m", [7], capacity=3)
    for limits in ({}, {"capacity": 4}, {"capacity": 3, "max_entries_per_owner": 1}):
        with pytest.raises(AlreadyExistsError, match="with other limits"):
            await api.create_contests("m", [7], **limits)
    new, given = replace(TEAMS[0], team_id=200, owner_id=1), replace(TEAMS[0], owner_id=4)
    for teams in ([new, replace(new, team_id=0)], [new, replace(new, owner_id=2)]):
        with pytest.raises(AlreadyExistsError, match="cannot get another"):
            await api.put_teams("m", teams)
    await api.put_teams("m", [replace(TEAMS[0], team_id=0), given, given])
    await api.freeze("m")
    assert [(await api.team("m", team_id)).team.owner_id for team_id in (0, 101, 104)] == [0, None, 4]
    assert (await api.team("m", 200), (await api.owner("m", 77)).entries) == (None, ())


async def test_a_long_call_is_stored_in_parts_and_says_how_far_it_got(api, monkeypatch):
    monkeypatch.setattr("coordinator.contests.intake._CHECKED_ROWS", 10)
    await limited_match(api, capacity=25)
    with pytest.raises(
        FailedPreconditionError, match="20 of 25 entries; 20 earlier rows of the call were stored"
    ):
        await api.enter("m", [(7, n) for n in range(60)])
    await api.freeze("m")
    assert ((await api.leaderboard(7)).total, (await api.team("m", 59)).team.owner_id) == (20, 5)


async def test_bad_limits_and_owners_are_refused(client):
    api = client.contests
    await api.create_match("m")
    for bad in (0, -1, 2**40, 2**70, 1.5, "3"):
        for name in ("capacity", "max_entries_per_owner"):
            with pytest.raises(InvalidArgumentError):
                await api.create_contests("m", [7], **{name: bad})
    columns = {"team_ids": [1], "athletes": [TEAMS[0].athletes], "captains": [0], "vice_captains": [1]}
    bad_teams = [[replace(TEAMS[0], owner_id=bad)] for bad in (-1, 2**63, 1.0, "ann")]
    for teams in bad_teams + [TeamColumns(**columns, owner_ids=bad) for bad in ([-2], [1, 2], [])]:
        with pytest.raises(InvalidArgumentError):
            await api.put_teams("m", teams)
    await api.put_teams("m", TeamColumns(**columns, owner_ids=np.array([-1])))
    await api.freeze("m")
    assert ((await api.team("m", 1)).team.owner_id, await api.list_contests("m")) == (None, [])


async def test_a_count_does_not_copy_the_whole_match_for_each_new_entry(api, monkeypatch):
    def counted(*arguments):
        merges.append(1)
        return merged(*arguments)

    merges, merged = [], roster.Roster._merged
    monkeypatch.setattr(roster.Roster, "_merged", counted)
    monkeypatch.setattr(roster, "_MAX_UNMERGED", 9)
    await limited_match(api, capacity=1)
    for team in range(25):
        await api.enter("m", [(8, team)])
        assert (await api.get_contest(8)).entries == team + 1
    await api.withdraw("m", [(8, 0), (8, 24), (8, 30)])
    await api.enter("m", [(8, 1)])
    assert ((await api.get_contest(8)).entries, len(merges)) == (23, 2)


async def test_a_very_large_open_match_counts_only_contests_with_a_limit(api, monkeypatch):
    monkeypatch.setattr(held, "MAX_COUNTED_RECORDS", 1)
    await limited_match(api, capacity=9)
    await api.enter("m", [(7, 0), (8, 0)])
    assert [contest.entries for contest in await api.list_contests("m")] == [1, None]
    await api.freeze("m")
    assert [contest.entries for contest in await api.list_contests("m")] == [1, 1]


@both_ledgers
async def test_the_new_rows_go_with_their_match(api, coordinator):
    def counts(session):
        return [session._sql.value(f"SELECT count(*) FROM {table}") for table in entrants.TABLES]

    async def is_purged():
        return not any(await coordinator._context.ledger.read(counts))

    await limited_match(api, capacity=1)
    await api.enter("m", [(7, 0)])
    await api.cancel_contests("m", [7])
    assert all(await coordinator._context.ledger.read(counts))
    await api.delete_match("m")
    await open_match(api)  # It takes over the id 7, with no limit.
    await until(is_purged)
    assert (await api.get_contest(7)).entries == 4


async def test_the_new_rows_move_to_postgres(settings, postgres_url, tmp_path):
    async with Coordinator(settings) as source:
        await limited_match(source.contests, capacity=1)
        await source.contests.enter("m", [(7, 0), (8, 10)])
        await source.contests.cancel_contests("m", [8])
    await asyncio.to_thread(move_to_postgres, tmp_path / "ledger.db", postgres_url, lambda *_: None)
    async with Coordinator(settings.model_copy(update={"ledger_url": postgres_url})) as moved:
        await moved.contests.enter("m", [(7, 0)])
        with pytest.raises(FailedPreconditionError, match="full"):
            await moved.contests.enter("m", [(7, 1)])
        assert (await moved.contests.refunds("m")).entries == (Refund(8, 10, 1),)
