"""Converts between the arrays of contests and their packed fields."""

import numpy as np

from shardboard.contests.columns import INT64, Ints, TeamArrays, team_arrays
from shardboard.contests.types import TeamColumns
from shardboard.errors import InvalidArgumentError
from shardboard.v1 import contests_pb2 as pb


def write_teams(teams: TeamArrays) -> pb.PackedTeams:
    columns = teams._asdict().items()
    return pb.PackedTeams(**{name: column.tobytes() for name, column in columns if column is not None})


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
        owner_ids=read_rows(packed.owner_ids, 1)[:, 0] if packed.owner_ids else None,
    )
    return team_arrays(columns)


def read_rows(data: bytes, width: int) -> Ints:
    if len(data) % (row_bytes := width * INT64.itemsize):
        raise InvalidArgumentError(f"a packed row has {row_bytes} bytes, which {len(data)} is no multiple of")
    return np.frombuffer(data, INT64).reshape(-1, width)
