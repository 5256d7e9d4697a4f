"""Checks scores, which may also be durations, amounts of money, or words that `--map` explains."""

import shlex

import pyarrow as pa
import pyarrow.compute as pc

from coordinator.files.amounts import Amounts
from coordinator.files.durations import Durations
from coordinator.files.number_cells import NumberCells
from coordinator.files.options import ImportOptions
from coordinator.files.rows import Rows, Source, positions, shown
from coordinator.model.numbers import is_number, parse_units, rounded_units
from shardboard.errors import InvalidArgumentError, ShardboardError
from shardboard.types import Board

# Three decimals are left to the slow path, which knows when 1.500 is ambiguous.
_LONG_FRACTION = r"^-?[0-9]{1,16}\.([0-9]{1,2}|[0-9]{4,20})$"


def score_units(text: str, decimals: int, *, round: bool) -> int:
    """`text` must be a number."""
    if round:
        return rounded_units(text, decimals)
    try:
        return parse_units(text, decimals)
    except InvalidArgumentError as error:
        raise InvalidArgumentError(f"{error}: pass --round, or use a board with more decimals") from None


class ScoreCells(NumberCells):
    def __init__(self, board: Board, source: Source, options: ImportOptions) -> None:
        bounds = board.bounds
        super().__init__(
            "score",
            source,
            options,
            decimals=board.decimals,
            low=-board.max_score,
            high=board.max_score,
            bounds=(bounds.min_delta, bounds.max_delta)
            if options.add
            else (bounds.min_score, bounds.max_score),
        )
        self._round = options.round
        self._durations = Durations(options.duration)
        self._amounts = Amounts()
        self._words = _folded(pa.array(list(options.mapping), pa.string()))
        if len(self._words.unique()) < len(self._words):
            raise InvalidArgumentError("--map names a text twice, and case makes no difference")
        meanings = [self._meaning(word, score, options) for word, score in options.mapping.items()]
        self._meanings = pa.array(meanings, pa.string())
        self._omitted_words = self._words.filter(self._meanings.is_null())

    def without_omitted(self, rows: Rows) -> Rows:
        if not len(self._omitted_words):
            return rows
        return rows.filter(pc.invert(pc.is_in(_folded(rows["score"]), self._omitted_words)))

    def check(self, cells: pa.Array, reasons: dict[int, str]) -> pa.Array:
        if not len(self._words):
            return super().check(cells, reasons)
        mapped = self._meanings.take(pc.index_in(_folded(cells), self._words))
        unmapped = mapped.is_null()
        places, found = positions(unmapped), dict[int, str]()
        scores = super().check(cells.filter(unmapped), found)
        for at, reason in found.items():
            reasons.setdefault(places[at], reason)
        return pc.replace_with_mask(mapped, unmapped, scores)

    def finish(self) -> None:
        self._durations.finish()

    def _meaning(self, word: str, score: str | None, options: ImportOptions) -> str | None:
        if score is None:
            return None
        durations = Durations(options.duration)
        try:
            number = durations.seconds(score) or score
            durations.finish()
            if not is_number(number):
                raise InvalidArgumentError(f"{shown(score)} is neither a number nor `skip`")
            return self._checked(number)
        except ShardboardError as error:
            raise InvalidArgumentError(f"--map {shown(word)}: {error}") from None

    def _plain_numbers(self, cells: pa.Array) -> tuple[pa.Array, pa.Array]:
        numbers, plain = super()._plain_numbers(cells)
        if not (self._round and plain.false_count) or self._mark == ",":
            return numbers, plain
        long = pc.match_substring_regex(cells, _LONG_FRACTION)
        exact = pc.if_else(long, cells, "0").cast(pa.decimal128(38, 20))
        rounded = pc.round(exact, self._decimals, "half_towards_infinity").cast(
            pa.decimal128(38, self._decimals)
        )
        return pc.if_else(long, rounded.cast(pa.string()), numbers), pc.or_(plain, long)

    def _as_decimal(self, text: str) -> str:
        if seconds := self._durations.seconds(text):
            return seconds
        amount = self._amounts.number(text)
        number = self._delocalise(amount) if amount else super()._as_decimal(text)
        if is_number(number):
            return number
        reason = f"score {shown(text)} is not a finite decimal number"
        if any(map(str.isalpha, text)) or not any(map(str.isdigit, text)):
            word = shlex.quote(text) if len(text) <= 40 else "TEXT"
            reason += f": pass --map {word}=SCORE to say what it stands for, or =skip to leave its rows out"
        raise InvalidArgumentError(reason)

    def _units(self, text: str) -> int:
        return score_units(text, self._decimals, round=self._round)


def _folded(cells: pa.Array) -> pa.Array:
    return pc.utf8_lower(pc.utf8_trim_whitespace(cells))
