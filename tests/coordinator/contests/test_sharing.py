"""The files that a host's workers share, and the ledger's copy that a new host starts from."""

import asyncio
import errno
import fcntl
import os
import time
from collections import Counter

import pytest

from coordinator import Coordinator
from coordinator.contests import live, shared, stored_field
from coordinator.contests.holdings import Holdings
from tests.coordinator.contests.model import KNOWN, both_ledgers, live_match, open_match, points, rows
from tests.support.server import until


@pytest.fixture(autouse=True)
def work(monkeypatch, small_steps):
    """Counts the builds of a field and the rankings of a version. Every contest is large."""
    counts = Counter()

    def count(module, name):
        function = getattr(module, name)

        def counted(*arguments):
            counts[name] += 1
            return function(*arguments)

        monkeypatch.setattr(module, name, counted)
        monkeypatch.setattr(module, "_LEAST_PATIENCE_S", 60)

    count(stored_field, "load_field")
    count(live, "rank_contests")
    monkeypatch.setattr(live, "MAX_SMALL_CONTEST", 0)
    return counts


def files(settings, pattern="*"):
    return list(settings.contest_dir.glob(f"*/*/{pattern}"))


async def state_of(coordinator, match="m"):
    return await coordinator._context.ledger.read(lambda session: session.contests.match_named(match))


async def stored_chunks(coordinator, state):
    series = f"field.{state.field_id}"
    return await coordinator._context.ledger.read(lambda s: s.contests.blobs(state.id, series, 0, 2**40))


async def until_stored(coordinator):
    async def is_stored():
        return (await state_of(coordinator)).field_is_whole

    await until(is_stored)


async def test_the_workers_of_a_host_build_and_rank_once(api, settings, work):
    await open_match(api)
    async with Coordinator(settings) as second, Coordinator(settings) as third:
        workers = [api, second.contests, third.contests]
        await asyncio.gather(*(worker.freeze("m") for worker in workers))
        for version in range(1, 6):
            await workers[version % 3].post_points("m", version, points({0: version}))
            assert [(await worker.rank(7, 101)).score for worker in workers] == [2 * version] * 3
            if version == 2:  # From here on, old rankings are dropped, and a worker that lags may redo one.
                assert work == {"load_field": 1, "rank_contests": 3}
    await until(lambda: len(files(settings, "ranks-*")) == 3)


@both_ledgers
async def test_neither_a_restart_nor_a_new_host_builds_the_match_again(settings, tmp_path, work):
    async with Coordinator(settings) as first:
        await live_match(first.contests)
        await until_stored(first)
    work.clear()
    async with Coordinator(settings) as restarted:
        assert rows(await restarted.contests.leaderboard(7)) == KNOWN
    assert not work
    async with Coordinator(settings.model_copy(update={"contest_dir": tmp_path / "new"})) as elsewhere:
        assert rows(await elsewhere.contests.leaderboard(7)) == KNOWN
    assert not work["load_field"]


async def test_a_copy_that_was_cut_short_is_not_used_and_is_finished(settings, tmp_path, work, monkeypatch):
    async def first_chunk(ledger, state, image):
        class Failing:
            async def write(self, step):
                await ledger.write(step)
                await asyncio.Event().wait()

        await store_field(Failing(), state, image)

    async def has_begun():
        return (await state_of(first)).field_stored

    store_field = stored_field.store_field
    with monkeypatch.context() as patch:
        patch.setattr(stored_field, "store_field", first_chunk)
        async with Coordinator(settings) as first:
            await live_match(first.contests)
            await until(has_begun)
    async with Coordinator(settings.model_copy(update={"contest_dir": tmp_path / "new"})) as second:
        assert rows(await second.contests.leaderboard(7)) == KNOWN
        await until_stored(second)
        chunks = await stored_chunks(second, await state_of(second))
    assert (work["load_field"], b"".join(chunks)) == (2, files(settings, "field")[0].read_bytes())


