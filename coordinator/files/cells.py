"""Checks a column cell by cell in Python, but only where the fast check in Arrow was not sure."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from coordinator.files.rows import positions, texts
from shardboard.errors import ShardboardError


def rewrite(cells: pa.Array, good: pa.Array, read: Callable[[str], str], reasons: dict[int, str]) -> pa.Array:
    """Passes each cell that is not known to be `good` through `read`, and notes why any is refused."""
    if not good.false_count:
        return cells
    others = pc.invert(good)
    rewritten = []
    for at, cell in zip(positions(others), texts(cells.filter(others)), strict=True):
        try:
            rewritten.append(read(cell))
        except ShardboardError as error:
            reasons.setdefault(at, str(error))
            rewritten.append("")
    return pc.replace_with_mask(cells, others, pa.array(rewritten, pa.string()))
