"""The standings of one version of a match in play, with the prizes that settling on it would pay."""

import asyncio

import numpy as np

from coordinator.contests.arrays import Indexes, position
from coordinator.contests.lineups import Scorer
from coordinator.contests.live import Rankings
from coordinator.contests.prizes import PrizeBook, shares
from coordinator.contests.ranking import Ranking, rank_contests
from coordinator.contests.removals import RemovalCache, Removals
from coordinator.contests.transitions import prize_tables_of
from coordinator.contests.views import Standings, TeamView
from coordinator.ledger import Ledger
from shardboard.contests.columns import Ints, placings
from shardboard.contests.types import ContestRank, Placing
from shardboard.errors import NotFoundError

_CACHED_TABLES = 1_024


class PrizeTables:
    """Caches a match's prize tables, which never change."""

    def __init__(self, ledger: Ledger, match_id: int) -> None:
        self._ledger = ledger
        self._match_id = match_id
        self._books: dict[int, PrizeBook] = {}

    async def of(self, digests: list[int]) -> list[PrizeBook]:
        books = {digest: self._books[digest] for digest in digests if digest in self._books}
        if absent := set(digests) - books.keys():
            tables = await self._ledger.read(lambda session: prize_tables_of(session, self._match_id, absent))
            books |= await asyncio.to_thread(lambda: {d: PrizeBook({d: t}) for d, t in tables.items()})
            self._books = books if len(self._books) > _CACHED_TABLES else self._books | books
        return [books[digest] for digest in digests]


class LiveView:
    """Leaves out what is `removed`. For a cursor, that may be less than what is `removed_now`."""

    def __init__(
        self,
        rankings: Rankings,
        prizes: PrizeTables,
        points: bytes,
        *,
        removed: RemovalCache,
        removed_now: RemovalCache,
    ) -> None:
        self._removed = removed
        self._removed_now = removed_now
        self._rankings = rankings
        self._prizes = prizes
        self._points = points
        self.field = rankings.field
        self.scorer = Scorer(rankings.rules, points)

    async def standings(self, contest_id: int) -> Standings:
        if (contest := position(self.field.contest_ids, contest_id)) is None:
            raise NotFoundError(f"there is no contest {contest_id}", missing="contest")
        (await self._removed_now.of([contest_id])).check_not_cancelled(contest_id)
        removals = await self._removed.of([contest_id])
        (book,), ranked = await self._prepare([contest])
        return self._standings(contest, book, ranked, removals)

    async def team(self, team_id: int, contests: slice) -> TeamView | None:
        field = self.field
        if (team := position(field.team_ids, team_id)) is None:
            return None
        lineup, entered = field.lineups[field.lineup_of[team]], field.contests_of.of(team)
        contest_ids = field.contest_ids[entered].tolist()
        removals = await self._removed.of(contest_ids)
        if removals.cancelled or removals.disqualified:
            is_out = [c in removals.cancelled or team_id in removals.teams_out_of(c) for c in contest_ids]
            entered = entered[~np.array(is_out, bool)]
        score, asked = self.scorer.score(lineup), entered[contests].tolist()
        books, ranked = await self._prepare(asked)

        def rank_in(contest: int, book: PrizeBook) -> ContestRank:
            return self._standings(contest, book, ranked, removals).rank_of(team, score)

        return TeamView(
            lineup, score, len(entered), await asyncio.to_thread(list, map(rank_in, asked, books))
        )

    async def _prepare(self, contests: list[int]) -> tuple[list[PrizeBook], dict[int, Ranking]]:
        """The prizes of each contest, and the rankings of the large ones."""
        ranked = await self._rankings.of(self._points, [c for c in contests if c in self._rankings.large])
        return await self._prizes.of(self.field.prize_tables[contests].tolist()), ranked

    def _standings(
        self, contest: int, book: PrizeBook, ranked: dict[int, Ranking], removals: Removals
    ) -> "_LiveStandings":
        field = self.field
        ranking = ranked.get(contest) or rank_contests(field, self.scorer, [contest])[0]
        if team_ids := removals.teams_out_of(contest_id := int(field.contest_ids[contest])):
            if (key := (self._points, contest_id)) not in (places := self._removed.places):
                teams = field.team_ids.searchsorted(sorted(team_ids)).astype(np.int32)
                places[key] = ranking.places_of(teams, self.scorer.scores(field.lineups_of(teams)))
            ranking = ranking._replace(gone=places[key])
        return _LiveStandings(self, contest, ranking, book)


class _LiveStandings:
    def __init__(self, view: LiveView, contest: int, ranking: Ranking, book: PrizeBook) -> None:
        self._field, self._scorer = view.field, view.scorer
        self._contest_id = int(view.field.contest_ids[contest])
        self._digest = view.field.prize_tables[contest : contest + 1]
        self._ranking = ranking
        self._book = book
        self.total = ranking.total

    async def rows(self, start: int, stop: int) -> list[Placing]:
        teams, *columns = self._columns(start, stop)
        contest_ids = np.full(len(teams), self._contest_id)
        return placings(np.column_stack([contest_ids, self._field.team_ids[teams], *columns]), final=False)

    async def row_of(self, team_id: int) -> int | None:
        field = self._field
        if (team := position(field.team_ids, team_id)) is None:
            return None
        return self._ranking.row_of(team, self._scorer.score(field.lineups[field.lineup_of[team]]))

    def rank_of(self, team: int, score: int) -> ContestRank:
        row = self._ranking.row_of(team, score)
        assert row is not None
        _, _, (rank,), (prize,) = self._columns(row, row + 1)
        return ContestRank(self._contest_id, int(rank), self.total, projected_prize=int(prize))

    def _columns(self, start: int, stop: int) -> tuple[Indexes, Ints, Ints, Ints]:
        """The teams, scores, ranks and prizes in these rows."""
        teams, scores, ahead, sizes = self._ranking.rows(start, stop)
        pools = self._book.pools(self._digest.repeat(len(teams)), ahead, sizes)
        return teams, scores, ahead + 1, shares(pools, sizes, np.arange(start, stop) - ahead)
