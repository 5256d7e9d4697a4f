"""Turns callers' teams and entries into arrays, and arrays into rows. Not public API."""

from collections.abc import Iterable, Mapping, Set
from decimal import Decimal
from itertools import islice, repeat
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from shardboard.contests.limits import MAX_ATHLETES, MAX_ID, MAX_TEAM_SIZE, SCORE_DECIMALS
from shardboard.contests.types import Placing, Team, TeamColumns
from shardboard.errors import InvalidArgumentError
from shardboard.events import number_text
from shardboard.types import Number

Ints: TypeAlias = NDArray[np.int64]
Bytes: TypeAlias = NDArray[np.uint8]

INT64 = np.dtype("<i8")
RESULT_COLUMNS = ("contest_id", "team_id", "score", "rank", "prize")
NO_OWNER = -1


class TeamArrays(NamedTuple):
    """Teams whose numbers are in range, but not yet held against a match's rules."""

    team_ids: Ints
    athletes: Bytes
    captains: Bytes
    vice_captains: Bytes
    owner_ids: Ints | None = None

    def part(self, rows: slice) -> "TeamArrays":
        owner_ids = None if self.owner_ids is None else self.owner_ids[rows]
        return TeamArrays(
            self.team_ids[rows], self.athletes[rows], self.captains[rows], self.vice_captains[rows], owner_ids
        )


def id_array(values: Any, what: str, dimensions: int = 1) -> Ints:
    return _whole_numbers(values, what, dimensions, MAX_ID).astype(INT64, copy=False)


def entry_array(entries: Any) -> Ints:
    """A row of contest id and team id for each entry."""
    pairs = id_array(entries, "entries", 2)
    if len(pairs) and pairs.shape[1] != 2:
        raise InvalidArgumentError("each entry must be a pair: a contest id and a team id")
    return pairs.reshape(-1, 2)


def team_arrays(teams: Iterable[Team] | TeamColumns) -> TeamArrays:
    if not isinstance(teams, TeamColumns):
        teams = _as_columns(teams)
    arrays = TeamArrays(
        id_array(teams.team_ids, "team ids"),
        _athletes(teams.athletes, "athletes", 2),
        _athletes(teams.captains, "captains", 1),
        _athletes(teams.vice_captains, "vice-captains", 1),
        None if teams.owner_ids is None else _owner_ids(teams.owner_ids, NO_OWNER),
    )
    if any(column is not None and len(column) != len(arrays.team_ids) for column in arrays):
        raise InvalidArgumentError(f"every column must have {len(arrays.team_ids)} rows, as team_ids does")
    if arrays.athletes.shape[1] > MAX_TEAM_SIZE:
        raise InvalidArgumentError(f"a team has at most {MAX_TEAM_SIZE} athletes")
    return arrays


def points_text(points: Iterable[Number]) -> list[str]:
    # Iterating over a dict or a string would give numbers too, but not the points.
    if not isinstance(points, Iterable) or isinstance(points, Mapping | Set | str | bytes):
        raise InvalidArgumentError("points must be a list with a number for each athlete")
    texts = [number_text(number, "points") for number in islice(points, MAX_ATHLETES + 1)]
    if len(texts) > MAX_ATHLETES:
        raise InvalidArgumentError(f"a match has at most {MAX_ATHLETES} athletes to give points to")
    return texts


def changes_text(points: Mapping[int, Number]) -> dict[int, str]:
    if not isinstance(points, Mapping) or len(points) > MAX_ATHLETES:
        raise InvalidArgumentError(f"points must map at most {MAX_ATHLETES} athletes to their totals")
    athletes = _athletes(points.keys(), "athletes", 1).tolist()
    return dict(zip(athletes, points_text(points.values()), strict=True))


def exact(units: int, decimals: int = SCORE_DECIMALS) -> Decimal:
    """With no trailing zeros. Built from text, because arithmetic would round to the caller's context."""
    whole, fraction = divmod(abs(units), 10**decimals)
    return Decimal(f"{'-' if units < 0 else ''}{whole}.{fraction:0{decimals}}".rstrip("0"))


def placings(results: Ints, *, final: bool = True) -> list[Placing]:
    """Takes rows of `RESULT_COLUMNS`. Unless they are `final`, their prizes are projected ones."""
    contests, teams, scores, ranks, prizes = results.T.tolist()
    rest = [prizes] if final else [repeat(None), prizes]
    decimals = {score: exact(score) for score in set(scores)}
    return list(map(Placing, contests, teams, map(decimals.__getitem__, scores), ranks, *rest))


def _as_columns(teams: Iterable[Team]) -> TeamColumns:
    listed = list(teams) if isinstance(teams, Iterable) else [teams]
    if not isinstance(teams, Iterable) or not all(isinstance(team, Team) for team in listed):
        raise InvalidArgumentError("teams must be a list of Team, or TeamColumns")
    if not all(isinstance(team.athletes, Iterable) for team in listed):
        raise InvalidArgumentError("a team's athletes must be a list of numbers")
    athletes = [list(team.athletes) for team in listed]
    for team, picks in zip(listed, athletes, strict=True):
        if len(picks) != len(athletes[0]):
            raise InvalidArgumentError(
                f"team {listed[0].team_id} has {len(athletes[0])} athletes, "
                f"but team {team.team_id} has {len(picks)}"
            )
    owners = [team.owner_id for team in listed]
    has_owners = len(_owner_ids([owner for owner in owners if owner is not None], 0))
    return TeamColumns(
        team_ids=[team.team_id for team in listed],
        athletes=athletes,
        captains=[team.captain for team in listed],
        vice_captains=[team.vice_captain for team in listed],
        owner_ids=[NO_OWNER if owner is None else int(owner) for owner in owners] if has_owners else None,
    )


def _owner_ids(values: Any, least: int) -> Ints:
    return _whole_numbers(values, "owner ids", 1, MAX_ID, least).astype(INT64, copy=False)


def _athletes(values: Any, what: str, dimensions: int) -> Bytes:
    return _whole_numbers(values, what, dimensions, MAX_ATHLETES - 1).astype(np.uint8, copy=False)


def _whole_numbers(values: Any, what: str, dimensions: int, most: int, least: int = 0) -> NDArray[Any]:
    """A float is refused, even a whole one: a long id has lost digits by then."""
    problem = f"{what} must be {'rows' if dimensions > 1 else 'a list'} of whole numbers from 0 to {most:,}"
    try:
        array = np.asarray(values if hasattr(values, "__array__") else list(values))
    except (TypeError, ValueError):
        raise InvalidArgumentError(problem) from None
    if array.ndim and not len(array):
        return np.empty((0,) * dimensions, INT64)
    if array.dtype.kind not in "iu" or array.ndim != dimensions:
        raise InvalidArgumentError(problem)
    for extreme in (int(array.min(initial=0)), int(array.max(initial=0))):
        if not least <= extreme <= most:
            raise InvalidArgumentError(f"{problem}, not {extreme}")
    return array
