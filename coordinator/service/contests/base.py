"""What the contest operations share."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from coordinator.contests.holdings import Holdings
from coordinator.contests.rules import check_match_name
from coordinator.ledger import Ledger, Session
from coordinator.model.match import MatchState, existing
from coordinator.model.rules import check_count
from coordinator.service.running import Parts
from shardboard.contests.limits import MAX_ID
from shardboard.operations.contests import ContestOperations

T = TypeVar("T")


class ContestsBase(ContestOperations):
    def __init__(self, parts: Callable[[], Parts]) -> None:
        self._parts = parts

    @property
    def _holdings(self) -> Holdings:
        return self._parts().holdings

    def _ledger(self) -> Ledger:
        return self._parts().context.ledger

    async def _state(self, match: str) -> MatchState:
        return await self._ledger().read(partial(named, match))

    async def _change(self, match: str, work: Callable[[Session, MatchState], T]) -> T:
        """Runs `work` in a transaction that has locked the match."""
        return await self._ledger().write(lambda session: work(session, named(match, session)))


def named(match: str, session: Session) -> MatchState:
    check_match_name(match)
    state = existing(session.contests.match_named(match), f"there is no match named {match!r}")
    return state.at(session.contests.now())


def of_contest(contest_id: int, session: Session) -> MatchState:
    check_count("contest_id", contest_id, 0, MAX_ID)
    state = existing(
        session.contests.match_of_contest(contest_id), f"there is no contest {contest_id}", "contest"
    )
    return state.at(session.contests.now())
