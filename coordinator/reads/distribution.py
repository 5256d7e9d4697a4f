"""A view's players by range of scores, for a chart."""

from itertools import pairwise

import numpy as np

from coordinator.model.numbers import parse_units
from coordinator.reads import scores
from coordinator.reads.board import ReadableBoard
from shardboard.types import Mode
from shardboard.view_types import Bucket, Distribution

_TAIL_ONE_IN = 200


async def distribution(board: ReadableBoard, buckets: int) -> Distribution:
    """The ranges span the middle 99%, so that one outlier does not squeeze everyone into one of them."""
    rules, players = board.rules, (await board.projection.refresh()).players
    mode: Mode = "auto" if players <= rules.exact_top else "approx"
    ranks = (1 + players // _TAIL_ONE_IN, max(1, players - players // _TAIL_ONE_IN))
    ends = [await scores.score_for_rank(board, rank, mode) for rank in ranks]
    units = [parse_units(str(end.score), rules.decimals) for end in ends if end]
    if not units:
        return Distribution(buckets=(), total=0, exact=True)
    edges = _edges(min(units), max(units), buckets - 2)

    # For each edge, this is the best key on its worse side, whose rank counts the players on the other.
    descending, limit = rules.order == "desc", rules.max_units + 1
    keys = [rules.codec.pack(min(max(edge - descending, -limit), limit)) for edge in edges]
    found = await board.source.query(lambda s: board.ranker.rank_keys(s, np.array(keys, np.int64), mode))
    better = np.minimum(found.ranks - 1, found.total)
    below = np.maximum.accumulate(found.total - better if descending else better).tolist()
    spans = pairwise([None, *map(rules.score, edges), None])
    counts = (high - low for low, high in pairwise([0, *below, found.total]))
    listed = (Bucket(low=low, high=high, players=n) for (low, high), n in zip(spans, counts, strict=True))
    return Distribution(
        buckets=tuple(b for b in listed if b.players or None not in (b.low, b.high)),
        total=found.total,
        exact=bool(found.exact.all()),
    )


def _edges(low: int, high: int, most: int) -> list[int]:
    """Returns multiples of a round width that enclose `low` to `high` in at most `most` ranges."""
    widths = (digit * 10**power for power in range(18) for digit in (1, 2, 5))
    width = next((w for w in widths if high // w - low // w < most), None)
    if width is None:  # one range cannot span zero
        return [low, high + 1]
    return list(range(low // width * width, high + width + 1, width))
