"""Converts between the public types and their protobuf messages, for clients and servers. Not public API."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, Generic, TypeVar, get_args

from google.protobuf.timestamp_pb2 import Timestamp
from msgspec.structs import asdict

from shardboard import types
from shardboard.errors import InvalidArgumentError, ShardboardError, error_from_code
from shardboard.events import number_text
from shardboard.types import Score
from shardboard.v1 import types_pb2 as pb

SERVICE = "shardboard.v1.Leaderboards"
CODE_TRAILER = "shardboard-code"
"""Marks an error as the coordinator's own answer, and not the connection's or a proxy's."""

Name = TypeVar("Name", bound=str)


class Choices(Generic[Name]):
    """Pairs a Literal's names with an enum's numbers. None goes with 0, the unspecified value."""

    def __init__(self, what: str, literal: Any, enum: Any) -> None:
        self._what = what
        self._numbers = {name: enum.Value(f"{what}_{name}".upper()) for name in get_args(literal)}
        self._names: dict[int, Name] = {number: name for name, number in self._numbers.items()}

    def number(self, name: Name | None) -> Any:
        if name is None:
            return 0
        if not isinstance(name, str) or name not in self._numbers:
            choices = ", ".join(self._numbers)
            raise InvalidArgumentError(f"{self._what} must be one of {choices}, not {name!r:.40}")
        return self._numbers[name]

    def name(self, number: int) -> Name:
        if number not in self._names:
            raise InvalidArgumentError(f"{self._what} {number} is unknown to this version of Shardboard")
        return self._names[number]

    def optional(self, number: int) -> Name | None:
        return self.name(number) if number else None


LAYOUTS = Choices[types.Layout]("layout", types.Layout, pb.Layout)
ORDERS = Choices[types.Order]("order", types.Order, pb.Order)
KEEPS = Choices[types.Keep]("keep", types.Keep, pb.Keep)
TIES = Choices[types.Ties]("ties", types.Ties, pb.Ties)
MODES = Choices[types.Mode]("mode", types.Mode, pb.Mode)
PERIODS = Choices[types.Period]("period", types.Period, pb.Period)
_AMOUNT_BOUNDS = ("min_score", "max_score", "min_delta", "max_delta")


def optional(message: Any, field: str) -> Any:
    return getattr(message, field) if message.HasField(field) else None


def write_score(score: Score) -> str:
    return f"{score:f}" if isinstance(score, Decimal) else str(score)


def read_score(text: str) -> Score:
    return Decimal(text) if "." in text else int(text)


def write_optional_score(score: Score | None) -> str | None:
    return None if score is None else write_score(score)


def read_optional_score(message: Any, field: str) -> Score | None:
    return read_score(getattr(message, field)) if message.HasField(field) else None


def write_time(time: datetime | None) -> Timestamp | None:
    if time is None:
        return None
    stamp = Timestamp()
    stamp.FromDatetime(time)
    return stamp


def read_time(message: Any, field: str) -> datetime | None:
    if not message.HasField(field):
        return None
    stamp: Timestamp = getattr(message, field)
    try:
        return stamp.ToDatetime(UTC)
    except ValueError:
        raise InvalidArgumentError(f"{field} is not a valid timestamp") from None


def write_error(error: ShardboardError) -> pb.Error:
    return pb.Error(code=error.code, message=str(error))


def read_error(message: pb.Error) -> ShardboardError:
    return error_from_code(message.code, message.message)


def write_bounds(bounds: types.Bounds) -> pb.Bounds:
    if not isinstance(bounds, types.Bounds):
        raise TypeError("bounds must be a Bounds")
    fields = asdict(bounds)
    for name in _AMOUNT_BOUNDS:
        if (amount := fields[name]) is not None:
            fields[name] = f"{amount:f}" if isinstance(amount, Decimal) else number_text(amount, name)
    return pb.Bounds(**fields)


def read_bounds(message: Any, number: Callable[[str], types.Number] = str) -> types.Bounds:
    amounts = {name: number(getattr(message, name)) for name in _AMOUNT_BOUNDS if message.HasField(name)}
    return types.Bounds(events_per_minute=optional(message, "events_per_minute"), **amounts)


def write_profile(profile: types.Profile) -> pb.Profile:
    return pb.Profile(**asdict(profile))


def read_profile(message: pb.Profile) -> types.Profile:
    return types.Profile(**{field.name: text for field, text in message.ListFields()})


def _profile_of(message: pb.Entry | pb.Standing) -> types.Profile | None:
    return read_profile(message.profile) if message.HasField("profile") else None


