"""What admins do to a player. Each returns the detail for the audit log, or None if nothing changed."""

from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from msgspec.structs import replace

from coordinator.commit import settlements
from coordinator.commit.changeset import ALL_TIME, Changeset, Row
from coordinator.ledger import Session
from coordinator.model import rolling
from coordinator.model.calendar import ROLLING, check_event_time
from coordinator.model.numbers import parse_units, unix_ms
from coordinator.model.rules import Rules
from coordinator.model.state import WindowDroppedError
from coordinator.model.views import NOBODY
from shardboard.errors import InvalidArgumentError, NotFoundError
from shardboard.types import Profile


class Correction(NamedTuple):
    window: str | None
    score: str
    subscore: int | None
    time: datetime | None


def set_banned(session: Session, changeset: Changeset, player: str, *, banned: bool) -> str | None:
    row = changeset.load_everywhere(player)[ALL_TIME]
    if row.member.is_banned_by_admin == banned:
        return None
    if row.member.flags:
        session.review.close_flags(changeset.root.id, player)
    row.member = replace(row.member, banned=banned, on_hold=False, flags=0)
    return f"score {_score_text(changeset.root.rules, row.key)}"


def clear_flags(session: Session, changeset: Changeset, player: str) -> str | None:
    """It remembers the sizes, so that an honest outlier is not flagged again for doing as well."""
    row = changeset.load_everywhere(player)[ALL_TIME]
    if not (flags := session.review.close_flags(changeset.root.id, player)):
        return None

    def largest(of_deltas: bool, before: float | None) -> float | None:
        sizes = [flag.size for flag in flags if flag.is_delta == of_deltas]
        return max(sizes if before is None else [before, *sizes], default=None)

    row.member = replace(
        row.member,
        banned=False,
        on_hold=False,
        flags=0,
        cleared_delta=largest(True, row.member.cleared_delta),
        cleared_value=largest(False, row.member.cleared_value),
    )
    return f"score {_score_text(changeset.root.rules, row.key)}"


def correct(changeset: Changeset, player: str, correction: Correction) -> str | None:
    rules, calendar, codec = changeset.root.rules, changeset.root.calendar, changeset.root.rules.codec
    units = rules.checked(parse_units(correction.score, rules.decimals))
    tie = _tie_of_correction(rules, correction, changeset.now)
    if correction.window is None:
        window, rows = ALL_TIME, changeset.load_everywhere(player)
    else:
        window = calendar.resolve(correction.window, changeset.now)
        check_event_time(calendar.span(window)[0] or 0, changeset.now)
        changeset.load({ALL_TIME: [player], window: [player]})
        if changeset.is_dropped(window):
            raise WindowDroppedError(window)
        rows = {name: by_player[player] for name, by_player in changeset.rows.items()}
    row, overall = rows[window], rows[ALL_TIME]
    old = row.key
    if (known := overall.key if old is None else old) is None:
        raise NotFoundError(f"player {player!r} is not on the board", missing="player")
    key = codec.pack(units, codec.unpack(known)[1] if tie is None else tie)
    if change := changeset.root.change:
        change.check_write(rules, [key], ())

    if old is None:
        row.member = replace(row.member, segments=overall.member.segments)
    if window == ROLLING and key != old:
        # If the player's days hold values, so must this one, or it would be added to a value that comes late.
        is_value = rules.keep == "best" or any(had_value for _, _, had_value in row.member.days)
        row.member = replace(row.member, days=((calendar.day_of(changeset.now), key, is_value),))
    if key != old:
        row.key, row.member = key, row.member.without_metadata()
    capped = 0
    if window == ALL_TIME and rules.keep == "best":
        capped = sum(_cap_at(rules, other, key) for other in rows.values())
    if key == old and not capped:
        return None
    also = f", and in {capped} windows" if capped else ""
    return f"{window or 'all-time'}: {_score_text(rules, old)} to {_score_text(rules, key)}{also}"


def _cap_at(rules: Rules, row: Row, best: int) -> bool:
    """Lowers a window's score to the all-time `best`, if it beats that. An earlier equal score stays."""
    limit = best - best % rules.codec.span if rules.ties == "earliest" else best
    if row.key is None or row.key >= limit:
        return False
    row.key, row.member = best, row.member.without_metadata()
    if row.member.days:
        days = tuple(
            (day, best, True) if key < limit else (day, key, value) for day, key, value in row.member.days
        )
        if (total := rolling.key_over(rules, days)) is not None and total < limit:
            days = ((days[-1][0], best, True),)  # No one day was too good, but their deltas add up to more.
        row.key, row.member = rolling.key_over(rules, days), replace(row.member, days=days)
    return True


class Sightings(NamedTuple):
    """What an erasure must search for. That can take long, so it is done beforehand, with no lock."""

    old_event_seconds: list[int]
    in_settlements: settlements.Traces


def search(session: Session, board_id: int, player: str) -> Sightings:
    return Sightings(
        session.old_events.seconds(board_id, player), settlements.find_traces(session, board_id, player)
    )


def erase(session: Session, changeset: Changeset, player: str, sightings: Sightings) -> str | None:
    board, found = changeset.root, 0
    for row in changeset.load_everywhere(player).values():
        found += row.key is not None or row.member != NOBODY
        row.key, row.member = None, NOBODY
    found += len(session.players.profiles(board.id, [player]))
    session.players.store_profiles(board.id, {player: Profile()})
    found += session.events(board.id).erase(player)
    found += session.old_events.delete(board.id, player, sightings.old_event_seconds)
    found += settlements.erase(session, board.id, player, sightings.in_settlements)
    found += session.leagues.erase(board.id, list(map(changeset.view_id, changeset.rows)), player)
    found += len(session.review.close_flags(board.id, player))
    found += session.outbox.erase(board.id, player)
    found += session.players.anonymise_actions(board.name, player)
    return "" if found else None


def _tie_of_correction(rules: Rules, correction: Correction, now: int) -> int | None:
    subscore, time = correction.subscore, correction.time
    if subscore is not None and (rules.ties != "subscore" or not isinstance(subscore, int)):
        raise InvalidArgumentError("a subscore is a whole number, and needs a board whose ties are subscore")
    if time is not None and rules.ties != "earliest":
        raise InvalidArgumentError("a correction's time needs a board whose ties are earliest")
    if subscore is not None:
        return rules.tie_of_subscore(subscore)
    return None if time is None else rules.tie_of_time(unix_ms(time), now)


def _score_text(rules: Rules, key: int | None) -> str:
    return "none" if key is None else f"{Decimal(rules.score(rules.codec.unpack(key)[0])):f}"
