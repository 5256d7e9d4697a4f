"""Fills a stopped SQLite ledger with the events of a past that would take hours to send.

The events have random ids and random players. They change no score.
"""

import os
from contextlib import closing
from pathlib import Path
from time import time

import apsw
import numpy as np

from bench.population import Population, player_ids
from bench.subject import DELTA, RANDOM_ID_BYTES
from coordinator.base.settings import Settings
from coordinator.ledger import Session
from coordinator.ledger.event_records import RecentEvents, StoredEvent, pack_id
from coordinator.ledger.events import store_recent
from coordinator.ledger.sqlite.dialect import SqliteDialect
from coordinator.ledger.sqlite.schema import connect

_RETENTION_S = int(Settings.model_fields["event_retention_s"].default)
# A sweep comes by four times in each retention period, so this is the oldest that it finds.
_OLDEST_S = _RETENTION_S * 5 // 4
_STEP_EVENTS = 200_000
_FIRST_FORMAT_WITH_CHUNKS = 4
_BOARD = "SELECT id FROM boards"
_RANDOM_PLAYER = "printf('u_%09d', (random() & 9223372036854775807) % :players)"
_NUMBERS = "WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers LIMIT :count)"


def has_table_of_events(path: Path) -> bool:
    """Whether the ledger's format keeps all events in one table, in the order of their ids."""
    with closing(connect(str(path))) as connection:
        return bool(connection.pragma("user_version") < _FIRST_FORMAT_WITH_CHUNKS)


def checkpoint(path: Path) -> None:
    """Empties the write-ahead log, which a coordinator that was killed leaves behind."""
    with closing(connect(str(path))) as connection:
        connection.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)


def fill_table(path: Path, population: Population, count: int) -> None:
    """None expires for an hour. The ids are spread evenly, so that they can be inserted in order."""
    event_id = (
        f"printf('%015x', n * :gap) || substr(lower(hex(randomblob(9))), 1, {2 * RANDOM_ID_BYTES - 15})"
    )
    accepted_at = f"unixepoch() - (random() & 9223372036854775807) % {_RETENTION_S - 3_600}"
    with closing(_in_bulk(path)) as connection, connection:
        index = connection.execute("SELECT sql FROM sqlite_schema WHERE name = 'events_by_age'").get
        connection.execute("DROP INDEX events_by_age")
        _insert(connection, event_id, accepted_at, count=count, players=population.size, gap=16**15 // count)
        connection.execute(index)


def expire_from_table(path: Path, population: Population, per_s: int, start: int, seconds: int) -> None:
    """Adds events that expire at an even rate, from the Unix time `start` on."""
    event_id = f"lower(hex(randomblob({RANDOM_ID_BYTES})))"
    accepted_at = f"{start - _RETENTION_S} + n / {per_s}"
    with closing(_in_bulk(path)) as connection, connection:
        _insert(connection, event_id, accepted_at, count=per_s * seconds, players=population.size)


def fill_players(path: Path, population: Population, count: int) -> None:
    """Replaces the table's events. A fifth of the new ones have expired, and a sweep of them is due."""
    random, each = np.random.default_rng(0), count / population.size
    with closing(_in_bulk(path)) as connection:
        sql, board = SqliteDialect(connection), connection.execute(_BOARD).get
        connection.execute("DELETE FROM events; UPDATE event_sweep SET started_at = 0, board = NULL")
        for indexes in population.chunks(max(1, int(_STEP_EVENTS / max(each, 1)))):
            counts = random.poisson(each, len(indexes))
            ages_s = iter(random.integers(_OLDEST_S, size=counts.sum()).tolist())
            now, players = int(time()), player_ids(indexes[counts > 0])
            recent = {
                player: RecentEvents(b"", [_event(now - next(ages_s)) for _ in range(its_count)])
                for player, its_count in zip(players, counts[counts > 0].tolist(), strict=True)
            }
            with connection:
                store_recent(sql, board, recent, Session(sql).keys(board, players).get)
    os.sync()


def _event(accepted_at: int) -> StoredEvent:
    return StoredEvent(pack_id(os.urandom(RANDOM_ID_BYTES).hex()), accepted_at, 1, DELTA)


def _in_bulk(path: Path) -> apsw.Connection:
    """With no journal, the disk holds each page once. A coordinator turns the WAL on again."""
    connection = connect(str(path), create=False)
    connection.pragma("journal_mode", "off")
    connection.pragma("cache_size", -1_000_000)
    return connection


def _insert(connection: apsw.Connection, event_id: str, accepted_at: str, **parameters: int) -> None:
    sql = f"""{_NUMBERS} INSERT INTO events (board, event_id, player, is_delta, amount, accepted_at)
              SELECT ({_BOARD}), {event_id}, {_RANDOM_PLAYER}, 1, {DELTA}, {accepted_at} FROM numbers"""
    connection.execute(sql, parameters)
