"""The known answer, and a plain scorer to compare any match with."""

import struct
from decimal import Decimal
from fractions import Fraction
from hashlib import sha256

import pytest

from shardboard.contests import ContestRank, Placing, Prize, Team

both_ledgers = pytest.mark.parametrize("ledger_kind", ["sqlite", "postgresql"])

OTHERS = [2, 3, 4, 5, 6, 7, 8, 9]
TEAMS = [
    Team(team_id=104, athletes=[0, 1, 12, *OTHERS], captain=0, vice_captain=12),
    Team(team_id=102, athletes=[0, 1, 12, *OTHERS], captain=12, vice_captain=0),
    Team(team_id=103, athletes=[10, 1, 12, *OTHERS], captain=12, vice_captain=1),
    Team(team_id=101, athletes=[0, 1, 12, *OTHERS], captain=0, vice_captain=12),
]
PRIZES = [Prize(1, 1, 5_001), Prize(2, 3, 1_000)]
KNOWN = [(101, 395, 1), (104, 395, 1), (102, 374, 3), (103, Decimal("219.5"), 4)]
KNOWN_PRIZES = [3_001, 3_000, 1_000, 0]


def points(totals):
    return [totals.get(athlete, 0) for athlete in range(22)]


POINTS = points({0: 118, 1: 45, 12: 76})


def rows(page):
    return [(row.team_id, row.score, row.rank) for row in page.entries]


async def open_match(api, name="m", contest=7, **settings):
    await api.create_match(name, **settings)
    await api.create_contests(name, [contest], prizes=PRIZES)
    await api.put_teams(name, TEAMS)
    await api.enter(name, [(contest, team.team_id) for team in TEAMS])


async def live_match(api, name="m", contest=7):
    """With the known answer as version 1."""
    await open_match(api, name, contest)
    await api.freeze(name)
    await api.post_points(name, 1, POINTS)


class Model:
    def __init__(self, captain=2, vice="1.5"):
        self.captain, self.vice = Fraction(captain), Fraction(vice)
        self.teams, self.prizes, self.entries, self.points = {}, {}, set(), None

    def score(self, team_id):
        team = self.teams[team_id]
        weights = {team.captain: self.captain, team.vice_captain: self.vice}
        return sum(Fraction(self.points[athlete]) * weights.get(athlete, 1) for athlete in team.athletes)

    def standings(self, contest, *, final):
        ordered = sorted((-self.score(team), team) for entered, team in self.entries if entered == contest)
        placings = []
        for loss, team in ordered:
            ranks = [rank for rank, (other, _) in enumerate(ordered, 1) if other == loss]
            pool = sum(
                p.amount
                for rank in ranks
                for p in self.prizes[contest]
                if p.first_rank <= rank <= p.last_rank
            )
            prize = pool // len(ranks) + (len(placings) + 1 - ranks[0] < pool % len(ranks))
            placings.append(
                Placing(contest, team, -loss, ranks[0], *((prize, None) if final else (None, prize)))
            )
        return placings

    def checksum(self):
        results = [row for contest in sorted(self.prizes) for row in self.standings(contest, final=True)]
        packed = (
            struct.pack("<5q", r.contest_id, r.team_id, int(r.score * 100_000), r.rank, r.prize)
            for r in results
        )
        return sha256(b"".join(packed)).hexdigest()

    async def assert_agrees(self, api, match, version, *, final=False):
        standings = {contest: self.standings(contest, final=final) for contest in sorted(self.prizes)}
        for contest, expected in standings.items():
            page = await api.leaderboard(contest, 7)
            assert (page.version, page.final, page.total) == (version, final, len(expected))
            listed = list(page.entries)
            while page.next_cursor:
                page = await api.leaderboard(contest, 7, cursor=page.next_cursor)
                listed += page.entries
            assert listed == expected
            for at, row in list(enumerate(expected))[::4]:
                found = await api.rank(contest, row.team_id, around=1)
                start = max(min(at - 1, len(expected) - 3), 0)
                assert (found.score, found.rank, found.prize) == (row.score, row.rank, row.prize)
                assert found.projected_prize == row.projected_prize
                assert list(found.neighbours) == expected[start : start + 3]
            for team in sorted(self.teams.keys() - {row.team_id for row in expected})[:2]:
                assert await api.rank(contest, team) is None
        for team_id, team in list(self.teams.items())[::3]:
            found = await api.team(match, team_id)
            assert (found.score, found.team.athletes) == (self.score(team_id), sorted(team.athletes))
            assert list(found.contests) == [
                ContestRank(contest, row.rank, len(expected), row.prize, row.projected_prize)
                for contest, expected in standings.items()
                for row in expected
                if row.team_id == team_id
            ]


def entries_of(page):
    return [(entry.contest_id, entry.team_id) for entry in page.entries]
