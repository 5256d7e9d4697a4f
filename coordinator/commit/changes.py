"""Stores a change to a live board's fields, other than its rules. It needs all players locked."""

from msgspec.structs import asdict

from coordinator.commit import audit, closings
from coordinator.commit.due_times import follow_calendar
from coordinator.ledger import Session
from coordinator.model.changes import BoardChange
from coordinator.model.state import BoardState


def store_fields(
    session: Session, before: BoardState, change: BoardChange, actor: str | None, now: int
) -> BoardState:
    """Returns the record to save. If the board cannot take the change, it raises before any write."""
    after = before.changed_by(change, now)
    if after == before:
        return before
    closings.follow_changed_rules(session, before, after, now)
    if before.review and not after.review:
        session.review.forget_samples(before.id)
    old, new = asdict(before.describe()), asdict(after.describe())
    changed = [name for name in BoardChange.__struct_fields__ if old.get(name) != new.get(name)]
    audit.Entry("update", actor).record(session, before.name, ", ".join(changed))
    follow_calendar(session, before, after.calendar, now)
    return after.revised()
