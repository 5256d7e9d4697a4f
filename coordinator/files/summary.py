"""What became of an import's rows."""

import re
from collections.abc import Sequence
from functools import lru_cache

from msgspec import Struct

from coordinator.files.rows import Problem, Unit

MAX_LISTED_PROBLEMS = 1000
MAX_EXAMPLES = 5
_MAX_KINDS = 100
# The parts of a reason that quote a row: text in quotes, numbers, and the word in the advice about --map.
_PARTICULARS = re.compile(
    r"""(?<!\w)b?(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|[+-]?\.?\d[\w.,+-]*|--map .*"""
)


class Reason(Struct):
    """Bad rows whose reasons differ only in what they quote. Each example quotes something else."""

    count: int
    examples: list[Problem]


class RepeatedPlayer(Struct):
    player_id: str
    lines: list[int]
    """Two of the player's."""


class ImportSummary(Struct, kw_only=True):
    """The lists are cut short; the counts are not."""

    applied: int = 0
    repeats: int = 0
    skipped: int = 0
    refused: int = 0
    omitted: int = 0
    """Rows that `--map` left out."""
    present: int = 0
    """Rows that `--if-absent` left out, because their players had a score."""
    superseded: int = 0
    """Rows that were not sent, because another row of the same player decides the score."""
    missed: int = 0
    """Rows that count for all-time, but not in some window that had closed."""
    banned: int = 0
    """Rows that count, but whose players show nowhere."""
    held: int = 0
    """Rows that count, but whose players are hidden for review."""
    untimed: int = 0
    """Rows that count in the current windows, because the file has no times."""
    profiles: int = 0
    """Profiles that changed."""
    unescaped_ids: int = 0
    repeated_players: int = 0
    """Players who have more than one value."""
    first_repeated: list[RepeatedPlayer] = []
    skipped_rows: list[Problem] = []
    refused_rows: list[Problem] = []
    skipped_reasons: list[Reason] = []
    refused_reasons: list[Reason] = []
    unit: Unit = "line"
    keys: Sequence[str] = ()
    """The Redis keys that `line` counts, if that is the `unit`."""

    def place(self, line: int) -> str:
        return f"key {self.keys[line - 1]!r}" if self.keys else f"{self.unit} {line}"

    def describe(self, problem: Problem) -> str:
        return f"{self.place(problem.line)}: {problem.reason}"

    def skip(self, problems: list[Problem]) -> None:
        self.skipped += len(problems)
        _record(problems, self.skipped_rows, self.skipped_reasons)

    def refuse(self, problems: list[Problem]) -> None:
        self.refused += len(problems)
        _record(problems, self.refused_rows, self.refused_reasons)


def _record(problems: list[Problem], rows: list[Problem], reasons: list[Reason]) -> None:
    if not problems:
        return
    rows[:] = sorted(rows + problems)[:MAX_LISTED_PROBLEMS]
    kinds = {_kind(reason.examples[0].reason): reason for reason in reasons}
    for problem in problems:
        kind = _kind(problem.reason)
        if kind not in kinds:
            if len(kinds) == _MAX_KINDS:
                continue
            reasons.append(kinds.setdefault(kind, Reason(0, [])))
        group = kinds[kind]
        group.count += 1
        if len(group.examples) < MAX_EXAMPLES and all(problem.reason != e.reason for e in group.examples):
            group.examples.append(problem)


@lru_cache(1024)
def _kind(reason: str) -> str:
    return _PARTICULARS.sub("", reason)
