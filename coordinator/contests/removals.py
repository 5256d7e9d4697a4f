"""Cancelled contests and disqualified entries.

They stay in the journals and in the field, and are left out when those are read. So removing one costs a
row in the ledger, and no coordinator has to load the match again.
"""

from collections.abc import Sequence
from typing import NamedTuple

from coordinator.ledger import Ledger, Session
from coordinator.model.match import MatchState
from shardboard.contests.columns import Ints
from shardboard.errors import FailedPreconditionError

WHOLE_CONTEST = -1
"""In place of a team id."""

_CACHED_CONTESTS, _CACHED_PLACES = 100_000, 256


class Removals(NamedTuple):
    cancelled: dict[int, None]
    """Contest ids, as a set. Those of a whole match are in the order of their cancellation."""
    disqualified: dict[int, set[int]]
    """Team ids by contest id."""

    def teams_out_of(self, contest_id: int) -> set[int]:
        return self.disqualified.get(contest_id, set())

    def check_not_cancelled(self, contest_id: int) -> None:
        if contest_id in self.cancelled:
            raise FailedPreconditionError(f"contest {contest_id} is cancelled")


def read_removals(session: Session, state: MatchState, contest_ids: Sequence[int] | None = None) -> Removals:
    """As of `state`, in these contests or in all."""
    found = Removals({}, {})
    if state.removals:
        for contest_id, team_id in session.contests.entrants(state.id).removals(state.removals, contest_ids):
            if team_id == WHOLE_CONTEST:
                found.cancelled[contest_id] = None
            else:
                found.disqualified.setdefault(contest_id, set()).add(team_id)
    return found


class RemovalCache:
    """The removals as of one state. Without it, each read of a contest would fetch thousands of them."""

    def __init__(self, ledger: Ledger, state: MatchState) -> None:
        self._ledger = ledger
        self._state = state
        self._read: set[int] = set()
        self._found = Removals({}, {})
        self.number = state.removals
        self.places: dict[tuple[bytes, int], Ints] = {}
        """Where the disqualified teams are in a ranking, by its points and its contest id."""

    @property
    def is_full(self) -> bool:
        return len(self._read) > _CACHED_CONTESTS or len(self.places) > _CACHED_PLACES

    async def of(self, contest_ids: list[int]) -> Removals:
        """It may also have those of other contests."""
        if self.number and (absent := [id_ for id_ in contest_ids if id_ not in self._read]):
            found = await self._ledger.read(lambda session: read_removals(session, self._state, absent))
            self._found.cancelled.update(found.cancelled)
            self._found.disqualified.update(found.disqualified)
            self._read.update(absent)
        return self._found
