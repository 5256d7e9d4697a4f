"""No routine statement may scan a table: most hold the writer's lock."""

from contextlib import closing

import apsw
import pytest

from coordinator.ledger import Session
from coordinator.ledger.postgres import pool, schema
from coordinator.ledger.postgres.dialect import PostgresDialect
from coordinator.ledger.records import to_json
from coordinator.ledger.review import OpenFlag
from coordinator.ledger.settled_chunks import Place, packed
from coordinator.ledger.sqlite.dialect import SqliteDialect
from coordinator.ledger.sqlite.schema import migrate
from coordinator.model.leagues import Career, GroupKey, LeagueGroup
from coordinator.model.review import FlagRecord
from coordinator.model.settlements import Chunk, SettlementKey, SettlementRecord
from coordinator.model.views import Member
from sharding.changes import Changes
from tests.support.events import remember, seen

ROWS = 2_000
PAYLOAD = 1, 5, None, None, None, None, False
SETTLED = SettlementKey(3, "w7", 1)
FLAG = FlagRecord(raised_at=0, event_id=None, is_delta=True, amount="1", size=1, reason="")

CALLS = {
    "keys": lambda s: s.keys(1, ["p7", "absent"]),
    "keys_after": lambda s: s.keys_after(1, "p4", 5),
    "bare_keys_after": lambda s: s.bare_keys_after(1, "p4", 5),
    "store a board's keys": lambda s: s.store_keys(1, Changes(ROWS, ["p7", "p8"], [7, 8], [70, None])),
    "changes": lambda s: s.changes(1, ROWS // 2, ROWS, 5),
    "changed_keys": lambda s: s.changed_keys(1, ROWS // 2, 5),
    "last_position_before": lambda s: s.last_position_before(1, 3_600),
    "trim_log": lambda s: s.trim_log(1, 5),
    "claim": lambda s: s.claim(1, ["p7", "absent"], wait=False, with_events=True),
    "seen, among thousands of one player": lambda s: seen(s, 1, [("e77", "busy"), ("e", "p7")]),
    "remember, among thousands": lambda s: remember(
        s, 1, {(f"e7{n}" + "x" * 90, "busy"): PAYLOAD for n in "12"}
    ),
    "latest events": lambda s: s.events(1).latest("p999", 3_600, 5),
    "erase events": lambda s: s.events(1).erase("p999"),
    "forget old events, none due": lambda s: s.old_events.forget(3_600, 5),
    "forget old events, all due": lambda s: s.old_events.forget(-10, 5),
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
    "delete old events": lambda s: s.old_events.delete(1, "p999", s.old_events.seconds(1, "p999")),
    "add_action": lambda s: s.players.add_action("b", 0, "ban", None, "p7", "", ""),
    "actions of a player": lambda s: s.players.actions("b", "p7", ROWS, 5),
    "anonymise_actions": lambda s: s.players.anonymise_actions("b", "p7"),
    "a settlement": lambda s: s.settlements.get(SETTLED),
    "the latest settlement": lambda s: s.settlements.latest(1, "w7"),
    "revisions of a settlement": lambda s: s.settlements.revisions(1, "w7", 9, 5),
    "settlements made": lambda s: s.settlements.made(1, ROWS // 2, 5),
    "settlements made since": lambda s: s.settlements.made_after(1, s.settlements.last_number(1) - 5),
    "settlements unmade": lambda s: s.settlements.unmade(1),
    "settlements due": lambda s: s.settlements.due(0, 5),
    "purge settlements": lambda s: s.settlements.purge(3, 5),
    "settled players after": lambda s: s.settled_chunks.after(Place(SETTLED, "player", (0, "p4")), 3),
    "remove settled players": lambda s: s.settled_chunks.remove([Place(SETTLED, "player", (0, "p4"))]),
    "drop settled chunks": lambda s: s.settled_chunks.drop(SETTLED, 5),
    "earliest webhooks": lambda s: s.outbox.earliest_times(),
    "claim webhooks": lambda s: s.outbox.claim(5, 5, lambda _: 1),
    "delete webhooks": lambda s: s.outbox.delete(["p7", "absent"]),
    "expire webhooks": lambda s: s.outbox.expire(5, 5),
    "erase webhooks": lambda s: s.outbox.erase(1, "p7"),
    "purge webhooks": lambda s: s.outbox.purge(1, 5),
    "league groups after": lambda s: s.leagues.groups_after(GroupKey(4, "gold", ROWS // 2), 5),
    "the last league group": lambda s: s.leagues.last_group(4, "gold"),
    "league careers": lambda s: s.leagues.careers(4, ["p7", "absent"]),
    "erase from leagues": lambda s: s.leagues.erase(4, [4, 5], "p7"),
    "purge leagues": lambda s: s.purge_board(4, 5),
    "flags": lambda s: s.review.flags(1, None, ROWS // 2, 5),
    "flags of a player": lambda s: s.review.flags(1, "p1999", 0, 5),
    "close flags": lambda s: s.review.close_flags(1, "p7"),
    "purge_board": lambda s: s.purge_board(1, 5),
    "purge_board, empty": lambda s: s.purge_board(2, 5),
}


def fill(session):
    for at in range(ROWS):
        session.append_log(1, Changes(at, [f"p{at}"], [None], [at]))
        session.players.add_action("b", 0, "ban", None, f"p{at}", "", "")
        session.review.add_flag(1, OpenFlag(at, f"p{at}", FLAG))
        record = to_json(SettlementRecord(key=SettlementKey(1, f"w{at}", 1), due_at=None))
        session._sql.execute("INSERT INTO settlements VALUES (1, ?, 1, ?, NULL, ?)", f"w{at}", at, record)
    session.settled_chunks.add([packed(SETTLED, Chunk("player", [f"p{at}"], [[at]])) for at in range(ROWS)])
    seats = {f"p{at}": GroupKey(4, "gold", at) for at in range(ROWS)}
    session.leagues.store_seats(seats)
    session.leagues.store_groups({key: LeagueGroup((player,)) for player, key in seats.items()})
    session.leagues.store_careers(4, {p: Career("gold", key, "daily", 0) for p, key in seats.items()})
    session.views.reserve([f"1/w/{at}" for at in range(ROWS)])
    session.views.store_members((1, f"p{at}", Member(banned=True)) for at in range(ROWS))
    session.views.store_chunks(1, {(5, f"p{at}"): [(5, f"p{at}")] for at in range(ROWS)})
    events = {(f"e{at}", "busy"): PAYLOAD for at in range(50 * ROWS)}
    remember(session, 1, events | {(f"e{n}", f"p{at}"): PAYLOAD for at in range(ROWS) for n in range(20)})
    old = f"SELECT 1, 'e', player, 1, 5, NULL, NULL, {session._sql.seconds_ago}, NULL FROM scores"
    session._sql.execute(f"INSERT INTO events {old}", 0.0)
    session._sql.execute("INSERT INTO outbox SELECT player, 1, player, '{}', 0, 0, 0 FROM scores")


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
