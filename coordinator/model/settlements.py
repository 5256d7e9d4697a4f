"""What the ledger records about one revision of a window's settlement. Pure.

A settlement is *scheduled* while it has no tiers, *pending* until it has an outcome, and then *made*.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, Self, TypeAlias

from msgspec import Struct

from coordinator.model.rules import Rules
from coordinator.model.tiers import TierLimit
from shardboard.columns import time_from_unix
from shardboard.reward_types import SettledTier, WindowSettlement
from sharding.keys import Point

Order: TypeAlias = Literal["rank", "player", "change"]
"""A settlement has three lists of players, and each has its own columns.

- `rank` has everyone in the order of the standings, with their sort key and rank.
- `player` has everyone by id, with their sort key.
- `change` has those whose tier differs from the revision before, by id, with the old and the new tier.
"""


class SettlementKey(NamedTuple):
    board: int
    window: str
    revision: int


class Cut(Struct, frozen=True, array_like=True):
    """Where a tier ends."""

    players: int
    end_key: int
    """Every sort key in this tier and the better ones is below it, and no other is."""


class Outcome(Struct, frozen=True, kw_only=True):
    number: int
    """Counts the board's settlements, in the order in which they were made."""
    settled_at: int
    rules: Rules
    """Those of the stored sort keys. The board's may have changed since."""
    total: int
    cuts: tuple[Cut, ...]
    changed: int


class SettlementRecord(Struct, frozen=True, kw_only=True, omit_defaults=True):
    key: SettlementKey
    due_at: int | None
    """When it next needs work. None once it is made."""
    closed_at: int = 0
    """While it is scheduled, the time from which the board's rule counts."""
    tiers: tuple[TierLimit, ...] = ()
    actor: str | None = None
    reason: str = ""
    erased: tuple[str, ...] = ()
    """While it is pending, the players who were erased after its snapshot may have been taken."""
    outcome: Outcome | None = None

    @property
    def made(self) -> Outcome:
        assert self.outcome
        return self.outcome

    def describe(self) -> WindowSettlement:
        return WindowSettlement(
            window=self.key.window,
            revision=self.key.revision,
            total=self.made.total,
            tiers=tuple(
                SettledTier(name=t.name, max_rank=t.max_rank, max_percent=t.max_percent, players=cut.players)
                for t, cut in zip(self.tiers, self.made.cuts, strict=True)
            ),
            changed=self.made.changed,
            settled_at=time_from_unix(self.made.settled_at),
        )


def tiers_of(keys: list[int], tiers: tuple[TierLimit, ...], cuts: tuple[Cut, ...]) -> list[str | None]:
    names, ends = [*(tier.name for tier in tiers), None], [cut.end_key for cut in cuts]
    return [names[bisect_right(ends, key)] for key in keys]


class Chunk(Struct, array_like=True):
    """Consecutive players of one of a settlement's lists."""

    order: Order
    players: list[str]
    columns: list[list[Any]]

    def __len__(self) -> int:
        return len(self.players)

    def __getitem__(self, rows: slice) -> Self:
        return type(self)(self.order, self.players[rows], [column[rows] for column in self.columns])

    def __delitem__(self, row: int) -> None:
        for column in self.players, *self.columns:
            del column[row]

    def extend(self, other: Self) -> None:
        self.players += other.players
        for column, more in zip(self.columns, other.columns, strict=True):
            column += more

    def point(self, row: int) -> Point:
        """What the list is sorted by. Only the list by rank has keys in its points, and the others have 0."""
        return self.columns[0][row] if self.order == "rank" else 0, self.players[row]

    def rows_before(self, point: Point) -> int:
        return bisect_left(range(len(self)), point, key=self.point)

    def find(self, point: Point) -> int | None:
        row = self.rows_before(point)
        return row if row < len(self) and self.point(row) == point else None

    def split(self, size: int) -> Iterator[Self]:
        return (self[at : at + size] for at in range(0, len(self), size))


def empty_chunk(order: Order) -> Chunk:
    return Chunk(order, [], [[]] if order == "player" else [[], []])
