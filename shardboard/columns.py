"""Batches as parallel lists, the form they take from client to shard. Not public API.

Python pays per object, so a batch stays in columns until a caller asks for rows.
"""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import repeat
from typing import NamedTuple, cast

from msgspec import Struct
from msgspec.structs import replace

from shardboard.errors import ShardboardError
from shardboard.types import Score, Standing, SubmitResult

UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def scores_from_units(units: Iterable[int], decimals: int) -> list[Score]:
    """Scores travel as integers scaled by 10**decimals."""
    if not decimals:
        return list(units)
    # Built from text, because arithmetic would round to the caller's decimal context.
    return [Decimal(f"{unit}e-{decimals}") for unit in units]


def time_from_unix(seconds: int) -> datetime:
    return UNIX_EPOCH + timedelta(seconds=seconds)


def time_from_unix_ms(milliseconds: int) -> datetime:
    return UNIX_EPOCH + timedelta(milliseconds=milliseconds)


class View(NamedTuple):
    """Which of a board's standings a read is for, as the caller named it."""

    window: str | None = None
    segment: str | None = None


ALL_TIME = View()


class BatchFlags(NamedTuple):
    """How all the events of a batch are to count. `submit_many` describes each."""

    backfill: bool = False
    if_absent: bool = False
    lagged: bool = False


LIVE = BatchFlags()


class EventColumns(Struct, kw_only=True):
    """Events as unchecked text. The columns from `event_ids` on may be empty, and "" is an absent value."""

    player_ids: list[str]
    amounts: list[str]
    is_delta: list[bool]
    event_ids: list[str] = []
    times: list[str] = []
    """RFC 3339."""
    subscores: list[str] = []
    segments: list[str] = []
    """Each is key=value pairs, one to a line."""
    versions: list[str] = []
    metadata: list[str] = []
    """Each is a JSON object."""
    standing: list[bool] = []
    """Whether each result is to have the previous score and the new standing."""
    backfill: bool = False
    if_absent: bool = False
    lagged: bool = False


class StandingColumns(Struct, kw_only=True):
    """One standing for each id asked for. `absent` and `errors` hold positions in the batch."""

    decimals: int
    total: int
    score_units: list[int]
    ranks: list[int]
    exact: list[bool]
    rank_lows: list[int]
    rank_highs: list[int]
    subscores: list[int] = []
    """Empty unless the board's ties are `subscore`."""
    unix_times: list[int] = []
    """Empty unless the board's ties are `earliest`."""
    unix_times_ms: list[int] = []
    """The same times, if the board's `tie_resolution` is `ms`."""
    absent: list[int] = []
    errors: dict[int, ShardboardError] = {}

    def rows(self, player_ids: list[str]) -> list[Standing | ShardboardError | None]:
        times = map(time_from_unix_ms, self.unix_times_ms) if self.unix_times_ms else None
        rows: list[Standing | ShardboardError | None] = list(
            map(
                Standing,
                scores_from_units(self.score_units, self.decimals),
                self.ranks,
                repeat(self.total),
                self.exact,
                self.rank_lows,
                self.rank_highs,
                player_ids,
                self.subscores or repeat(None),
                times or (map(time_from_unix, self.unix_times) if self.unix_times else repeat(None)),
            )
        )
        for at in self.absent:
            rows[at] = None
        for at, error in self.errors.items():
            rows[at] = error
        return rows


class ResultColumns(Struct, kw_only=True):
    """What became of each event. The sparse fields hold positions in the batch."""

    decimals: int
    score_units: list[int]
    visible: bool
    duplicates: list[int] = []
    scoreless: list[int] = []
    banned: list[int] = []
    held: list[int] = []
    stale: list[int] = []
    skipped: list[int] = []
    """The values that `if_absent` left out."""
    missed: dict[int, tuple[str, ...]] = {}
    errors: dict[int, ShardboardError] = {}
    previous_units: dict[int, int] = {}
    ranked: list[int] = []
    """The events that `standings` has a row for. Both are added last, to the result of a whole batch."""
    standings: StandingColumns | None = None

    def share_decimals(self, other: "ResultColumns") -> None:
        """The board's `decimals` may have changed between two parts of a batch."""
        for part in self, other:
            if (scale := 10 ** (max(self.decimals, other.decimals) - part.decimals)) > 1:
                part.score_units = [units * scale for units in part.score_units]
                part.previous_units = {at: units * scale for at, units in part.previous_units.items()}
        self.decimals = other.decimals = max(self.decimals, other.decimals)

    def extend(self, later: "ResultColumns") -> None:
        self.share_decimals(later)
        shift = len(self.score_units)
        self.score_units = self.score_units + later.score_units
        self.visible &= later.visible
        self.duplicates += (at + shift for at in later.duplicates)
        self.scoreless += (at + shift for at in later.scoreless)
        self.banned += (at + shift for at in later.banned)
        self.held += (at + shift for at in later.held)
        self.stale += (at + shift for at in later.stale)
        self.skipped += (at + shift for at in later.skipped)
        self.missed |= {at + shift: windows for at, windows in later.missed.items()}
        self.errors |= {at + shift: error for at, error in later.errors.items()}
        self.previous_units |= {at + shift: units for at, units in later.previous_units.items()}

    def rows(self, player_ids: list[str]) -> list[SubmitResult | ShardboardError]:
        scores = scores_from_units(self.score_units, self.decimals)
        rows: list[SubmitResult | ShardboardError]
        rows = list(map(SubmitResult, player_ids, scores, repeat(False), repeat(self.visible)))
        for at in self.duplicates:
            rows[at] = SubmitResult(player_ids[at], scores[at], True, self.visible)
        for at in self.scoreless:
            rows[at] = replace(cast(SubmitResult, rows[at]), score=None)
        for at in self.banned:
            rows[at] = replace(cast(SubmitResult, rows[at]), visible=False, banned=True)
        for at in self.held:
            rows[at] = replace(cast(SubmitResult, rows[at]), visible=False, held=True)
        for at in self.stale:
            rows[at] = replace(cast(SubmitResult, rows[at]), stale=True)
        for at in self.skipped:
            rows[at] = replace(cast(SubmitResult, rows[at]), skipped=True)
        for at, windows in self.missed.items():
            rows[at] = replace(cast(SubmitResult, rows[at]), missed=windows)
        if previous := self.previous_units:
            for at, score in zip(previous, scores_from_units(previous.values(), self.decimals), strict=True):
                rows[at] = replace(cast(SubmitResult, rows[at]), previous_score=score)
        if self.standings:
            standings = self.standings.rows([player_ids[at] for at in self.ranked])
            for at, standing in zip(self.ranked, standings, strict=True):
                if isinstance(standing, Standing):
                    rows[at] = replace(cast(SubmitResult, rows[at]), standing=standing)
        for at, error in self.errors.items():
            rows[at] = error
        return rows
