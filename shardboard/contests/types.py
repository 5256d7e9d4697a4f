"""What callers of `client.contests` send and receive. Fields are only ever added."""

from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Literal, TypeAlias

from msgspec import Struct

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

MatchPhase: TypeAlias = Literal["open", "frozen", "settling", "settled", "cancelled"]
PointsOutcome: TypeAlias = Literal["accepted", "duplicate", "stale"]


class Settlement(Struct, frozen=True, kw_only=True):
    """The final ranks are in the ledger. `paid` is the sum of the prizes won."""

    version: int
    checksum: str
    entries: int
    paid: int
    revision: int = 1
    """Counts the settlements of the match. Each one after the first follows a `reopen`."""


class Match(Struct, frozen=True, kw_only=True):
    """A match's rules and how far it has come. Its athletes are numbered from 0."""

    name: str
    state: MatchPhase
    athletes: int
    team_size: int
    captain_multiplier: Decimal
    vice_multiplier: Decimal
    deadline: datetime | None
    contests: int
    teams: int | None
    """Counted once the match is frozen, as `entries` is."""
    entries: int | None
    """With those that were disqualified or cancelled."""
    version: int
    """The version that reads get. In version 0 no athlete has points."""
    posted_version: int
    settlement: Settlement | None
    """None unless the match is settled now."""


class Team(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A line-up. `athletes` includes the captain and the vice-captain."""

    team_id: int
    athletes: Sequence[int]
    captain: int
    vice_captain: int
    owner_id: int | None = None
    """Once a team has an owner, it keeps that one."""


class TeamColumns(Struct, frozen=True, kw_only=True):
    """Many teams as integer arrays. `athletes` has a row for each team."""

    team_ids: "ArrayLike"
    athletes: "ArrayLike"
    captains: "ArrayLike"
    vice_captains: "ArrayLike"
    owner_ids: "ArrayLike | None" = None
    """-1 stands for no owner."""


class Prize(Struct, frozen=True, forbid_unknown_fields=True):
    """Each rank from `first_rank` through `last_rank` wins `amount`, in minor units such as cents."""

    first_rank: int
    last_rank: int
    amount: int


class Contest(Struct, frozen=True, kw_only=True):
    contest_id: int
    match: str
    prizes: tuple[Prize, ...]
    capacity: int | None = None
    max_entries_per_owner: int | None = None
    entries: int | None = None
    """Without those that were disqualified or cancelled. In a very large match it can be unknown."""
    cancelled: bool = False


class PointsReceipt(Struct, frozen=True, kw_only=True):
    """`stale` points were ignored, because a newer version was there first."""

    outcome: PointsOutcome
    served_version: int
    zeroed: tuple[int, ...] = ()
    """The athletes who had points in the version before an accepted one, and now have 0."""


class Placing(Struct, frozen=True, gc=False):
    """A row of a contest's standings. `prize` is None until the match is settled."""

    contest_id: int
    team_id: int
    score: Decimal
    rank: int
    prize: int | None = None
    projected_prize: int | None = None
    """What settling on this version would pay. It is None once the match is settled."""


class _Versioned(Struct, frozen=True, kw_only=True):
    version: int
    final: bool
    """Whether it comes from the settlement."""


class ContestLeaderboard(_Versioned, frozen=True, kw_only=True):
    """Consecutive rows. Equal scores share a rank, and are listed by team id."""

    entries: tuple[Placing, ...]
    total: int
    next_cursor: str | None
    prev_cursor: str | None


class TeamRank(_Versioned, frozen=True, kw_only=True):
    """Where a team stands in one contest. `neighbours` is empty unless they were asked for."""

    contest_id: int
    team_id: int
    score: Decimal
    rank: int
    total: int
    prize: int | None
    neighbours: tuple[Placing, ...]
    projected_prize: int | None = None


class ContestRank(Struct, frozen=True, gc=False):
    contest_id: int
    rank: int
    total: int
    prize: int | None = None
    projected_prize: int | None = None


class TeamContests(_Versioned, frozen=True, kw_only=True):
    """A team and its rank in each of its contests, by contest id."""

    team: Team
    score: Decimal
    contests: tuple[ContestRank, ...]
    next_cursor: str | None


class OwnerEntry(Struct, frozen=True, gc=False):
    team_id: int
    score: Decimal
    contest_id: int
    rank: int
    total: int
    prize: int | None = None
    projected_prize: int | None = None


class OwnerStandings(_Versioned, frozen=True, kw_only=True):
    """Where each of an owner's entries stands, by team id and then contest id."""

    owner_id: int
    entries: tuple[OwnerEntry, ...]
    next_cursor: str | None


class Refund(Struct, frozen=True, gc=False):
    """An entry of a cancelled contest or match."""

    contest_id: int
    team_id: int
    owner_id: int | None


class Refunds(Struct, frozen=True, kw_only=True):
    """Part of a list of `total` entries, which a later cancellation only adds to at the end."""

    entries: tuple[Refund, ...]
    total: int


class PrizeChange(Struct, frozen=True, gc=False):
    """An entry whose prize differs from that in the revision before."""

    contest_id: int
    team_id: int
    owner_id: int | None
    previous_prize: int
    prize: int


class PrizeChanges(Struct, frozen=True, kw_only=True):
    """Part of a revision's `total` changes, by contest id and then team id."""

    revision: int
    entries: tuple[PrizeChange, ...]
    total: int
