"""The transactions that put a match right. Each gets the match locked, and changes nothing if repeated."""

from datetime import datetime

from msgspec.structs import replace

from coordinator.commit.audit import Entry
from coordinator.contests import actions
from coordinator.contests.removals import WHOLE_CONTEST, read_removals
from coordinator.contests.rules import checked_deadline
from coordinator.ledger import Session
from coordinator.model.match import MatchState
from shardboard.contests import limits
from shardboard.errors import FailedPreconditionError, NotFoundError


def unfreeze(session: Session, state: MatchState, deadline: datetime | None, action: Entry) -> MatchState:
    now = session.contests.now()
    deadline = checked_deadline(deadline, now)
    state.check_not_cancelled()
    if state.posted:
        raise FailedPreconditionError(f"match {state.name!r} has points, so it is too late to unfreeze it")
    if state.phase == "open":
        if deadline not in (None, state.deadline):
            raise FailedPreconditionError(f"match {state.name!r} is open already: set its deadline instead")
        return state
    if not deadline and state.deadline and state.deadline.timestamp() > now:
        deadline = state.deadline
    actions.record(session, state.name, action, f"until {deadline.isoformat()}" if deadline else "")
    opened = replace(_next_epoch(state), phase="open", deadline=deadline, teams=None, entries=None)
    return session.contests.save_match(opened)


def reopen(session: Session, state: MatchState, action: Entry) -> MatchState:
    if state.phase == "frozen" and state.superseded:
        return state
    if not state.settlement:
        raise FailedPreconditionError(f"match {state.name!r} is {state.phase}, and not settled")
    if state.settlement.revision >= limits.MAX_REVISIONS:
        raise FailedPreconditionError(f"a match can be settled at most {limits.MAX_REVISIONS} times")
    actions.record(session, state.name, action, f"after revision {state.settlement.revision}")
    reopened = replace(_next_epoch(state), phase="frozen", settlement=None, superseded=state.settlements)
    return session.contests.save_match(reopened)


def cancel_match(session: Session, state: MatchState, action: Entry) -> MatchState:
    if state.phase == "cancelled":
        return state
    state.check_not_final()
    actions.record(session, state.name, action, f"it was {state.phase}")
    return session.contests.save_match(replace(state, phase="cancelled"))


def cancel_contests(session: Session, state: MatchState, contest_ids: list[int], action: Entry) -> bool:
    if unknown := set(contest_ids) - session.contests.terms(state.id, contest_ids).keys():
        raise NotFoundError(f"match {state.name!r} has no contest {min(unknown)}", missing="contest")
    if not (new := sorted(set(contest_ids) - read_removals(session, state, contest_ids).cancelled.keys())):
        return False
    _remove(session, state, [(contest_id, WHOLE_CONTEST) for contest_id in new])
    actions.record(session, state.name, action, actions.some_contests(new))
    return True


def is_disqualified(session: Session, state: MatchState, contest_id: int, team_id: int) -> bool:
    """If the entry is not, this raises unless it can be."""
    removals = read_removals(session, state, [contest_id])
    if team_id in removals.teams_out_of(contest_id):
        return True
    if state.phase == "open":
        raise FailedPreconditionError(f"match {state.name!r} is still open: withdraw the entry instead")
    state.check_not_final()
    removals.check_not_cancelled(contest_id)
    if len(removals.teams_out_of(contest_id)) >= limits.MAX_DISQUALIFIED:
        raise FailedPreconditionError(
            f"a contest takes at most {limits.MAX_DISQUALIFIED:,} disqualifications"
        )
    return False


def disqualify(session: Session, state: MatchState, contest_id: int, team_id: int, action: Entry) -> bool:
    """The caller has found the entry in the field that `state` names."""
    if is_disqualified(session, state, contest_id, team_id):
        return False
    _remove(session, state, [(contest_id, team_id)])
    actions.record(session, state.name, action, f"team {team_id} in contest {contest_id}")
    return True


def _remove(session: Session, state: MatchState, removals: list[tuple[int, int]]) -> None:
    state.check_not_final()
    session.contests.entrants(state.id).add_removals(removals, state.removals + 1)
    session.contests.save_match(replace(state, removals=state.removals + 1))


def _next_epoch(state: MatchState) -> MatchState:
    return replace(state, epoch=state.epoch + 1, field_id=None, field_stored=0, field_is_whole=False)
