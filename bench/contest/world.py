"""A generated cricket match: its teams, contests, entries and balls. The same seed gives the same match."""

from collections.abc import Iterator
from decimal import Decimal
from math import ceil, gcd

import numpy as np

from shardboard.contests import Prize, TeamColumns
from shardboard.contests.columns import Ints
from shardboard.contests.limits import MAX_WRITE_ROWS

ATHLETES, TEAM_SIZE = 22, 11

_ELEVENS = 1_000_000
_HEAD_SHARE = 0.6
_LONGEST_TAIL = 100
TEAMS_PER_OWNER = 3


class World:
    """The head's contests have 1, 1/2, 1/3... of `largest` entries, down to 100. The tail has 2 to 100."""

    def __init__(self, teams: int, entries: int, largest: int, seed: int) -> None:
        self.random = random = np.random.default_rng(seed)
        # As the ids that a busy service makes from its clock: rising, with gaps.
        self.team_ids = 10**15 + random.integers(1, 2_000, teams).cumsum()
        # Some athletes are in most teams and some in few, and the favourites are made captain more often.
        keys = random.gumbel(size=(min(teams, _ELEVENS), ATHLETES)) + np.linspace(1, -1, ATHLETES)
        elevens = np.sort(keys.argsort(axis=1)[:, -TEAM_SIZE:], axis=1).astype(np.uint8)
        self.athletes = elevens.take(random.integers(0, len(elevens), teams), axis=0)
        first, second = random.integers(0, TEAM_SIZE, (2, teams), np.uint8)
        slots = np.minimum(first, second)
        self.captains = self.athletes[np.arange(teams), slots]
        slots = (slots + random.integers(1, TEAM_SIZE, teams, np.uint8)) % TEAM_SIZE
        self.vice_captains = self.athletes[np.arange(teams), slots]

        head = largest // np.arange(1, max(largest // _LONGEST_TAIL, 1) + 1)
        # If that takes too many of the entries, only every nth contest is kept, which leaves no gap in sizes.
        head = head[:: ceil((head.sum() - largest + 1) / max(_HEAD_SHARE * entries - largest, 1))]
        head = head[: head.cumsum().searchsorted(entries, "right")]
        self.head = len(head)
        self.sizes = np.concatenate([head, self._tail(entries - int(head.sum()))])
        self.starts = np.append(0, self.sizes.cumsum())
        self.contest_ids = 10**9 + random.integers(1, 50, len(self.sizes)).cumsum()
        # A contest takes every nth team from some first one, so entries need no storing here.
        self._stride = _coprime_stride(teams)
        self._firsts = random.integers(0, teams, len(self.sizes))

    def _tail(self, entries: int) -> Ints:
        sizes = np.exp(self.random.uniform(np.log(2), np.log(_LONGEST_TAIL + 1), entries // 10 + 10)).astype(
            np.int64
        )
        sizes = sizes[sizes.cumsum() < entries]
        return np.append(sizes, entries - sizes.sum()) if entries else sizes

    @property
    def entries(self) -> int:
        return int(self.starts[-1])

    def members(self, contest: int) -> Ints:
        return self.entrants(np.arange(self.starts[contest], self.starts[contest + 1]))[1]

    def entrants(self, entries: Ints) -> tuple[Ints, Ints]:
        """The contest and the team of each of these entries, as positions in their arrays."""
        contests = self.starts.searchsorted(entries, "right") - 1
        nths = entries - self.starts[contests]
        return contests, (self._firsts[contests] + nths * self._stride) % len(self.team_ids)

    def contests_of(self, team: int) -> list[int]:
        teams = len(self.team_ids)
        nths = (team - self._firsts) * pow(self._stride, -1, teams) % teams
        return [int(contest) for contest in np.flatnonzero(nths < self.sizes)]

    def owner_ids(self, teams: Ints) -> Ints:
        """An owner's teams are far apart, as those that are made at different times."""
        return teams % ceil(len(self.team_ids) / TEAMS_PER_OWNER)

    def prizes(self, contest: int) -> list[Prize]:
        if contest >= self.head:
            return [Prize(1, 1, 10_001), Prize(2, 3, 2_500)]
        return [Prize(1, 1, 10_000_001), Prize(2, 100, 50_003), Prize(101, 1_000_000, 49)]

    def team_batches(self, *, owned: bool) -> Iterator[TeamColumns]:
        for at in range(0, len(self.team_ids), MAX_WRITE_ROWS):
            rows = slice(at, at + MAX_WRITE_ROWS)
            yield TeamColumns(
                team_ids=self.team_ids[rows],
                athletes=self.athletes[rows],
                captains=self.captains[rows],
                vice_captains=self.vice_captains[rows],
                owner_ids=self.owner_ids(at + np.arange(len(self.team_ids[rows]))) if owned else None,
            )

    def entry_batches(self) -> Iterator[Ints]:
        """Each in random order and from all over the match, as entries come."""
        batches = -(-self.entries // MAX_WRITE_ROWS)
        for batch in range(batches):
            contests, teams = self.entrants(np.arange(batch, self.entries, batches))
            pairs = np.column_stack([self.contest_ids[contests], self.team_ids[teams]])
            yield pairs.take(self.random.permutation(len(pairs)), axis=0)

    def balls(self) -> Iterator[Ints]:
        """Each athlete's points in tenths: in mid-match, then after each ball, for a batter and a bowler."""
        tenths = self.random.integers(-40, 900, ATHLETES)
        while True:
            yield tenths.copy()
            batter, bowler = self.random.choice(ATHLETES, 2, replace=False)
            tenths[batter] += self.random.choice([10, 20, 50, 80])
            tenths[bowler] += self.random.choice([-5, -3, 5])


def as_points(tenths: Ints) -> list[Decimal]:
    return [Decimal(tenth) / 10 for tenth in tenths.tolist()]


def _coprime_stride(count: int) -> int:
    return next(stride for stride in range(int(count * 0.618), 2 * count) if gcd(stride, count) == 1)
