"""Converts between the public types and their protobuf messages, for clients and servers. Not public API."""

from collections.abc import Iterable
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, Generic, Literal, TypeVar, get_args

from google.protobuf.timestamp_pb2 import Timestamp
from msgspec.structs import asdict

from shardboard import types
from shardboard.errors import InvalidArgumentError, ShardboardError, error_from_code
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


def optional(message: Any, field: str) -> Any:
    return getattr(message, field) if message.HasField(field) else None


def write_score(score: Score) -> str:
    return f"{score:f}" if isinstance(score, Decimal) else str(score)


def read_score(text: str) -> Score:
    return Decimal(text) if "." in text else int(text)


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
    )


def write_result(result: types.SubmitResult) -> pb.SubmitResult:
    return pb.SubmitResult(
        player_id=result.player_id,
        score=None if result.score is None else write_score(result.score),
        duplicate=result.duplicate,
        visible=result.visible,
    )


def write_entries(entries: Iterable[types.Entry]) -> list[pb.Entry]:
    return [
        pb.Entry(
            player_id=e.player_id,
            score=write_score(e.score),
            rank=e.rank,
            subscore=e.subscore,
            time=write_time(e.time),
        )
        for e in entries
    ]


def read_entries(messages: Iterable[pb.Entry]) -> list[types.Entry]:
    return [
        types.Entry(m.player_id, read_score(m.score), m.rank, optional(m, "subscore"), read_time(m, "time"))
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
        **_write_ranked(standing),
    )


def read_standing(message: pb.Standing) -> types.Standing:
    return types.Standing(
        *_read_ranked(message),
        player_id=message.player_id,
        subscore=optional(message, "subscore"),
        time=read_time(message, "time"),
        neighbours=tuple(read_entries(message.neighbours)) or None,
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
    )


def read_page(message: pb.Page) -> types.Page:
    return types.Page(
        entries=tuple(read_entries(message.entries)),
        total=message.total,
        next_cursor=message.next_cursor or None,
        prev_cursor=message.prev_cursor or None,
        exact=message.exact,
    )


def write_progress(progress: types.Progress) -> pb.Progress:
    return pb.Progress(**asdict(progress))


def read_progress(message: pb.Progress) -> types.Progress:
    return types.Progress(job=message.job, done=message.done, total=message.total)


def _write_shard(shard: types.ShardStatus) -> pb.ShardStatus:
    fields = asdict(shard)
    fields["first_score"] = None if shard.first_score is None else write_score(shard.first_score)
    return pb.ShardStatus(**fields)


def _read_shard(message: pb.ShardStatus) -> types.ShardStatus:
    return types.ShardStatus(
        index=message.index,
        node=message.node,
        state=message.state,
        players=message.players,
        lag=message.lag,
        first_score=read_score(message.first_score) if message.HasField("first_score") else None,
        leaders=optional(message, "leaders"),
    )


def write_board_status(status: types.BoardStatus) -> pb.BoardStatus:
    return pb.BoardStatus(
        board=write_board(status.board),
        shards=map(_write_shard, status.shards),
        jobs=map(write_progress, status.jobs),
    )


def read_board_status(message: pb.BoardStatus) -> types.BoardStatus:
    return types.BoardStatus(
        board=read_board(message.board),
        shards=tuple(map(_read_shard, message.shards)),
        jobs=tuple(map(read_progress, message.jobs)),
    )


def write_verification(verification: types.Verification) -> pb.Verification:
    return pb.Verification(**asdict(verification))


def read_verification(m: pb.Verification) -> types.Verification:
    return types.Verification(checked=m.checked, differences=m.differences, examples=tuple(m.examples))


def write_rebalance(rebalance: types.Rebalance) -> pb.RebalanceResult:
    return pb.RebalanceResult(**asdict(rebalance))


def read_rebalance(m: pb.RebalanceResult) -> types.Rebalance:
    return types.Rebalance(before=tuple(m.before), after=tuple(m.after), moved=m.moved, dry_run=m.dry_run)


def write_status(status: types.Status) -> pb.Status:
    nodes = [pb.Node(**asdict(node)) for node in status.nodes]
    return pb.Status(version=status.version, ledger=status.ledger, boards=status.boards, nodes=nodes)


def read_status(message: pb.Status) -> types.Status:
    nodes = tuple(
        types.Node(
            address=node.address,
            role="primary" if node.role == "primary" else "replica",
            reachable=node.reachable,
            version=optional(node, "version"),
            used_memory_bytes=optional(node, "used_memory_bytes"),
        )
        for node in message.nodes
    )
    return types.Status(version=message.version, ledger=message.ledger, boards=message.boards, nodes=nodes)


def write_finding(finding: types.Finding) -> pb.Finding:
    return pb.Finding(**asdict(finding))


def read_finding(m: pb.Finding) -> types.Finding:
    severity: Literal["warning", "error"] = "error" if m.severity == "error" else "warning"
    return types.Finding(check=m.check, severity=severity, message=m.message)
