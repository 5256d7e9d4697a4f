"""Converts between the contest types and their protobuf messages. Not public API.

A type and its message have the same fields, so one pair of functions serves them all.
"""

from datetime import datetime
from typing import Any, TypeVar

import msgspec
import numpy as np
from google.protobuf.message import Message
from google.protobuf.timestamp_pb2 import Timestamp

from shardboard.contests.columns import INT64, Ints, TeamArrays, team_arrays
from shardboard.contests.types import TeamColumns
from shardboard.errors import InvalidArgumentError
from shardboard.v1 import contests_pb2 as pb
from shardboard.wire import read_time

M = TypeVar("M", bound=Message)
T = TypeVar("T")


def write(kind: type[M], content: object) -> M:
    """`content` is a Struct, or a dict of fields."""
    return kind(**msgspec.to_builtins(content, builtin_types=(datetime, bytes)))


def read(kind: type[T], message: Message) -> T:
    return msgspec.convert(fields(message), kind)


def fields(message: Message) -> dict[str, Any]:
    """Every field as plain data, with None for those that are unset."""
    found: dict[str, Any] = {}
    for field in message.DESCRIPTOR.fields:
        value = getattr(message, field.name)
        if field.is_repeated:
            value = list(map(fields, value) if field.message_type else value)
        elif field.has_presence and not message.HasField(field.name):
            value = None
        elif field.message_type:
            value = read_time(message, field.name) if isinstance(value, Timestamp) else fields(value)
        found[field.name] = value
    return found


def write_teams(teams: TeamArrays) -> dict[str, bytes]:
    return {name: column.tobytes() for name, column in teams._asdict().items()}


def read_teams(packed: pb.PackedTeams) -> TeamArrays:
    ids, athletes = read_rows(packed.team_ids, 1)[:, 0], np.frombuffer(packed.athletes, np.uint8)
    size = len(athletes) // max(len(ids), 1)
    if size * len(ids) != len(athletes):
        raise InvalidArgumentError("every team must have the same number of athletes")
    columns = TeamColumns(
        team_ids=ids,
        athletes=athletes.reshape(len(ids), size),
        captains=np.frombuffer(packed.captains, np.uint8),
        vice_captains=np.frombuffer(packed.vice_captains, np.uint8),
    )
    return team_arrays(columns)


def read_rows(data: bytes, width: int) -> Ints:
    if len(data) % (row_bytes := width * INT64.itemsize):
        raise InvalidArgumentError(f"a packed row has {row_bytes} bytes, which {len(data)} is no multiple of")
    return np.frombuffer(data, INT64).reshape(-1, width)
