"""A line-up as a few bytes: a bit for each athlete, then the captain and the vice-captain. Pure."""

import numpy as np

from coordinator.contests.arrays import Flags, Indexes, run_numbers, steps
from coordinator.model.match import MatchRules
from shardboard.contests.columns import INT64, Bytes, Ints, TeamArrays
from shardboard.contests.limits import MULTIPLIER_DECIMALS
from shardboard.contests.types import Team
from shardboard.errors import InvalidArgumentError

_BITS_OF_BYTE = np.arange(256)[:, None] >> np.arange(8) & 1
_ODD_MIXER = np.uint64(0x9E3779B97F4A7C15)


def lineup_bytes(rules: MatchRules) -> int:
    return -(-rules.athletes // 8) + 2


class BadTeamError(InvalidArgumentError):
    def __init__(self, message: str, row: int = 0) -> None:
        super().__init__(message)
        self.row = row


def pack(rules: MatchRules, teams: TeamArrays) -> Bytes:
    """Raises for the first team that breaks a rule."""
    count, size = teams.athletes.shape
    if count and size != rules.team_size:
        raise BadTeamError(f"team {teams.team_ids[0]} has {size} athletes, and needs {rules.team_size}")
    lineups = np.empty((count, lineup_bytes(rules)), np.uint8)
    for step in steps(count, 4_096):
        lineups[step, :-2] = _masks(rules, teams.part(step), step.start)
    lineups[:, -2], lineups[:, -1] = teams.captains, teams.vice_captains
    return lineups


def _masks(rules: MatchRules, teams: TeamArrays, first_row: int) -> Bytes:
    rows, unknown = np.arange(len(teams.team_ids)), rules.athletes
    picked = np.zeros((len(rows), unknown + 1), bool)  # The extra column marks any athlete out of range.

    def cells(athletes: Bytes) -> tuple[Ints, Ints]:
        return rows[:, None], np.minimum(athletes.reshape(len(rows), -1), unknown, dtype=np.int64)

    picked[cells(teams.athletes)] = True
    masks = np.packbits(picked[:, :unknown], axis=1, bitorder="little")
    faults: dict[str, Flags] = {
        f"has an athlete who is not among 0 to {rules.athletes - 1}": picked[:, unknown],
        "has an athlete twice": np.bitwise_count(masks).sum(axis=1) != rules.team_size,
        "has a captain who is not in it": ~picked[cells(teams.captains)][:, 0],
        "has a vice-captain who is not in it": ~picked[cells(teams.vice_captains)][:, 0],
        "has one athlete as captain and as vice-captain": teams.captains == teams.vice_captains,
    }
    for row in np.flatnonzero(np.logical_or.reduce(list(faults.values())))[:1].tolist():
        fault = next(fault for fault, at_fault in faults.items() if at_fault[row])
        raise BadTeamError(f"team {teams.team_ids[row]} {fault}", first_row + row)
    return masks


def unpack(team_id: int, lineup: Bytes) -> Team:
    athletes = np.flatnonzero(np.unpackbits(lineup[:-2], bitorder="little")).tolist()
    return Team(team_id=team_id, athletes=athletes, captain=int(lineup[-2]), vice_captain=int(lineup[-1]))


def deduplicate(lineups: Bytes) -> tuple[Bytes, Indexes]:
    """The distinct line-ups, and which of them each row has.

    Sorting by a hash brings equal rows together. They are then compared in full, so a collision can
    only leave a line-up listed twice.
    """
    row_mask = np.uint64((1 << len(lineups).bit_length()) - 1)
    keys = np.zeros(len(lineups), np.uint64)
    for step in steps(len(lineups)):
        hashes = keys[step]
        for column in lineups[step].T:
            hashes ^= column
            hashes *= _ODD_MIXER
        hashes &= ~row_mask
        hashes |= np.arange(step.start, step.stop, dtype=np.uint64)
    keys.sort()
    keys &= row_mask
    order = keys.view(np.int64)
    ordered = lineups.take(order, axis=0)
    heads = np.zeros(len(ordered), bool)
    heads[:1] = True
    for column in ordered.T:
        heads[1:] |= column[1:] != column[:-1]
    numbers = np.empty(len(ordered), np.int32)
    numbers[order] = run_numbers(heads)
    return ordered.take(np.flatnonzero(heads), axis=0), numbers


class Scorer:
    """Scores line-ups for one set of points, with a table of what each value of each byte adds."""

    def __init__(self, rules: MatchRules, packed_points: bytes) -> None:
        points = np.zeros(256, np.int64)
        points[: rules.athletes] = np.frombuffer(packed_points, INT64)
        one = 10**MULTIPLIER_DECIMALS
        picks = points.reshape(-1, 8)[: lineup_bytes(rules) - 2] @ _BITS_OF_BYTE.T * one
        self._tables = [*picks, points * (rules.captain_units - one), points * (rules.vice_units - one)]

    def scores(self, lineups: Bytes) -> Ints:
        scores = np.zeros(len(lineups), np.int64)
        for step in steps(len(lineups)):
            for table, column in zip(self._tables, lineups[step].T, strict=True):
                scores[step] += table.take(column)
        return scores

    def score(self, lineup: Bytes) -> int:
        return int(self.scores(lineup[None])[0])