def write_board(board: types.Board) -> pb.Board:
    return pb.Board(
        name=board.name,
        layout=LAYOUTS.number(board.layout),
        shards=board.shards,
        order=ORDERS.number(board.order),
        keep=KEEPS.number(board.keep),
        ties=TIES.number(board.ties),
        decimals=board.decimals,
        max_score=write_score(board.max_score),
        exact_top=board.exact_top,
        players=board.players,
        subscore_order=ORDERS.number(board.subscore_order),
        max_subscore=board.max_subscore,
        epoch=write_time(board.epoch),
        max_time=write_time(board.max_time),
        windows=map(PERIODS.number, board.windows),
        timezone=board.timezone,
        grace_s=board.grace_s,
        rolling_days=board.rolling_days,
        season=board.season,
        bounds=write_bounds(board.bounds),
    )


def read_board(message: pb.Board) -> types.Board:
    return types.Board(
        name=message.name,
        layout=LAYOUTS.name(message.layout),
        shards=message.shards,
        order=ORDERS.name(message.order),
        keep=KEEPS.name(message.keep),
        ties=TIES.name(message.ties),
        decimals=message.decimals,
        max_score=read_score(message.max_score),
        exact_top=message.exact_top,
        players=message.players,
        subscore_order=ORDERS.optional(message.subscore_order),
        max_subscore=optional(message, "max_subscore"),
        epoch=read_time(message, "epoch"),
        max_time=read_time(message, "max_time"),
        windows=tuple(map(PERIODS.name, message.windows)),
        timezone=message.timezone,
        grace_s=message.grace_s,
        rolling_days=optional(message, "rolling_days"),
        season=optional(message, "season"),
        bounds=read_bounds(message.bounds, read_score),
    )


def write_result(result: types.SubmitResult) -> pb.SubmitResult:
    return pb.SubmitResult(
        player_id=result.player_id,
        score=write_optional_score(result.score),
        duplicate=result.duplicate,
        visible=result.visible,
        missed=result.missed,
        banned=result.banned,
    )


def write_entries(entries: Iterable[types.Entry]) -> list[pb.Entry]:
    return [
        pb.Entry(
            player_id=e.player_id,
            score=write_score(e.score),
            rank=e.rank,
            subscore=e.subscore,
            time=write_time(e.time),
            profile=None if e.profile is None else write_profile(e.profile),
        )
        for e in entries
    ]


def read_entries(messages: Iterable[pb.Entry]) -> list[types.Entry]:
    return [
        types.Entry(
            m.player_id,
            read_score(m.score),
            m.rank,
            optional(m, "subscore"),
            read_time(m, "time"),
            _profile_of(m),
        )
        for m in messages
    ]


def _write_ranked(ranked: types.Standing | types.ScoreStanding) -> dict[str, Any]:
    return {
        "score": write_score(ranked.score),
        "rank": ranked.rank,
        "total": ranked.total,
        "exact": ranked.exact,
        "rank_low": ranked.rank_low,
        "rank_high": ranked.rank_high,
        "top_percent": ranked.top_percent,
        "label": ranked.label,
    }


def _read_ranked(m: pb.Standing | pb.ScoreStanding) -> tuple[Score, int, int, bool, int, int]:
    return read_score(m.score), m.rank, m.total, m.exact, m.rank_low, m.rank_high


def write_standing(standing: types.Standing) -> pb.Standing:
    return pb.Standing(
        player_id=standing.player_id,
        subscore=standing.subscore,
        time=write_time(standing.time),
        neighbours=write_entries(standing.neighbours) if standing.neighbours else None,
        profile=None if standing.profile is None else write_profile(standing.profile),
        **_write_ranked(standing),
    )


def read_standing(message: pb.Standing) -> types.Standing:
    return types.Standing(
        *_read_ranked(message),
        player_id=message.player_id,
        subscore=optional(message, "subscore"),
        time=read_time(message, "time"),
        neighbours=tuple(read_entries(message.neighbours)) or None,
        profile=_profile_of(message),
    )


def write_score_standing(standing: types.ScoreStanding) -> pb.ScoreStanding:
    return pb.ScoreStanding(**_write_ranked(standing))


def read_score_standing(message: pb.ScoreStanding) -> types.ScoreStanding:
    return types.ScoreStanding(*_read_ranked(message))


def write_page(page: types.Page) -> pb.Page:
    return pb.Page(
        entries=write_entries(page.entries),
        total=page.total,
        next_cursor=page.next_cursor or "",
        prev_cursor=page.prev_cursor or "",
        exact=page.exact,
        window=page.window or "",
    )


def read_page(message: pb.Page) -> types.Page:
    return types.Page(
        entries=tuple(read_entries(message.entries)),
        total=message.total,
        next_cursor=message.next_cursor or None,
        prev_cursor=message.prev_cursor or None,
        exact=message.exact,
        window=message.window or None,
    )
