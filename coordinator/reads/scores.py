"""Answers what rank a score would have, and what score a rank needs."""

import numpy as np

from coordinator.model.numbers import WHOLE_SHARE, parse_share, parse_units
from coordinator.reads.board import ReadableBoard
from coordinator.reads.ranker import below_the_top
from histogram import counts
from shardboard.events import number_text
from shardboard.types import Mode, Number, ScoreStanding


async def rank_for_score(board: ReadableBoard, score: Number, mode: Mode) -> ScoreStanding:
    units = board.rules.checked(parse_units(number_text(score, "score"), board.rules.decimals))
    keys = np.array([board.rules.codec.pack(units)], np.int64)
    found = await board.source.query(lambda layout: board.ranker.rank_keys(layout, keys, mode))
    if found.refused[0]:
        raise below_the_top(board.rules.exact_top)
    return ScoreStanding(
        score=board.rules.score(units),
        rank=int(found.ranks[0]),
        total=found.total,
        exact=bool(found.exact[0]),
        rank_low=int(found.lows[0]),
        rank_high=int(found.highs[0]),
    )


async def rank_at_percent(board: ReadableBoard, top_percent: Number) -> int:
    """The last rank inside the top `top_percent` percent, and at least 1."""
    share = parse_share(number_text(top_percent, "top_percent"), "top_percent")
    return max(1, (await board.projection.refresh()).players * share // WHOLE_SHARE)


async def score_for_rank(board: ReadableBoard, rank: int, mode: Mode) -> ScoreStanding | None:
    """The standing of the score in that row of the standings."""
    state = board.projection.state
    is_unlisted = state.active.layout == "tiered" and rank > board.rules.exact_top
    if mode == "exact" and is_unlisted and (runs := await board.counts.demand()) is not None:
        if rank > counts.total(runs):
            return None
        return await _standing_of_key(board, counts.key_at(runs, rank), "exact")
    counted = mode == "exact" or state.storage != "logged"
    if counted or (mode == "auto" and rank <= board.rules.exact_top):
        page = await board.pager.from_rank(rank, 1)
        if page.entries:
            return await rank_for_score(board, page.entries[0].score, "exact")
        if page.exact:
            return None
    histogram = (await board.estimator.snapshot()).histogram
    if rank > histogram.total:
        return None
    return await _standing_of_key(board, histogram.key_at(rank), "approx")


async def _standing_of_key(board: ReadableBoard, key: int, mode: Mode) -> ScoreStanding:
    units, _ = board.rules.codec.unpack(key)
    # A histogram may still have a trace of a score that was removed before `max_score` was lowered.
    limit = board.rules.max_units
    return await rank_for_score(board, board.rules.score(min(max(units, -limit), limit)), mode)
