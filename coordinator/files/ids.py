"""Protects ids from a spreadsheet's reformatting: export escapes them, and import spots the damage."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from coordinator.files.options import ImportOptions
from coordinator.files.rows import Role, Source, positions, shown
from shardboard.errors import InvalidArgumentError
from shardboard.events import check_id
from shardboard.limits import MAX_ID_BYTES

SPACES = " \t\r\n\xa0"
_PADDED = f"[{SPACES}].*|.*[{SPACES}]"
# A spreadsheet that takes an id for a number leaves text such as 1.2E+11, 1234.0 or 1,234,567.
_MANGLED = (
    r"[0-9](?:[.,][0-9]+)?[Ee]\+[0-9]+|[0-9]+[.,]0+"
    "|[1-9][0-9]{0,2}(?:[,.' \xa0\u202f\u2019][0-9]{3})+(?:[.,]0+)?"
)
_FORMULA = r"[=+\-@].*"
# Export puts an apostrophe before these ids. Files already written depend on it, so it cannot change.
_GUARDED = f"'*(?:{_FORMULA}|{_PADDED}|{_MANGLED})"
_SUM_LABEL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)


def escape(ids: pa.Array) -> pa.Array:
    return pc.if_else(_match(ids, _GUARDED), pc.binary_join_element_wise("'", ids, ""), ids)


def unescape(cells: pa.Array) -> pa.Array:
    return pc.if_else(_match(cells, f"'{_GUARDED}"), pc.utf8_slice_codeunits(cells, 1), cells)


def looks_reformatted(cells: pa.Array) -> pa.Array:
    return _match(cells, _MANGLED)


class IdCells:
    """Checks a column of player or event ids."""

    def __init__(self, role: Role, source: Source, options: ImportOptions) -> None:
        self._what = f"{role} id"
        self._trim = options.trim_ids
        self._from_spreadsheet = source.from_spreadsheet and not options.verbatim_ids
        self._escaped = self._from_spreadsheet and source.exported and source.columns[role] == "player_id"
        self.unescaped = 0

    def check(self, cells: pa.Array, reasons: dict[int, str]) -> pa.Array:
        escaped = _match(cells, f"'{_GUARDED}") if self._escaped else pa.repeat(False, len(cells))
        self.unescaped += escaped.true_count
        ids = pc.if_else(escaped, pc.utf8_slice_codeunits(cells, 1), cells) if escaped.true_count else cells
        if self._trim:
            ids = pc.utf8_trim(ids, SPACES)
        doubtful = _match(ids, rf".*\x00.*|{_PADDED}|{_MANGLED}" if self._from_spreadsheet else r".*\x00.*")
        if escaped.true_count:
            doubtful = pc.if_else(escaped, pc.match_substring(ids, "\0"), doubtful)
        sizes = pc.binary_length(ids)
        for at in positions(pc.or_(doubtful, pc.or_(pc.equal(sizes, 0), pc.greater(sizes, MAX_ID_BYTES)))):
            reasons.setdefault(at, self._reason(ids[at].as_py()))
        return ids

    def check_last_row(self, ids: pa.Array, reasons: dict[int, str]) -> None:
        """A row of sums under the table would otherwise top the board."""
        if (
            self._from_spreadsheet
            and not self._escaped
            and len(ids)
            and _SUM_LABEL.fullmatch(label := ids[-1].as_py())
        ):
            reasons[len(ids) - 1] = (
                f"{label!r} looks like a row of sums: remove it, or pass --verbatim-ids if it is a player"
            )

    def _reason(self, cell: str) -> str:
        if not cell:
            return f"the {self._what} is empty"
        try:
            check_id(cell, f"{self._what} {shown(cell)}")
        except InvalidArgumentError as error:
            return str(error)
        if re.fullmatch(_MANGLED, cell):
            return (
                f"{self._what} {shown(cell)} looks like an id that was reformatted as a number: "
                "save the column as text, or pass --verbatim-ids if it is right"
            )
        return f"{self._what} {shown(cell)} has spaces around it: pass --trim-ids or --verbatim-ids"


def _match(cells: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(cells, f"(?s)^(?:{pattern})$")
