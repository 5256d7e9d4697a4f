"""Views when Redis loses them, when a coordinator dies, and when nobody uses them."""

import asyncio
from contextlib import contextmanager

import pytest

from coordinator import Coordinator
from coordinator.projection.restores import renew_all_shards
from coordinator.upkeep import archiving
from shardboard import Event, NotFoundError, UnavailableError
from shardboard.columns import View
from tests.support.boards import backed_up
from tests.support.faults import tuned
from tests.support.model import eventually
from tests.support.nodes import command, everywhere, generations, keys
from tests.support.views import assert_view_agrees, crowd, scores_in, until_archived

pytestmark = pytest.mark.usefixtures("clock")

DAY = "daily:2026-10-10"
both_ledgers = pytest.mark.parametrize("ledger_kind", ["sqlite", "postgresql"])
small_and_logged = pytest.mark.parametrize("size", [5, 50])


async def filled(api, size, **options):
    await api.create_board("b", shards=2, windows=["daily"], **options)
    events, scores = crowd(size, segments={"region": "eu"})
    assert all(result.visible for result in await api.submit_many("b", events))
    return scores


@contextmanager
def refusing(cluster):
    everywhere(cluster, "ACL", "SETUSER", "default", "-@scripting")
    try:
        yield
    finally:
        everywhere(cluster, "ACL", "SETUSER", "default", "+@all")


def holders(cluster, player):
    return sum(
        command(address, "ZSCORE", key, player) is not None for address, key in keys(cluster, "*:sorted")
    )


async def until_generations(cluster, count):
    async def check():
        assert len(generations(cluster)) == count

    await eventually(check)


@small_and_logged
async def test_a_flushed_view_is_never_taken_for_an_empty_one(coordinator, cluster, tiny_views, size):
    scores = await filled(coordinator, size)
    everywhere(cluster, "FLUSHALL")
    await assert_view_agrees(coordinator, scores, DAY, "region=eu")
    everywhere(cluster, "FLUSHALL")
    await coordinator.submit("b", "new", delta=1, segments={"region": "eu"})
    await assert_view_agrees(coordinator, scores | {"new": 1}, DAY, "region=eu")


@small_and_logged
async def test_with_redis_away_an_event_is_kept_and_no_view_answers_without_it(
    settings, cluster, tiny_views, size
):
    async with tuned(settings, read_patience_s=0.2) as api:
        scores = await filled(api, size)
        with refusing(cluster):
            event = {"delta": 9, "event_id": "e", "segments": {"region": "na"}}
            assert not (await api.submit("b", "p0", **event)).visible
            with pytest.raises(UnavailableError):
                await scores_in(api, DAY, "region=eu")
    async with Coordinator(settings) as api:
        del scores["p0"]
        await assert_view_agrees(api, scores, DAY, "region=eu")
        assert await scores_in(api, DAY, "region=na") == {"p0": 9}


@both_ledgers
@small_and_logged
async def test_a_closed_window_leaves_redis_and_is_read_without_it(
    coordinator, cluster, clock, tiny_views, size
):
    scores = await filled(coordinator, size)
    await until_generations(cluster, 4)
    clock.advance(days=1)
    await until_archived(coordinator, DAY)
    await until_generations(cluster, 2)
    with refusing(cluster):
        await assert_view_agrees(coordinator, scores, DAY, "region=eu")


@both_ledgers
@pytest.mark.parametrize("dies", [False, True])
async def test_a_ban_in_the_middle_of_archiving_is_not_lost(settings, clock, tiny_views, monkeypatch, dies):
    paused, resume, steps = asyncio.Event(), asyncio.Event(), []

    async def pause_in_the_copy(_):
        steps.append(1)
        if len(steps) == 2:
            paused.set()
            await resume.wait()

    monkeypatch.setattr(archiving, "yield_to_writes", pause_in_the_copy)
    async with Coordinator(settings) as api:
        await api.create_board("b", shards=2, windows=["daily"])
        events, scores = crowd(60)
        await api.submit_many("b", events)
        clock.advance(days=1)
        await paused.wait()
        for player in ("p6", "p0"):  # one has been copied, and the other has not
            await api.ban("b", player)
            del scores[player]
        await api.correct("b", "p1", 99, window=DAY)
        if not dies:
            resume.set()
            await until_archived(api, DAY)
    async with Coordinator(settings) as api:
        await until_archived(api, DAY)
        await assert_view_agrees(api, scores | {"p1": 99}, DAY)


@both_ledgers
async def test_deleting_a_board_frees_every_view(coordinator, cluster, clock, tiny_views):
    await filled(coordinator, 50, rolling_days=2)
    clock.advance(days=1)
    await coordinator.submit_many(
        "b", [Event(player_id=f"p{n}", delta=1, segments={"g": str(n)}) for n in range(30)]
    )
    await until_archived(coordinator, DAY)
    await coordinator.delete_board("b")
    with pytest.raises(NotFoundError):
        await scores_in(coordinator, DAY)

    async def is_gone():
        for table in ("boards", "scores", "members", "standings", "log"):
            sql = f"SELECT * FROM {table}"
            assert await coordinator._context.ledger.read(lambda s, sql=sql: s._sql.rows(sql)) == []
        assert keys(cluster) == []

    await eventually(is_gone)
    await coordinator.create_board("b", windows=["daily"])
    assert await scores_in(coordinator, DAY) == {}


