"""The transactions that begin a change of rules and decide on it. Each needs all players locked."""

from contextlib import suppress

from msgspec.structs import replace

from coordinator.commit import audit
from coordinator.ledger import Session
from coordinator.model.extent import Extent
from coordinator.model.rule_changes import RuleChange, RuleRequest, difference_text
from coordinator.model.state import BoardState
from shardboard.errors import FailedPreconditionError
from shardboard.limits import MAX_REPACKINGS


def begin(session: Session, state: BoardState, asked: RuleRequest, actor: str | None, now: int) -> BoardState:
    """Returns `state` itself if the board has those rules already, or is on its way to them."""
    if asked.is_empty or (state.change and state.change.asked == asked):
        return state
    if state.change:
        raise FailedPreconditionError("the board's rules are being changed already: wait for that")
    if asked.applied_to(state.rules) == state.rules:
        return state
    change = RuleChange(asked=asked, actor=actor)
    if (
        not change.rules_for(state.rules, Extent(), now).packs_like(state.rules)
        and len(state.formers) >= MAX_REPACKINGS
    ):
        raise FailedPreconditionError(f"a board's keys can be packed anew at most {MAX_REPACKINGS} times")
    with suppress(FailedPreconditionError):  # Rules that hold every key need no look at the stored ones.
        widening = replace(state, change=replace(change, narrows=False), refusal=None)
        return approve(session, widening, Extent.widest(state.rules), now)
    return state.revised(change=change, refusal=None)


def approve(session: Session, state: BoardState, stored: Extent, now: int) -> BoardState:
    """Raises if the new rules cannot hold the stored keys. Otherwise nothing can stop the change any more."""
    change = state.change
    assert change
    rules = change.rules_for(state.rules, stored, now)
    audit.Entry("update", change.actor).record(session, state.name, difference_text(state.rules, rules))
    return state.revised(change=replace(change, rules=rules, seen=Extent()))
