"""Final ranks and prizes, and what a crash, a restore or a move of the ledger leaves."""

import asyncio
import sys
import threading

import pytest
from msgspec.structs import replace

from bench.serving import ServeProcess
from coordinator import Coordinator
from coordinator.contests import transitions
from coordinator.ledger.transfer import move_to_postgres
from coordinator.model.match import FORMAT
from shardboard import AsyncClient, FailedPreconditionError, UnavailableError
from tests.coordinator.contests.model import (
    KNOWN,
    KNOWN_PRIZES,
    POINTS,
    both_ledgers,
    live_match,
    open_match,
    points,
    rows,
)
from tests.support.server import until

# Of the known answer. Auditors recompute checksums, so this must never change.
CHECKSUM = "07b21d01a4290b1ad27598bb73973d5b2a1b1096dbfa812424d8d560d950b5db"

DYING = """
import os, signal
from coordinator.cli import main
from coordinator.contests import settlement, transitions

def dying(step, when):
    def call(*arguments):
        result = step(*arguments)
        if when(*arguments):
            os.kill(os.getpid(), signal.SIGKILL)  # its transaction is written, and not committed
        return result
    return call

settlement._COMMIT_BYTES = 1
settlement._store = dying(settlement._store, lambda _, commit, __: commit[0][0] == settlement.TEAMS)
transitions.publish = dying(transitions.publish, lambda *_: True)
main()
"""


@pytest.fixture
async def doomed(settings, tmp_path):
    """A client of a real server, which dies in its first publish or near the end of its first settlement."""
    stores = {"ledger_url": settings.ledger_url, "redis_url": settings.redis_url}
    with ServeProcess(tmp_path / "log", stores, program=(sys.executable, "-c", DYING)) as process:
        async with AsyncClient(await process.start(), timeout_s=60) as client:
            yield client.contests


@both_ledgers
async def test_settling_again_or_elsewhere_gives_the_same_result(api, settings):
    await live_match(api)
    await api.post_points("m", 2, points({}))
    await api.post_points("m", 3, POINTS, wait=False)
    async with Coordinator(settings) as other:
        first, second = await asyncio.gather(api.settle("m"), other.contests.settle("m", version=3))
    assert first == second == await api.settle("m") == (await api.get_match("m")).settlement
    assert (first.version, first.checksum, first.entries, first.paid) == (3, CHECKSUM, 4, 7_001)
    assert [row.prize for row in await api.results("m")] == KNOWN_PRIZES
    assert [row.team_id for row in await api.results("m", 2, offset=1)] == [104, 102]


async def test_a_settlement_needs_points_and_then_takes_no_more(api):
    await open_match(api)
    await api.freeze("m")
    with pytest.raises(FailedPreconditionError, match="no points"):
        await api.settle("m")
    before = (await api.leaderboard(7, 1)).next_cursor
    await api.post_points("m", 1, POINTS)
    with pytest.raises(FailedPreconditionError, match="is 1, not 2"):
        await api.settle("m", version=2)
    with pytest.raises(FailedPreconditionError, match="until it is settled"):
        await api.results("m")
    last = (await api.leaderboard(7, 1)).next_cursor

    await api.settle("m")
    with pytest.raises(FailedPreconditionError, match="settled on version 1"):
        await api.post_points("m", 2, points({}))
    assert (await api.post_points("m", 1, POINTS)).outcome == "duplicate"
    assert rows(await api.leaderboard(7, cursor=last)) == KNOWN[1:]
    with pytest.raises(FailedPreconditionError, match="expired"):
        await api.leaderboard(7, cursor=before)


async def test_a_settlement_trusts_no_memory_and_its_reads_need_none(api, settings):
    await live_match(api)
    (held,) = api._holdings._held.values()
    lineups, (path,) = (await held.field()).lineups.tobytes(), settings.contest_dir.glob("*/*/field")
    with path.open("r+b") as file:
        file.seek(path.read_bytes().index(lineups))
        file.write(bytes(len(lineups)))
    assert rows(await api.leaderboard(7)) != KNOWN

    assert (await api.settle("m")).checksum == CHECKSUM
    await until(lambda: not api._holdings._held)
    page = await api.leaderboard(7)
    assert (page.final, rows(page), api._holdings._held) == (True, KNOWN, {})


async def test_results_that_differ_from_an_earlier_attempt_are_never_made_final(api, coordinator):
    await live_match(api)
    await coordinator._context.ledger.write(
        lambda session: session.contests.add_blob(session.contests.match_named("m").id, "final_rows", 0, b"?")
    )
    with pytest.raises(FailedPreconditionError, match="damaged"):
        await api.settle("m")
    assert not (await api.leaderboard(7)).final


