"""What follows when a window closes. Each function needs all of the board's players to be locked."""

from coordinator.commit import settlements
from coordinator.ledger import Session
from coordinator.ledger.listing import pages_of_views
from coordinator.model.calendar import ROLLING
from coordinator.model.state import BoardState
from coordinator.model.views import windows_prefix


def mark_closed(session: Session, root: BoardState, window: BoardState, now: int) -> BoardState:
    """The first call for a window also records its webhook, and schedules its settlement."""
    assert window.view
    if not window.view.announced:
        session.outbox.add(root, "window.closed", {"window": window.view.window, "players": window.players})
        settlements.schedule(session, root, window.view.window, now)
        session.save_board(window := window.view_revised(closed=True, announced=True))
    return window


def follow_changed_rules(session: Session, before: BoardState, after: BoardState, now: int) -> None:
    """New rewards and leagues must not reach a window only because its jobs have yet to run."""
    if (before.rewards, before.leagues) == (after.rewards, after.leagues):
        return
    for page in pages_of_views(session, windows_prefix(before.id)):
        for window in page:
            if not (view := window.view) or view.window == ROLLING or window.storage == "archived":
                continue
            if window.deleted:  # It was called off, and the calendar no longer has it.
                continue
            if window.has_work_due(now):
                window = mark_closed(session, before, window, now)
            end = before.calendar.span(view.window)[1]
            has_ended = view.closed or (end is not None and end <= now)
            if has_ended and before.leagues and not (view.leagues or view.moves_made):
                session.save_board(window.view_revised(leagues=before.leagues))
    for record in session.settlements.unmade(before.id):
        if not record.tiers:
            settlements.follow_rule(session, before if (record.due_at or 0) <= now else after, record, now)
