"""The transactions that begin a change of rules and decide on it. Each needs all players locked."""

from contextlib import suppress

from msgspec.structs import replace

from coordinator.commit import audit
from coordinator.commit.changes import store_fields
from coordinator.ledger import Session
from coordinator.model.changes import BoardChange
from coordinator.model.extent import Extent
from coordinator.model.rule_changes import RuleChange, difference_text
from coordinator.model.state import BoardState
from shardboard.errors import FailedPreconditionError
from shardboard.limits import MAX_REPACKINGS


def begin(session: Session, state: BoardState, change: RuleChange, now: int) -> BoardState:
    """The other fields are stored now if nothing can refuse the rules, and otherwise by `approve`."""
    asked, earlier = change.asked, state.change
    if earlier and not asked.is_empty:
        if earlier.asked != asked or not (earlier.rules or earlier.fields == change.fields):
            raise FailedPreconditionError("the board's rules are being changed already: wait for that")
        if not earlier.rules:
            return state
    if earlier or asked.applied_to(state.rules) == state.rules:
        return store_fields(session, state, change.fields, change.actor, now)
    state.changed_by(change.fields, now)  # This raises if they are wrong, which spares the check of the keys.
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
    """Raises, before any write, if the new rules cannot hold the stored keys or another field is refused.

    Otherwise nothing can stop the change any more.
    """
    change = state.change
    assert change
    rules = change.rules_for(state.rules, stored, now)
    state = store_fields(session, state, change.fields, change.actor, now)
    audit.Entry("update", change.actor).record(session, state.name, difference_text(state.rules, rules))
    return state.revised(change=replace(change, rules=rules, seen=Extent(), fields=BoardChange()))
