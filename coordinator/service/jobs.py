"""An operator's long jobs, over a board and then each of its views that is in Redis."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TypeVar

from coordinator.context import Context
from coordinator.ledger.listing import live_views
from coordinator.model.state import BoardState
from coordinator.model.views import views_prefix
from coordinator.projection import small
from coordinator.projection.builder import needs_building
from coordinator.service import admin
from coordinator.service.registry import OpenBoard, Registry
from coordinator.upkeep.verifier import EXAMPLES, Verifier
from shardboard.errors import UnavailableError
from shardboard.operations import OnProgress
from shardboard.types import Board, Layout, Verification

T = TypeVar("T")

_SMALL_AT_ONCE = 16


async def _batches_of_views(context: Context, root: OpenBoard) -> AsyncIterator[list[BoardState]]:
    """Small views come many at a time. A large one comes alone, as it may need memory for a second copy."""
    async for views in live_views(context.ledger, views_prefix(root.projection.state.id)):
        for batch in small.in_batches(view for view in views if view.storage == "small"):
            yield batch
        for view in views:
            if view.storage != "small":
                yield [view]


async def _on_unsound(
    context: Context, boards: Registry, views: list[BoardState], job: Callable[[OpenBoard], Awaitable[T]]
) -> tuple[int, list[T]]:
    """Runs a job on each view, except small ones that equal the ledger. Also returns their total size."""
    intact = await small.find_intact(context, [view for view in views if view.storage == "small"])
    rest = [view for view in views if view.id not in intact]
    results: list[T] = []
    for at in range(0, len(rest), _SMALL_AT_ONCE):
        results += await asyncio.gather(*(job(boards.open_view(v)) for v in rest[at : at + _SMALL_AT_ONCE]))
    return sum(intact.values()), results


async def _belongs_in_redis(view: OpenBoard) -> bool:
    """A view that has emptied has no keys until it is next used."""
    state = await view.projection.refresh()
    if state.storage == "small" and not state.players:
        return not any(map(needs_building, await view.projection.layout.probe()))
    return state.storage != "archived"


async def verify(
    context: Context, boards: Registry, root: OpenBoard, on_progress: OnProgress
) -> Verification:
    async def verify_view(view: OpenBoard) -> Verification:
        try:
            if await _belongs_in_redis(view):
                return await Verifier(context, view.projection).run(None)
        except UnavailableError:
            if (await view.projection.refresh()).storage != "archived":
                raise
        return Verification(checked=0, differences=0, examples=())

    whole = await Verifier(context, root.projection).run(on_progress)
    async for views in _batches_of_views(context, root):
        sound_players, parts = await _on_unsound(context, boards, views, verify_view)
        parts.insert(0, whole)
        whole = Verification(
            checked=sound_players + sum(part.checked for part in parts),
            differences=sum(part.differences for part in parts),
            examples=tuple(example for part in parts for example in part.examples)[:EXAMPLES],
        )
    return whole


async def rebuild(
    context: Context, boards: Registry, root: OpenBoard, on_progress: OnProgress, *, in_place: bool
) -> Board:
    async def rebuild_one(board: OpenBoard, on_progress: OnProgress = None) -> Board:
        needed, state = await _belongs_in_redis(board), board.projection.state
        if not needed:
            return state.describe()
        if in_place or state.storage != "logged":
            return await admin.rebuild_in_place(context, board, on_progress)
        wanted = state.building if state.view and state.building else state.active  # a view may be growing
        return await admin.regenerate(context, board, *wanted.shape, on_progress)

    rebuilt = await rebuild_one(root, on_progress)
    async for views in _batches_of_views(context, root):
        await small.rebuild(context, [view for view in views if view.storage == "small"])
        await _on_unsound(context, boards, views, rebuild_one)
    return rebuilt


async def reshard(
    context: Context, boards: Registry, root: OpenBoard, shape: tuple[Layout, int], on_progress: OnProgress
) -> Board:
    """Large views would follow by themselves. Waiting for them lets the caller rely on the new shape."""
    state = root.projection.state
    if state.building or state.active.shape != shape:
        await admin.regenerate(context, root, *shape, on_progress)
    for view in await context.ledger.read(lambda session: session.boards()):
        if view.view and view.view.root == state.id and view.is_sharded:
            board = boards.open_view(view)
            if view.building:
                await admin.regenerate(context, board, *view.building.shape, None)
            if (await board.projection.refresh()).active.shape != shape:
                await admin.regenerate(context, board, *shape, None)
    return root.projection.state.describe()
