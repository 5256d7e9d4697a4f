"""The transactions that change a match. Each locks the match's row first, so they run one at a time."""

from msgspec.structs import replace

from coordinator.contests import journal
from coordinator.contests.arrays import distinct
from coordinator.contests.prizes import digest_of, total_of
from coordinator.ledger import Session
from coordinator.model.match import MatchState, existing
from shardboard.contests.columns import Ints
from shardboard.contests.limits import MAX_PRIZE_TOTAL
from shardboard.contests.types import PointsOutcome, Prize, Settlement
from shardboard.errors import AlreadyExistsError, FailedPreconditionError, OutOfRangeError


def current(session: Session, match_id: int) -> MatchState:
    """The clock is read once the lock is held, so a write is either in before the freeze or refused."""
    return existing(session.contests.match(match_id)).at(session.contests.now())


def add_contests(session: Session, match_id: int, contest_ids: Ints, prizes: tuple[Prize, ...]) -> None:
    state, tables, digest = current(session, match_id), session.contests, digest_of(prizes)
    state.check_open()
    ids = distinct(contest_ids)
    added = tables.add_contests(match_id, ids.tolist(), digest)
    if added < len(ids) and (other := tables.differing_contest(match_id, ids.tolist(), digest)):
        difference = "with other prizes" if other[1] == match_id else "in another match"
        raise AlreadyExistsError(f"contest {other[0]} exists already, {difference}")
    if not added:
        return
    if (prize_total := state.prize_total + added * total_of(prizes)) > MAX_PRIZE_TOTAL:
        raise OutOfRangeError(f"the prizes of a match may come to at most {MAX_PRIZE_TOTAL:,}")
    tables.add_prize_table(match_id, digest, prizes)
    records = journal.make_records(state.rules, "contests", ids, digest)
    state = journal.append(session, state, "contests", [records])
    tables.save_match(replace(state, contests=state.contests + added, prize_total=prize_total))


def freeze(session: Session, match_id: int, *, only_if_due: bool) -> MatchState:
    stored = existing(session.contests.match(match_id))
    if stored.phase != "open":
        return stored
    if only_if_due:
        stored.at(session.contests.now()).check_frozen()
    return session.contests.save_match(replace(stored, phase="frozen"))


def note_size(session: Session, match_id: int, teams: int, entries: int) -> None:
    session.contests.save_match(replace(current(session, match_id), teams=teams, entries=entries))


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
        raise FailedPreconditionError(f"match {state.name!r} is {state.phase} on version {state.posted}")
    session.contests.add_points(match_id, version, points)
    return "accepted", session.contests.save_match(replace(state, posted=version))


def publish(session: Session, match_id: int, version: int, retained: int) -> MatchState:
    """This one commit is what switches every coordinator's readers to a version."""
    state = current(session, match_id)
    if version <= state.served:
        return state
    return session.contests.save_match(replace(state, published=(*state.published, version)[-retained:]))


def begin_settlement(session: Session, match_id: int, version: int | None) -> MatchState:
    """From here the match takes no more points, so every attempt to settle it writes the same rows."""
    state = current(session, match_id)
    state.check_frozen()
    if not state.posted:
        raise FailedPreconditionError(f"match {state.name!r} has no points to settle on")
    if version not in (None, state.posted):
        raise FailedPreconditionError(
            f"the newest version of match {state.name!r} is {state.posted}, not {version}"
        )
    return session.contests.save_match(replace(state, phase="settling")) if state.phase == "frozen" else state


def finish_settlement(session: Session, match_id: int, settlement: Settlement, teams: int) -> Settlement:
    state = current(session, match_id)
    if state.settlement:
        return state.settlement
    state = replace(state, teams=teams, entries=settlement.entries, published=(settlement.version,))
    session.contests.save_match(replace(state, phase="settled", settlement=settlement))
    return settlement


def points_of(session: Session, state: MatchState, version: int) -> bytes:
    return session.contests.points(state.id, version) or bytes(8 * state.rules.athletes)
