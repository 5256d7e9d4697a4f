"""A bad match day: rain, a cheat, a scoring error, and a freeze by mistake."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from coordinator import Coordinator
from coordinator.contests import held, transitions
from coordinator.contests.ranking import Ranking
from coordinator.ledger.contests import ContestRows
from coordinator.ledger.entrants import EntrantRows
from shardboard import AlreadyExistsError, FailedPreconditionError, InvalidArgumentError, NotFoundError
from shardboard.contests import PrizeChange, limits
from tests.coordinator.contests.model import (
    KNOWN,
    POINTS,
    PRIZES,
    TEAMS,
    both_ledgers,
    entries_of,
    live_match,
    open_match,
    points,
    rows,
)

ENTRIES = [(7, team_id) for team_id in range(101, 105)]
FAR = datetime(2999, 1, 1, tzinfo=UTC)


async def refused(message, *calls, error=FailedPreconditionError):
    for call in calls:
        with pytest.raises(error, match=message):
            await call


@both_ledgers
@pytest.mark.parametrize("start", [open_match, live_match])
async def test_a_cancelled_match_pays_nothing_and_lists_every_entry(api, settings, start):
    await start(api)
    assert (await api.refunds("m")).total == 0
    for _ in range(2):
        assert (await api.cancel_match("m", reason="rain")).state == "cancelled"
    await refused(
        "cancelled",
        api.enter("m", ENTRIES),
        api.freeze("m"),
        api.unfreeze("m"),
        api.post_points("m", 2, POINTS),
        api.leaderboard(7),
        api.disqualify(7, 101, reason="a bot"),
        api.cancel_contests("m", [7]),
        api.settle("m"),
        api.reopen("m"),
        api.results("m"),
    )
    assert (await api.get_contest(7)).cancelled
    async with Coordinator(settings) as other:
        assert entries_of(await api.refunds("m")) == entries_of(await other.contests.refunds("m")) == ENTRIES


@both_ledgers
async def test_a_contest_cancelled_while_open_keeps_its_refunds_to_the_end(api):
    await open_match(api)
    await api.create_contests("m", [5, 6], prizes=PRIZES)
    await api.enter("m", [(5, 101), (6, 101), (6, 102), (6, 103)])
    await api.withdraw("m", [(6, 102)])
    await refused("no contest 9", api.cancel_contests("m", [6, 9]), error=NotFoundError)
    assert [await api.cancel_contests("m", [6]) for _ in range(2)] == [True, False]
    await refused("contest 6 is cancelled", api.enter("m", [(6, 104)]), api.withdraw("m", [(6, 101)]))
    assert entries_of(await api.refunds("m")) == [(6, 101), (6, 103)]
    await api.cancel_contests("m", [5, 6])

    await api.freeze("m")
    await api.post_points("m", 1, POINTS)
    for _ in ("live", "settled"):
        assert entries_of(await api.refunds("m", offset=1)) == [(6, 103), (5, 101)]
        assert entries_of(await api.refunds("m", contest_id=5)) == [(5, 101)]
        await refused("not a cancelled contest", api.refunds("m", contest_id=7))
        await refused("contest 6 is cancelled", api.leaderboard(6), api.rank(6, 101))
        assert [rank.contest_id for rank in (await api.team("m", 101)).contests] == [7]
        settlement = await api.settle("m")
    assert (settlement.entries, settlement.paid) == (4, 7_001)
    await refused("reopen it first", api.cancel_contests("m", [7]), api.cancel_match("m"))


@both_ledgers
async def test_a_disqualification_passes_prizes_down_on_every_coordinator(api, settings):
    await live_match(api)
    async with Coordinator(settings) as other:
        first = await other.contests.leaderboard(7, 2)
        assert [await api.disqualify(7, 101, reason="a bot") for _ in range(2)] == [True, False]
        page = await other.contests.leaderboard(7)
        listed = [(row.team_id, row.rank, row.projected_prize, row.prize) for row in page.entries]
        assert listed == [(104, 1, 5_001, None), (102, 2, 1_000, None), (103, 3, 1_000, None)]
        assert await other.contests.rank(7, 101) is None
    # A cursor from before it skips nobody.
    assert rows(await api.leaderboard(7, cursor=first.next_cursor)) == KNOWN[2:]

    await api.settle("m")
    assert [(row.team_id, row.prize) for row in await api.results("m")] == [(r[0], r[2]) for r in listed]
    await refused("expired", api.leaderboard(7, cursor=first.next_cursor))
    await refused("reopen it first", api.disqualify(7, 102, reason="a bot"))


async def test_reads_work_out_a_contests_disqualifications_once(api, monkeypatch):
    def count(kind, name):
        method = getattr(kind, name)
        monkeypatch.setattr(kind, name, lambda *given: calls.append(name) or method(*given))

    await live_match(api)
    await api.disqualify(7, 101, reason="a bot")
    calls = []
    count(EntrantRows, "removals")
    count(Ranking, "places_of")
    for _ in range(2):
        assert [row.team_id for row in (await api.leaderboard(7)).entries] == [104, 102, 103]
        assert [len((await api.team("m", team_id)).contests) for team_id in (101, 102)] == [0, 1]
    assert calls == ["removals", "places_of"]
    await api.update_points("m", 2, {12: 200})
    assert [row.team_id for row in (await api.leaderboard(7)).entries] == [102, 104, 103]
    await api.disqualify(7, 102, reason="a bot")
    assert [row.team_id for row in (await api.leaderboard(7)).entries] == [104, 103]


async def test_an_older_cursor_shows_no_prizes_of_a_cancelled_contest(api):
    await live_match(api)
    first = await api.leaderboard(7, 2)
    await api.cancel_contests("m", [7])
    await refused("contest 7 is cancelled", api.leaderboard(7, cursor=first.next_cursor))


async def test_a_disqualification_needs_a_frozen_entry_and_a_reason(api, monkeypatch):
    await open_match(api)
    await api.withdraw("m", [(7, 104)])
    await refused("withdraw the entry instead", api.disqualify(7, 101, reason="a bot"))
    await api.freeze("m")
    strangers = (api.disqualify(*entry, reason="a bot") for entry in [(7, 104), (7, 5), (8, 101)])
    await refused("contest", *strangers, error=NotFoundError)
    bad = (api.disqualify(7, 101, reason=reason) for reason in ("", "x" * 1_025, "\0", None))
    await refused("reason", *bad, error=InvalidArgumentError)
    monkeypatch.setattr(limits, "MAX_DISQUALIFIED", 1)
    await api.disqualify(7, 101, reason="a bot")
    await refused("at most 1", api.disqualify(7, 102, reason="a bot"))


@both_ledgers
async def test_a_reopened_match_is_settled_as_the_next_revision(api, settings, monkeypatch):
    await live_match(api)
    await refused("not settled", api.reopen("m"))
    first = await api.settle("m")
    assert (await api.prize_changes("m")).total == 0
    async with Coordinator(settings) as other:
        for _ in range(2):
            reopened = await other.contests.reopen("m", reason="a wrong catch")
            assert (reopened.state, reopened.settlement) == ("frozen", None)
        assert not (await api.leaderboard(7)).final
        await refused("until it is settled", api.results("m"), api.prize_changes("m"))
        await api.update_points("m", 2, {12: 200})
        second, same = await asyncio.gather(api.settle("m"), other.contests.settle("m"))

    assert (second, second.revision, await api.list_settlements("m")) == (same, 2, [first, second])
    changes = [PrizeChange(7, 101, None, 3_001, 1_000), PrizeChange(7, 102, None, 1_000, 5_001)]
    assert (await api.prize_changes("m")).entries == (*changes, PrizeChange(7, 104, None, 3_000, 1_000))
    assert (await api.prize_changes("m", 1, offset=1)).entries == (changes[1],)
    assert (await api.results("m", revision=1))[0].prize == 3_001
    await refused("no revision 3", api.results("m", revision=3), error=NotFoundError)
    monkeypatch.setattr(limits, "MAX_REVISIONS", 2)
    await refused("at most 2 times", api.reopen("m"))


async def test_a_slow_settlement_cannot_end_a_match_that_was_settled_and_reopened(api, settings, monkeypatch):
    await live_match(api)
    begun, go_on, settle = asyncio.Event(), asyncio.Event(), held.settle

    async def held_up(*arguments):
        monkeypatch.setattr(held, "settle", settle)
        begun.set()
        await go_on.wait()
        return await settle(*arguments)

    monkeypatch.setattr(held, "settle", held_up)
    slow = asyncio.create_task(api.settle("m"))
    await begun.wait()
    await refused("finish settling", api.cancel_match("m"), api.disqualify(7, 101, reason="a bot"))
    async with Coordinator(settings) as other:
        first = await other.contests.settle("m")
        await other.contests.reopen("m")
        await other.contests.disqualify(7, 101, reason="a bot")
    go_on.set()
    assert await slow == first
    assert (await api.get_match("m")).state == "frozen"


async def test_a_revision_that_was_cut_short_is_finished_by_settling_again(api, monkeypatch):
    def cut_short(*_):
        raise FailedPreconditionError("cut short")

    await live_match(api)
    await api.settle("m")
    await api.reopen("m")
    await api.disqualify(7, 101, reason="a bot")
    with monkeypatch.context() as patch:
        patch.setattr(transitions, "finish_settlement", cut_short)
        await refused("cut short", api.settle("m"))
    await refused("no revision 2", api.prize_changes("m", revision=2), error=NotFoundError)
    assert ((await api.settle("m")).revision, (await api.prize_changes("m")).total) == (2, 3)


@both_ledgers
async def test_an_unfrozen_match_takes_entries_and_every_coordinator_sees_them(api, settings):
    await open_match(api, deadline=FAR)
    await api.freeze("m")
    await api.disqualify(7, 101, reason="a bot")
    async with Coordinator(settings) as other:
        assert (await other.contests.leaderboard(7)).total == 3
        for _ in range(2):
            opened = await api.unfreeze("m")
            assert (opened.state, opened.deadline, opened.entries) == ("open", FAR, None)
        await api.put_teams("m", [replace(TEAMS[0], team_id=5)])
        await api.enter("m", [(7, 5)])
        await refused("disqualified", api.enter("m", [(7, 101)]), api.withdraw("m", [(7, 101)]))
        assert (await api.get_contest(7)).entries == 4
        await api.freeze("m")
        assert [row.team_id for row in (await other.contests.leaderboard(7)).entries] == [5, 102, 103, 104]
    await api.post_points("m", 1, points({}))
    await refused("has points", api.unfreeze("m"))


async def test_unfreezing_replaces_a_deadline_that_has_passed(api, monkeypatch):
    await open_match(api, deadline=FAR)
    later = FAR + timedelta(days=1)
    for now, given in ((FAR, later), (later, None)):
        monkeypatch.setattr(ContestRows, "now", lambda _, now=now: now.timestamp())
        assert (await api.leaderboard(7)).total == 4
        await refused("has passed", api.unfreeze("m", deadline=FAR), error=InvalidArgumentError)
        await api.unfreeze("m", deadline=given)
        match = await api.get_match("m")
        assert (match.state, match.deadline) == ("open", given)


async def test_unfreezing_an_open_match_does_not_ignore_a_new_deadline(api):
    await open_match(api, deadline=FAR)
    assert (await api.unfreeze("m", deadline=FAR)).deadline == FAR
    await refused("open already", api.unfreeze("m", deadline=FAR - timedelta(days=1)))


@both_ledgers
async def test_changes_keep_the_other_points_and_totals_say_whom_they_wipe(client):
    api = client.contests
    await open_match(api)
    await api.freeze("m")
    await api.update_points("m", 1, {0: 118, 1: "45"})
    await api.update_points("m", 3, {12: 76.0})
    assert (await api.update_points("m", 1, {0: 118, 1: 45})).outcome == "duplicate"
    await refused("new version", api.update_points("m", 3, {12: 1}), error=AlreadyExistsError)
    await refused("lacks these changes", api.update_points("m", 2, {5: 1}))
    for bad in ({22: 1}, {-1: 1}, {"1": 1}, {1: "0.0001"}, {1: None}, [1], None):
        await refused("athlete|points", api.update_points("m", 4, bad), error=InvalidArgumentError)
    assert rows(await api.leaderboard(7)) == KNOWN
    assert (await api.post_points("m", 4, points({1: 50, 2: 1}))).zeroed == (0, 12)


@both_ledgers
async def test_each_action_is_recorded_once_and_outlives_the_match(api):
    await open_match(api)
    for call, arguments, options in (
        (api.set_deadline, ("m", FAR), {}),
        (api.create_contests, ("m", [8, 9]), {"capacity": 1_000, "max_entries_per_owner": 2}),
        (api.freeze, ("m",), {}),
        (api.unfreeze, ("m",), {"reason": "too soon"}),
        (api.freeze, ("m",), {}),
        (api.post_points, ("m", 1, POINTS), {}),
        (api.disqualify, (7, 101), {"reason": "a bot"}),
        (api.cancel_contests, ("m", [9, 8]), {"reason": "unfilled"}),
        (api.settle, ("m",), {}),
        (api.reopen, ("m",), {"reason": "an appeal"}),
        (api.cancel_match, ("m",), {"reason": "void"}),
    ):
        for _ in range(2):
            await call(*arguments, **options)
    await api.delete_match("m")
    assert [(each.action, each.detail, each.reason) for each in reversed(await api.list_actions("m"))] == [
        ("create", "", ""),
        ("deadline", FAR.isoformat(), ""),
        ("limit", "contests 8, 9: capacity 1,000, each owner 2", ""),
        ("freeze", "", ""),
        ("unfreeze", f"until {FAR.isoformat()}", "too soon"),
        ("freeze", "", ""),
        ("disqualify", "team 101 in contest 7", "a bot"),
        ("cancel contests", "contests 8, 9", "unfilled"),
        ("settle", "revision 1, on version 1", ""),
        ("reopen", "after revision 1", "an appeal"),
        ("cancel", "it was frozen", "void"),
        ("delete", "it was cancelled", ""),
    ]
    (found,) = await api.list_actions("m", action="freeze", before=6)
    assert (found.number, found.player_id) == (4, None)
    await refused("no match", api.list_actions("n"), error=NotFoundError)
