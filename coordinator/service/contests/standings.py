"""The operations that read contests and their standings."""

from collections.abc import Callable
from functools import partial

import numpy as np
from msgspec.structs import replace

from coordinator.contests import transitions
from coordinator.contests.final import FinalView
from coordinator.contests.reads import Place, Reads, place_of
from coordinator.contests.removals import Removals, read_removals
from coordinator.contests.standings import LiveView
from coordinator.ledger import Session
from coordinator.model.match import MatchState
from coordinator.model.rules import check_count
from coordinator.service.contests.base import ContestsBase, named, of_contest
from shardboard.contests import limits
from shardboard.contests.types import Contest, ContestLeaderboard, OwnerStandings, TeamContests, TeamRank
from shardboard.errors import InvalidArgumentError
from shardboard.limits import MAX_AROUND, MAX_PAGE


class StandingsService(ContestsBase):
    async def get_contest(self, contest_id: int) -> Contest:
        check_count("contest_id", contest_id, 0, limits.MAX_ID)
        return (await self._contests(partial(of_contest, contest_id), contest_id - 1, 1))[0]

    async def list_contests(self, match: str, limit: int = 100, *, after: int | None = None) -> list[Contest]:
        check_count("limit", limit, 1, limits.MAX_LISTED_CONTESTS)
        if after is not None:
            check_count("after", after, 0, limits.MAX_ID)
        return await self._contests(partial(named, match), -1 if after is None else after, limit)

    async def leaderboard(
        self, contest_id: int, limit: int = 10, *, cursor: str | None = None, from_rank: int | None = None
    ) -> ContestLeaderboard:
        check_count("limit", limit, 1, MAX_PAGE)
        if from_rank is not None:
            check_count("from_rank", from_rank, 1, limits.MAX_ID)
            if cursor is not None:
                raise InvalidArgumentError("give a cursor or from_rank, not both")

        def place(state: MatchState) -> Place:
            return (
                Place(state.served, state.removals, row=from_rank - 1)
                if from_rank
                else place_of(state, f"contest {contest_id}", cursor)
            )

        return await (await self._reads(partial(of_contest, contest_id), place)).leaderboard(
            contest_id, limit
        )

    async def rank(self, contest_id: int, team_id: int, *, around: int | None = None) -> TeamRank | None:
        check_count("team_id", team_id, 0, limits.MAX_ID)
        if around is not None:
            check_count("around", around, 0, MAX_AROUND)
        reads = await self._reads(
            partial(of_contest, contest_id), lambda state: Place(state.served, state.removals)
        )
        return await reads.rank(contest_id, team_id, around)

    async def team(
        self, match: str, team_id: int, limit: int = 1_000, *, cursor: str | None = None
    ) -> TeamContests | None:
        check_count("team_id", team_id, 0, limits.MAX_ID)
        check_count("limit", limit, 1, MAX_PAGE)
        reads = await self._reads(
            partial(named, match), lambda state: place_of(state, f"team {team_id}", cursor)
        )
        return await reads.team(team_id, limit)

    async def owner(
        self, match: str, owner_id: int, limit: int = 100, *, cursor: str | None = None
    ) -> OwnerStandings:
        check_count("owner_id", owner_id, 0, limits.MAX_ID)
        check_count("limit", limit, 1, MAX_PAGE)
        reads = await self._reads(partial(named, match), lambda s: place_of(s, f"owner {owner_id}", cursor))
        return await reads.owner(owner_id, limit)

    async def _reads(
        self, find: Callable[[Session], MatchState], locate: Callable[[MatchState], Place]
    ) -> Reads:
        def look_up(session: Session) -> tuple[MatchState, Place, bytes]:
            state = find(session)
            state.check_frozen()
            place = locate(state)
            return state, place, transitions.points_of(session, state, place.version)

        ledger = self._ledger()
        state, place, points = await ledger.read(look_up)
        if state.settlement:
            return Reads(ledger, state, place, FinalView(ledger, state, state.settlement))
        held = self._holdings.hold(state)
        now, then = held.removals(state), held.removals(replace(state, removals=place.removals))
        view = LiveView(await held.rankings.result(), held.prizes, points, removed=then, removed_now=now)
        return Reads(ledger, state, place, view)

    async def _contests(self, find: Callable[[Session], MatchState], after: int, limit: int) -> list[Contest]:
        def look_up(session: Session) -> tuple[MatchState, list[Contest], Removals]:
            state = find(session)
            return state, *_read_contests(session, state, after, limit)

        state, contests, removals = await self._ledger().read(look_up)
        uncounted = [contest.contest_id for contest in contests if contest.entries is None]
        counts = await self._count_entries(state, uncounted, removals) if uncounted else {}
        return [
            replace(contest, entries=counts.get(contest.contest_id, contest.entries)) for contest in contests
        ]

    async def _count_entries(self, state: MatchState, ids: list[int], removals: Removals) -> dict[int, int]:
        if state.settlement:
            counts = await FinalView(self._ledger(), state, state.settlement).sizes(np.array(ids))
        elif (entered := await self._holdings.hold(state).count_entries(state, np.array(ids))) is not None:
            counts = entered - np.array([len(removals.teams_out_of(id_)) for id_ in ids], np.int64)
        else:
            return {}
        return dict(zip(ids, counts.tolist(), strict=True))


def _read_contests(
    session: Session, state: MatchState, after: int, limit: int
) -> tuple[list[Contest], Removals]:
    """Only those that are cancelled or have a limit get their `entries` here."""
    found = session.contests.contests_after(state.id, after, limit)
    tables = session.contests.prize_tables(state.id, {terms.prize_table for terms in found.values()})
    removals = read_removals(session, state, list(found))
    taken = session.contests.entrants(state.id).seats_taken(
        c for c, terms in found.items() if terms.is_limited
    )
    contests = []
    for contest_id, terms in found.items():
        cancelled = state.phase == "cancelled" or contest_id in removals.cancelled
        seated = taken.get(contest_id, 0) - len(removals.teams_out_of(contest_id))
        contests.append(
            Contest(
                contest_id=contest_id,
                match=state.name,
                prizes=tables[terms.prize_table],
                capacity=terms.capacity,
                max_entries_per_owner=terms.per_owner,
                entries=0 if cancelled else seated if terms.is_limited else None,
                cancelled=cancelled,
            )
        )
    return contests, removals
