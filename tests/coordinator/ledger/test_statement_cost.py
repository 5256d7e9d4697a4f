"""No routine statement may scan a table: most hold the writer's lock."""

from contextlib import closing

import apsw
import pytest

from coordinator.ledger import Session
from coordinator.ledger.postgres import pool, schema
from coordinator.ledger.postgres.dialect import PostgresDialect
from coordinator.ledger.sqlite.dialect import SqliteDialect
from coordinator.ledger.sqlite.schema import migrate
from coordinator.model.views import Member
from sharding.changes import Changes

ROWS = 2_000

CALLS = {
    "keys": lambda s: s.keys(1, ["p7", "absent"]),
    "keys_after": lambda s: s.keys_after(1, "p4", 5),
    "bare_keys_after": lambda s: s.bare_keys_after(1, "p4", 5),
    "record": lambda s: s.record(1, Changes(ROWS, ["p7", "p8"], [7, 8], [70, None])),
    "changes": lambda s: s.changes(1, ROWS // 2, ROWS, 5),
    "changed_keys": lambda s: s.changed_keys(1, ROWS // 2, 5),
    "last_position_before": lambda s: s.last_position_before(1, 3_600),
    "trim_log": lambda s: s.trim_log(1, 5),
    "seen_events": lambda s: s.seen_events(1, [("e", "p7")]),
    "forget_events, none due": lambda s: s.forget_events(3_600, 5),
    "forget_events, all due": lambda s: s.forget_events(-10, 5),
    "boards": lambda s: s.boards(),
    "views by name": lambda s: s.views.named(["1/w/7", "absent"]),
    "views under": lambda s: s.views.under("1/w/", "1/w/4", 5),
    "views due": lambda s: s.views.due(0, 5),
    "reserve views": lambda s: s.views.reserve(["1/w/new"]),
    "keys of views": lambda s: s.views.keys([(1, "p7"), (2, "p7")]),
    "store_keys": lambda s: s.views.store_keys([(1, "p7", 1), (1, "p8", None)]),
    "members_after": lambda s: s.views.members_after(1, "p4", 5),
    "chunk_bounds": lambda s: s.views.chunk_bounds(1, [(5, "p40"), (-1, "")]),
    "chunks": lambda s: s.views.chunks(1, [(5, "p40")]),
    "store_chunks": lambda s: s.views.store_chunks(1, {(5, "p40"): [], (5, "p41"): [(5, "p41")]}),
    "drop_chunks": lambda s: s.views.drop_chunks(1, 5),
    "event_seconds": lambda s: s.players.event_seconds(1, "p999"),
    "events": lambda s: s.players.events(1, "p999", s.players.last_event_second()),
    "delete_events": lambda s: s.players.delete_events(1, "p999", s.players.last_event_second()),
    "add_action": lambda s: s.players.add_action("b", 0, "ban", None, "p7", "", ""),
    "actions of a player": lambda s: s.players.actions("b", "p7", ROWS, 5),
    "anonymise_actions": lambda s: s.players.anonymise_actions("b", "p7"),
    "purge_board": lambda s: s.purge_board(1, 5),
    "purge_board, empty": lambda s: s.purge_board(2, 5),
}


def fill(session):
    for at in range(ROWS):
        session.record(1, Changes(at, [f"p{at}"], [None], [at]))
        session.players.add_action("b", 0, "ban", None, f"p{at}", "", "")
    session.views.reserve([f"1/w/{at}" for at in range(ROWS)])
    session.views.store_members((1, f"p{at}", Member(banned=True)) for at in range(ROWS))
    session.views.store_chunks(1, {(5, f"p{at}"): [(5, f"p{at}")] for at in range(ROWS)})
    session.remember_events(1, [(("e", f"p{at}"), (1, at, None, None, None)) for at in range(ROWS)])


@pytest.fixture(scope="module")
def connection():
    with closing(apsw.Connection(":memory:")) as opened:
        migrate(opened)
        fill(Session(SqliteDialect(opened)))
        yield opened


@pytest.mark.parametrize("call", CALLS)
def test_sqlite_takes_fewer_steps_than_a_table_has_rows(connection, call):
    steps = []
    connection.execute("BEGIN")
    connection.set_progress_handler(lambda: bool(steps.append(1)), 1)
    try:
        CALLS[call](Session(SqliteDialect(connection)))
    finally:
        connection.set_progress_handler(None)
        connection.execute("ROLLBACK")
    assert 0 < len(steps) < ROWS


@pytest.fixture(scope="module")
def postgres_session(postgres):
    postgres.execute("CREATE DATABASE costs")
    with pool.connect(postgres.url("costs"), "writer") as opened:
        session = Session(PostgresDialect(opened, {}, writing=True))
        with opened.transaction():
            schema.migrate(opened)
            fill(session)
        yield session
    postgres.execute("DROP DATABASE costs (FORCE)")


@pytest.mark.parametrize("call", CALLS)
def test_postgres_reads_few_rows_and_index_entries(postgres_session, call):
    def rows_read():
        return postgres_session._sql.value(
            """SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
               WHERE relnamespace = 'shardboard'::regnamespace"""
        )

    with postgres_session.connection.transaction(force_rollback=True):
        before = rows_read()
        CALLS[call](postgres_session)
        assert rows_read() - before < 100
