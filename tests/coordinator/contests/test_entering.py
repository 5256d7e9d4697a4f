"""A match while it is open, and the moment it freezes."""

import asyncio
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from msgspec.structs import replace

from coordinator import Coordinator
from shardboard import (
    AlreadyExistsError,
    FailedPreconditionError,
    InvalidArgumentError,
    NotFoundError,
    OutOfRangeError,
)
from shardboard.contests import Prize, TeamColumns, limits
from tests.coordinator.contests.model import (
    KNOWN,
    OTHERS,
    POINTS,
    PRIZES,
    TEAMS,
    both_ledgers,
    live_match,
    open_match,
    rows,
)
from tests.support.server import until

NEW = replace(TEAMS[0], team_id=200)


@both_ledgers
async def test_every_write_can_be_repeated(api):
    await open_match(api)
    await api.create_contests("m", [7, 7, 8], prizes=PRIZES[::-1])
    await api.put_teams("m", TEAMS)
    await api.enter("m", [(7, 101), (7, 101)])
    for _ in range(2):
        await api.withdraw("m", [(8, 101)])
    for _ in range(2):
        match = await api.freeze("m")
        assert (match.state, match.contests, match.teams, match.entries) == ("frozen", 2, 4, 4)


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"athletes": [0, 12, 12, *OTHERS]}, "team 201 has an athlete twice"),
        ({"athletes": [0, 12, 22, *OTHERS]}, "team 201 has an athlete who is not among 0 to 21"),
        ({"athletes": [0, 12, 256, *OTHERS]}, "from 0 to 255, not 256"),
        ({"athletes": [0, 12, -1, *OTHERS]}, "from 0 to 255, not -1"),
        ({"athletes": [0, 12]}, "team 201 has 2"),
        ({"athletes": None}, "list of numbers"),
        ({"captain": 20}, "team 201 has a captain who is not in it"),
        ({"vice_captain": 200}, "team 201 has a vice-captain who is not in it"),
        ({"vice_captain": 0}, "as captain and as vice-captain"),
        *(({"team_id": bad}, "team ids must be") for bad in (-1, 2**63, 2**64, 201.0, "201", None)),
    ],
)
async def test_a_bad_team_refuses_its_whole_call(api, change, fault):
    await api.create_match("m")
    with pytest.raises(InvalidArgumentError, match=fault):
        await api.put_teams("m", [NEW, replace(NEW, **{"team_id": 201} | change)])
    assert (await api.freeze("m")).teams == 0


async def test_an_entry_needs_a_team_and_a_contest_of_this_match(api):
    await open_match(api)
    await open_match(api, "other", contest=8)
    await api.put_teams("m", [NEW])
    for stranger, fault in (
        ((7, 999), "no team 999"),
        ((9, 101), "no contest 9"),
        ((8, 101), "no contest 8"),
    ):
        with pytest.raises(NotFoundError, match=fault):
            await api.enter("m", [(7, 200), stranger])
    for malformed in ([7, 200], [(7, 200, 1)], [(7, 200), (7,)], None, [(7, -201)]):
        with pytest.raises(InvalidArgumentError):
            await api.enter("m", malformed)
    assert (await api.freeze("m")).entries == 4


@both_ledgers
async def test_a_contest_keeps_its_match_and_its_prizes(api):
    await open_match(api)
    await api.create_match("other")
    with pytest.raises(AlreadyExistsError, match="contest 7 exists already, with other prizes"):
        await api.create_contests("m", [6, 7])
    with pytest.raises(AlreadyExistsError, match="in another match"):
        await api.create_contests("other", [6, 7], prizes=PRIZES)
    with pytest.raises(NotFoundError):
        await api.get_contest(6)

    await api.create_contests("m", range(3))
    assert [contest.contest_id for contest in await api.list_contests("m", 3)] == [0, 1, 2]
    (last,) = await api.list_contests("m", after=2)
    assert last == await api.get_contest(7)
    assert (last.match, list(last.prizes)) == ("m", PRIZES)


async def test_bad_settings_and_prizes_are_refused(api):
    for settings in (
        {"name": "a/b"},
        {"athletes": 257},
        {"athletes": 10},
        {"team_size": 1},
        {"vice_multiplier": "1.333"},
        {"captain_multiplier": 0},
        {"captain_multiplier": float("nan")},
        {"deadline": datetime(2999, 1, 1)},  # noqa: DTZ001
        {"deadline": datetime(2001, 1, 1, tzinfo=UTC)},
    ):
        with pytest.raises((InvalidArgumentError, OutOfRangeError)):
            await api.create_match(**{"name": "m"} | settings)
    await api.create_match("m")
    with pytest.raises(AlreadyExistsError):
        await api.create_match("m")
    for prizes in (
        [Prize(0, 1, 5)],
        [Prize(3, 2, 5)],
        [Prize(1, 1, -5)],
        [Prize(1, 1, 0.5)],
        [Prize(1, 3, 5), Prize(3, 4, 1)],
        [Prize(1, 1, 2**52)],
        [(1, 1, 5)],
    ):
        with pytest.raises((InvalidArgumentError, OutOfRangeError)):
            await api.create_contests("m", [1, 2], prizes=prizes)
    assert await api.list_contests("m") == []


