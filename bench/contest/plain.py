"""A plain scorer, which shares no code with the engine, and the checks of the API's answers against it."""

from decimal import Decimal
from functools import cache

import numpy as np

from bench.checks import WrongAnswerError
from bench.contest.world import World
from shardboard.contests import ContestRank, Placing
from shardboard.contests.columns import Ints
from shardboard.operations.contests import ContestOperations

_PAGE = 100
_SMALL_CONTESTS = 50
_LARGEST = 100
_TEAMS = 10
_AROUND = 3


def twentieths(world: World, tenths: Ints, teams: Ints) -> Ints:
    """Each team's score: its athletes once, its captain once more, and its vice-captain half more."""
    total = sum(tenths[column] for column in world.athletes[teams].T)
    scores: Ints = 2 * (total + tenths[world.captains[teams]]) + tenths[world.vice_captains[teams]]
    return scores


class _Sorted:
    def __init__(self, world: World, tenths: Ints, contest: int, *, final: bool) -> None:
        self._world, self._contest, self._final = world, contest, final
        teams = np.sort(world.members(contest))
        losses = -twentieths(world, tenths, teams)
        order = losses.argsort(kind="stable")
        self.teams, self._losses = teams[order], losses[order]

    def placing(self, row: int) -> Placing:
        world, loss = self._world, self._losses[row]
        first, last = int(self._losses.searchsorted(loss)) + 1, int(self._losses.searchsorted(loss, "right"))
        pool = sum(
            prize.amount * len(range(max(first, prize.first_rank), min(last, prize.last_rank) + 1))
            for prize in world.prizes(self._contest)
        )
        share, left = divmod(pool, last - first + 1)
        prize = share + (row + 1 - first < left)
        ids = int(world.contest_ids[self._contest]), int(world.team_ids[self.teams[row]])
        return Placing(
            *ids, Decimal(int(-loss)) / 20, first, *((prize, None) if self._final else (None, prize))
        )

    def rows(self, start: int, count: int) -> tuple[Placing, ...]:
        return tuple(map(self.placing, range(start, min(start + count, len(self.teams)))))


class Checker:
    """Samples one version. `checked` counts the rows compared."""

    def __init__(
        self, api: ContestOperations, match: str, world: World, version: int, tenths: Ints, *, final: bool
    ) -> None:
        self._api = api
        self._match = match
        self._world = world
        self._stamp = version, final
        self._sorted = cache(lambda contest: _Sorted(world, tenths, contest, final=final))
        self.checked = 0

    async def run(self) -> None:
        world, random = self._world, self._world.random
        head, tail = random.integers(0, world.head, 2), random.integers(0, len(world.sizes), _SMALL_CONTESTS)
        for contest in [0, int(random.integers(min(world.head, _LARGEST))), *head.tolist(), *tail.tolist()]:
            size = int(world.sizes[contest])
            for row in {0, int(random.integers(size)), size - 1}:
                await self._pages(contest, row)
                await self._rank(contest, row)
        for team in random.choice(self._sorted(0).teams, _TEAMS).tolist():
            await self._team(team)

    async def _pages(self, contest: int, row: int) -> None:
        contest_id, plain = int(self._world.contest_ids[contest]), self._sorted(contest)
        page = await self._api.leaderboard(contest_id, _PAGE, from_rank=row + 1)
        rows = page.entries
        if page.next_cursor:
            rows += (await self._api.leaderboard(contest_id, _PAGE, cursor=page.next_cursor)).entries
        what = f"contest {contest_id} from row {row + 1}"
        self._compare(what, (page.version, page.final, page.total), (*self._stamp, len(plain.teams)))
        self._compare_rows(what, rows, plain.rows(row, 2 * _PAGE))

    async def _rank(self, contest: int, row: int) -> None:
        plain = self._sorted(contest)
        own = plain.placing(row)
        found = await self._api.rank(own.contest_id, own.team_id, around=_AROUND)
        what = f"team {own.team_id} in contest {own.contest_id}"
        stated = found and (
            found.version,
            found.final,
            found.score,
            found.rank,
            found.prize,
            found.projected_prize,
        )
        self._compare(what, stated, (*self._stamp, own.score, own.rank, own.prize, own.projected_prize))
        start = max(min(row - _AROUND, len(plain.teams) - 2 * _AROUND - 1), 0)
        self._compare_rows(what, found.neighbours if found else (), plain.rows(start, 2 * _AROUND + 1))

    async def _team(self, team: int) -> None:
        team_id, ranks = int(self._world.team_ids[team]), []
        for plain in map(self._sorted, self._world.contests_of(team)):
            own = plain.placing(int(np.flatnonzero(plain.teams == team)[0]))
            ranks.append(
                ContestRank(own.contest_id, own.rank, len(plain.teams), own.prize, own.projected_prize)
            )
        found = await self._api.team(self._match, team_id)
        what = f"team {team_id}"
        self._compare(what, found and (found.version, found.final, found.score), (*self._stamp, own.score))
        self._compare_rows(what, found.contests if found else (), tuple(ranks))

    def _compare_rows(self, what: str, stated: tuple[object, ...], plain: tuple[object, ...]) -> None:
        self._compare(f"the number of rows for {what}", len(stated), len(plain))
        for pair in zip(stated, plain, strict=True):
            self._compare(what, *pair)
        self.checked += len(plain)

    def _compare(self, what: str, stated: object, plain: object) -> None:
        if stated != plain:
            raise WrongAnswerError(f"{what} is {stated}, and the plain scorer has {plain}")
