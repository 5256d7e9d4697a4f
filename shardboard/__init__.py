"""Shardboard's Python API: the clients, and the types and errors they use."""

from shardboard.blocking import Client
from shardboard.client import AsyncClient
from shardboard.errors import (
    AlreadyExistsError,
    DeadlineExceededError,
    FailedPreconditionError,
    InvalidArgumentError,
    NotFoundError,
    OutOfRangeError,
    ResourceExhaustedError,
    ShardboardError,
    UnavailableError,
)
from shardboard.types import (
    Board,
    BoardStatus,
    Entry,
    Event,
    Node,
    Page,
    Progress,
    Rebalance,
    ScoreStanding,
    ShardStatus,
    Standing,
    Status,
    SubmitResult,
    Verification,
)

__all__ = [
    "AlreadyExistsError",
    "AsyncClient",
    "Board",
    "BoardStatus",
    "Client",
    "DeadlineExceededError",
    "Entry",
    "Event",
    "FailedPreconditionError",
    "InvalidArgumentError",
    "Node",
    "NotFoundError",
    "OutOfRangeError",
    "Page",
    "Progress",
    "Rebalance",
    "ResourceExhaustedError",
    "ScoreStanding",
    "ShardStatus",
    "ShardboardError",
    "Standing",
    "Status",
    "SubmitResult",
    "UnavailableError",
    "Verification",
]
