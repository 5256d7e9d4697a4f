"""Points, versions and cursors, on one coordinator and on two."""

import asyncio
import threading
from decimal import Decimal
from time import monotonic

import pytest
from prometheus_client import REGISTRY

from coordinator import Coordinator
from coordinator.contests import live
from shardboard import AlreadyExistsError, FailedPreconditionError, InvalidArgumentError, OutOfRangeError
from tests.coordinator.contests.model import KNOWN, POINTS, both_ledgers, live_match, open_match, points, rows
from tests.support.server import until


@pytest.fixture(autouse=True)
def every_contest_is_large(monkeypatch):
    monkeypatch.setattr(live, "MAX_SMALL_CONTEST", 0)


@pytest.fixture
def settings(settings):
    return settings.model_copy(update={"contest_versions": 6})


def jobs_done(kind):
    return REGISTRY.get_sample_value("shardboard_contest_job_seconds_count", {"kind": kind}) or 0


async def test_one_and_a_half_times_an_odd_number_of_tenths_is_exact(api):
    await live_match(api)
    await api.post_points("m", 2, points({0: 0.1, 12: "-0.7"}))
    scores = {row.team_id: str(row.score) for row in (await api.leaderboard(7)).entries}
    assert scores == {101: "-0.85", 104: "-0.85", 102: "-1.25", 103: "-1.4"}


@both_ledgers
async def test_a_repeat_is_harmless_and_an_older_version_replaces_nothing(api):
    await live_match(api)
    await api.post_points("m", 5, POINTS)
    for version, given, outcome in (
        (5, [Decimal(f"{number}.00") for number in POINTS], "duplicate"),
        (1, POINTS, "duplicate"),
        (3, points({}), "stale"),
    ):
        receipt = await api.post_points("m", version, given)
        assert (receipt.outcome, receipt.served_version) == (outcome, 5)
    with pytest.raises(AlreadyExistsError, match="as a new version"):
        await api.post_points("m", 5, points({}))
    page = await api.leaderboard(7)
    assert (page.version, rows(page)) == (5, KNOWN)


async def test_bad_points_change_nothing(client):
    api = client.contests
    await live_match(api)
    bad_numbers = ("0.0001", "1000000.001", "1e999999999", float("inf"), None, "")
    bad_vectors = [POINTS[1:], [*POINTS, 0], dict(enumerate(POINTS)), "1" * 22, range(10**9), None]
    for vector in bad_vectors + [points({3: number}) for number in bad_numbers]:
        with pytest.raises((InvalidArgumentError, OutOfRangeError)):
            await api.post_points("m", 2, vector)
    for version in (0, -1, 2**53, 2**70, 2.5, None):
        with pytest.raises(InvalidArgumentError):
            await api.post_points("m", version, POINTS)
    assert (await api.get_match("m")).posted_version == 1


async def test_the_old_version_is_served_during_a_publish_and_a_backlog_skips_to_the_latest(api, monkeypatch):
    await live_match(api)
    ranking, go_on, rank_contests = threading.Event(), threading.Event(), live.rank_contests

    def held_up(*arguments):
        ranking.set()
        go_on.wait(60)
        return rank_contests(*arguments)

    monkeypatch.setattr(live, "rank_contests", held_up)
    before = jobs_done("publish")
    for version in range(2, 10):
        assert (await api.post_points("m", version, points({0: version}), wait=False)).served_version == 1
        await until(ranking.is_set)
    page = await api.leaderboard(7)
    assert (page.version, rows(page)) == (1, KNOWN)

    go_on.set()
    assert (await api.post_points("m", 9, points({0: 9}))).served_version == 9
    assert jobs_done("publish") - before == 2
    assert (await api.rank(7, 101)).score == 18


@both_ledgers
async def test_a_cursor_stays_on_its_version_on_any_coordinator_until_that_expires(api, settings):
    await live_match(api)
    first = await api.leaderboard(7, 2)
    for version in range(2, 7):
        await api.post_points("m", version, points({10: version}))
    async with Coordinator(settings) as other:
        for reader in (api, other.contests):
            second = await reader.leaderboard(7, 5, cursor=first.next_cursor)
            assert (second.version, rows(second), second.next_cursor) == (1, KNOWN[2:], None)
            assert await reader.leaderboard(7, 5, cursor=second.prev_cursor) == first

    await api.post_points("m", 7, POINTS)
    with pytest.raises(
        FailedPreconditionError, match="version 1, which has expired: start again on version 7"
    ):
        await api.leaderboard(7, cursor=first.next_cursor)


async def test_a_cursor_is_for_one_contest_or_one_team(api):
    await open_match(api)
    await api.create_contests("m", [8, 9])
    await api.enter("m", [(8, 101), (9, 101)])
    await api.freeze("m")
    first = await api.team("m", 101, 2)
    await api.post_points("m", 1, POINTS)
    rest = await api.team("m", 101, 2, cursor=first.next_cursor)
    assert [contest.contest_id for contest in first.contests + rest.contests] == [7, 8, 9]
    assert (rest.version, rest.score, rest.next_cursor) == (0, 0, None)

    for cursor in ((await api.leaderboard(7, 1)).next_cursor, first.next_cursor, "", "1abc", 5):
        with pytest.raises(InvalidArgumentError, match="did not come from contest 8"):
            await api.leaderboard(8, cursor=cursor)


async def test_a_page_starts_at_any_row_and_bad_reads_are_refused(api):
    await live_match(api)
    for _ in ("live", "settled"):
        assert rows(await api.leaderboard(7, 2, from_rank=2)) == KNOWN[1:3]
        past = await api.leaderboard(7, from_rank=2**63 - 1)
        assert (past.entries, past.next_cursor) == ((), None)
        assert rows(await api.leaderboard(7, 1, cursor=past.prev_cursor)) == KNOWN[3:]
        await api.settle("m")
    for read in (
        api.leaderboard(7, 0),
        api.leaderboard(7, 10_001),
        api.leaderboard(7, from_rank=0),
        api.leaderboard(7, from_rank=1, cursor=past.prev_cursor),
        api.leaderboard("7"),
        api.rank(7, 2**63),
        api.rank(7, 101, around=501),
        api.team("m", -1),
        api.results("m", offset=-1),
    ):
        with pytest.raises(InvalidArgumentError):
            await read


@both_ledgers
async def test_a_reader_who_hops_between_coordinators_sees_whole_versions_that_never_go_back(api, settings):
    await open_match(api)
    await api.freeze("m")
    async with Coordinator(settings) as other:
        sides = [api, other.contests]

        async def feed():
            for version in range(1, 16):
                await sides[version % 2].post_points(
                    "m", version, points({0: version}), wait=version % 3 == 0
                )

        feeding, seen = asyncio.create_task(feed()), [0]
        while seen[-1] < 15:
            page = await sides[len(seen) % 2].leaderboard(7)
            assert [row.score for row in page.entries] == [Decimal(n) * page.version for n in (2, 2, 1.5, 0)]
            seen.append(page.version)
        await feeding
    assert seen == sorted(seen)
    assert len(set(seen)) > 2


async def test_an_idle_match_leaves_memory_and_comes_back_when_read(api, settings, monkeypatch):
    def held_bytes():
        return REGISTRY.get_sample_value("shardboard_contest_field_bytes")

    before = held_bytes()
    await live_match(api)
    assert held_bytes() > before
    monkeypatch.setattr("coordinator.contests.held.monotonic", lambda: monotonic() + settings.contest_idle_s)
    await until(lambda: held_bytes() == before)
    assert rows(await api.leaderboard(7)) == KNOWN