@pytest.mark.parametrize("told", [False, True])
async def test_views_go_back_with_a_restored_ledger(settings, cluster, told):
    async with Coordinator(settings) as api:
        scores = await filled(api, 5)
        backup = backed_up(settings)
        await api.submit("b", "lost", delta=1, segments={"region": "eu"})
    if told:
        await renew_all_shards(backup.ledger_url)
    async with Coordinator(backup) as api:
        await api.submit("b", "kept", delta=2, segments={"region": "eu"})
        await assert_view_agrees(api, scores | {"kept": 2}, DAY, "region=eu")
        await until_generations(cluster, 4)


async def test_verify_finds_a_changed_score_in_a_view_and_rebuild_cures_it(coordinator, cluster):
    await filled(coordinator, 5)
    address, key = next((a, k) for a, k in keys(cluster, "*:sorted") if command(a, "ZCARD", k) == 6)
    command(address, "ZADD", key, -77, "p1")
    found = await coordinator.verify("b")
    assert (found.checked, found.differences) == (20, 1)
    await coordinator.rebuild("b")
    assert (await coordinator.verify("b")).ok


@both_ledgers
async def test_coordinators_racing_on_new_views_make_each_once_and_show_every_write(coordinator, settings):
    await coordinator.create_board("b", shards=2, windows=["daily"])

    async def play(writer, reader, name):
        for n in range(15):
            assert (await writer.submit("b", f"{name}{n}", delta=n, segments={"g": str(n % 5)})).visible
            assert (await reader.rank("b", f"{name}{n}", window="daily", segment=f"g={n % 5}")).score == n

    async with Coordinator(settings) as other:
        await asyncio.gather(play(coordinator, other, "a"), play(other, coordinator, "b"))
    assert [segment.players for segment in await coordinator.list_segments("b", window="daily")] == [6] * 5


async def test_small_views_take_under_twice_a_bare_sorted_set_and_no_task(coordinator, cluster):
    await coordinator.create_board("b", shards=1)
    await coordinator.submit("b", "first", value=1)
    events = [Event(player_id=f"player_{n}", value=n, segments={"g": str(n % 50)}) for n in range(5_000)]
    await coordinator.submit_many("b", events)
    assert (await coordinator.top("b", segment="g=7")).total == 100
    assert sum(board.upkeep._is_running for board in coordinator._boards._by_id.values()) == 1

    sizes = sorted(command(address, "MEMORY", "USAGE", key) for address, key in keys(cluster))[:-1]
    address, key = keys(cluster)[0]
    bare = key.partition("}")[0] + "}"
    command(address, "ZADD", bare, *(part for e in events[::50] for part in (e.value, e.player_id)))
    assert len(sizes) == 101
    assert sum(sizes) < 2 * 50 * command(address, "MEMORY", "USAGE", bare)


async def test_a_restore_that_undid_only_a_windows_score_is_noticed(settings, clock, layout):
    async with Coordinator(settings) as api:
        await api.create_board("b", layout=layout, shards=2, keep="best", windows=["daily"])
        await api.submit_many("b", [Event(player_id=player, value=100) for player in "abc"])
        clock.advance(days=1)
        await api.submit("b", "a", value=1)
        backup = backed_up(settings)
        await api.submit("b", "b", value=50)
    async with Coordinator(backup) as api:
        await api.submit("b", "c", value=60)
        assert await scores_in(api, "daily") == {"a": 1, "c": 60}


async def test_the_repeat_of_a_move_that_redis_missed_clears_the_old_segment(settings, cluster):
    async with tuned(settings, read_patience_s=0) as api:
        await api.create_board("b", shards=1)
        await eventually(lambda: api.top("b"))
        await api.submit_many("b", crowd(2, segments={"region": "eu"})[0])
        move = {"delta": 1, "event_id": "e", "segments": {"region": "na"}}
        assert "p0" in await scores_in(api, None, "region=eu")
        with refusing(cluster):
            assert not (await api.submit("b", "p0", **move)).visible
        async with Coordinator(settings) as other:
            assert (await other.submit("b", "p0", **move)).visible
        assert holders(cluster, "p0") == 2


async def test_an_estimate_that_meets_a_fresh_archive_does_not_wait_for_its_log(settings, clock, tiny_views):
    async with Coordinator(settings) as api:
        await filled(api, 50)
        view = await api._boards.read("b", View(DAY), lambda board: asyncio.sleep(0, board))
        await view.estimator.save()
        await api.submit("b", "late", delta=1)
        clock.advance(days=1)
        await until_archived(api, DAY)
        with pytest.raises(UnavailableError, match="archived"):
            await view.estimator.save()


@small_and_logged
async def test_an_erasure_reaches_redis_and_the_log_though_nobody_uses_the_view_again(
    settings, cluster, tiny_views, size
):
    async with tuned(settings, read_patience_s=0.2) as api:
        await filled(api, size)
        with refusing(cluster):
            assert await api.erase("b", "p1")
    async with tuned(settings, log_retention_s=0) as api:

        async def is_gone():
            assert not await api._context.ledger.read(lambda s: s._sql.rows("SELECT 1 FROM log"))
            assert holders(cluster, "p1") == 0

        await eventually(is_gone)


async def test_a_segment_that_has_emptied_gives_its_keys_back_and_can_fill_again(coordinator, cluster):
    await coordinator.create_board("b", shards=1)
    for match in range(5):
        await coordinator.submit("b", "a", delta=1, segments={"match": str(match)})
        assert await scores_in(coordinator, None, f"match={match}") == {"a": match + 1}
    assert (await coordinator.verify("b")).ok
    await coordinator.rebuild("b")
    await until_generations(cluster, 2)
    assert await scores_in(coordinator, None, "match=1") == {}
    for match in (0, 1):
        assert (await coordinator.submit("b", "z", value=1, segments={"match": str(match)})).visible
        assert await scores_in(coordinator, None, f"match={match}") == {"z": 1}
