"""Stores an archived view's standings as sorted chunks, so that a change rewrites only one of them.

A chunk is stored under its lower bound: START for the first chunk, and its first point for any other.
"""

from bisect import bisect_left
from collections import defaultdict

from coordinator.ledger import Session
from coordinator.model.state import BoardState
from sharding.changes import Changes
from sharding.keys import START, Point

CHUNK_PLAYERS = 400
_CHUNKS_AT_ONCE = 200


def split(points: list[Point], *, first: bool) -> dict[Point, list[Point]]:
    """Cuts sorted points into chunks of up to twice `CHUNK_PLAYERS`, and returns them by lower bound."""
    count = max(1, len(points) // CHUNK_PLAYERS)
    parts = (points[at * len(points) // count : (at + 1) * len(points) // count] for at in range(count))
    return {START if first and not at else part[0]: part for at, part in enumerate(parts) if part}


def store_whole(session: Session, view: BoardState) -> None:
    """Makes all the chunks of a small view from its scores."""
    players, keys = session.keys_after(view.id, "", view.players)
    session.views.store_chunks(view.chunks_id, split(sorted(zip(keys, players, strict=True)), first=True))


def edit(session: Session, chunks_id: int, changes: Changes) -> None:
    """It is safe to apply a change that the chunks already hold, as long as every later change follows."""
    present: dict[Point, bool] = {}
    for player, old, new in zip(changes.players, changes.old_keys, changes.new_keys, strict=True):
        if old is not None:
            present[old, player] = False
        if new is not None:
            present[new, player] = True
    edits = defaultdict(list)
    for point, bound in zip(present, session.views.chunk_bounds(chunks_id, list(present)), strict=True):
        edits[bound or START].append(point)

    bounds = list(edits)
    for at in range(0, len(bounds), _CHUNKS_AT_ONCE):
        some = bounds[at : at + _CHUNKS_AT_ONCE]
        rewritten: dict[Point, list[Point]] = {bound: [] for bound in some}
        for bound, points in zip(some, session.views.chunks(chunks_id, some), strict=True):
            for point in edits[bound]:
                index = bisect_left(points, point)
                listed = points[index : index + 1] == [point]
                points[index : index + listed] = [point] * present[point]
            rewritten |= split(points, first=bound == START)
        session.views.store_chunks(chunks_id, rewritten)
