"""Keeps the times at which windows are archived and dropped in step with their board's calendar."""

from coordinator.ledger import Session
from coordinator.ledger.listing import pages_of_views
from coordinator.model.calendar import ROLLING, Calendar
from coordinator.model.calendar_changes import calls_off
from coordinator.model.state import BoardState
from coordinator.model.views import windows_prefix


def follow_calendar(session: Session, root: BoardState, new: Calendar, now: int) -> None:
    """Call it with all of the board's players locked. A window that has closed never opens again."""
    old = root.calendar
    if new == old:
        return
    for page in pages_of_views(session, windows_prefix(root.id)):
        changed = []
        for state in page:
            if not (view := state.view) or view.window == ROLLING or state.deleted:
                continue
            if calls_off(old, new, view, now):  # Only events that were dated ahead are in it.
                changed.append(state.marked_dropped())
                continue
            if state.storage == "archived":
                closed, due_at = True, new.expires_at(view.window)
            else:
                closed = view.closed or old.has_closed(view.window, now) or new.has_closed(view.window, now)
                due_at = 0 if closed else new.closes_at(view.window)
            if (closed, due_at) != (view.closed, view.due_at):
                changed.append(state.view_revised(closed=closed, due_at=due_at))
        session.views.save(changed)
