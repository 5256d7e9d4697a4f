"""Copies a board's scores table into empty shards.

The ledger lists players by id, but a sorted set takes them two to three times faster in the order of
their keys. So the table is read a stretch at a time, and each stretch is sorted before it is sent.
"""

import asyncio
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from coordinator.ledger import Ledger, Session
from coordinator.model.state import BoardState
from coordinator.projection.leases import Lease
from histogram.estimate import Keys
from sharding.changes import Changes
from sharding.layout import Layout
from sharding.lifecycle import LOAD_START
from sharding.routing import Routes, route
from sharding.shards import accepted

_STEP_PLAYERS = 15_000
_STRETCH_BYTES = 64 * 2**20
_BYTES_BESIDE_ID = 80


class _Stretch(NamedTuple):
    players: NDArray[np.object_]
    keys: Keys
    order: NDArray[np.intp]
    """Worst key first, so that each insertion is near the head of its skip list."""


async def load_scores(
    ledger: Ledger, state: BoardState, layout: Layout, shards: list[int], lease: Lease
) -> int:
    """Reads each stretch while Redis takes the one before. Returns the cursor that the shards reach."""

    def routed(stretch: _Stretch, start: int, first: int) -> Routes:
        rows = stretch.order[first : first + _STEP_PLAYERS]
        players, keys = stretch.players[rows].tolist(), stretch.keys[rows].tolist()
        return route(layout.generation, Changes(start + first, players, [None] * len(rows), keys), ())

    async def send(stretch: _Stretch, start: int) -> int:
        size, routes = len(stretch.keys), routed(stretch, start, 0)
        for first in range(0, size, _STEP_PLAYERS):
            end = min(first + _STEP_PLAYERS, size)
            failures, routes = await asyncio.gather(
                layout.apply(routes, dict.fromkeys(shards, start + first), start + end),
                asyncio.to_thread(routed, stretch, start, end),
            )
            accepted(failures.items())
            lease.report(start + end - LOAD_START, state.players)
        return start + size

    cursor = LOAD_START
    if layout.packs:
        share = state.players // layout.generation.shards
        await layout.reserve(dict.fromkeys(shards, share), dict.fromkeys(shards, cursor))
    stretch = await _read_stretch(ledger, state.id, "")
    while len(stretch.keys):
        following = _read_stretch(ledger, state.id, stretch.players[-1])
        cursor, stretch = await asyncio.gather(send(stretch, cursor), following)
    return cursor


async def _read_stretch(ledger: Ledger, board_id: int, after: str) -> _Stretch:
    """In short transactions, so that the ledger's other readers and its checkpoints never wait long."""

    def read(session: Session, after: str) -> tuple[NDArray[np.object_], Keys, int]:
        players, keys = session.keys_after(board_id, after, _STEP_PLAYERS)
        size_bytes = len("".join(players)) + _BYTES_BESIDE_ID * len(players)
        return np.array(players, object), np.array(keys, np.int64), size_bytes

    all_players, all_keys, held_bytes = [], [], 0
    while held_bytes < _STRETCH_BYTES:
        players, keys, size_bytes = await ledger.read(partial(read, after=after))
        all_players.append(players)
        all_keys.append(keys)
        if len(keys) < _STEP_PLAYERS:
            break
        after, held_bytes = players[-1], held_bytes + size_bytes
    keys = np.concatenate(all_keys)
    order = await asyncio.to_thread(np.argsort, keys, kind="stable")
    return _Stretch(np.concatenate(all_players), keys, order[::-1])
