"""The transactions that ask for a settlement, and that erase players from settlements.

Each function that writes needs the board's record to be locked.
"""

from collections.abc import Collection
from typing import NamedTuple

from msgspec.structs import replace

from coordinator.commit import audit
from coordinator.ledger import Session
from coordinator.ledger.settled_chunks import Place
from coordinator.model.calendar import ROLLING
from coordinator.model.settlements import SettlementKey, SettlementRecord
from coordinator.model.state import BoardState
from coordinator.model.tiers import SettlingRule, TierLimit
from coordinator.model.views import view_name
from shardboard.errors import AlreadyExistsError, FailedPreconditionError


class Request(NamedTuple):
    window: str
    """Its full name."""
    tiers: tuple[TierLimit, ...]
    supersedes: int
    """0 for a window's first settlement."""
    entry: audit.Entry


def request(session: Session, board: BoardState, asked: Request, now: int) -> SettlementRecord:
    """Returns the settlement that answers the request. It may be pending, or made long ago."""
    latest = session.settlements.latest(board.id, asked.window)
    revision = latest.key.revision if latest and latest.tiers else 0
    if latest and revision > asked.supersedes:
        if latest.tiers == asked.tiers:
            return latest
        raise AlreadyExistsError(
            f"{asked.window} is settled with other tiers: to change them, supersede revision {revision}"
        )
    if revision < asked.supersedes or (latest and revision and not latest.outcome):
        raise FailedPreconditionError(
            f"{asked.window} has no finished revision {asked.supersedes} to supersede"
        )
    _check_is_closed(session, board, asked.window, now)
    record = SettlementRecord(
        key=SettlementKey(board.id, asked.window, revision + 1),
        due_at=0,
        tiers=asked.tiers,
        actor=asked.entry.actor,
        reason=asked.entry.reason,
    )
    session.settlements.save(record)
    return record


def _check_is_closed(session: Session, board: BoardState, window: str, now: int) -> None:
    if window == ROLLING:
        raise FailedPreconditionError("the rolling window never closes, so it cannot be settled")
    state = session.board_named(view_name(board.id, window))
    if not ((state and state.view and state.view.closed) or board.calendar.has_closed(window, now)):
        raise FailedPreconditionError(f"{window} is still open, and only a closed window can be settled")
    if not state or state.is_dropped:
        raise FailedPreconditionError(
            f"{window} has no standings to settle: it had no event, or window_retention_s has dropped them"
        )


def _rule_for(board: BoardState, window: str) -> SettlingRule | None:
    return next((rule for rule in board.rewards if rule.kind == window.partition(":")[0]), None)


def schedule(session: Session, board: BoardState, window: str, now: int, *, if_late: bool = True) -> None:
    """Call it once, when a window closes. It does nothing if an admin has settled the window already.

    `if_late` says whether to settle a window for which the rule's time has passed.
    """
    if not (rule := _rule_for(board, window)):
        return
    closed_at = board.calendar.closed_since(window) or now
    due_at = closed_at + rule.after_s
    if (if_late or due_at > now) and not session.settlements.latest(board.id, window):
        key = SettlementKey(board.id, window, 1)
        session.settlements.save(SettlementRecord(key=key, due_at=due_at, closed_at=closed_at))


def is_awaited(session: Session, board_id: int, window: str) -> bool:
    """Whether a settlement that is still to be made needs the window's archive."""
    latest = session.settlements.latest(board_id, window)
    return latest is not None and latest.outcome is None


def follow_rule(session: Session, board: BoardState, scheduled: SettlementRecord, now: int) -> None:
    """Starts, moves or cancels a scheduled settlement, as the board's rewards say now."""
    if not (rule := _rule_for(board, scheduled.key.window)):
        return session.settlements.delete(scheduled.key)
    due_at = scheduled.closed_at + rule.after_s
    session.settlements.save(replace(scheduled, due_at=due_at, tiers=rule.tiers if due_at <= now else ()))


class Traces(NamedTuple):
    """Where a player is in a board's settlements, up to the one with this number."""

    number: int
    places: list[Place]


def find_traces(session: Session, board_id: int, player: str) -> Traces:
    """It looks into every settlement that the board has ever had, so call it with no lock."""
    keys = session.settlements.made_after(board_id, 0)
    return Traces(session.settlements.last_number(board_id), places_of(session, keys, [player]))


def erase(session: Session, board_id: int, player: str, traces: Traces) -> int:
    """Returns how many places the player had. A pending settlement removes them as its last step."""
    for record in session.settlements.unmade(board_id):
        if record.tiers:
            session.settlements.save(replace(record, erased=(*record.erased, player)))
    newer = session.settlements.made_after(board_id, traces.number)
    places = traces.places + places_of(session, newer, [player])
    session.settled_chunks.remove(places)
    return len(places)


def places_of(session: Session, keys: list[SettlementKey], players: Collection[str]) -> list[Place]:
    asked = [Place(key, "player", (0, player)) for key in keys for player in players]
    asked += [place._replace(order="change") for place in asked if place.key.revision > 1]
    found = []
    for place, chunk in zip(asked, session.settled_chunks.covering(asked), strict=True):
        if (row := chunk.find(place.point)) is not None:
            found.append(place)
            if place.order == "player":
                found.append(Place(place.key, "rank", (chunk.columns[0][row], chunk.players[row])))
    return found
