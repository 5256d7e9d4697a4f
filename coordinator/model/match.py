"""A match as the ledger stores it, and its phases: open, frozen, settling, and then settled or cancelled."""

from datetime import datetime
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from shardboard.contests.columns import exact
from shardboard.contests.limits import MULTIPLIER_DECIMALS
from shardboard.contests.types import Match, MatchPhase, Settlement
from shardboard.errors import FailedPreconditionError, NotFoundError

FORMAT = 2
"""The format version of a match's state and of all its blobs."""


class MatchRules(Struct, frozen=True, kw_only=True):
    athletes: int
    team_size: int
    captain_units: int
    """The multiplier in hundredths."""
    vice_units: int


class Terms(NamedTuple):
    """What a contest is created with."""

    prize_table: int
    """The table's digest."""
    capacity: int | None
    per_owner: int | None

    @property
    def is_limited(self) -> bool:
        return bool(self.capacity or self.per_owner)


class _Header(Struct, frozen=True):
    format: int


class MatchState(_Header, frozen=True, kw_only=True):
    id: int
    name: str
    rules: MatchRules
    cursor_secret: bytes
    deadline: datetime | None
    revision: int = 0
    """Counts the saves, so it goes back only if the ledger does."""
    phase: MatchPhase = "open"
    deleted: bool = False
    records: dict[str, int] = {}
    """The length of each journal."""
    contests: int = 0
    prize_total: int = 0
    teams: int | None = None
    entries: int | None = None
    posted: int = 0
    published: tuple[int, ...] = (0,)
    """The versions that a cursor may read, oldest first."""
    settlement: Settlement | None = None
    superseded: tuple[Settlement, ...] = ()
    """The settlements that were reopened, oldest first."""
    has_owners: bool = False
    has_limits: bool = False
    removals: int = 0
    """Counts the calls that disqualified an entry or cancelled contests."""
    epoch: int = 0
    """Rises when the match is unfrozen or reopened, so that coordinators drop what they hold of it."""
    field_id: str | None = None
    """Names the copies of the frozen teams and entries. It is random, so no restore brings it back."""
    field_stored: int = 0
    """How many bytes of its copy the ledger has."""
    field_is_whole: bool = False

    @property
    def settlements(self) -> tuple[Settlement, ...]:
        return (*self.superseded, self.settlement) if self.settlement else self.superseded

    @property
    def needs_field(self) -> bool:
        """Whether standings or refunds are read from the frozen teams and entries."""
        return self.phase not in ("open", "settled")

    @property
    def served(self) -> int:
        return self.published[-1]

    def at(self, now: float) -> "MatchState":
        """The state at that time. A match is frozen once its deadline passes, even before that is saved."""
        if self.phase == "open" and self.deadline and now >= self.deadline.timestamp():
            return replace(self, phase="frozen")
        return self

    def check_open(self) -> None:
        if self.phase != "open":
            raise FailedPreconditionError(f"match {self.name!r} is {self.phase}, so it is too late to change")

    def check_not_cancelled(self) -> None:
        if self.phase == "cancelled":
            raise FailedPreconditionError(f"match {self.name!r} is cancelled")

    def check_not_final(self) -> None:
        self.check_not_cancelled()
        if self.phase in ("settling", "settled"):
            advice = "reopen it first" if self.settlement else "finish settling it, and then reopen it"
            raise FailedPreconditionError(f"match {self.name!r} is {self.phase}: {advice}")

    def check_frozen(self) -> None:
        self.check_not_cancelled()
        if self.phase == "open":
            until = f"its deadline, {self.deadline.isoformat()}" if self.deadline else "it is frozen"
            raise FailedPreconditionError(f"match {self.name!r} has no points or standings until {until}")

    def settled_as(self, revision: int | None) -> Settlement:
        """With no `revision`, the current settlement."""
        if revision is None:
            self.check_not_cancelled()
            if not self.settlement:
                raise FailedPreconditionError(f"match {self.name!r} has no results until it is settled")
            return self.settlement
        if not 1 <= revision <= len(self.settlements):
            raise NotFoundError(f"match {self.name!r} has no revision {revision}", missing="settlement")
        return self.settlements[revision - 1]

    def describe(self) -> Match:
        return Match(
            name=self.name,
            state=self.phase,
            athletes=self.rules.athletes,
            team_size=self.rules.team_size,
            captain_multiplier=exact(self.rules.captain_units, MULTIPLIER_DECIMALS),
            vice_multiplier=exact(self.rules.vice_units, MULTIPLIER_DECIMALS),
            deadline=self.deadline,
            contests=self.contests,
            teams=self.teams,
            entries=self.entries,
            version=self.served,
            posted_version=self.posted,
            settlement=self.settlement,
        )


_HEADER = msgspec.json.Decoder(_Header)
_STATE = msgspec.json.Decoder(MatchState)


def decode_match(text: str) -> MatchState:
    if (found := _HEADER.decode(text).format) > FORMAT:
        raise FailedPreconditionError(
            f"a match has format {found}, and this version of Shardboard reads up to {FORMAT}: upgrade it"
        )
    return _STATE.decode(text)


def existing(
    state: MatchState | None, absence: str = "the match has been deleted", missing: str = "match"
) -> MatchState:
    if state is None or state.deleted:
        raise NotFoundError(absence, missing=missing)
    return state
