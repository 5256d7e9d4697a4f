"""Keeps small views in Redis. They have no log, so one that misses a commit has all its scores reloaded."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from coordinator.context import Context
from coordinator.ledger import Session
from coordinator.model.state import BoardState
from sharding import lifecycle, small
from sharding.generation import Generation
from sharding.shards import Shards, is_ok

_RELOAD_VIEWS = 50
_BATCH_PLAYERS = 20_000

_Content = tuple[Generation, int, list[str], list[int]]


async def reload(context: Context, view_ids: Sequence[int]) -> bool:
    """Loads the views from the ledger into Redis, and returns whether all of them were loaded."""
    loaded = 0
    for at in range(0, len(view_ids), _RELOAD_VIEWS):
        contents = await context.ledger.read(partial(_contents, ids=view_ids[at : at + _RELOAD_VIEWS]))
        loaded += sum(map(is_ok, await small.put(context.link, contents.values())))
        await _free_unwanted(context, {view_id: content[0] for view_id, content in contents.items()})
    return loaded == len(view_ids)


def _contents(session: Session, ids: Sequence[int]) -> dict[int, _Content]:
    states = [s for s in map(session.board, ids) if s and s.storage == "small" and not s.deleted]
    return {s.id: (s.active, s.head, *session.keys_after(s.id, "", s.players)) for s in states}


def in_batches(views: Iterable[BoardState]) -> Iterator[list[BoardState]]:
    """Groups views so that each group is small enough for one round trip that does not stall Redis."""
    batch: list[BoardState] = []
    players = 0
    for view in views:
        if batch and players + view.players > _BATCH_PLAYERS:
            yield batch
            batch, players = [], 0
        batch.append(view)
        players += view.players
    if batch:
        yield batch


async def rebuild(context: Context, views: Sequence[BoardState]) -> None:
    """An emptied view is left alone, since it needs no keys until it is next used."""
    filled = [view for view in views if view.players]
    await small.discard(context.link, (view.active for view in filled))
    await reload(context, [view.id for view in filled])


async def find_intact(context: Context, views: Sequence[BoardState]) -> dict[int, int]:
    """The views that Redis holds exactly as the ledger does, each with its number of players.

    The others may be damaged, or may only have a write in flight.
    """

    def read(session: Session) -> list[dict[str, int]]:
        rows = (session.keys_after(view.id, "", small.MAX_PLAYERS + 2) for view in views)
        return [dict(zip(players, keys, strict=True)) for players, keys in rows]

    expected = await context.ledger.read(read)
    stored = await small.contents(context.link, (view.active for view in views))
    pairs = zip(views, expected, stored, strict=True)
    return {view.id: len(rows) for view, rows, in_redis in pairs if rows == in_redis}


async def _free_unwanted(context: Context, generations: dict[int, Generation]) -> None:
    """Frees the shard of any view that was archived or deleted while it was being loaded."""

    def unwanted(session: Session) -> list[Generation]:
        states = zip(map(session.board, generations), generations.values(), strict=True)
        return [loaded for state, loaded in states if not _is_active(state, loaded)]

    await free(context, await context.ledger.read(unwanted))


def _is_active(state: BoardState | None, generation: Generation) -> bool:
    return state is not None and not state.deleted and state.active.id == generation.id


async def free(context: Context, generations: Iterable[Generation]) -> None:
    freeing = (lifecycle.free(Shards(context.link, generation)) for generation in generations)
    for fault in filter(None, await asyncio.gather(*freeing, return_exceptions=True)):
        raise fault
