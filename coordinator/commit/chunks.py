"""Writes an archived view's standings: sorted chunks, of which a change rewrites only its own.

The first chunk's bound is START, and any other's is its first player.
"""

from bisect import bisect_left
from collections import defaultdict

from coordinator.ledger import Session
from sharding.changes import Changes
from sharding.keys import START, Point

CHUNK_PLAYERS = 400
_CHUNKS_AT_ONCE = 200


def split(points: list[Point], *, first: bool) -> dict[Point, list[Point]]:
    """Sorted points as chunks of up to twice the usual size, by bound."""
    count = max(1, len(points) // CHUNK_PLAYERS)
    parts = (points[at * len(points) // count : (at + 1) * len(points) // count] for at in range(count))
    return {START if first and not at else part[0]: part for at, part in enumerate(parts) if part}


def edit(session: Session, view_id: int, changes: Changes) -> None:
    """Changes that the chunks have already do no harm, as long as all later ones follow."""
    present: dict[Point, bool] = {}
    for player, old, new in zip(changes.players, changes.old_keys, changes.new_keys, strict=True):
        if old is not None:
            present[old, player] = False
        if new is not None:
            present[new, player] = True
    edits = defaultdict(list)
    for point, bound in zip(present, session.views.chunk_bounds(view_id, list(present)), strict=True):
        edits[bound or START].append(point)

    bounds = list(edits)
    for at in range(0, len(bounds), _CHUNKS_AT_ONCE):
        some = bounds[at : at + _CHUNKS_AT_ONCE]
        rewritten: dict[Point, list[Point]] = {bound: [] for bound in some}
        for bound, points in zip(some, session.views.chunks(view_id, some), strict=True):
            for point in edits[bound]:
                index = bisect_left(points, point)
                listed = points[index : index + 1] == [point]
                points[index : index + listed] = [point] * present[point]
            rewritten |= split(points, first=bound == START)
        session.views.store_chunks(view_id, rewritten)
