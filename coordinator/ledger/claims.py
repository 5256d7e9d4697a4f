"""Locks some of a board's players, so that several transactions can score events on it at once.

A player's lock is their row in `scores`. Players with no row are divided by hash into partitions with a lock
each, and only its holder may add their rows. SQLite needs neither, since it has one writer.
"""

from collections.abc import Collection
from typing import NamedTuple
from zlib import crc32

import msgspec

from coordinator.ledger.dialect import Dialect
from coordinator.ledger.records import decode_ints, decode_texts, to_json

# PostgreSQL's table of locks has room for 64 a connection by default.
_PARTITIONS = 32


class Claim(NamedTuple):
    keys: dict[str, int]
    """The sort keys of those locked players who are on the board, as they are stored."""
    recent: dict[str, str]
    """Their column `events`, in hexadecimal, if it was asked for."""
    busy: set[str]
    """The players who could not be locked without waiting."""


def claim(sql: Dialect, board_id: int, players: Collection[str], *, wait: bool, with_events: bool) -> Claim:
    """No two claims can deadlock: those that wait take their locks in one order, rows first."""
    if not sql.is_parallel_write:
        return read(sql, board_id, players, with_events)
    sql.share_board(board_id)
    if not wait:
        return _lock(sql, board_id, players, with_events, wait=False)
    sql.execute("SAVEPOINT claim")
    while (found := _lock(sql, board_id, sorted(players), with_events, wait=True)).busy:
        sql.execute("ROLLBACK TO claim")  # A row has appeared, and waiting for it now would break the order.
    return found


def _lock(sql: Dialect, board_id: int, players: Collection[str], with_events: bool, *, wait: bool) -> Claim:
    found = read(sql, board_id, players, with_events, " FOR UPDATE" if wait else " FOR UPDATE SKIP LOCKED")
    if others := {player: _partition(player) for player in players if player not in found.keys}:
        locked = sql.lock_partitions(board_id, sorted(set(others.values())), wait=wait)
        found.busy.update(player for player, partition in others.items() if partition not in locked)
        # A row that is there after all was either skipped, or added just now.
        found.busy.update(read(sql, board_id, others.keys() - found.busy).keys)
    return found


def _partition(player: str) -> int:
    return crc32(player.encode()) % _PARTITIONS


def read(
    sql: Dialect, board_id: int, players: Collection[str], with_events: bool = False, lock: str = ""
) -> Claim:
    join = sql.join_by_key("scores", "board = ? AND player = given.value", lock)
    source, parameters = f"{sql.given_list} AS given {join}", (to_json(list(players)), board_id)
    if not with_events:
        found = sql.value(f"SELECT {sql.json_dict('player', 'sort_key')} FROM {source}", *parameters)
        return Claim(msgspec.json.decode(found, type=dict[str, int]), {}, set())
    columns = ", ".join(map(sql.json_list, ("player", "sort_key", sql.hex("events"))))
    ((ids, keys, events),) = sql.rows(f"SELECT {columns} FROM {source}", *parameters)
    present = decode_texts(ids)
    return Claim(
        dict(zip(present, decode_ints(keys), strict=True)),
        dict(zip(present, decode_texts(events), strict=True)),
        set(),
    )
