"""The record of what admins do."""

from typing import NamedTuple

from coordinator.base import clock
from coordinator.base.actor import ACTOR
from coordinator.ledger import Session
from shardboard.events import check_id, check_text
from shardboard.limits import MAX_REASON_BYTES


class Entry(NamedTuple):
    action: str
    actor: str | None
    player: str | None = None
    reason: str = ""

    def record(self, session: Session, board: str, detail: str = "") -> int:
        """Call it in the action's own transaction, with the board locked. Returns the action's number."""
        return session.players.add_action(
            board, clock.now(), self.action, self.actor, self.player, detail, self.reason
        )


def entry(action: str, reason: str = "") -> Entry:
    """Call it in the request's own task, because the ledger's thread does not know who the actor is."""
    check_text(reason, "reason", 0, MAX_REASON_BYTES)
    return Entry(action, ACTOR.get(), reason=reason)


def entry_about(player: str, action: str, reason: str) -> Entry:
    check_id(player)
    return entry(action, reason)._replace(player=player)
