"""The transactions that change a match. Each locks the match's row first, so they run one at a time."""

import secrets
from collections.abc import Iterable

from msgspec.structs import replace

from coordinator.commit.audit import Entry
from coordinator.contests import actions, journal
from coordinator.contests.arrays import distinct
from coordinator.contests.prizes import total_of
from coordinator.ledger import Session
from coordinator.model.match import MatchState, Terms, existing
from shardboard.contests.columns import Ints
from shardboard.contests.limits import MAX_PRIZE_TOTAL
from shardboard.contests.types import PointsOutcome, Prize, Settlement
from shardboard.errors import AlreadyExistsError, FailedPreconditionError, OutOfRangeError, UnavailableError


def current(session: Session, match_id: int) -> MatchState:
    """The clock is read once the lock is held, so a write is either in before the freeze or refused."""
    return existing(session.contests.match(match_id)).at(session.contests.now())


def add_contests(
    session: Session, match_id: int, contest_ids: Ints, prizes: tuple[Prize, ...], terms: Terms, action: Entry
) -> None:
    """`action` is recorded only if the contests have limits."""
    state, tables, digest = current(session, match_id), session.contests, terms.prize_table
    state.check_open()
    ids = distinct(contest_ids)
    added = tables.add_contests(match_id, ids.tolist(), terms)
    if added < len(ids) and (other := tables.differing_contest(match_id, ids.tolist(), terms)):
        what = "limits" if other[2] == digest else "prizes"
        difference = f"with other {what}" if other[1] == match_id else "in another match"
        raise AlreadyExistsError(f"contest {other[0]} exists already, {difference}")
    if not added:
        return
    if (prize_total := state.prize_total + added * total_of(prizes)) > MAX_PRIZE_TOTAL:
        raise OutOfRangeError(f"the prizes of a match may come to at most {MAX_PRIZE_TOTAL:,}")
    tables.add_prize_table(match_id, digest, prizes)
    records = journal.make_records(state.rules, "contests", ids, digest)
    state = journal.append(session, state, "contests", [records])
    if terms.is_limited:
        state = replace(state, has_limits=True)
        limits = {"capacity": terms.capacity, "each owner": terms.per_owner}
        stated = ", ".join(f"{name} {limit:,}" for name, limit in limits.items() if limit)
        actions.record(session, state.name, action, f"{actions.some_contests(ids.tolist())}: {stated}")
    tables.save_match(replace(state, contests=state.contests + added, prize_total=prize_total))


def freeze(session: Session, state: MatchState, action: Entry) -> MatchState:
    state.check_not_cancelled()
    if state.phase != "open":
        return state
    actions.record(session, state.name, action)
    return session.contests.save_match(replace(state, phase="frozen"))


def name_field(session: Session, match_id: int, epoch: int) -> MatchState:
    """This also saves a freeze that the deadline made, before anything is built on it."""
    state = current(session, match_id)
    if state.epoch != epoch:
        raise UnavailableError(f"match {state.name!r} was unfrozen or reopened meanwhile; retry")
    if state.phase == "open":  # The ledger's clock has gone back.
        state.check_frozen()
    if state.field_id:
        return state
    return session.contests.save_match(replace(state, field_id=secrets.token_hex(16)))


def note_size(session: Session, match_id: int, epoch: int, teams: int, entries: int) -> None:
    if (state := current(session, match_id)).epoch == epoch:
        session.contests.save_match(replace(state, teams=teams, entries=entries))


def post_points(
    session: Session, match_id: int, version: int, points: bytes
) -> tuple[PointsOutcome, MatchState]:
    state = current(session, match_id)
    state.check_frozen()
    if version <= state.posted:
        known = session.contests.points(match_id, version)
        if known not in (None, points):
            raise AlreadyExistsError(
                f"version {version} has other points: post a correction as a new version"
            )
        return "duplicate" if known else "stale", state
    if state.phase != "frozen":
        advice = ": reopen it first" if state.settlement else ""
        raise FailedPreconditionError(
            f"match {state.name!r} is {state.phase} on version {state.posted}{advice}"
        )
    session.contests.add_points(match_id, version, points)
    return "accepted", session.contests.save_match(replace(state, posted=version))


def publish(session: Session, match_id: int, version: int, retained: int) -> MatchState:
    """This one commit is what switches every coordinator's readers to a version."""
    state = current(session, match_id)
    if version <= state.served:
        return state
    return session.contests.save_match(replace(state, published=(*state.published, version)[-retained:]))


def begin_settlement(session: Session, match_id: int, version: int | None, action: Entry) -> MatchState:
    """From here the match takes no points or removals, so every attempt to settle it writes the same rows."""
    state = current(session, match_id)
    state.check_frozen()
    if not state.posted:
        raise FailedPreconditionError(f"match {state.name!r} has no points to settle on")
    if version not in (None, state.posted):
        raise FailedPreconditionError(
            f"the newest version of match {state.name!r} is {state.posted}, not {version}"
        )
    if state.phase != "frozen":
        return state
    actions.record(
        session, state.name, action, f"revision {len(state.superseded) + 1}, on version {state.posted}"
    )
    return session.contests.save_match(replace(state, phase="settling"))


def still_settling(session: Session, begun: MatchState) -> MatchState:
    """Raises if the ledger has gone back to before this settlement, whose results may then be wrong."""
    state = current(session, begun.id)
    terms, begun_terms = ((each.posted, each.removals, each.records) for each in (state, begun))
    is_finished = len(state.settlements) > len(begun.superseded)
    if not is_finished and (state.phase != "settling" or terms != begun_terms):
        raise UnavailableError(f"the ledger went back while match {state.name!r} was being settled")
    return state


def finish_settlement(
    session: Session, begun: MatchState, settlement: Settlement, teams: int, entries: int
) -> Settlement:
    """Another coordinator may have finished this revision first, and the match may be reopened since."""
    state = still_settling(session, begun)
    if len(state.settlements) >= settlement.revision:
        return state.settled_as(settlement.revision)
    state = replace(state, teams=teams, entries=entries, published=(settlement.version,))
    session.contests.save_match(replace(state, phase="settled", settlement=settlement))
    return settlement


def points_of(session: Session, state: MatchState, version: int) -> bytes:
    return session.contests.points(state.id, version) or bytes(8 * state.rules.athletes)


def points_before(session: Session, state: MatchState, version: int) -> bytes:
    return session.contests.points_before(state.id, version) or bytes(8 * state.rules.athletes)


def prize_tables_of(session: Session, match_id: int, digests: Iterable[int]) -> dict[int, tuple[Prize, ...]]:
    existing(session.contests.match(match_id))  # A deleted match loses its tables.
    return session.contests.prize_tables(match_id, digests)
