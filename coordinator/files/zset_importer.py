"""Imports the sorted sets of a live Redis."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import ExitStack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from coordinator.files.loading import Load, nothing_imported
from coordinator.files.options import ImportOptions
from coordinator.files.rows import Block, Problem, Source, make_rows, of_member
from coordinator.files.summary import ImportSummary
from coordinator.files.zsets import SortedSets, open_sorted_sets
from shardboard.errors import InvalidArgumentError
from shardboard.operations import OnProgress, Operations


async def import_sorted_sets(
    api: Operations,
    board: str,
    url: str,
    keys: Sequence[str],
    options: ImportOptions,
    *,
    on_progress: OnProgress = None,
) -> ImportSummary:
    settings = await api.get_board(board)
    if settings.ties == "subscore":
        raise InvalidArgumentError(
            f"board {board!r} needs a subscore for each player, and a sorted set has none"
        )
    source = Source(columns={"player": "member", "score": "score"}, blocks=iter(()), unit="key")
    with ExitStack() as files:
        load = Load(settings, options, on_progress, files)
        async with open_sorted_sets(url, keys) as sets:
            load.summary.keys = sets.keys
            # No option could bring such a member in, so it does not hold up the others.
            report_unfit = load.summary.skip if options.skip_bad else load.summary.refuse
            with nothing_imported("Redis"):
                rows = await load.check(source, _blocks(sets, report_unfit))
        await load.write(api, rows)
    return load.summary


async def _blocks(sets: SortedSets, report_unfit: Callable[[list[Problem]], None]) -> AsyncIterator[Block]:
    async for members in sets.scan():
        scores = np.array(members.scores, np.float64)
        finite = np.isfinite(scores)
        unfit = [of_member(member, reason) for member, reason in members.unfit.items()]
        unfit += (of_member(members.players[at], "the score is infinite") for at in np.flatnonzero(~finite))
        report_unfit([Problem(members.key_number, reason) for reason in unfit])
        # A float becomes the shortest digits that give it back. Older servers send 0.1 with seventeen.
        cells = {"player": members.players, "score": _digits(scores)}
        rows = make_rows(np.full(len(scores), members.key_number), cells)
        yield Block(rows.filter(finite), [], members.fraction_read)


def _digits(scores: NDArray[np.float64]) -> pa.Array:
    """Arrow writes a large float with an exponent, which would leave it to the slow path of the checks."""
    whole = (np.abs(scores) < 2**53) & (scores == np.trunc(scores))
    integers = pa.array(np.where(whole, scores, 0).astype(np.int64)).cast(pa.string())
    return integers if whole.all() else pc.if_else(whole, integers, pa.array(scores).cast(pa.string()))
