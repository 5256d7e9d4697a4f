"""The backup and the restore of docs/operating/storage.md, with Redis ahead of what is restored."""

import asyncio
import subprocess

import pytest

from coordinator import Coordinator
from tests.coordinator.cli.stack import shardboard
from tests.support.boards import BOARD, add_points, assert_sound, filled, until_idle
from tests.support.faults import tuned
from tests.support.model import assert_agrees, eventually

TABLES = ("boards", "scores", "event_chunks", "log", "histograms")
DISCONNECT = (
    "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name ~ '^shardboard';"
)


@pytest.fixture
def ledger_kind():
    return "postgresql"


@pytest.fixture
def backups(postgres, postgres_url, tmp_path):
    def run(program, *options):
        command = [postgres.programs / program, "--dbname", postgres_url, *options]
        return asyncio.to_thread(subprocess.run, command, check=True)

    class Backups:
        def take(self):
            return run("pg_dump", "--schema=shardboard", "--format=custom", "--file", tmp_path / "dump")

        def restore(self):
            return run("pg_restore", "--clean", "--if-exists", "--single-transaction", tmp_path / "dump")

    return Backups()


async def test_a_restore_brings_back_the_scores_and_the_event_ids_of_its_time(
    settings, cluster, layout, backups
):
    async with Coordinator(settings) as api:
        scores = await filled(api, layout)
        scores["ann"] = (await api.submit(BOARD, "ann", delta=1, event_id="before")).score
        await until_idle(api)
        await backups.take()
        await add_points(api, dict(scores), seed=1)
        await api.submit(BOARD, "ann", delta=10, event_id="after")

    await backups.restore()
    assert shardboard("ledger", "after-restore", SHARDBOARD_LEDGER_URL=settings.ledger_url).returncode == 0

    async with Coordinator(settings) as api:
        await assert_sound(api, cluster, scores)
        assert (await api.submit(BOARD, "ann", delta=1, event_id="before")).duplicate
        assert (await api.submit(BOARD, "ann", delta=10, event_id="after")).score == 11


def remember_tables(postgres):
    """Returns a function that puts them back, as a failover to a standby that lagged would."""
    copy = "CREATE TABLE shardboard.old_{0} AS TABLE shardboard.{0};"
    swap = "DELETE FROM shardboard.{0}; INSERT INTO shardboard.{0} TABLE shardboard.old_{0};"
    postgres.execute(f"BEGIN ISOLATION LEVEL REPEATABLE READ; {''.join(map(copy.format, TABLES))} COMMIT")
    return lambda: postgres.execute(DISCONNECT + "".join(map(swap.format, TABLES)))


async def test_running_coordinators_follow_a_ledger_that_goes_back(postgres, settings, cluster, layout):
    async with Coordinator(settings) as one, Coordinator(settings) as other:
        scores = await filled(one, layout)
        await until_idle(one)
        go_back = remember_tables(postgres)
        await add_points(one, dict(scores), seed=1)
        await other.rank(BOARD, "p1", mode="approx")
        go_back()

        await eventually(lambda: assert_agrees(one, BOARD, scores))
        await add_points(other, scores, seed=2, events=100)
        await assert_sound(other, cluster, scores)


async def test_a_coordinator_that_never_saw_the_lost_commits_does_not_write_over_them(
    postgres, settings, cluster
):
    async with tuned(settings, read_patience_s=0.1) as unaware:
        scores = await filled(unaware, "hash", shards=1)
        await until_idle(unaware)
        await (await unaware._boards._find(BOARD)).upkeep.aclose()
        await unaware._boards._loops.aclose()
        go_back = remember_tables(postgres)
        async with Coordinator(settings) as other:
            await other.submit(BOARD, "lost", value=7)
        go_back()
        scores["kept"] = (await unaware.submit(BOARD, "kept", value=8)).score

    async with Coordinator(settings) as api:
        await assert_sound(api, cluster, scores)
