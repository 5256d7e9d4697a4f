"""Reads settlements from the ledger. A player's reward costs two chunks, at any size and on any layout."""

import hmac
from typing import NamedTuple

from coordinator.base import clock
from coordinator.ledger import Session
from coordinator.ledger.settled_chunks import Place
from coordinator.model.cursors import decode_cursor, encode_cursor
from coordinator.model.settlements import Chunk, Order, SettlementKey, SettlementRecord, tiers_of
from coordinator.model.state import BoardState
from shardboard.columns import scores_from_units
from shardboard.errors import FailedPreconditionError, InvalidArgumentError, NotFoundError
from shardboard.limits import MAX_REVISION
from shardboard.reward_types import Reward, RewardPage, SettlementPage, TierChange, TierChangePage
from sharding.keys import END, START, Point

_LAST_NUMBER = 2**62


class Paging(NamedTuple):
    cursor: str | None
    limit: int


class _Cursors:
    """A cursor is signed for one listing, and holds a revision besides its point."""

    def __init__(self, board: BoardState, *listing: object) -> None:
        self._secret = hmac.digest(board.cursor_secret, ascii(listing).encode(), "sha256")

    def encode(self, revision: int, point: Point) -> str:
        return encode_cursor(self._secret, (point[0], f"{revision} {point[1]}"), forward=True)

    def decode(self, cursor: str) -> tuple[int, Point]:
        try:
            (key, text), _, _ = decode_cursor(self._secret, cursor)
        except InvalidArgumentError:
            raise InvalidArgumentError(
                "the cursor came from another board, window, tier or listing"
            ) from None
        revision, _, player = text.partition(" ")
        return int(revision), (key, player)


def full_name(session: Session, board: BoardState, window: str) -> str:
    """A settlement can still be named when its board no longer has that kind of window."""
    is_known = session.settlements.latest(board.id, window)
    return window if is_known else board.calendar.resolve(window, clock.now())


class SettlementReader:
    def __init__(self, session: Session, board: BoardState) -> None:
        self._session, self._board = session, board

    def settlements(self, window: str | None, paging: Paging) -> SettlementPage:
        window = None if window is None else full_name(self._session, self._board, window)
        rows, cursors = self._session.settlements, _Cursors(self._board, "settlements", window)
        revision, (number, _) = MAX_REVISION + 1, (_LAST_NUMBER, "")
        if paging.cursor is not None:
            revision, (number, _) = cursors.decode(paging.cursor)
        if window is None:
            found = rows.made(self._board.id, number, paging.limit + 1)
        else:
            found = rows.revisions(self._board.id, window, revision, paging.limit + 1)
        shown, next_cursor = found[: paging.limit], None
        if len(found) > paging.limit:
            next_cursor = cursors.encode(shown[-1].key.revision, (shown[-1].made.number, ""))
        return SettlementPage(
            settlements=tuple(record.describe() for record in shown), next_cursor=next_cursor
        )

    def reward(self, player: str, window: str, revision: int | None) -> Reward | None:
        record = self._made(full_name(self._session, self._board, window), revision)
        if not (by_player := self._row(Place(record.key, "player", (0, player)))):
            return None
        return _rewards(record, self._row(Place(record.key, "rank", (by_player.columns[0][0], player))))[0]

    def rewards(self, window: str, revision: int | None, tier: str | None, paging: Paging) -> RewardPage:
        record, cursors, after = self._open(window, revision, paging, "rewards", tier)
        names, ends = [t.name for t in record.tiers], [START[0], *(cut.end_key for cut in record.made.cuts)]
        if tier is not None and tier not in names:
            raise NotFoundError(f"the settlement of {record.key.window} has no tier {tier!r}", missing="tier")
        first, last = (0, len(names)) if tier is None else (names.index(tier), names.index(tier) + 1)
        span = max(after, (ends[first], "")), (ends[last], "")
        rows, next_cursor = self._page(record, "rank", span, paging.limit, cursors)
        return RewardPage(
            window=record.key.window,
            revision=record.key.revision,
            rewards=_rewards(record, rows),
            next_cursor=next_cursor,
        )

    def changes(self, window: str, revision: int | None, paging: Paging) -> TierChangePage:
        record, cursors, after = self._open(window, revision, paging, "changes")
        if record.key.revision == 1:
            raise FailedPreconditionError(
                f"revision 1 of {record.key.window} has no earlier one to differ from"
            )
        rows, next_cursor = self._page(record, "change", (after, END), paging.limit, cursors)
        return TierChangePage(
            window=record.key.window,
            revision=record.key.revision,
            changes=tuple(map(TierChange, rows.players, *rows.columns)),
            next_cursor=next_cursor,
        )

    def _made(self, window: str, revision: int | None) -> SettlementRecord:
        rows, board_id = self._session.settlements, self._board.id
        if revision is None:
            record = next(iter(rows.revisions(board_id, window, MAX_REVISION + 1, 1)), None)
        else:
            record = rows.get(SettlementKey(board_id, window, revision))
        if not (record and record.outcome):
            lack = (
                "has not been settled" if revision is None else f"has no settlement with revision {revision}"
            )
            raise NotFoundError(f"{window} {lack}", missing="settlement")
        return record

    def _open(
        self, window: str, revision: int | None, paging: Paging, *listing: object
    ) -> tuple[SettlementRecord, _Cursors, Point]:
        """The revision to list, the cursors of that listing, and the point after which the page starts."""
        window = full_name(self._session, self._board, window)
        cursors = _Cursors(self._board, window, *listing)
        if paging.cursor is None:
            return self._made(window, revision), cursors, START
        its_revision, after = cursors.decode(paging.cursor)
        if revision not in (None, its_revision):
            raise InvalidArgumentError(f"the cursor is of revision {its_revision}, not {revision}")
        return self._made(window, its_revision), cursors, after

    def _page(
        self, record: SettlementRecord, order: Order, span: tuple[Point, Point], limit: int, cursors: _Cursors
    ) -> tuple[Chunk, str | None]:
        after, end = span
        listed = self._session.settled_chunks.after(Place(record.key, order, after), limit + 1)
        if (count := listed.rows_before(end)) <= limit:
            return listed[:count], None
        return listed[:limit], cursors.encode(record.key.revision, listed.point(limit - 1))

    def _row(self, place: Place) -> Chunk:
        """The player at that place alone, or nobody."""
        (chunk,) = self._session.settled_chunks.covering([place])
        row = chunk.find(place.point)
        return chunk[:0] if row is None else chunk[row : row + 1]


def _rewards(record: SettlementRecord, rows: Chunk) -> tuple[Reward, ...]:
    (keys, ranks), rules = rows.columns, record.made.rules
    scores = scores_from_units(rules.columns(keys)[0], rules.decimals)
    tiers = tiers_of(keys, record.tiers, record.made.cuts)
    return tuple(map(Reward, rows.players, scores, ranks, tiers, [record.key.revision] * len(rows)))
