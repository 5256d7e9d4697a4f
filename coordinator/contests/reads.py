"""Pages, ranks and cursors over one version of a match."""

from typing import NamedTuple

from msgspec.structs import astuple, replace

from coordinator.contests import lineups
from coordinator.contests.views import View
from coordinator.ledger import Ledger
from coordinator.model.cursors import decode_cursor, encode_cursor
from coordinator.model.match import MatchState
from shardboard.contests.columns import exact
from shardboard.contests.types import ContestLeaderboard, OwnerEntry, OwnerStandings, TeamContests, TeamRank
from shardboard.errors import FailedPreconditionError, InvalidArgumentError

_TEAMS_IN_A_PAGE = 1_000


class Place(NamedTuple):
    """A position between two rows. Rows never move while the version and the removals stay the same."""

    version: int
    removals: int = 0
    team_id: int = 0
    """In an owner's standings, the team whose contests `row` counts."""
    row: int = 0
    forward: bool = True


def place_of(state: MatchState, subject: str, cursor: str | None) -> Place:
    """`subject` is what the cursor pages through, such as `contest 7`."""
    if cursor is None:
        return Place(state.served, state.removals)
    try:
        (row, numbers), forward, _ = decode_cursor(state.cursor_secret + subject.encode(), cursor)
    except InvalidArgumentError:
        raise InvalidArgumentError(f"the cursor did not come from {subject}") from None
    # A cursor of the first release has only the version.
    version, removals, team_id, *_ = map(int, [*numbers.split(), "0", "0"])
    if version not in state.published or (state.settlement and removals != state.removals):
        raise FailedPreconditionError(
            f"the cursor is for version {version}, which has expired: start again on version {state.served}"
        )
    return Place(version, removals, team_id, row, forward)


class Reads:
    def __init__(self, ledger: Ledger, state: MatchState, place: Place, view: View) -> None:
        self._ledger = ledger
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
            projected_prize=own.projected_prize,
            neighbours=() if around is None else tuple(rows),
        )

    async def team(self, team_id: int, limit: int) -> TeamContests | None:
        stop = self._place.row + limit
        if not (team := await self._view.team(team_id, slice(self._place.row, stop))):
            return None
        owner_id = (await owners_of(self._ledger, self._state, [team_id])).get(team_id)
        return TeamContests(
            version=self._place.version,
            final=self._final,
            team=replace(lineups.unpack(team_id, team.lineup), owner_id=owner_id),
            score=exact(team.score),
            contests=tuple(team.ranks),
            next_cursor=self._cursor(f"team {team_id}", stop, forward=True) if stop < team.contests else None,
        )

    async def owner(self, owner_id: int, limit: int) -> OwnerStandings:
        place, most, subject = self._place, min(limit, _TEAMS_IN_A_PAGE), f"owner {owner_id}"
        team_ids = await self._ledger.read(
            lambda s: s.contests.entrants(self._state.id).teams_of(owner_id, place.team_id, most + 1)
        )
        entries, row, cursor = list[OwnerEntry](), place.row, None
        for at, team_id in enumerate(team_ids):
            if at == most or len(entries) == limit:
                cursor = self._cursor(subject, 0, forward=True, team_id=team_id)
                break
            stop = row + limit - len(entries)
            if team := await self._view.team(team_id, slice(row, stop)):
                entries += [OwnerEntry(team_id, exact(team.score), *astuple(rank)) for rank in team.ranks]
                if stop < team.contests:
                    cursor = self._cursor(subject, stop, forward=True, team_id=team_id)
                    break
            row = 0
        return OwnerStandings(
            version=place.version,
            final=self._final,
            owner_id=owner_id,
            entries=tuple(entries),
            next_cursor=cursor,
        )

    def _cursor(self, subject: str, row: int, *, forward: bool, team_id: int = 0) -> str:
        secret, place = self._state.cursor_secret + subject.encode(), self._place
        return encode_cursor(secret, (row, f"{place.version} {place.removals} {team_id}"), forward=forward)


async def owners_of(ledger: Ledger, state: MatchState, team_ids: list[int]) -> dict[int, int]:
    if not state.has_owners:
        return {}
    return await ledger.read(lambda session: session.contests.entrants(state.id).owners(sorted({*team_ids})))