@pytest.mark.parametrize("damage", ["cut short", "emptied", "from before the boot"])
async def test_a_file_that_cannot_be_trusted_is_made_again(settings, damage):
    async with Coordinator(settings) as first:
        await live_match(first.contests)
    (field,) = files(settings, "field")
    for path in (field, *files(settings, "ranks-*")):
        data = path.read_bytes()
        if damage == "from before the boot":
            path.write_bytes(data[:-200] + bytes(200))
            os.utime(path, (0, 0))
        else:
            path.write_bytes(data[:-9] if damage == "cut short" else b"")
    async with Coordinator(settings) as restarted:
        assert rows(await restarted.contests.leaderboard(7)) == KNOWN


@pytest.mark.parametrize("fault", ["not a folder", "open to all", "full"])
async def test_a_worker_that_cannot_share_uses_its_own_memory(api, settings, fault, monkeypatch, caplog):
    def no_room(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    if fault == "not a folder":
        settings.contest_dir.touch()
    elif fault == "open to all":
        shared._own_folder(settings.contest_dir, create=True).chmod(0o777)
    else:
        monkeypatch.setattr(shared, "_mapped", no_room)
        monkeypatch.setattr(shared.SharedFolder, "find", lambda *_: None)
    await live_match(api)
    assert rows(await api.leaderboard(7)) == KNOWN
    assert caplog.text.count("a match is not shared") == 1
    assert bool(files(settings)) == (fault == "full")


async def test_a_worker_that_hangs_holds_up_the_others_only_for_a_while(api, settings, monkeypatch):
    await live_match(api)
    monkeypatch.setattr(live, "_LEAST_PATIENCE_S", 0.05)
    (lock,) = files(settings, "ranks.lock")
    lock.with_name("draft-ranks-of-the-other").touch()
    with lock.open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert (await api.post_points("m", 2, points({0: 1}))).served_version == 2
    assert files(settings, "draft*") == []


@both_ledgers
@pytest.mark.parametrize("end", ["settle", "unfreeze", "delete_match"])
async def test_the_copies_go_when_the_match_no_longer_needs_them(api, coordinator, settings, end):
    await (live_match if end == "settle" else open_match)(api)
    await api.freeze("m")
    await until_stored(coordinator)
    state = await state_of(coordinator)

    async def are_gone():
        return not await stored_chunks(coordinator, state) and not list(settings.contest_dir.glob("*/*"))

    assert files(settings)
    assert await stored_chunks(coordinator, state)
    await getattr(api, end)("m")
    await until(are_gone)


@both_ledgers
async def test_a_start_drops_a_copy_that_a_crash_left_and_keeps_one_in_use(settings, monkeypatch):
    async def is_gone():
        return not await stored_chunks(restarted, state)

    async def are_stored():
        matches = await first._context.ledger.read(lambda session: session.contests.matches())
        return all(match.field_is_whole for match in matches)

    with monkeypatch.context() as patch:
        patch.setattr(Holdings, "drop_unneeded_fields", lambda _: None)
        async with Coordinator(settings) as first:
            await live_match(first.contests)
            await live_match(first.contests, "live", contest=8)
            await until(are_stored)
            await first.contests.settle("m")
            state = await state_of(first)
            assert await stored_chunks(first, state)
    async with Coordinator(settings) as restarted:
        await until(is_gone)
        await stored_field.drop_unneeded_fields(restarted._context.ledger)
        assert await stored_chunks(restarted, await state_of(restarted, "live"))


async def test_only_the_files_that_no_worker_uses_are_swept(api, settings):
    await live_match(api)
    (used,) = settings.contest_dir.glob("*/*")
    (left := used.with_name("left behind")).mkdir()
    for folder in (used, left):
        os.utime(folder, (0, 0))
    await until(lambda: used.stat().st_mtime)
    shared.remove_unused(settings.contest_dir, time.time() / 2)
    assert list(settings.contest_dir.glob("*/*")) == [used]
