"""Decides the league groups of a closed window, a few at a time."""

from coordinator.commit import audit
from coordinator.commit.leagues import decide
from coordinator.ledger import Session
from coordinator.model.leagues import GroupKey
from coordinator.model.state import existing

_STEP_PLAYERS = 600  # Writes wait for each step, so it is kept to a few milliseconds.


def decide_next_groups(session: Session, board_id: int, after: GroupKey) -> GroupKey | None:
    """Returns the last group that it passed, or None once the whole window is done."""
    root, window = existing(session.board_record(board_id)), existing(session.board_record(after.view))
    assert window.view
    if not (leagues := window.leagues_or(root.leagues)) or window.view.moves_made:
        return None
    if groups := session.leagues.groups_after(after, max(1, _STEP_PLAYERS // leagues.size)):
        decide(session, board_id, leagues, groups)
        return list(groups)[-1]
    if after.number:
        audit.Entry("promote", None).record(session, root.name, window.view.window)
        session.save_board(window.view_revised(moves_made=True, leagues=None))
    return None
