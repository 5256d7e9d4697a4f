"""Finds rows that reuse a player's event id for something else, which the ledger would refuse."""

from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import reduce
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coordinator.files.rows import Problem, Rows, shown
from coordinator.files.sorter import Sorter
from coordinator.model.numbers import parse_time, unix_seconds

_PAYLOAD: dict[str, Callable[[str], object]] = {
    "score": Decimal,
    "time": lambda text: unix_seconds(parse_time(text)),
    "subscore": lambda text: text and int(text),
    "segment": str,  # The ledger would take the row for a repeat, and silently drop its segment.
}


class Conflicts:
    def __init__(self, spill: IO[bytes], unit: str) -> None:
        self._sorter = Sorter("key", spill)
        self._unit = unit
        self._last_line = 0
        self._refused = np.zeros(0, np.uint8)  # It has one bit for each line.

    def add(self, rows: Rows) -> None:
        if len(rows):
            self._last_line = rows["line"][-1].as_py()
            key = pc.binary_join_element_wise(rows["player"], rows["event"], "\0")
            self._sorter.add(rows.drop_columns(["player", "event"]).append_column("key", key))

    def find(self) -> Iterator[list[Problem]]:
        """Yields, in batches, the rows that differ from the first row with the same player and event id."""
        self._refused = np.zeros(self._last_line // 8 + 1, np.uint8)
        open_group: list[Rows] = []
        for chunk in self._sorter.sorted():
            rows = pa.concat_batches([*open_group, chunk])
            keys = rows["key"]
            starts = np.append(True, pc.not_equal(keys[1:], keys[:-1]).to_numpy(zero_copy_only=False))
            firsts = np.maximum.accumulate(np.where(starts, np.arange(len(rows)), 0))
            open_group = [rows.slice(firsts[-1], 1)]
            yield self._compare(rows.filter(~starts), rows.take(firsts[~starts]))

    def without_conflicts(self, rows: Rows) -> Rows:
        lines = rows["line"].to_numpy()
        return rows.filter(self._refused[lines >> 3] >> (lines & 7) & 1 == 0)

    def _compare(self, repeats: Rows, firsts: Rows) -> list[Problem]:
        roles = [role for role in _PAYLOAD if role in repeats.schema.names]
        respelled = reduce(pc.or_, (pc.not_equal(repeats[role], firsts[role]) for role in roles))
        problems = []
        pairs = zip(repeats.filter(respelled).to_pylist(), firsts.filter(respelled).to_pylist(), strict=True)
        for row, first in pairs:
            if differing := [r for r in roles if _PAYLOAD[r](row[r]) != _PAYLOAD[r](first[r])]:
                player, event = map(shown, row["key"].split("\0"))
                earlier = f"on {self._unit} {first['line']} with another {differing[0]}"
                problems.append(Problem(row["line"], f"player {player} already has event {event} {earlier}"))
                self._refused[row["line"] >> 3] |= 1 << (row["line"] & 7)
        return sorted(problems)
