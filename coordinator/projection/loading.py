"""Copies a board's scores table into empty shards.

The ledger lists players by id, but a sorted set takes them two to three times faster in the order of
their keys. So the table is read a batch at a time, and each batch is sorted before it is sent.
"""

import asyncio
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from coordinator.ledger import Ledger, Session
from coordinator.model.packing import Conversion
from coordinator.model.state import BoardState
from coordinator.projection.leases import Lease
from histogram.estimate import Keys
from sharding.changes import Changes
from sharding.layout import Layout
from sharding.lifecycle import LOAD_START
from sharding.routing import Routes, route
from sharding.shards import accepted

_STEP_PLAYERS = 15_000
_BATCH_BYTES = 64 * 2**20
_BYTES_BESIDE_ID = 80


class _Batch(NamedTuple):
    players: NDArray[np.object_]
    keys: Keys
    order: NDArray[np.intp]
    """Worst key first, so that each insertion is near the head of its skip list."""


async def load_scores(
    ledger: Ledger,
    state: BoardState,
    layout: Layout,
    shards: list[int],
    lease: Lease,
    step: Conversion | None,
) -> int:
    """Reads each batch while Redis takes the one before. Returns the cursor that the shards reach."""

    def routed(batch: _Batch, start: int, first: int) -> Routes:
        rows = batch.order[first : first + _STEP_PLAYERS]
        players, keys = batch.players[rows].tolist(), batch.keys[rows].tolist()
        return route(layout.generation, Changes(start + first, players, [None] * len(rows), keys), ())

    async def send(batch: _Batch, start: int) -> int:
        size, routes = len(batch.keys), routed(batch, start, 0)
        for first in range(0, size, _STEP_PLAYERS):
            end = min(first + _STEP_PLAYERS, size)
            failures, routes = await asyncio.gather(
                layout.apply(routes, dict.fromkeys(shards, start + first), start + end),
                asyncio.to_thread(routed, batch, start, end),
            )
            accepted(failures.items())
            lease.report(start + end - LOAD_START, state.players)
        return start + size

    cursor = LOAD_START
    if layout.packs:
        share = state.players // layout.generation.shards
        await layout.reserve(dict.fromkeys(shards, share), dict.fromkeys(shards, cursor))
    batch = await _read_batch(ledger, state.id, "", step)
    while len(batch.keys):
        following = _read_batch(ledger, state.id, batch.players[-1], step)
        cursor, batch = await asyncio.gather(send(batch, cursor), following)
    return cursor


async def _read_batch(ledger: Ledger, board_id: int, after: str, step: Conversion | None) -> _Batch:
    """Reads in short transactions, so that the ledger's other readers and checkpoints never wait long."""

    def read(session: Session, after: str) -> tuple[NDArray[np.object_], Keys, int]:
        players, keys = session.keys_after(board_id, after, _STEP_PLAYERS)
        size_bytes = len("".join(players)) + _BYTES_BESIDE_ID * len(players)
        return np.array(players, object), np.array(step.keys(keys) if step else keys, np.int64), size_bytes

    all_players, all_keys, held_bytes = [], [], 0
    while held_bytes < _BATCH_BYTES:
        players, keys, size_bytes = await ledger.read(partial(read, after=after))
        all_players.append(players)
        all_keys.append(keys)
        if len(keys) < _STEP_PLAYERS:
            break
        after, held_bytes = players[-1], held_bytes + size_bytes
    keys = np.concatenate(all_keys)
    order = await asyncio.to_thread(np.argsort, keys, kind="stable")
    return _Batch(np.concatenate(all_players), keys, order[::-1])
