"""A transaction that stays open, as a backup's does, while a board takes commits."""

import asyncio
from contextlib import aclosing, closing, contextmanager

import apsw
import psycopg
import pytest

from coordinator import Coordinator
from coordinator.ledger import Checkpoint, open_ledger
from coordinator.upkeep import redis_checks

SPEND_TRANSACTIONS = (
    """DO $$ BEGIN FOR n IN 1..10000 LOOP PERFORM txid_current(); ROLLBACK; END LOOP; END $$"""
)


@pytest.fixture
def ledger_kind():
    return "postgresql"


@pytest.fixture
async def board(settings, monkeypatch):
    """The id of a board, which no coordinator has open."""
    monkeypatch.setattr(redis_checks, "_SETTLE_S", 0)
    async with Coordinator(settings) as api:
        await api.create_board("b", shards=2)
        return await api._context.ledger.read(lambda s: s.board_named("b").id)


@contextmanager
def backup(url):
    with psycopg.connect(url, autocommit=True, application_name="pg_dump") as connection:
        connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        yield connection.info.backend_pid


def add_player(session, board):
    session.claim(board, ["ann"], wait=False, with_events=False)
    state = session.lock_record(session.board_record(board))
    session.save_board(state.revised(players=state.players + 1))


async def warnings(api):
    return [finding.message for finding in await api.doctor() if finding.check == "snapshot"]


async def test_most_commits_do_not_visit_the_dead_versions_of_the_boards_row(board, ledger_url):
    def pages_visited(session):
        count = "SELECT pg_stat_get_xact_blocks_fetched('boards'::regclass)"
        (before,) = session.connection.execute(count).fetchone()
        session.connection.execute("SET LOCAL synchronous_commit = off")
        add_player(session, board)
        return session.connection.execute(count).fetchone()[0] - before

    async with aclosing(await open_ledger(ledger_url)) as ledger:
        with backup(ledger_url):
            visits = [await ledger.write(pages_visited) for _ in range(600)]
    assert 0 < sorted(visits[-100:])[50] < 10


async def test_coordinators_that_move_each_others_row_lose_no_change(board, ledger_url):
    async with aclosing(await open_ledger(ledger_url)) as one, aclosing(await open_ledger(ledger_url)) as two:
        await asyncio.gather(*(ledger.write(lambda s: add_player(s, board)) for ledger in [one, two] * 50))
        assert [(await ledger.read(lambda s: s.board(board))).players for ledger in (one, two)] == [100, 100]


async def test_doctor_names_an_old_snapshot_even_to_a_plain_role(board, postgres, settings):
    postgres.execute("CREATE ROLE plain LOGIN; GRANT pg_read_all_data, pg_write_all_data TO plain")
    url = settings.ledger_url.replace("postgres@", "plain@")
    async with Coordinator(settings.model_copy(update={"ledger_url": url})) as api:
        with backup(settings.ledger_url) as process:
            assert await warnings(api) == []
            postgres.execute(SPEND_TRANSACTIONS)
            (message,) = await warnings(api)
            assert f"process {process} (pg_dump, role postgres)" in message
        assert await warnings(api) == []


async def test_an_export_holds_no_snapshot_while_it_is_read(board, postgres, ledger_url):
    async with aclosing(await open_ledger(ledger_url)) as ledger, ledger.sorted_copy(board) as copy:
        await copy.next_points(1)
        postgres.execute(SPEND_TRANSACTIONS)
        assert await ledger.old_snapshot() is None


@pytest.mark.parametrize("ledger_kind", ["sqlite"])
async def test_a_wal_that_a_reader_has_let_grow_is_reported_until_it_shrinks(ledger_url, monkeypatch):
    monkeypatch.setattr("coordinator.ledger.sqlite.ledger._WAL_LIMIT_BYTES", 2**20)
    async with aclosing(await open_ledger(ledger_url)) as ledger:
        with closing(apsw.Connection(ledger_url.removeprefix("sqlite:///"))) as reader:
            reader.execute("BEGIN; SELECT count(*) FROM boards").fetchall()
            assert await ledger.old_snapshot() is None
            await ledger.write(lambda s: s.save_checkpoint(1, Checkpoint(0, 0, bytes(34 * 2**20))))
            assert "ledger.db-wal grow to 34 MiB" in await ledger.old_snapshot()
        for name in "abc":
            await asyncio.wrap_future(ledger._checkpoints._pass)  # The backlog is copied beside the writer.
            await ledger.write(lambda s, name=name: s.reserve_board(name))
        assert await ledger.old_snapshot() is None
