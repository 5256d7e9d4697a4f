"""The disk that each kind of row takes, on either ledger."""

from collections.abc import Callable
from contextlib import aclosing, closing
from functools import partial
from pathlib import Path

import numpy as np

from bench.planner.calibration import LedgerSizes
from bench.population import Ints, Population, player_ids
from bench.sustained.disk import bytes_per_event
from coordinator.ledger import Session, open_ledger
from coordinator.ledger.sqlite.schema import connect
from coordinator.local.postgres import LocalPostgres
from sharding.changes import Changes

_ROWS = 40_000
_COMMITS = 40


def sqlite_table_bytes(path: Path, table: str) -> int:
    """With its indexes."""
    query = "SELECT sum(pgsize) FROM dbstat WHERE name IN (SELECT name FROM sqlite_schema WHERE tbl_name = ?)"
    with closing(connect(str(path), create=False)) as file:
        return int(file.execute(query, (table,)).get)


def postgres_table_bytes(postgres: LocalPostgres, table: str) -> int:
    """With its indexes."""
    return int(postgres.execute(f"SELECT pg_total_relation_size('shardboard.{table}')")[0][0])


async def measure_sqlite(folder: Path, population: Population) -> LedgerSizes:
    path = folder / "probe.db"
    event_bytes = await bytes_per_event(f"sqlite:///{folder / 'events.db'}")
    return await _measure(f"sqlite:///{path}", partial(sqlite_table_bytes, path), population, event_bytes)


async def measure_postgres(population: Population) -> LedgerSizes:
    with LocalPostgres() as postgres:
        postgres.execute("CREATE DATABASE events")
        event_bytes = await bytes_per_event(postgres.url("events"))
        table_bytes = partial(postgres_table_bytes, postgres)
        return await _measure(postgres.url(), table_bytes, population, event_bytes)


async def _measure(
    url: str, table_bytes: Callable[[str], int], population: Population, event_bytes: float
) -> LedgerSizes:
    """Adds one kind of row at a time to an empty ledger."""
    rows, in_order = Population(_ROWS, population.distribution), np.arange(_ROWS, dtype=np.int64)
    scattered = np.random.default_rng(0).permutation(in_order)

    def record(store: Callable[..., object], board: int, order: Ints, session: Session) -> None:
        for commit, indexes in enumerate(np.split(order, _COMMITS)):
            keys = rows.scores(indexes).tolist()
            changes = Changes(commit * len(keys), player_ids(indexes), [key + 1 for key in keys], keys)
            store(session, board, changes)

    async with aclosing(await open_ledger(url)) as ledger:

        async def growth(table: str, store: Callable[..., object], board: int, order: Ints) -> float:
            before = table_bytes(table)
            await ledger.write(partial(record, store, board, order))
            return (table_bytes(table) - before) / _ROWS

        return LedgerSizes(
            score_bytes=await growth("scores", Session.store_keys, 1, in_order),
            scattered_score_bytes=await growth("scores", Session.store_keys, 2, scattered),
            change_bytes=await growth("log", Session.append_log, 1, scattered),
            event_bytes=event_bytes,
        )
