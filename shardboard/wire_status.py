"""Converts the state of jobs, shards and nodes to and from protobuf. Not public API."""

from typing import Literal

from msgspec.structs import asdict

from shardboard import types
from shardboard.v1 import types_pb2 as pb
from shardboard.wire import optional, read_board, read_optional_score, write_board, write_optional_score


def write_progress(progress: types.Progress) -> pb.Progress:
    return pb.Progress(**asdict(progress))


def read_progress(message: pb.Progress) -> types.Progress:
    return types.Progress(job=message.job, done=message.done, total=message.total)


def _write_shard(shard: types.ShardStatus) -> pb.ShardStatus:
    fields = asdict(shard)
    fields["first_score"] = write_optional_score(shard.first_score)
    return pb.ShardStatus(**fields)


def _read_shard(message: pb.ShardStatus) -> types.ShardStatus:
    return types.ShardStatus(
        index=message.index,
        node=message.node,
        state=message.state,
        players=message.players,
        lag=message.lag,
        first_score=read_optional_score(message, "first_score"),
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
