"""A live match under faults: a feed posts versions, and each page is compared with a plain scorer's."""

import asyncio
from functools import partial
from itertools import groupby

import numpy as np

from bench.faults.rig import Caller, Callers
from bench.faults.tally import Tally
from bench.faults.traffic import Read
from bench.population import Ints
from shardboard.contests import Placing, Prize, TeamColumns

_MATCH = "final"
_ATHLETES, _TEAM_SIZE = 22, 11
# A contest of over 4,096 teams is ranked when a version is published, and a smaller one when it is read.
_TEAMS_BY_CONTEST = {1: 4_200, 2: 50}
_TEAMS = max(_TEAMS_BY_CONTEST.values())
_PRIZE = Prize(1, 10, 1_001)
_PAGE = 20
_REPEAT_SHARE = 0.2


class ContestTraffic:
    """Team ids start at 0, and each contest has the first so many. Points are even, so scores are whole."""

    def __init__(self, rng: np.random.Generator, tally: Tally) -> None:
        self._rng, self._tally = rng, tally
        self._line_ups = np.argsort(rng.random((_TEAMS, _ATHLETES)))[:, :_TEAM_SIZE]
        self._points: list[Ints] = [np.zeros(_ATHLETES, np.int64)]
        """By version, for all that have been sent."""
        self._acknowledged = 0
        self._served = 0
        """The newest version that any answer has named."""

    async def create(self, callers: Callers) -> None:
        contests, line_ups = callers.writers[0].client.contests, self._line_ups
        await contests.create_match(_MATCH, athletes=_ATHLETES, team_size=_TEAM_SIZE)
        await contests.create_contests(_MATCH, list(_TEAMS_BY_CONTEST), prizes=[_PRIZE])
        teams = TeamColumns(
            team_ids=np.arange(_TEAMS),
            athletes=line_ups,
            captains=line_ups[:, 0],
            vice_captains=line_ups[:, 1],
        )
        await contests.put_teams(_MATCH, teams)
        await contests.enter(_MATCH, [(c, t) for c, size in _TEAMS_BY_CONTEST.items() for t in range(size)])
        await contests.freeze(_MATCH)

    async def round(self, callers: Callers) -> bool:
        async def post_and_read(via: Caller) -> bool:
            posted = await self._tally.answered(self._post(via), _where(via), "unknown")
            return posted and await self._read(callers.reader)

        feed, other = callers.writers[:: self._rng.choice([1, -1])]
        return all(await asyncio.gather(post_and_read(feed), self._read(other)))

    def quiet_reads(self, callers: Callers) -> list[Read]:
        return [partial(self._read, via) for via in callers.everyone]

    async def end_quiet(self, callers: Callers) -> None:
        """A match keeps no history that could be dropped."""

    def ledger_audit(self, callers: Callers) -> list[Read]:
        via = callers.writers[0]
        return [lambda: self._tally.answered(self._settle(via), _where(via))]

    def redis_audit(self, callers: Callers) -> list[Read]:
        """Contests keep nothing in Redis."""
        return []

    async def _post(self, via: Caller) -> None:
        """Posts the next version, or again the last: always if it got no answer, and otherwise at times."""
        version = len(self._points) - 1
        if version == self._acknowledged and (not version or self._rng.random() > _REPEAT_SHARE):
            self._points.append(2 * self._rng.integers(-5, 50, _ATHLETES))
            version += 1
        receipt = await via.client.contests.post_points(_MATCH, version, self._points[version].tolist())
        if version == self._acknowledged and receipt.outcome != "duplicate":
            self._tally.note("lost", f"{_where(via)}: acknowledged version {version} got {receipt} again")
        if receipt.outcome == "stale" or receipt.served_version != version:
            self._tally.note("wrong", f"{_where(via)}: the newest version, {version}, got {receipt}")
        self._tally.counts["contest versions"] += version > self._acknowledged
        self._acknowledged = self._served = version

    async def _read(self, via: Caller) -> bool:
        contest = int(self._rng.choice(list(_TEAMS_BY_CONTEST)))
        size = _TEAMS_BY_CONTEST[contest]
        first = int(self._rng.integers(size - _PAGE))

        async def call() -> None:
            oldest = self._served
            page = await via.client.contests.leaderboard(contest, _PAGE, from_rank=first + 1)
            if not oldest <= page.version < len(self._points) or page.total != size:
                due = f"{size} teams, in version {oldest} to {len(self._points) - 1}"
                return self._tally.note("wrong", f"{_where(via)}: {page} should have {due}")
            self._served = max(self._served, page.version)
            self._compare(via, list(page.entries), contest, page.version, slice(first, first + _PAGE))

        return await self._tally.answered(call(), _where(via))

    async def _settle(self, via: Caller) -> None:
        settlement = await via.client.contests.settle(_MATCH)
        due = self._acknowledged, len(_TEAMS_BY_CONTEST) * _PRIZE.last_rank * _PRIZE.amount
        if (settlement.version, settlement.paid) != due:
            self._tally.note("wrong", f"{_where(via)}: {settlement} should have version and payout {due}")
        results = await via.client.contests.results(_MATCH, 2 * _TEAMS)
        by_contest = {contest: list(rows) for contest, rows in groupby(results, lambda row: row.contest_id)}
        for contest in _TEAMS_BY_CONTEST:
            self._compare(via, by_contest.get(contest, []), contest, self._acknowledged, slice(None))

    def _compare(self, via: Caller, placings: list[Placing], contest: int, version: int, rows: slice) -> None:
        points = self._points[version][self._line_ups[: _TEAMS_BY_CONTEST[contest]]]
        scores = points.sum(axis=1) + points[:, 0] + points[:, 1] // 2
        order = np.argsort(-scores, kind="stable")
        teams = order[rows]
        ranks = 1 + np.searchsorted(-scores[order], -scores[teams])
        due = list(zip(teams.tolist(), scores[teams].tolist(), ranks.tolist(), strict=True))
        given = [(placing.team_id, placing.score, placing.rank) for placing in placings]
        self._tally.counts["contest rows"] += len(given)
        if given != due:
            first = next((p for p in zip(given, due, strict=False) if p[0] != p[1]), (len(given), len(due)))
            what = f"contest {contest} in version {version} has {first[0]}, and a plain scorer {first[1]}"
            self._tally.note("wrong", f"{_where(via)}: {what}")


def _where(via: Caller) -> str:
    return f"the match through {via.name}"
