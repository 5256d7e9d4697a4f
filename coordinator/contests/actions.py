"""A match's record of actions. It lies with those of boards, and like them it outlives a deletion."""

from msgspec.structs import replace

from coordinator.commit import audit
from coordinator.ledger import Session
from shardboard.events import check_text
from shardboard.limits import MAX_REASON_BYTES
from shardboard.player_types import Action


def entry(action: str, reason: str = "") -> audit.Entry:
    """Call it in the request's own task. The kind stands in for a player too, since that has an index."""
    check_text(reason, "reason", 0, MAX_REASON_BYTES)
    return audit.entry(action)._replace(player=action, reason=reason)


def record(session: Session, match: str, action: audit.Entry, detail: str = "") -> None:
    """Call it in the action's own transaction, with the match locked."""
    action.record(session, _record_name(match), detail)


def recorded(session: Session, match: str, kind: str | None, before: int, limit: int) -> list[Action]:
    found = session.players.actions(_record_name(match), kind, before, limit)
    return [replace(action, player_id=None) for action in found]


def some_contests(contest_ids: list[int]) -> str:
    """Such as `contests 7, 8`. A long list is cut short."""
    listed = ", ".join(map(str, contest_ids[:10]))
    others = f" and {len(contest_ids) - 10:,} more" if len(contest_ids) > 10 else ""
    return f"contest{'s' if len(contest_ids) > 1 else ''} {listed}{others}"


def _record_name(match: str) -> str:
    return f"match {match}"  # No board's name has a space.
