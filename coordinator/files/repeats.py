"""Finds the players who have more than one value, in rows that are sorted by player."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coordinator.files.rows import Rows, texts
from coordinator.files.summary import MAX_EXAMPLES, ImportSummary, RepeatedPlayer
from shardboard.types import Board

_DIRECTIONS = {"asc": "ascending", "desc": "descending"}


def note_repeated_players(chunks: Iterable[Rows], summary: ImportSummary) -> Iterator[Rows]:
    """Passes the rows on. Two with one `line` are a member that a scan of Redis gave twice, and no repeat."""
    last_row: list[Rows] = []
    last_noted = None
    for chunk in filter(len, chunks):
        rows = pa.concat_batches([*last_row, chunk])
        last_row, earlier, later = [rows[-1:]], rows[:-1], rows[1:]
        again = pc.and_(
            pc.equal(earlier["player"], later["player"]), pc.not_equal(earlier["line"], later["line"])
        )
        earlier, later = earlier.filter(again), later.filter(again)
        players = [player for player in texts(later["player"].unique()) if player != last_noted]
        summary.repeated_players += len(players)
        for player in players[: MAX_EXAMPLES - len(summary.first_repeated)]:
            at = pc.index(later["player"], player).as_py()
            lines = sorted(side["line"][at].as_py() for side in (earlier, later))
            summary.first_repeated.append(RepeatedPlayer(player, lines))
        last_noted = players[-1] if players else last_noted
        yield chunk


def deciding_rows(chunks: Iterable[Rows], board: Board, summary: ImportSummary) -> Iterator[Rows]:
    """Keeps for each player the one row whose score they would end on: the last, or the best."""
    undecided: list[Rows] = []
    for chunk in filter(len, chunks):
        rows = pa.concat_batches([*undecided, chunk])
        changes = pc.not_equal(rows["player"][:-1], rows["player"][1:]).to_numpy(zero_copy_only=False)
        summary.superseded += int(np.count_nonzero(~changes))
        if not changes.all():
            if board.keep == "best":
                rows = _best_first(rows, board).filter(np.append(True, changes))
            else:
                rows = rows.filter(np.append(changes, True))
        undecided = [rows[-1:]]  # The next chunk may have more rows of this player.
        yield rows[:-1]
    yield from undecided


def _best_first(rows: Rows, board: Board) -> Rows:
    columns = {"player": rows["player"], "score": rows["score"].cast(pa.decimal128(38, board.decimals))}
    order = [("player", "ascending"), ("score", _DIRECTIONS[board.order])]
    if board.subscore_order:
        columns["subscore"] = rows["subscore"].cast(pa.int64())
        order.append(("subscore", _DIRECTIONS[board.subscore_order]))
    return rows.take(pc.sort_indices(pa.table(columns), order))
