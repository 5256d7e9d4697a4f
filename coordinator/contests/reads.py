"""Pages, ranks and cursors over one version of a match."""

from typing import NamedTuple

from coordinator.contests import lineups
from coordinator.contests.views import View
from coordinator.model.cursors import decode_cursor, encode_cursor
from coordinator.model.match import MatchState
from shardboard.contests.columns import exact
from shardboard.contests.types import ContestLeaderboard, TeamContests, TeamRank
from shardboard.errors import FailedPreconditionError, InvalidArgumentError


class Place(NamedTuple):
    """A position between two rows of one version. Within a version, rows never move."""

    version: int
    row: int = 0
    forward: bool = True


def place_of(state: MatchState, subject: str, cursor: str | None) -> Place:
    """`subject` is what the cursor pages through, such as `contest 7`."""
    if cursor is None:
        return Place(state.served)
    try:
        (row, version), forward, _ = decode_cursor(state.cursor_secret + subject.encode(), cursor)
    except InvalidArgumentError:
        raise InvalidArgumentError(f"the cursor did not come from {subject}") from None
    if int(version) not in state.published:
        raise FailedPreconditionError(
            f"the cursor is for version {version}, which has expired: start again on version {state.served}"
        )
    return Place(int(version), row, forward)


class Reads:
    def __init__(self, state: MatchState, place: Place, view: View) -> None:
        self._state = state
        self._place = place
        self._view = view
        self._final = state.phase == "settled"

    async def leaderboard(self, contest_id: int, limit: int) -> ContestLeaderboard:
        standings, subject = await self._view.standings(contest_id), f"contest {contest_id}"
        row = min(self._place.row, standings.total)
        start = row if self._place.forward else max(row - limit, 0)
        stop = min(row + limit, standings.total) if self._place.forward else row
        return ContestLeaderboard(
            version=self._place.version,
            final=self._final,
            entries=tuple(await standings.rows(start, stop)),
            total=standings.total,
            next_cursor=self._cursor(subject, stop, forward=True) if stop < standings.total else None,
            prev_cursor=self._cursor(subject, start, forward=False) if start else None,
        )

    async def rank(self, contest_id: int, team_id: int, around: int | None) -> TeamRank | None:
        standings = await self._view.standings(contest_id)
        if (row := await standings.row_of(team_id)) is None:
            return None
        reach = around or 0
        count = min(2 * reach + 1, standings.total)
        start = min(max(row - reach, 0), standings.total - count)
        rows = await standings.rows(start, start + count)
        own = rows[row - start]
        return TeamRank(
            version=self._place.version,
            final=self._final,
            contest_id=contest_id,
            team_id=team_id,
            score=own.score,
            rank=own.rank,
            total=standings.total,
            prize=own.prize,
            neighbours=() if around is None else tuple(rows),
        )

    async def team(self, team_id: int, limit: int) -> TeamContests | None:
        stop = self._place.row + limit
        if not (team := await self._view.team(team_id, slice(self._place.row, stop))):
            return None
        return TeamContests(
            version=self._place.version,
            final=self._final,
            team=lineups.unpack(team_id, team.lineup),
            score=exact(team.score),
            contests=tuple(team.ranks),
            next_cursor=self._cursor(f"team {team_id}", stop, forward=True) if stop < team.contests else None,
        )

    def _cursor(self, subject: str, row: int, *, forward: bool) -> str:
        secret = self._state.cursor_secret + subject.encode()
        return encode_cursor(secret, (row, str(self._place.version)), forward=forward)
