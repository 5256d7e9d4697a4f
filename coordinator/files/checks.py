"""Checks each row against the board's rules, so that a bad one is found before anything is written."""

import numpy as np

from coordinator.files.ids import IdCells
from coordinator.files.number_cells import NumberCells
from coordinator.files.options import ImportOptions
from coordinator.files.rows import Block, Problem, Role, Source, make_rows
from coordinator.files.text_cells import ProfileCells, SegmentCells
from coordinator.files.time_cells import TimeCells
from shardboard.types import Board


class RowChecks:
    def __init__(self, board: Board, source: Source, options: ImportOptions) -> None:
        self._players = IdCells("player", source, options)
        self._segments = SegmentCells(source, options) if options.segments else None
        bounds = board.bounds
        self._columns: dict[Role, IdCells | NumberCells | TimeCells | ProfileCells] = {
            "player": self._players,
            "score": NumberCells(
                "score",
                source,
                options,
                decimals=board.decimals,
                low=-board.max_score,
                high=board.max_score,
                bounds=(bounds.min_delta, bounds.max_delta)
                if options.add
                else (bounds.min_score, bounds.max_score),
            ),
            **{field: ProfileCells(field, source, options) for field in options.profile},
        }
        if "event" in source.columns:
            self._columns["event"] = IdCells("event", source, options)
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
        lines = block.rows["line"]
        columns = {role: cells.check(block.rows[role], reasons) for role, cells in self._columns.items()}
        if self._segments:
            columns["segment"] = self._segments.check(block.rows, reasons)
        if block.fraction_read >= 1:
            self._players.check_last_row(columns["player"], reasons)
        rows = make_rows(lines, columns)
        problems = [Problem(lines[at].as_py(), reason) for at, reason in reasons.items()]
        if reasons:
            keep = np.ones(len(rows), bool)
            keep[list(reasons)] = False
            rows = rows.filter(keep)
        return Block(rows, sorted(problems + block.problems), block.fraction_read)