@both_ledgers
async def test_a_crash_mid_publish_leaves_the_previous_version_and_another_finishes_it(settings, doomed):
    async with Coordinator(settings) as first:
        await live_match(first.contests)
    with pytest.raises(UnavailableError):
        await doomed.post_points("m", 2, points({10: 1}))

    async with Coordinator(settings) as survivor:
        api = survivor.contests
        match, page = await api.get_match("m"), await api.leaderboard(7)
        assert (match.version, match.posted_version, page.version, rows(page)) == (1, 2, 1, KNOWN)

        async def is_published():
            return (await api.leaderboard(7)).version == 2

        await until(is_published)
        assert rows(await api.leaderboard(7, 1)) == [(103, 1, 1)]


@both_ledgers
async def test_a_crash_mid_settlement_shows_nothing_final_and_settling_again_ends_it(
    api, coordinator, doomed
):
    await live_match(api)
    with pytest.raises(UnavailableError):
        await doomed.settle("m")

    ledger = coordinator._context.ledger
    assert await ledger.read(
        lambda s: s.contests.blob_covering(s.contests.match_named("m").id, "final_rows", 0)
    )
    page = await api.leaderboard(7)
    assert ((await api.get_match("m")).state, page.final, rows(page)) == ("settling", False, KNOWN)
    with pytest.raises(FailedPreconditionError, match="settling on version 1"):
        await api.post_points("m", 2, points({}))
    assert (await api.settle("m")).checksum == CHECKSUM


async def test_what_is_held_is_dropped_when_the_ledger_goes_back(api, coordinator):
    ledger = coordinator._context.ledger
    await open_match(api)
    backup = await ledger.read(lambda session: session.contests.match_named("m"))
    await api.freeze("m")
    await api.post_points("m", 1, POINTS)

    await ledger.write(
        lambda session: session.contests.save_match(replace(backup, revision=backup.revision - 1))
    )
    await until(lambda: not api._holdings._held)
    await api.withdraw("m", [(7, 101)])
    await api.freeze("m")
    assert (await api.leaderboard(7)).total == 3


async def test_a_match_of_a_newer_format_is_refused(api, coordinator):
    await api.create_match("m")
    await coordinator._context.ledger.write(
        lambda session: session.contests.save_match(
            replace(session.contests.match_named("m"), format=FORMAT + 1)
        )
    )
    with pytest.raises(FailedPreconditionError, match="upgrade"):
        await api.get_match("m")


async def test_live_and_settled_matches_move_to_postgres(settings, postgres_url, tmp_path):
    async with Coordinator(settings) as source:
        await live_match(source.contests)
        await live_match(source.contests, "over", contest=8)
        await source.contests.settle("over")
        pages = [await source.contests.leaderboard(contest, 2) for contest in (7, 8)]

    await asyncio.to_thread(move_to_postgres, tmp_path / "ledger.db", postgres_url, lambda *_: None)

    async with Coordinator(settings.model_copy(update={"ledger_url": postgres_url})) as moved:
        assert [await moved.contests.leaderboard(contest, 2) for contest in (7, 8)] == pages
        assert (await moved.contests.settle("m")).checksum == CHECKSUM


async def test_a_settlement_goes_on_if_its_caller_hangs_up_during_the_first_commit(api, monkeypatch):
    await live_match(api)
    begun, go_on, begin = threading.Event(), threading.Event(), transitions.begin_settlement

    def held_up(*arguments):
        begun.set()
        go_on.wait(60)
        return begin(*arguments)

    async def settlement():
        return (await api.get_match("m")).settlement

    monkeypatch.setattr(transitions, "begin_settlement", held_up)
    call = asyncio.create_task(api.settle("m"))
    await until(begun.is_set)
    call.cancel()
    await asyncio.wait([call])
    go_on.set()
    await until(settlement)
    assert (await settlement()).checksum == CHECKSUM


async def test_teams_in_many_contests_do_not_share_a_blob(api, coordinator, small_steps):
    await open_match(api)
    await api.create_contests("m", range(10, 16))
    await api.enter("m", [(contest, 102) for contest in range(10, 16)])
    await api.freeze("m")
    await api.post_points("m", 1, POINTS)
    await api.settle("m")

    def first_teams(session):
        match_id = session.contests.match_named("m").id
        return [session.contests.blob_covering(match_id, "final_teams", team)[0] for team in range(101, 105)]

    assert await coordinator._context.ledger.read(first_teams) == [101, 102, 103, 103]
    assert [contest.rank for contest in (await api.team("m", 102)).contests] == [3, 1, 1, 1, 1, 1, 1]
