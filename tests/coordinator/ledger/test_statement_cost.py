"""No routine statement may scan a table: most hold the writer's lock. Cost is in SQLite's own steps."""

from contextlib import closing

import apsw
import pytest

from coordinator.ledger.sqlite_schema import migrate
from coordinator.ledger.sqlite_session import SqliteSession
from sharding.changes import Changes

ROWS = 5_000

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
    "purge_board": lambda s: s.purge_board(1, 5),
    "purge_board, empty": lambda s: s.purge_board(2, 5),
}


@pytest.fixture(scope="module")
def connection():
    with closing(apsw.Connection(":memory:")) as opened:
        migrate(opened)
        session = SqliteSession(opened)
        for at in range(ROWS):
            session.record(1, Changes(at, [f"p{at}"], [None], [at]))
        session.remember_events(1, [(("e", f"p{at}"), (1, at, None, None)) for at in range(ROWS)])
        yield opened


@pytest.mark.parametrize("call", CALLS)
def test_a_small_request_takes_fewer_steps_than_a_table_has_rows(connection, call):
    steps = []
    connection.execute("BEGIN")
    connection.set_progress_handler(lambda: bool(steps.append(1)), 1)
    try:
        CALLS[call](SqliteSession(connection))
    finally:
        connection.set_progress_handler(None)
        connection.execute("ROLLBACK")
    assert 0 < len(steps) < ROWS
