"""Checks each row against the board's rules, so that a bad one is found before anything is written."""

import numpy as np

from coordinator.files.ids import IdCells
from coordinator.files.number_cells import NumberCells
from coordinator.files.options import ImportOptions
from coordinator.files.rows import Block, Problem, Role, Source, make_rows, of_member
from coordinator.files.score_cells import ScoreCells
from coordinator.files.text_cells import MetadataCells, ProfileCells, SegmentCells
from coordinator.files.time_cells import TimeCells
from shardboard.types import Board


class RowChecks:
    def __init__(self, board: Board, source: Source, options: ImportOptions) -> None:
        self._players = IdCells("player", source, options)
        self._segments = SegmentCells(source, options) if options.segments else None
        self._scores = ScoreCells(board, source, options)
        self._names_members = source.unit == "key"
        self.omitted = 0
        """How many rows `--map` has left out."""
        self._columns: dict[Role, IdCells | NumberCells | TimeCells | ProfileCells | MetadataCells] = {
            "player": self._players,
            "score": self._scores,
            **{field: ProfileCells(field, source, options) for field in options.profile},
        }
        if "event" in source.columns:
            self._columns["event"] = IdCells("event", source, options)
        if "metadata" in source.columns:
            self._columns["metadata"] = MetadataCells()
        if "time" in source.columns:
            self._columns["time"] = TimeCells(board, options)
        if "subscore" in source.columns:
            self._columns["subscore"] = NumberCells(
                "subscore",
                source,
                options,
                decimals=0,
                low=0,
                high=board.max_subscore or 0,
                optional=options.add,
            )

    @property
    def unescaped_ids(self) -> int:
        return self._players.unescaped

    def check(self, block: Block) -> Block:
        """The good rows, in the forms that the coordinator reads, and every problem in line order."""
        reasons: dict[int, str] = {}
        given = self._scores.without_omitted(block.rows)
        self.omitted += len(block.rows) - len(given)
        lines = given["line"]
        columns = {role: cells.check(given[role], reasons) for role, cells in self._columns.items()}
        if self._segments:
            columns["segment"] = self._segments.check(given, reasons)
        if block.fraction_read >= 1:
            self._players.check_last_row(columns["player"], reasons)
        rows = make_rows(lines, columns)
        if self._names_members:
            reasons = {at: of_member(given["player"][at].as_py(), reason) for at, reason in reasons.items()}
        problems = [Problem(lines[at].as_py(), reason) for at, reason in reasons.items()]
        if reasons:
            keep = np.ones(len(rows), bool)
            keep[list(reasons)] = False
            rows = rows.filter(keep)
        return Block(rows, sorted(problems + block.problems), block.fraction_read)

    def finish(self) -> None:
        """Raises for what only a whole column can show."""
        self._scores.finish()
