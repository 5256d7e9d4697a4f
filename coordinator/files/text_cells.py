"""Checks the columns of segments, profile fields and metadata. An empty cell names nothing."""

from collections.abc import Callable
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from coordinator.files.cells import rewrite
from coordinator.files.header import segment_role
from coordinator.files.ids import SPACES, looks_reformatted, unescape
from coordinator.files.options import ImportOptions
from coordinator.files.rows import Role, Rows, Source, positions, shown
from shardboard.events import check_text
from shardboard.limits import MAX_PROFILE_BYTES, MAX_SEGMENT_VALUE_BYTES
from shardboard.metadata import compact_metadata
from shardboard.segments import segments_text


class ProfileCells:
    def __init__(self, field: Role, source: Source, options: ImportOptions) -> None:
        self._field = field
        self._clean = _cleaner(source, options)

    def check(self, cells: pa.Array, reasons: dict[int, str]) -> pa.Array:
        cells = self._clean(cells)
        return rewrite(cells, _fits(cells, MAX_PROFILE_BYTES[self._field]), self._read, reasons)

    def _read(self, cell: str) -> str:
        check_text(cell, f"{self._field} {shown(cell)}", 0, MAX_PROFILE_BYTES[self._field])
        return cell


class MetadataCells:
    def check(self, cells: pa.Array, reasons: dict[int, str]) -> pa.Array:
        return rewrite(cells, pc.equal(cells, ""), compact_metadata, reasons)


class SegmentCells:
    """Joins a row's segment columns into the key=value lines that an event takes."""

    def __init__(self, source: Source, options: ImportOptions) -> None:
        self._keys = list(options.segments)
        self._from_spreadsheet = source.from_spreadsheet and not options.verbatim_ids
        self._clean = _cleaner(source, options)

    def check(self, rows: Rows, reasons: dict[int, str]) -> pa.Array:
        lines = []
        for key in self._keys:
            values = self._clean(rows[segment_role(key)])
            for at in positions(looks_reformatted(values)) if self._from_spreadsheet else ():
                reasons.setdefault(
                    at,
                    f"segment {key} {shown(values[at].as_py())} looks like a name that was reformatted as a "
                    "number: save the column as text, or pass --verbatim-ids if it is right",
                )
            values = rewrite(values, _fits(values, MAX_SEGMENT_VALUE_BYTES), partial(_value, key), reasons)
            line = pc.binary_join_element_wise(f"{key}=", values, "\n", "")
            lines.append(pc.if_else(pc.equal(values, ""), "", line))
        return pc.utf8_rtrim(pc.binary_join_element_wise(*lines, ""), "\n")


def _value(key: str, cell: str) -> str:
    segments_text({key: cell})
    return cell


def _fits(cells: pa.Array, most_bytes: int) -> pa.Array:
    plain = pc.invert(pc.match_substring_regex(cells, r"[\x00-\x1f]"))
    return pc.and_(plain, pc.less_equal(pc.binary_length(cells), most_bytes))


def _cleaner(source: Source, options: ImportOptions) -> Callable[[pa.Array], pa.Array]:
    """Trims or unescapes spreadsheet cells, so that a stray space does not start a segment of its own."""
    if not source.from_spreadsheet or options.verbatim_ids:
        return lambda cells: cells
    return unescape if source.exported else partial(pc.utf8_trim, characters=SPACES)