async def test_a_match_that_is_full_refuses_more_and_keeps_what_it_has(api, monkeypatch):
    monkeypatch.setitem(limits.MAX_RECORDS, "teams", 4)
    await open_match(api)
    with pytest.raises(FailedPreconditionError, match="at most 4 teams"):
        await api.put_teams("m", [NEW])
    assert (await api.freeze("m")).teams == 4


async def test_a_long_list_goes_in_parts_and_says_how_far_it_got(client, monkeypatch):
    monkeypatch.setattr("shardboard.operations.contests.MAX_WRITE_ROWS", 10)
    api, ids = client.contests, np.arange(25)
    await api.create_match("m", athletes=2, team_size=2)
    await api.create_contests("m", ids)
    picks = np.tile([0, 1], (25, 1))
    await api.put_teams(
        "m", TeamColumns(team_ids=ids, athletes=picks, captains=ids % 2, vice_captains=1 - ids % 2)
    )
    with pytest.raises(NotFoundError, match="no team 25; the first 20 of 25 rows were stored"):
        await api.enter("m", np.column_stack([ids, ids + 1]))
    match = await api.freeze("m")
    assert (match.contests, match.teams, match.entries) == (25, 25, 20)


@both_ledgers
async def test_the_deadline_freezes_a_match_and_can_move_until_then(api):
    await open_match(api, deadline=datetime.now(UTC) + timedelta(hours=1))
    for early in (api.leaderboard(7), api.post_points("m", 1, POINTS), api.settle("m")):
        with pytest.raises(FailedPreconditionError, match="until its deadline"):
            await early
    assert (await api.set_deadline("m", None)).deadline is None

    async def is_frozen():
        return (await api.get_match("m")).state == "frozen"

    await api.set_deadline("m", datetime.now(UTC) + timedelta(seconds=0.5))
    await until(is_frozen)
    for late in (
        api.put_teams("m", [NEW]),
        api.enter("m", [(7, 101)]),
        api.withdraw("m", [(7, 101)]),
        api.create_contests("m", [8]),
        api.set_deadline("m", None),
    ):
        with pytest.raises(FailedPreconditionError, match="too late"):
            await late
    await api.post_points("m", 1, POINTS)
    assert rows(await api.leaderboard(7)) == KNOWN


@both_ledgers
async def test_a_write_that_races_the_freeze_on_another_coordinator_is_in_or_refused(api, settings):
    await api.create_match("m")
    await api.create_contests("m", [7])
    await api.put_teams("m", [replace(NEW, team_id=n) for n in range(20_000)])
    accepted = set()

    async def enter_until_refused(team_ids):
        with pytest.raises(FailedPreconditionError):  # noqa: PT012
            for team_id in team_ids:
                await api.enter("m", [(7, team_id)])
                accepted.add(team_id)

    async with Coordinator(settings) as other, asyncio.TaskGroup() as writers:
        for first in range(8):
            writers.create_task(enter_until_refused(range(first, 20_000, 8)))
        await until(lambda: len(accepted) > 20)
        await other.contests.freeze("m")
        page = await other.contests.leaderboard(7, 10_000)
    assert {row.team_id for row in page.entries} == accepted


@both_ledgers
async def test_deleting_a_match_frees_its_name_its_contest_ids_and_its_rows(api, coordinator):
    await live_match(api)
    await live_match(api, "kept", contest=8)
    await api.settle("m")
    ledger = coordinator._context.ledger
    old = await ledger.read(lambda session: session.contests.match_named("m"))

    assert (await api.delete_match("m")).state == "settled"
    for gone in (api.leaderboard(7), api.get_match("m"), api.results("m"), api.delete_match("m")):
        with pytest.raises(NotFoundError):
            await gone
    await live_match(api)

    await until(lambda: ledger.read(lambda session: not session.contests.match(old.id)))
    assert await ledger.read(lambda session: session.contests.blobs(old.id, "final_rows", 0, 9)) == []
    assert [match.name for match in await api.list_matches()] == ["kept", "m"]
    assert rows(await api.leaderboard(7)) == rows(await api.leaderboard(8)) == KNOWN


async def test_a_match_with_no_entries_can_be_read_and_settled(api):
    await api.create_match("m")
    await api.create_contests("m", [7], prizes=PRIZES)
    await api.freeze("m")
    await api.post_points("m", 1, POINTS)
    for _ in ("live", "settled"):
        page = await api.leaderboard(7)
        assert (page.entries, page.total, page.next_cursor) == ((), 0, None)
        assert (await api.rank(7, 1), await api.team("m", 1)) == (None, None)
        assert (await api.settle("m")).paid == 0
    assert await api.results("m") == []


@both_ledgers
async def test_a_journal_of_many_small_writes_is_read_a_few_at_a_time(api, coordinator, monkeypatch):
    monkeypatch.setattr("coordinator.ledger.contests._BLOBS_PER_READ", 2)
    await open_match(api)
    for team_id in range(4):
        await api.put_teams("m", [replace(NEW, team_id=team_id)])
    page = await coordinator._context.ledger.read(
        lambda session: session.contests.blobs(session.contests.match_named("m").id, "teams", 0, 8)
    )
    assert (len(page), (await api.freeze("m")).teams) == (2, 8)
