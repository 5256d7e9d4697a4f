"""Cancelled contests and disqualified entries.

They stay in the journals and in the field, and are left out when those are read. So removing one costs a
row in the ledger, and no coordinator has to load the match again.
"""

from collections.abc import Sequence
from typing import NamedTuple

from coordinator.ledger import Session
from coordinator.model.match import MatchState
from shardboard.errors import FailedPreconditionError

WHOLE_CONTEST = -1
"""In place of a team id."""


class Removals(NamedTuple):
    cancelled: dict[int, None]
    """Contest ids, as a set that is in the order of their cancellation."""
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
